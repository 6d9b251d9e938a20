//! The graph of sources, processors and sinks, and how it falls into sub-topologies.

mod describe;
mod partitions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::describe::Description;
use crate::processor::Make;
use crate::state::StoreId;
use crate::{Error, Result};

/// Two of these and a suffix fit a topic's name.
const MAX_NAME_BYTES: usize = 115;
/// A record passes through its steps on the stack.
const MAX_DEPTH: usize = 500;

/// A finished graph, which can be run or tested any number of times. See [`Builder`](crate::Builder).
#[derive(Clone)]
pub struct Topology(Arc<(Graph, Vec<Part>)>);

#[derive(Clone, Default)]
pub(crate) struct Graph {
    /// Parents come before their children.
    pub(crate) nodes: Vec<Node>,
    /// Sets of nodes whose inputs need the same number of partitions.
    pub(crate) copartitioned: Vec<Vec<usize>>,
    /// Of the repartition topics for which it is chosen.
    pub(crate) partition_counts: BTreeMap<Topic, i32>,
    pub(crate) globals: Vec<StoreId>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) parents: Vec<usize>,
    pub(crate) stores: Vec<StoreId>,
    pub(crate) make: Make,
}

#[derive(Clone)]
pub(crate) enum Role {
    Source(Topic),
    Processor,
    Sink(Topic),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    External(String),
    Repartition(String),
}

/// A sub-topology: nodes that are connected, or share a store or an input.
pub(crate) struct Part {
    pub(crate) nodes: Vec<usize>,
    pub(crate) inputs: Vec<Topic>,
    /// Without global ones.
    pub(crate) stores: Vec<StoreId>,
}

impl Topic {
    pub(crate) fn name(&self, application: &str) -> String {
        match self {
            Self::External(name) => name.clone(),
            Self::Repartition(name) => format!("{application}-{name}-repartition"),
        }
    }
}

/// Whether `topic` is named as a changelog or a repartition topic of this application is. So are
/// those of an application whose id begins with this one and a dash.
#[doc(hidden)]
pub fn is_internal_topic(application_id: &str, topic: &str) -> bool {
    let own = topic.strip_prefix(application_id).and_then(|it| it.strip_prefix('-'));
    own.is_some_and(|it| it.ends_with("-changelog") || it.ends_with("-repartition"))
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    let is_legal = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
    if is_legal && name.len() <= MAX_NAME_BYTES && !name.trim_matches('.').is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{name:?} cannot be {what}; use up to {MAX_NAME_BYTES} of a-z A-Z 0-9 . _ -"
    )))
}

/// Merges the sets that overlap, and orders them by their least member.
fn connect<T: Ord>(sets: impl IntoIterator<Item = BTreeSet<T>>) -> Vec<BTreeSet<T>> {
    let mut merged = Vec::<BTreeSet<T>>::new();
    for mut set in sets {
        let touched = Vec::from_iter(merged.extract_if(.., |other| !other.is_disjoint(&set)));
        set.extend(touched.into_iter().flatten());
        merged.push(set);
    }
    merged.sort();
    merged
}

impl Topology {
    pub(crate) fn new(graph: Graph) -> Result<Self> {
        graph.check()?;
        let mut links = BTreeMap::<(Option<&Topic>, &str), BTreeSet<usize>>::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            let input =
                if let Role::Source(topic) = &node.role { Some((Some(topic), "")) } else { None };
            let stores = node.stores.iter().filter(|it| it.0.global_topic.is_none());
            for link in stores.map(|it| (None, it.name())).chain(input) {
                links.entry(link).or_default().insert(index);
            }
        }
        let families = graph
            .nodes
            .iter()
            .enumerate()
            .map(|(index, it)| it.parents.iter().copied().chain([index]).collect());
        let parts = connect(families.chain(links.into_values())).into_iter().map(|nodes| {
            let (mut inputs, mut stores) = (Vec::new(), BTreeMap::new());
            for node in nodes.iter().map(|&it| &graph.nodes[it]) {
                match &node.role {
                    Role::Source(topic) if !inputs.contains(topic) => inputs.push(topic.clone()),
                    _ => {}
                }
                stores.extend(
                    node.stores
                        .iter()
                        .filter(|it| it.0.global_topic.is_none())
                        .map(|it| (it.name(), it.clone())),
                );
            }
            Part {
                nodes: nodes.into_iter().collect(),
                inputs,
                stores: stores.into_values().collect(),
            }
        });
        let parts = parts.collect();
        Ok(Self(Arc::new((graph, parts))))
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.0.0.nodes
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.0.1
    }

    pub(crate) fn globals(&self) -> &[StoreId] {
        &self.0.0.globals
    }

    pub(crate) fn stores(&self) -> impl Iterator<Item = &StoreId> {
        self.parts().iter().flat_map(|it| &it.stores).chain(self.globals())
    }

    /// The number of the sub-topology that has this store.
    pub(crate) fn part_with(&self, store: &StoreId) -> Result<usize> {
        let found =
            self.parts().iter().position(|it| it.stores.iter().any(|it| it.name() == store.name()));
        found.ok_or_else(|| {
            Error::invalid(format!("this topology has no store named {}", store.name()))
        })
    }

    /// A node that has a parent twice is there twice.
    pub(crate) fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let edges = self
            .nodes()
            .iter()
            .enumerate()
            .flat_map(|(index, it)| it.parents.iter().map(move |&it| (it, index)));
        edges.filter(move |edge| edge.0 == parent).map(|edge| edge.1)
    }
}

impl Graph {
    fn check(&self) -> Result<()> {
        if self.nodes.is_empty() && self.globals.is_empty() {
            return Err(Error::invalid("the topology is empty; begin it with `stream` or `table`"));
        }
        let (mut stores, mut repartitions, mut depths) =
            (BTreeMap::new(), BTreeSet::new(), Vec::new());
        for store in self.nodes.iter().flat_map(|it| &it.stores).chain(&self.globals) {
            check_name("a store's name", store.name())?;
            if !Arc::ptr_eq(*stores.entry(store.name()).or_insert(&store.0), &store.0) {
                return Err(Error::invalid(format!(
                    "two stores are named {}; rename one",
                    store.name()
                )));
            }
        }
        for node in &self.nodes {
            if let Role::Source(Topic::Repartition(name)) = &node.role {
                check_name("a step's name", name)?;
                if !repartitions.insert(name) {
                    return Err(Error::invalid(format!(
                        "two repartitions are named {name}; rename one"
                    )));
                }
            }
            depths.push(1 + node.parents.iter().map(|&it| depths[it]).max().unwrap_or(0));
        }
        match depths.into_iter().max() {
            Some(MAX_DEPTH..) => {
                Err(Error::invalid(format!("a chain has {MAX_DEPTH} steps or more; merge some")))
            }
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for Topology {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.describe())
    }
}
