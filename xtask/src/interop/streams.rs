//! The streams library: beside Kafka Streams, under kills, and in its examples.

mod cases;
mod examples;
mod kills;
mod reference;

use std::path::Path;

use super::Suite;
use crate::server::Program;

pub(super) fn add(suite: &mut Suite, program: &Program, corpus: Option<&Path>, is_quick: bool) {
    let seeds = if is_quick { 2 } else { 8 };
    suite.add_standalone("streams::reference", move || reference::gives_the_same_results(seeds));
    let faust = corpus.map(|it| it.join("faust.txt"));
    suite.add("streams::examples::faust", move |broker| {
        examples::shout_and_speakers(broker, faust.as_deref())
    });
    suite.add("streams::examples::sensors", examples::sensors);
    suite.add("streams::examples::orders", examples::orders);
    if is_quick {
        return;
    }
    suite.add_on_cluster("streams::kills", kills::leave_exact_counts);
    if *program != Program::Kafka {
        let on_kafka = || {
            super::cluster::run(
                &Program::Kafka,
                1,
                super::cluster::NEARLY_DEFAULT,
                kills::leave_exact_counts,
            )
        };
        suite.add_standalone("streams::kills_on_kafka", on_kafka);
    }
}
