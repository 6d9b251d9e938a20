//! The keys that a condition names, so that a pull query need not read the whole table.

use moldau_expr::{Comparison, Expr, Op, Type, assign};
use moldau_formats::Value;

use super::Planner;
use crate::row::Key;

/// Past so many, the table is scanned.
const MAX_KEYS: usize = 10_000;

/// For each key column, the value that it must have, if any.
type Demand = Vec<Option<Value>>;

impl Planner<'_> {
    /// Some may not pass the condition, but no other key does.
    pub(super) fn wanted_keys(&self, condition: &Expr) -> Option<Vec<Key>> {
        let mut keys = Vec::new();
        for demand in self.demands(condition)? {
            let key = Key::new(
                demand.into_iter().collect::<Option<_>>().filter(|it: &Vec<_>| !it.is_empty())?,
            );
            keys.extend((!keys.contains(&key)).then_some(key));
        }
        Some(keys)
    }

    /// ksqlDB scans a range only for one bound on a key that is a text.
    pub(super) fn is_key_range(&self, condition: &Expr) -> bool {
        let parts = if condition.op == Op::And {
            &condition.args[..]
        } else {
            std::slice::from_ref(condition)
        };
        let is_key = |it: &Expr| {
            matches!(it.op, Op::Slot(_, Type::String, _)) && self.keying.position(it).is_some()
        };
        let on_key =
            Vec::from_iter(parts.iter().filter(|it| it.args.iter().any(is_key)).map(|it| &it.op));
        self.keying.0.len() == 1
            && matches!(
                on_key[..],
                [Op::Compare(
                    Comparison::Less
                        | Comparison::AtMost
                        | Comparison::Greater
                        | Comparison::AtLeast
                )]
            )
    }

    /// A row that passes meets at least one of them.
    fn demands(&self, condition: &Expr) -> Option<Vec<Demand>> {
        let (nothing, args) = (vec![None; self.keying.0.len()], &condition.args);
        let equal = |column: &Expr, other: &Expr| {
            let (mut demand, ty) =
                (nothing.clone(), self.functions.compile(column).ok()?.ty().clone());
            demand[self.keying.position(column)?] =
                Some(assign(self.functions.compile(other).ok()?.constant()?, &ty).ok()?);
            Some(demand)
        };
        let all = match condition.op {
            Op::Compare(Comparison::Equal) => vec![
                equal(&args[0], &args[1]).or_else(|| equal(&args[1], &args[0])).unwrap_or(nothing),
            ],
            Op::In => args[1..]
                .iter()
                .map(|it| equal(&args[0], it))
                .collect::<Option<_>>()
                .unwrap_or(vec![nothing]),
            Op::Or => args.iter().map(|it| self.demands(it)).collect::<Option<Vec<_>>>()?.concat(),
            Op::And => {
                args.iter().try_fold(vec![nothing], |all, it| both(&all, &self.demands(it)?))?
            }
            _ => vec![nothing],
        };
        Some(all).filter(|it| it.len() <= MAX_KEYS)
    }
}

fn both(these: &[Demand], those: &[Demand]) -> Option<Vec<Demand>> {
    let merged = |one: &Demand, other: &Demand| {
        one.iter().zip(other).map(|(one, other)| one.clone().or(other.clone())).collect()
    };
    (these.len() * those.len() <= MAX_KEYS).then(|| {
        these.iter().flat_map(|one| those.iter().map(|other| merged(one, other))).collect()
    })
}
