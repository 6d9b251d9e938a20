//! Lays a graph out from left to right, and draws it.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{Graph, Kind, Node, page_of};
use crate::format::{count, rate, span};
use crate::watch::Snapshot;

const WIDTH: usize = 168;
const HEIGHT: usize = 62;
const COLUMN: usize = 216;
const ROW: usize = 80;
const NAME_CHARS: usize = 19;

/// Each node's column and row. It is to the right of all that feed it, except within a circle.
fn places(graph: &Graph) -> BTreeMap<&Node, (usize, usize)> {
    let before =
        |node: &Node| Vec::from_iter(graph.edges.keys().filter(|it| it.1 == *node).map(|it| &it.0));
    let (mut columns, mut left) =
        (BTreeMap::<&Node, usize>::new(), Vec::from_iter(graph.nodes.keys()));
    while let Some(index) = (0..left.len())
        .min_by_key(|&it| before(left[it]).iter().any(|it| !columns.contains_key(it)))
    {
        let node = left.remove(index);
        columns.insert(
            node,
            before(node)
                .iter()
                .filter_map(|it| columns.get(it))
                .map(|it| it + 1)
                .max()
                .unwrap_or(0),
        );
    }
    let (mut places, mut heights) = (BTreeMap::new(), BTreeMap::<usize, usize>::new());
    let mut open =
        Vec::from_iter(graph.nodes.keys().rev().filter(|it| columns[it] == 0).map(|it| (it, None)));
    // Depth first, so that a chain stays in one row, and each pipeline below the one before.
    while let Some((node, wish)) = open.pop().filter(|_| places.len() < columns.len()) {
        if !places.contains_key(node) {
            let below_all = heights.values().copied().max().unwrap_or(0);
            let joins_earlier =
                graph.edges.keys().any(|it| it.0 == *node && places.contains_key(&it.1));
            let height = heights.entry(columns[node]).or_default();
            let row = wish.unwrap_or(if joins_earlier { 0 } else { below_all }).max(*height);
            (*height, _) = (row + 1, places.insert(node, (columns[node], row)));
            open.extend(
                graph.edges.keys().rev().filter(|it| it.0 == *node).map(|it| (&it.1, Some(row))),
            );
        }
    }
    places
}

fn caption(node: &Node, graph: &Graph, snapshot: &Snapshot) -> String {
    let readings = Vec::from_iter(
        graph.edges.iter().filter(|it| it.0.1 == *node).filter_map(|it| it.1.as_ref()),
    );
    let (lag, delay) = (
        readings.iter().map(|it| it.lag).sum::<i64>(),
        readings.iter().filter_map(|it| it.delay).max(),
    );
    match node.0 {
        Kind::Topic => rate(snapshot.topics.get(&node.1).map_or(0.0, |it| it.written.rate())),
        _ if readings.is_empty() => graph.nodes[node].to_lowercase(),
        _ if lag == 0 => "up to date".into(),
        _ => format!(
            "{} behind{}",
            count(lag),
            delay.map(|it| format!(", {}", span(it as f64))).unwrap_or_default()
        ),
    }
}

pub(crate) fn draw(graph: &Graph, snapshot: &Snapshot) -> Markup {
    let places = places(graph);
    let corner =
        |node: &Node| places.get(node).map_or((0, 0), |it| (it.0 * COLUMN + 2, it.1 * ROW + 2));
    let (width, height) = places
        .keys()
        .map(|it| corner(it))
        .fold((0, 0), |all, it| (all.0.max(it.0 + WIDTH + 2), all.1.max(it.1 + HEIGHT + 2)));
    let is_moving = |node: &Node| {
        snapshot
            .topics
            .get(&node.1)
            .is_some_and(|it| node.0 == Kind::Topic && it.written.rate() > 0.0)
    };
    html! {
        .scrolls tabindex="0" { svg.flow width=(width) viewBox={ "0 0 " (width) " " (height) } role="group" aria-label="The flow of records" {
            @for ((from, to), reading) in &graph.edges {
                @let ((x, y), (to_x, to_y)) = ((corner(from).0 + WIDTH, corner(from).1 + HEIGHT / 2), (corner(to).0, corner(to).1 + HEIGHT / 2));
                g.edge.moving[reading.as_ref().map_or(is_moving(to), |it| it.read.rate() > 0.0)] {
                    path d=(format!("M{x} {y}C{} {y} {} {to_y} {to_x} {to_y}", x + 28, to_x.saturating_sub(28))) {}
                    path.tip d=(format!("M{to_x} {to_y}l-7 -4v8z")) {}
                }
            }
            @for (node @ (kind, name), state) in &graph.nodes {
                @let ((x, y), kind) = (corner(node), format!("{kind:?}").to_lowercase());
                a href=[page_of(node)] class={ "node " (kind) @if state == "FAILED" || state == "ERROR" { " failed" } } {
                    title { (name) }
                    rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="8" {}
                    text.kind x=(x + 12) y=(y + 17) { (kind) }
                    text.name x=(x + 12) y=(y + 35) { (format!("{name:.NAME_CHARS$}")) @if name.chars().count() > NAME_CHARS { "…" } }
                    text.caption x=(x + 12) y=(y + 52) { (caption(node, graph, snapshot)) }
                }
            }
        } }
    }
}
