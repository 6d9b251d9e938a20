//! The Schema Registry and the REST Proxy, with other people's clients and judges.

mod avro;
mod avro_pairs;
mod corpus;
mod failover;
mod serializers;

use std::path::Path;

use anyhow::Result;

use super::{Suite, walk_through};
use crate::server::Program;
use crate::services::Services;

pub(super) fn add(suite: &mut Suite, moldau: &Program, corpus: Option<&Path>, is_quick: bool) {
    suite.add_standalone("schemas::avro", avro::agrees_with_java);
    for driver in serializers::DRIVERS {
        let name = format!("schemas::{}", driver.name);
        add_in_a_node(suite, moldau, &name, move |it| driver.exchanges_records(it));
    }
    if let Some(directory) = corpus.map(|it| it.join("schemas")) {
        add_in_a_node(suite, moldau, "schemas::corpus", move |it| corpus::run(it, &directory));
    }
    for page in ["schema-registry", "rest-proxy"] {
        let moldau = moldau.clone();
        suite.add_standalone(&format!("docs::{page}"), move || {
            walk_through::run(&moldau, &format!("docs/{page}.md"))
        });
    }
    let program = moldau.clone();
    suite.add_standalone("schemas::beside_kafka", move || {
        Services::beside_kafka(&program)?
            .explaining(|it| serializers::DRIVERS[0].exchanges_records(it))
    });
    let (program, rounds) = (moldau.clone(), if is_quick { 1 } else { 4 });
    suite.add_standalone("schemas::failover", move || failover::run(&program, rounds));
}

fn add_in_a_node(
    suite: &mut Suite,
    moldau: &Program,
    name: &str,
    test: impl FnOnce(&Services) -> Result<()> + Send + 'static,
) {
    let (moldau, settings) = (moldau.clone(), [("group.initial.rebalance.delay.ms", "0")]);
    suite.add_standalone(name, move || Services::in_a_node(&moldau, &settings)?.explaining(test));
}
