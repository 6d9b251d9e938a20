//! How many partitions each internal topic needs, and whether the inputs suit the joins.

use std::collections::{BTreeMap, BTreeSet};

use super::{Part, Role, Topic, Topology, connect};
use crate::{Error, Result};

pub(crate) struct Plan {
    /// Of every input, internal or not.
    pub(crate) partitions: BTreeMap<Topic, i32>,
    /// By sub-topology.
    pub(crate) tasks: Vec<i32>,
}

impl Topology {
    pub(crate) fn external_inputs(&self) -> impl Iterator<Item = &str> {
        let inputs = self.parts().iter().flat_map(|it| &it.inputs);
        inputs.filter_map(|it| if let Topic::External(name) = it { Some(&**name) } else { None })
    }

    /// A repartition topic has as many partitions as the topics that it is joined with, or else as
    /// the tasks that write to it.
    pub(crate) fn plan(&self, external: &BTreeMap<String, i32>) -> Result<Plan> {
        let graph = &self.0.0;
        let mut fixed = graph.partition_counts.clone();
        fixed.extend(external.iter().map(|(name, &count)| (Topic::External(name.clone()), count)));
        let alone = self.parts().iter().flat_map(|it| &it.inputs).map(|it| BTreeSet::from([it]));
        let classes =
            connect(graph.copartitioned.iter().map(|it| self.inputs_above(it)).chain(alone));
        let (mut partitions, mut free) = (BTreeMap::new(), Vec::new());
        for class in classes {
            let given = Vec::from_iter(class.iter().filter_map(|&it| Some((it, *fixed.get(it)?))));
            if given.iter().any(|it| it.1 != given[0].1 || it.1 < 1) {
                let each =
                    given.iter().map(|(topic, count)| format!("{} has {count}", topic.name("…")));
                let advice = "give them the same number, or `repartition` one side";
                return Err(Error::invalid(format!(
                    "topics that are joined need equally many partitions, but {}; {advice}",
                    Vec::from_iter(each).join(" and ")
                )));
            }
            partitions
                .extend(class.iter().map(|&it| (it.clone(), given.first().map_or(1, |it| it.1))));
            free.extend(given.is_empty().then_some(class));
        }
        let tasks = |part: &Part, partitions: &BTreeMap<Topic, i32>| {
            part.inputs.iter().map(|it| partitions[it]).max()
        };
        // Each round carries the counts at least one topic further.
        for class in free.iter().cycle().take(free.len().pow(2)) {
            let writes = |&node: &usize| matches!(&graph.nodes[node].role, Role::Sink(to) if class.contains(to));
            let writers = self.parts().iter().filter(|part| part.nodes.iter().any(writes));
            let count = writers.filter_map(|it| tasks(it, &partitions)).max().unwrap_or(1);
            partitions.extend(class.iter().map(|&it| (it.clone(), count)));
        }
        let tasks = self.parts().iter().map(|it| tasks(it, &partitions).unwrap_or(0)).collect();
        Ok(Plan { partitions, tasks })
    }

    fn inputs_above(&self, nodes: &[usize]) -> BTreeSet<&Topic> {
        let (mut open, mut inputs) = (BTreeSet::from_iter(nodes.iter().copied()), BTreeSet::new());
        while let Some(node) = open.pop_last().map(|it| &self.nodes()[it]) {
            open.extend(&node.parents);
            if let Role::Source(topic) = &node.role {
                inputs.insert(topic);
            }
        }
        inputs
    }
}
