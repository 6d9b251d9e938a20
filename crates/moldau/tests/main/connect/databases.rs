//! The JDBC connectors on SQLite, each checking the other. The interop tests have the other databases.

use super::Site;
use crate::node::assert_contains;

const SINK: &str = "connector.class=JdbcSink connection.url=jdbc:sqlite:~/db topics=t auto.create=true value.converter=json";
const SOURCE: &str = "connector.class=JdbcSource connection.url=jdbc:sqlite:~/db poll.interval.ms=50 value.converter=json value.converter.schemas.enable=false";

/// What the table holds now.
fn assert_rows(site: &Site, topic: &str, expected: &[&str]) {
    site.put(topic, &format!("{SOURCE} mode=bulk query=SELECT␣*␣FROM␣t␣ORDER␣BY␣1 topic.prefix={topic} poll.interval.ms=600000"));
    site.until_values(topic, expected);
}

#[test]
fn rows_are_upserted_and_deleted_and_the_table_grows() {
    let site = Site::start();
    site.write(
        "t",
        &[
            "z|-",
            "a|{'n':1}",
            "b|{'n':2}",
            "a|{'n':3}",
            "c|{'n':4,'odd `name`); --':true}".replace('`', "\\'").as_str(),
            "b|-",
        ],
    );
    site.put("in", &format!("{SINK} value.converter.schemas.enable=false auto.evolve=true insert.mode=upsert pk.mode=record_key pk.fields=id delete.enabled=true"));
    site.until_committed("in", 6);
    let odd = r"'odd \'name\'); --'";
    assert_rows(
        &site,
        "all",
        &[&format!("{{'id':'a','n':3,{odd}:null}}"), &format!("{{'id':'c','n':4,{odd}:true}}")],
    );
}

#[test]
fn decimals_and_times_are_exact_and_only_new_rows_are_read() {
    let site = Site::start();
    let schema = "{'type':'struct','fields':[{'field':'id','type':'int64'},{'field':'at','type':'int64','name':'org.apache.kafka.connect.data.Timestamp'},
        {'field':'price','type':'bytes','name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'2'}}]}";
    let rows = [(1, 2001), (2, 1000), (3, 2001)]
        .map(|(id, at)| format!("{{'id':{id},'at':{at},'price':1234567890123456789012.10}}"));
    let write = |index: usize| {
        site.write("t", &[&format!("{{'schema':{schema},'payload':{}}}", rows[index])])
    };
    write(0);
    write(1);
    site.put("in", &format!("{SINK} pk.mode=record_value pk.fields=id"));
    site.until_committed("in", 2);
    let source = format!(
        "{SOURCE} value.converter.decimal.format=NUMERIC timestamp.column.name=at table.whitelist=t"
    );
    site.put(
        "by-id",
        &format!("{source} mode=incrementing topic.prefix=id- exactly.once.support=required"),
    );
    site.put("by-time", &format!("{source} mode=timestamp+incrementing topic.prefix=time-"));
    site.until_values("id-t", &[&rows[0], &rows[1]]);
    site.until_values("time-t", &[&rows[1], &rows[0]]);
    site.api.check("POST /connectors/by-id/restart?includeTasks=true => 202\n POST /connectors/by-time/tasks/0/restart => 204");
    write(2);
    site.until_values("id-t", &[&rows[0], &rows[1], &rows[2]]);
    site.until_values("time-t", &[&rows[1], &rows[0], &rows[2]]);
}

#[test]
fn a_row_that_the_database_refuses_takes_no_other_with_it() {
    let site = Site::start();
    site.write("t", &["{'id':1}", "{'id':1}", "{'id':2,'more':0}", "5", "{'id':3}"]);
    let sink =
        format!("{SINK} value.converter.schemas.enable=false pk.mode=record_value pk.fields=id");
    site.put("in", &sink);
    site.until_trace("in", "has no column");
    site.put("in", &format!("{sink} errors.tolerance=all errors.deadletterqueue.topic.name=dead"));
    site.until_committed("in", 5);
    site.until_values("dead", &["{'id':2,'more':0}", "5", "{'id':1}"]);
    assert_rows(&site, "all", &["{'id':1}", "{'id':3}"]);
}

#[test]
fn a_database_outside_the_roots_is_out_of_reach() {
    let site = Site::start();
    assert_contains(&site.refusal(&SINK.replace("~/db", "/etc/db")), "is outside");
    assert_contains(
        &site.refusal(&format!(
            "{SOURCE} mode=bulk topic.prefix=t query=SELECT␣1);ATTACH␣'/x'␣AS␣x;SELECT␣(1"
        )),
        "semicolon",
    );
    assert_contains(
        &site.refusal(&format!("{SOURCE} mode=bulk exactly.once.support=required")),
        "no exact offsets",
    );
}
