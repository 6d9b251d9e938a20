//! Every function is declared once, with its signatures, its help and its body.

mod aggregates;
mod args;
mod bytes;
mod collections;
mod json;
mod numbers;
mod patterns;
mod signature;
mod statistics;
mod strings;
mod times;
mod urls;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use moldau_formats::Value;

pub use self::args::Args;
pub use self::signature::Signature;
use crate::error::hint;
use crate::evaluate::Loop;
use crate::{Compiled, Error, Result, Type};

/// The functions that expressions may call. Cheap to clone.
#[derive(Clone)]
pub struct Functions(Arc<BTreeMap<String, Function>>);

/// Its `signatures` are like `(STRING, INT?) ARRAY<STRING>`, with `;` between several. `T` and `U` stand for
/// any type, and `DECIMAL` for any decimal. `?` follows a parameter that may be left out, `...` one that may be
/// repeated, and `!` one that has to be constant.
///
/// ```
/// use moldau_expr::{Function, Functions};
///
/// let reverse = Function::scalar("REVERSE", "(STRING) STRING", "The text backwards.", |args| {
///     Ok(String::from_iter(args.text(0).chars().rev()).into())
/// });
/// let functions = Functions::built_in().with(reverse);
/// # let call = functions.compile(&"reverse('abc')".parse()?)?;
/// # assert_eq!(call.constant(), Some(&"cba".into()));
/// # Ok::<(), moldau_expr::Error>(())
/// ```
#[derive(Clone)]
pub struct Function {
    name: String,
    help: String,
    category: &'static str,
    kind: FunctionKind,
    signatures: Vec<Signature>,
    /// Corrects the signature's result, by the arguments.
    refine: fn(Type, &[Compiled]) -> Result<Type>,
    pub(crate) body: Body,
    pub(crate) takes_nulls: bool,
    pub(crate) is_volatile: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    Aggregate,
    /// It makes any number of rows of one.
    Table,
}

type Plain = dyn Fn(&Args<'_>) -> Result<Value> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Body {
    Plain(Arc<Plain>),
    Loop(Loop),
    Fold(Fold),
}

/// How an aggregate keeps its state, which is any value and begins as null. The state is stored, so a later
/// release of the function has to understand it. Only `add` and `subtract` see the arguments that are not constant.
#[derive(Clone, Copy)]
pub struct Fold {
    pub(crate) add: fn(&mut Value, &Args<'_>),
    pub(crate) merge: fn(&mut Value, Value, &Args<'_>),
    pub(crate) subtract: Option<fn(&mut Value, &Args<'_>)>,
    pub(crate) result: fn(Value, &Args<'_>) -> Value,
}

impl Fold {
    /// `merge` takes the state of a later session into that of an earlier one. Neither is null.
    pub fn new(add: fn(&mut Value, &Args<'_>), merge: fn(&mut Value, Value, &Args<'_>)) -> Self {
        Self { add, merge, subtract: None, result: |state, _| state }
    }

    /// With the inverse of `add`, it can follow a table.
    #[must_use]
    pub fn subtract(self, subtract: fn(&mut Value, &Args<'_>)) -> Self {
        Self { subtract: Some(subtract), ..self }
    }

    /// By default the result is the state.
    #[must_use]
    pub fn result(self, result: fn(Value, &Args<'_>) -> Value) -> Self {
        Self { result, ..self }
    }
}

impl Function {
    /// If any argument is null, so is the result. It must give the same for the same arguments.
    ///
    /// # Panics
    /// This and the other constructors do if `signatures` cannot be read.
    pub fn scalar(
        name: &str,
        signatures: &str,
        help: &str,
        body: impl Fn(&Args<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::new(FunctionKind::Scalar, name, signatures, help, Body::Plain(Arc::new(body)))
    }

    /// `body` returns an array, and a signature's result is the type of its items.
    pub fn table(
        name: &str,
        signatures: &str,
        help: &str,
        body: impl Fn(&Args<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::new(FunctionKind::Table, name, signatures, help, Body::Plain(Arc::new(body)))
    }

    /// It is given null arguments too.
    pub fn aggregate(name: &str, signatures: &str, help: &str, fold: Fold) -> Self {
        Self::new(FunctionKind::Aggregate, name, signatures, help, Body::Fold(fold))
    }

    fn new(kind: FunctionKind, name: &str, signatures: &str, help: &str, body: Body) -> Self {
        let signatures = signatures.split(';').map(|it| {
            Signature::parse(it)
                .unwrap_or_else(|| panic!("{name} has the unreadable signature {it}"))
        });
        let (name, help, signatures) = (name.to_uppercase(), help.into(), signatures.collect());
        Self {
            name,
            help,
            category: "OTHER",
            kind,
            signatures,
            refine: |it, _| Ok(it),
            body,
            takes_nulls: false,
            is_volatile: false,
        }
    }

    /// Its body is called with null arguments too.
    #[must_use]
    pub fn taking_nulls(self) -> Self {
        Self { takes_nulls: true, ..self }
    }

    /// Its result may differ from call to call.
    #[must_use]
    pub fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }

    fn refined(self, refine: fn(Type, &[Compiled]) -> Result<Type>) -> Self {
        Self { refine, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn help(&self) -> &str {
        &self.help
    }

    #[doc(hidden)]
    pub fn category(&self) -> &str {
        self.category
    }

    #[doc(hidden)]
    pub fn kind(&self) -> FunctionKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// Returns the arguments as the chosen signature has them, and the type of the result.
    pub(crate) fn bind(&self, arguments: Vec<Compiled>) -> Result<(Vec<Compiled>, Type)> {
        let given = || {
            format!(
                "({})",
                Vec::from_iter(arguments.iter().map(|it| it.ty().to_string())).join(", ")
            )
        };
        let exact = self.signatures.iter().find_map(|it| it.fit(&arguments, false));
        let mut widened = self
            .signatures
            .iter()
            .filter_map(|it| Some((it.fit(&arguments, true)?, it.is_variadic())));
        let (parameters, result) = match exact.map(|it| (it, false)).or_else(|| widened.next()) {
            Some((_, true)) if widened.next().is_some() => {
                return Err(Error::new(format!(
                    "{} could take {} as several types; cast them to one",
                    self.name,
                    given()
                )));
            }
            found => found.ok_or_else(|| self.misfit(&given()))?.0,
        };
        let arguments = arguments
            .into_iter()
            .zip(&parameters)
            .map(|(it, ty)| it.cast_to(ty))
            .collect::<Result<Vec<_>>>()?;
        (self.refine)(result, &arguments).map(|ty| (arguments, ty))
    }

    pub(crate) fn misfit(&self, given: &str) -> Error {
        let each = self.signatures.iter().map(|it| format!("({})", it.parameters().join(", ")));
        Error::new(format!(
            "{} does not take {given}; it takes {}",
            self.name,
            Vec::from_iter(each).join(" or ")
        ))
    }
}

impl Functions {
    /// All that ksqlDB has.
    pub fn built_in() -> Self {
        static ALL: LazyLock<Functions> = LazyLock::new(|| {
            let families = [
                ("MATHEMATICAL", numbers::all()),
                ("COLLECTION", collections::all()),
                ("STRING", strings::all()),
                ("REGULAR EXPRESSION", patterns::all()),
                ("BYTES", bytes::all()),
                ("JSON", json::all()),
                ("DATE / TIME", times::all()),
                ("URL", urls::all()),
                ("AGGREGATE", [aggregates::all(), statistics::all()].concat()),
            ];
            let each = families.into_iter().flat_map(|(category, all)| {
                all.into_iter().map(move |it| (it.name.clone(), Function { category, ..it }))
            });
            Functions(Arc::new(each.collect()))
        });
        ALL.clone()
    }

    /// It replaces one of the same name.
    #[must_use]
    pub fn with(mut self, function: Function) -> Self {
        Arc::make_mut(&mut self.0).insert(function.name.clone(), function);
        self
    }

    /// `name` is in capitals.
    pub fn get(&self, name: &str) -> Result<&Function> {
        self.0.get(name).ok_or_else(|| {
            Error::new(format!(
                "there is no function {name}{}",
                hint(name, self.0.keys().map(String::as_str))
            ))
        })
    }

    /// By name.
    pub fn iter(&self) -> impl Iterator<Item = &Function> {
        self.0.values()
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
