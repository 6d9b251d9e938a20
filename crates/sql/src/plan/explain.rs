//! A plan as text: one line for each step.

use std::fmt;

use super::{Formula, JoinKind, Origin, Plan};
use crate::source::{Role, Source};

fn listed<'a>(all: impl IntoIterator<Item = &'a Formula>) -> String {
    Vec::from_iter(all.into_iter().map(|it| it.expr.to_string())).join(", ")
}

fn name_of(origin: &Origin, source: &Source) -> String {
    match origin {
        Origin::Key(index) => source.keys()[*index].name.clone(),
        Origin::Value(index) => source.values()[*index].name.clone(),
        other => format!("({other:?})").to_lowercase(),
    }
}

impl Plan {
    /// What its stores hold. A query can take over another's state if this is the same.
    pub(crate) fn state_layout(&self) -> String {
        let keeps_rows = !self.joins.is_empty()
            || self.inputs[0].source.kind == crate::source::SourceKind::Table;
        let rows = self.inputs.iter().map(|it| {
            format!("{} {:?}", it.source.name, keeps_rows.then_some((&it.slots, self.width)))
        });
        let joins = self
            .joins
            .iter()
            .map(|it| format!("{:?} {:?} {}", it.kind, it.keeps, listed(&it.keys)));
        let groups = self.grouping.iter().map(|it| {
            let calls = Vec::from_iter(it.calls.iter().map(|it| it.0.to_string()));
            format!(
                "{} {calls:?} {:?}",
                listed(&it.keys),
                it.window.map(|it| (it.0.kind, it.0.step))
            )
        });
        // A table's rows are taken out of their groups again, so they have to pass as they did then.
        let filter = self.filter.iter().filter(|_| {
            self.grouping.is_some()
                && self.inputs[0].source.kind == crate::source::SourceKind::Table
        });
        let keys = format!(
            "{} {} {}",
            listed(self.new_key.iter().flatten()),
            listed(filter),
            self.grouping.as_ref().is_some_and(|it| it.is_final)
        );
        Vec::from_iter(rows.chain(joins).chain(groups).chain([keys])).join("\n")
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, input) in self.inputs.iter().enumerate() {
            let (source, read) = (
                &input.source,
                Vec::from_iter(input.slots.iter().map(|it| name_of(&it.0, &input.source))),
            );
            writeln!(f, "READ {} {} [{}]", source.kind, source.name, read.join(", "))?;
            if let Some(join) = index.checked_sub(1).map(|it| &self.joins[it]) {
                let side = ["INNER", "LEFT", "RIGHT", "FULL"]
                    [usize::from(join.keeps[0]) + 2 * usize::from(join.keeps[1])];
                let kind = match join.kind {
                    JoinKind::Streams(it) => format!("WITHIN ({} ms, {} ms)", it.before, it.after),
                    JoinKind::Lookup => "BY LOOKUP".into(),
                    JoinKind::Tables => "BY KEY".into(),
                    JoinKind::ForeignKey => "BY FOREIGN KEY".into(),
                };
                writeln!(f, "{side} JOIN {kind} ON {} = {}", join.keys[0].expr, join.keys[1].expr)?;
            }
        }
        self.filter.iter().try_for_each(|it| writeln!(f, "WHERE {}", it.expr))?;
        self.new_key.iter().try_for_each(|it| writeln!(f, "PARTITION BY [{}]", listed(it)))?;
        self.explosions.iter().try_for_each(|it| writeln!(f, "ROWS OF {}", it.1.expr))?;
        if let Some(grouping) = &self.grouping {
            writeln!(
                f,
                "GROUP BY {}{}",
                listed(&grouping.keys),
                if grouping.is_in_place { "" } else { " (repartitioned)" }
            )?;
            grouping.window.iter().try_for_each(|(it, _)| {
                writeln!(f, "WINDOW {} OF {} ms", it.kind.name(), it.kind.size().unwrap_or(it.step))
            })?;
            grouping.calls.iter().try_for_each(|it| writeln!(f, "AGGREGATE {}", it.0))?;
            grouping.having.iter().try_for_each(|it| writeln!(f, "HAVING {}", it.expr))?;
        }
        let values = self.columns.iter().filter(|it| it.role == Role::Value);
        write!(
            f,
            "SELECT {}",
            Vec::from_iter(
                values
                    .zip(&self.results)
                    .map(|(column, it)| format!("{} AS {}", it.expr, column.name))
            )
            .join(", ")
        )
    }
}
