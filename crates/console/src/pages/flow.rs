//! The way of the records, from producers to groups.

use maud::html;

use super::groups::delay;
use crate::call::{Call, Page};
use crate::flow::{Graph, Kind, draw, page_of};
use crate::format::{count, rate};
use crate::problem::Result;
use crate::widgets::{card, empty, is_found, link, search, table_or};

const MAX_NODES: usize = 80;

pub(super) async fn show(call: &Call) -> Result<Page> {
    let snapshot = call.snapshot().await?;
    let (whole, written) = (Graph::find(call, &snapshot).await, |topic: &str| {
        snapshot.topics.get(topic).map_or(0.0, |it| it.written.rate())
    });
    let mut seeds = Vec::from_iter(whole.nodes.keys().filter(|it| is_found(call, &it.1)));
    let used =
        std::collections::BTreeSet::from_iter(whole.edges.keys().flat_map(|it| [&it.0, &it.1]));
    // Not by the rate itself, or the picture would change with each update.
    seeds.sort_by_key(|it| (it.0 != Kind::Topic || written(&it.1) == 0.0, !used.contains(it)));
    let graph = whole.around(&seeds, MAX_NODES);
    let rows = graph.edges.iter().filter_map(|((topic, reader), reading)| {
        let reading = reading.as_ref()?;
        Some(html! {
            td { (link("/topic", &topic.1)) } td { a href=[page_of(reader)] { (reader.1) } }
            td.number { (rate(written(&topic.1))) } td.number { (rate(reading.read.rate())) } td.number { (count(reading.lag)) } td.number { (delay(reading.delay)) }
            td.number { (delay(graph.delay_to(topic, 0).zip(reading.delay).map(|it| it.0 + it.1))) }
        })
    });
    let body = html! {
        #page data-live {
            .card {
                @if graph.nodes.is_empty() { (empty(html! { "Nothing is found. " a href="/topics/new" { "Create a topic" } ", and whatever writes or reads it appears here." })) }
                @else { (draw(&graph, &snapshot)) }
                @if graph.nodes.len() == MAX_NODES { p.faint { "These are " (MAX_NODES) " of " (count(whole.nodes.len())) ", the busy ones first. Search for a name to see what is around it." } }
            }
            (card("Produced against consumed", Ok(html! {
                (table_or("No group has committed an offset yet.", &["Topic", "Reader", "#Produced", "#Consumed", "#Lag", "#Delay", "#End to end"], rows))
                p.faint { "The delay is the age of the oldest record that the reader has not committed. End to end adds that of the queries before it." }
            })))
        }
    };
    Page::new("Flow", search(call, "the flow"), body)
}
