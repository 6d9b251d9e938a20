//! Who writes and who reads each topic, as the brokers and the services tell it.

mod drawing;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};

pub(crate) use self::drawing::draw;
use crate::call::{Call, soon};
use crate::fields::url;
use crate::format::{items, text};
use crate::neighbours::state_of_connector;
use crate::problem::Result;
use crate::watch::{Reading, Snapshot};

/// A producer is shown for so long after its last record.
const REMEMBERED: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Producer,
    Connector,
    Topic,
    Query,
    Group,
}

pub(crate) type Node = (Kind, String);

#[derive(Default)]
pub(crate) struct Graph {
    /// Each with its state, if it has one.
    pub(crate) nodes: BTreeMap<Node, String>,
    /// With how the second reads the first, where that is known.
    pub(crate) edges: BTreeMap<(Node, Node), Option<Reading>>,
}

pub(crate) fn page_of((kind, name): &Node) -> Option<String> {
    let path = match kind {
        Kind::Producer => return None,
        Kind::Connector => "/connector",
        Kind::Topic => "/topic",
        Kind::Query => "/query",
        Kind::Group => "/group",
    };
    Some(url(path, &[("name", name)]))
}

impl Graph {
    /// A service that is down is left out.
    pub(crate) async fn find(call: &Call, snapshot: &Snapshot) -> Self {
        let (mut graph, admin, neighbours) = (Self::default(), call.admin(), call.neighbours());
        let (traffic, connectors, sources) = tokio::join!(
            soon(admin.traffic(REMEMBERED, None)),
            soon(connectors(call)),
            soon(neighbours.sql("DESCRIBE STREAMS; DESCRIBE TABLES;"))
        );
        let topic = |name: &str| (Kind::Topic, name.to_owned());
        graph.nodes.extend(
            snapshot
                .topics
                .keys()
                .filter(|it| !it.starts_with('_'))
                .map(|it| (topic(it), String::new())),
        );
        for (name, is_source, state, topics) in connectors.unwrap_or_default() {
            topics.iter().for_each(|it| {
                graph.attach((Kind::Connector, name.clone()), &state, topic(it), is_source)
            });
        }
        for source in sources.iter().flat_map(items).flat_map(|it| items(&it["sourceDescriptions"]))
        {
            for (writes, query) in [(true, "writeQueries"), (false, "readQueries")]
                .into_iter()
                .flat_map(|(writes, key)| items(&source[key]).iter().map(move |it| (writes, it)))
            {
                graph.attach(
                    (Kind::Query, text(&query["id"])),
                    &text(&query["state"]),
                    topic(&text(&source["topic"])),
                    writes && !items(&query["sinks"]).is_empty(),
                );
            }
        }
        for (client, name) in
            traffic.ok().flatten().into_iter().flat_map(|it| it.writes.into_keys())
        {
            let is_drawn =
                graph.edges.keys().any(|it| it.1 == topic(&name) && it.0.0 != Kind::Producer);
            if !(is_drawn
                && (client.client_id.starts_with("connector-") || client.client_id == "moldau-sql"))
            {
                let name_of_client = [client.client_id, client.user]
                    .into_iter()
                    .find(|it| !it.is_empty())
                    .unwrap_or_default();
                graph.attach((Kind::Producer, name_of_client), "", topic(&name), true);
            }
        }
        let workers = Vec::from_iter(
            graph.nodes.keys().filter(|it| matches!(it.0, Kind::Connector | Kind::Query)).cloned(),
        );
        for (name, group) in &snapshot.groups {
            let is_of = |(kind, own): &&Node| {
                if *kind == Kind::Connector {
                    name.strip_prefix("connect-") == Some(own)
                } else {
                    name.starts_with('_') && name.ends_with(&format!("{own:.50}"))
                }
            };
            let reader = workers.iter().find(is_of).cloned().unwrap_or((Kind::Group, name.clone()));
            for (read, reading) in group.readings.iter().filter(|it| !it.0.starts_with('_')) {
                graph.attach(reader.clone(), &group.state, topic(read), false);
                graph
                    .edges
                    .entry((topic(read), reader.clone()))
                    .and_modify(|it| *it = Some(reading.clone()));
            }
        }
        graph
    }

    /// Unless the topic is one that is not shown.
    fn attach(&mut self, node: Node, state: &str, topic: Node, writes: bool) {
        if self.nodes.contains_key(&topic) {
            self.nodes.entry(node.clone()).or_insert_with(|| state.into());
            self.edges.entry(if writes { (node, topic) } else { (topic, node) }).or_default();
        }
    }

    /// Leaves what is connected with `seeds`, those of the first one first, up to so many nodes.
    pub(crate) fn around(&self, seeds: &[&Node], most: usize) -> Self {
        let (mut neighbours, mut kept) = (BTreeMap::<&Node, Vec<&Node>>::new(), BTreeSet::new());
        self.edges
            .keys()
            .flat_map(|(from, to)| [(from, to), (to, from)])
            .for_each(|(one, other)| neighbours.entry(one).or_default().push(other));
        for seed in seeds {
            let mut open = std::collections::VecDeque::from([*seed]);
            while let Some(node) = open.pop_front().filter(|_| kept.len() < most) {
                open.extend(
                    kept.insert(node).then(|| neighbours.get(node)).flatten().into_iter().flatten(),
                );
            }
        }
        let edges =
            self.edges.iter().filter(|((from, to), _)| kept.contains(from) && kept.contains(to));
        Self {
            nodes: kept.iter().map(|&it| (it.clone(), self.nodes[it].clone())).collect(),
            edges: edges.map(|it| (it.0.clone(), it.1.clone())).collect(),
        }
    }
}

/// Each one's name, whether it is a source, its state and its topics.
async fn connectors(call: &Call) -> Result<Vec<(String, bool, String, Vec<String>)>> {
    let neighbours = call.neighbours();
    let each = neighbours.connectors().await?.into_iter().map(async |(name, it)| {
        let (used, config) = (
            neighbours.ask_connect(&["connectors", &name, "topics"]).await.unwrap_or_default(),
            &it["info"]["config"],
        );
        let named = format!(
            "{},{},{}",
            text(&config["topics"]),
            text(&config["topic"]),
            text(&used[&name]["topics"])
        );
        (
            name,
            it["status"]["type"] == "source",
            state_of_connector(&it["status"]).into(),
            named.split(',').map(|it| it.trim().into()).collect(),
        )
    });
    Ok(stream::iter(Vec::from_iter(each)).buffered(8).collect().await)
}

impl Graph {
    /// How long records wait on their slowest way to this node. It is unknown if any wait is.
    pub(crate) fn delay_to(&self, node: &Node, depth: usize) -> Option<i64> {
        // Beyond it is probably a circle.
        const MAX_DEPTH: usize = 8;
        let mut before = self.edges.iter().filter(|it| it.0.1 == *node && depth < MAX_DEPTH);
        before.try_fold(0, |most, ((from, _), reading)| {
            Some(most.max(
                reading.as_ref().map_or(Some(0), |it| it.delay)?
                    + self.delay_to(from, depth + 1)?,
            ))
        })
    }
}
