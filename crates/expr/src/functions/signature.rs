//! Which arguments a function takes.

use crate::{Compiled, Type};

/// One way to call a function.
#[derive(Debug, Clone)]
pub struct Signature {
    parameters: Vec<Parameter>,
    result: (Pattern, String),
}

#[derive(Debug, Clone)]
struct Parameter {
    text: String,
    pattern: Pattern,
    is_optional: bool,
    is_repeated: bool,
    is_constant: bool,
}

#[derive(Debug, Clone)]
enum Pattern {
    Exactly(Type),
    /// All that share its index have one type.
    Variable(usize),
    /// One of these may differ from the next.
    Any,
    Array(Box<Pattern>),
    Map(Box<[Pattern; 2]>),
}

/// `S` is a scalar, which has an order. The last is any decimal.
const VARIABLES: [&str; 4] = ["T", "U", "S", "DECIMAL"];

type Bound = [Option<Type>; VARIABLES.len()];

/// At the commas that no bracket surrounds.
fn split(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_gap = |char| {
        depth += i32::from("(<".contains(char)) - i32::from(")>".contains(char));
        char == ',' && depth == 0
    };
    text.split(is_gap).map(str::trim).filter(|it| !it.is_empty()).collect()
}

impl Signature {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (parameters, result) = text.trim().strip_prefix('(')?.rsplit_once(") ")?;
        let parameter = |text: &str| {
            let pattern = Pattern::parse(text.trim_end_matches(['?', '.', '!']))?;
            let [is_optional, is_repeated, is_constant] =
                ["?", "...", "!"].map(|it| text.contains(it));
            Some(Parameter { text: text.into(), pattern, is_optional, is_repeated, is_constant })
        };
        Some(Self {
            parameters: split(parameters).into_iter().map(parameter).collect::<Option<_>>()?,
            result: (Pattern::parse(result)?, result.into()),
        })
    }

    /// As they are declared.
    pub fn parameters(&self) -> Vec<&str> {
        self.parameters.iter().map(|it| &*it.text).collect()
    }

    /// Likewise.
    pub fn result(&self) -> &str {
        &self.result.1
    }

    pub(super) fn is_variadic(&self) -> bool {
        self.parameters.iter().any(|it| it.is_repeated)
    }

    /// The types for the arguments, and that of the result.
    pub(super) fn fit(&self, arguments: &[Compiled], may_widen: bool) -> Option<(Vec<Type>, Type)> {
        let required = self.parameters.iter().filter(|it| !it.is_optional).count();
        let (mut spare, mut parameters) = (arguments.len().checked_sub(required)?, Vec::new());
        for parameter in &self.parameters {
            let more =
                if parameter.is_repeated { spare } else { spare.min(parameter.is_optional.into()) };
            parameters
                .extend(std::iter::repeat_n(parameter, usize::from(!parameter.is_optional) + more));
            spare -= more;
        }
        let mut bound = Bound::default();
        let fits = |(parameter, argument): (&&Parameter, &Compiled)| {
            let is_constant = argument.constant().is_some();
            let is_time_as_text = is_constant
                && *argument.ty() == Type::String
                && matches!(&parameter.pattern, Pattern::Exactly(it) if it.is_temporal());
            (is_constant || !parameter.is_constant)
                && (may_widen && is_time_as_text
                    || parameter.pattern.fits(argument.ty(), may_widen, &mut bound))
        };
        (spare == 0 && parameters.iter().zip(arguments).all(fits)).then_some(())?;
        let types = parameters.iter().zip(arguments).map(|(parameter, it)| {
            parameter.pattern.filled(&bound).unwrap_or_else(|| it.ty().clone())
        });
        Some((types.collect(), self.result.0.filled(&bound).unwrap_or(Type::Null)))
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let within = |name: &str| text.strip_prefix(name)?.strip_suffix('>');
        Some(match (within("ARRAY<"), within("MAP<").map(split).as_deref()) {
            (Some(items), _) => Self::Array(Self::parse(items)?.into()),
            (_, Some([keys, values])) => {
                Self::Map([Self::parse(keys)?, Self::parse(values)?].into())
            }
            _ if text == "ANY" || text == "LAMBDA" => Self::Any,
            _ if text == "UNIT" => Self::Exactly(Type::Unit),
            _ => VARIABLES
                .iter()
                .position(|it| *it == text)
                .map(Self::Variable)
                .or_else(|| text.parse().ok().map(Self::Exactly))?,
        })
    }

    fn fits(&self, ty: &Type, may_widen: bool, bound: &mut Bound) -> bool {
        match (self, ty) {
            (Self::Any, _) | (_, Type::Null) => true,
            (Self::Exactly(wanted), _) => {
                wanted == ty || may_widen && wanted.widen(ty).as_ref() == Some(wanted)
            }
            (Self::Array(wanted), Type::Array(items)) => wanted.fits(items, may_widen, bound),
            (Self::Map(wanted), Type::Map(keys, values)) => {
                wanted[0].fits(keys, may_widen, bound) && wanted[1].fits(values, may_widen, bound)
            }
            (&Self::Variable(index), _) => {
                let own = match VARIABLES[index] {
                    "S" if ty.is_nested() => None,
                    "DECIMAL" => ty
                        .digits()
                        .filter(|_| may_widen || matches!(ty, Type::Decimal(..)))
                        .map(|it| Type::Decimal(it.0, it.1)),
                    _ => Some(ty.clone()),
                };
                bound[index] =
                    own.and_then(|own| bound[index].as_ref().unwrap_or(&own).widen(&own));
                bound[index].is_some()
            }
            _ => false,
        }
    }

    fn filled(&self, bound: &Bound) -> Option<Type> {
        match self {
            Self::Exactly(ty) => Some(ty.clone()),
            Self::Variable(index) => bound[*index].clone(),
            Self::Any => None,
            Self::Array(items) => items.filled(bound).map(Type::array),
            Self::Map(parts) => Some(Type::map(parts[0].filled(bound)?, parts[1].filled(bound)?)),
        }
    }
}
