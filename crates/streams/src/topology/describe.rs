//! A topology in words, or as a diagram.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::{Node, Role, Topic, Topology};
use crate::state::StoreId;

/// Prints as text, with a line for each step. [`mermaid`](Self::mermaid) draws it.
pub struct Description<'a>(&'a Topology);

impl Topology {
    /// Its sub-topologies, with their steps, topics and stores.
    pub fn describe(&self) -> Description<'_> {
        Description(self)
    }
}

fn shown(topic: &Topic) -> String {
    match topic {
        Topic::External(name) => name.clone(),
        Topic::Repartition(name) => format!("{name}-repartition"),
    }
}

fn label(node: &Node) -> String {
    match &node.role {
        Role::Source(topic) => format!("from {}", shown(topic)),
        Role::Processor => node.name.clone(),
        Role::Sink(topic) => format!("to {}", shown(topic)),
    }
}

impl fmt::Display for Description<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, part) in self.0.parts().iter().enumerate() {
            writeln!(f, "Sub-topology {number}")?;
            for &index in &part.nodes {
                let node = &self.0.nodes()[index];
                write!(f, "  {index}: {}", label(node))?;
                if !node.stores.is_empty() {
                    write!(
                        f,
                        " [{}]",
                        Vec::from_iter(node.stores.iter().map(StoreId::name)).join(", ")
                    )?;
                }
                let children = Vec::from_iter(self.0.children(index).map(|it| it.to_string()));
                writeln!(
                    f,
                    "{}{}",
                    if children.is_empty() { "" } else { " -> " },
                    children.join(", ")
                )?;
            }
        }
        self.0
            .globals()
            .iter()
            .try_for_each(|it| writeln!(f, "Global table {} from {}", it.name(), it.topic("")))
    }
}

impl Description<'_> {
    /// A flowchart in Mermaid's language.
    pub fn mermaid(&self) -> String {
        let (mut chart, mut edges, mut outside) =
            (String::from("flowchart TD\n"), String::new(), BTreeMap::new());
        let mut id_of = |shape: String| {
            let next = outside.len();
            format!("x{}", outside.entry(shape).or_insert(next))
        };
        let (topic, store) = (
            |name: &str| format!("[/{}/]", quoted(name)),
            |it: &StoreId| format!("[({})]", quoted(it.name())),
        );
        for (number, part) in self.0.parts().iter().enumerate() {
            _ = writeln!(chart, "  subgraph s{number}[\"Sub-topology {number}\"]");
            for &index in &part.nodes {
                let node = &self.0.nodes()[index];
                _ = writeln!(chart, "    n{index}({})", quoted(&label(node)));
                _ = match &node.role {
                    Role::Source(from) => {
                        writeln!(edges, "  {} --> n{index}", id_of(topic(&shown(from))))
                    }
                    Role::Sink(to) => {
                        writeln!(edges, "  n{index} --> {}", id_of(topic(&shown(to))))
                    }
                    Role::Processor => Ok(()),
                };
                node.parents
                    .iter()
                    .for_each(|parent| _ = writeln!(edges, "  n{parent} --> n{index}"));
                node.stores
                    .iter()
                    .for_each(|it| _ = writeln!(edges, "  n{index} -.- {}", id_of(store(it))));
            }
            chart += "  end\n";
        }
        for global in self.0.globals() {
            _ = writeln!(
                edges,
                "  {} --> {}",
                id_of(topic(&global.topic(""))),
                id_of(store(global))
            );
        }
        outside.iter().for_each(|(shape, id)| _ = writeln!(chart, "  x{id}{shape}"));
        chart + &edges
    }
}

/// A name stays text, whatever it holds.
fn quoted(name: &str) -> String {
    let each = |it: char| {
        if it.is_alphanumeric() || " ._-".contains(it) {
            it.into()
        } else {
            format!("#{};", it as u32)
        }
    };
    format!("\"{}\"", String::from_iter(name.chars().map(each)))
}
