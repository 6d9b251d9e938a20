//! Several nodes.

use moldau_testkit::TestCluster;
use serde_json::json;

use super::{FARES, QUICK, RIDES, Sql, rides};
use crate::cluster::probe::until;
use crate::http::Api;

#[test]
fn any_node_answers_for_all_keys_and_the_others_take_over_from_one_that_is_gone() {
    let mut cluster = TestCluster::start_with(3, &QUICK);
    let nodes = [1, 2, 3].map(|id| Sql(Api::new(cluster.service_url(id, "sql"))));
    let cities = Vec::from_iter(('a'..='l').map(String::from));
    nodes[0].run(RIDES);
    nodes[1].run(FARES);
    let add = rides(&Vec::from_iter(cities.iter().map(|it| (1, &**it, 2))));
    let check = |node: &Sql, total: i32| {
        node.until_rows(
            "SELECT * FROM fares ORDER BY city;",
            &json!(Vec::from_iter(cities.iter().map(|it| (it, total)))).to_string(),
        );
        cities.iter().for_each(|it| {
            node.until_rows(
                &format!("SELECT total FROM fares WHERE city = '{it}';"),
                &format!("[[{total}]]"),
            )
        });
    };
    // Until each has a share of the work.
    let mut total = 0;
    let counts = || {
        nodes[2].run(&add);
        total += 2;
        nodes.iter().for_each(|it| check(it, total));
        nodes.each_ref().map(|it| {
            it.run("DESCRIBE fares EXTENDED;")["sourceDescription"]["statistics"].to_string()
        })
    };
    until(counts, |all| {
        all.iter().all(|it| it.contains("processed") && !it.contains("processed: 0 "))
    });
    cluster.stop(2);
    nodes[0].run(&add);
    check(&nodes[2], total + 2);
}
