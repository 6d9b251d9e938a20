//! Several nodes on one topic. The interop tests kill and freeze them.

use std::collections::BTreeSet;

use moldau_testkit::TestCluster;

use super::{SERVICES, record};
use crate::http::{Api, spell};

#[test]
fn all_nodes_write_in_one_order_and_each_reads_what_another_has_acknowledged() {
    let cluster = TestCluster::start_with(3, &SERVICES);
    let apis = [1, 2, 3].map(|id| Api::new(cluster.service_url(id, "registry")));
    let register = |writer: usize| {
        let each = (0..5).map(|round| {
            let reply = apis[writer % 3].json(&spell(&format!(
                "POST /subjects/s/versions {}",
                record(&format!("f{writer}_{round}?"))
            )));
            let seen = apis[(writer + 1) % 3]
                .json(&format!("GET /subjects/s/versions/{}", reply["version"]));
            assert_eq!((&seen["id"], &seen["schema"]), (&reply["id"], &reply["schema"]));
            reply["id"].as_i64().unwrap()
        });
        Vec::from_iter(each)
    };
    let ids = std::thread::scope(|scope| {
        let writers = Vec::from_iter((0..6).map(|writer| scope.spawn(move || register(writer))));
        BTreeSet::from_iter(writers.into_iter().flat_map(|it| it.join().unwrap()))
    });
    assert_eq!(ids, (1..=30).collect());
}
