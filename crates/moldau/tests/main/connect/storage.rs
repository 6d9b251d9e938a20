//! The storage sink on a local directory. The interop tests have S3 and HDFS, and read Avro and Parquet.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::Site;
use crate::cluster::probe::until;
use crate::node::assert_contains;

const SINK: &str = "connector.class=S3Sink store.url=file://~/lake topics=t format.class=io.confluent.connect.s3.format.json.JsonFormat
    value.converter=json value.converter.schemas.enable=false";

fn files(directory: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let each = entries.flat_map(|entry| {
        match (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path())) {
            (name, Ok(text)) => vec![(name, text.replace('"', ""))],
            (name, Err(_)) => files(&entry.path())
                .into_iter()
                .map(|(path, text)| (format!("{name}/{path}"), text))
                .collect(),
        }
    });
    each.collect()
}

#[track_caller]
fn until_files(site: &Site, expected: &[(&str, &str)]) {
    let expected = BTreeMap::from_iter(
        expected.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())),
    );
    until(|| files(&site.path("lake/topics/t")), |it| *it == expected);
}

#[test]
fn files_are_cut_by_size_and_only_what_is_in_them_is_committed() {
    let site = Site::start();
    site.write("t", &["1", "2", "3"]);
    site.put("lake", &format!("{SINK} flush.size=2"));
    site.until_committed("lake", 2);
    site.put(
        "lake",
        &format!("{SINK} flush.size=9 rotate.schedule.interval.ms=200 connector.class=HdfsSink"),
    );
    site.until_committed("lake", 3);
    until_files(
        &site,
        &[
            ("partition=0/t+0+0000000000.json", "1\n2\n"),
            ("partition=0/t+0+0000000002+0000000002.json", "3\n"),
        ],
    );
}

#[test]
fn a_field_or_a_time_chooses_the_directory_and_cannot_leave_it() {
    let site = Site::start();
    site.write(
        "t",
        &["{'in':'../x','at':0}", "{'in':'y','at':86399999}", "{'in':'y','at':86400000}"],
    );
    site.put(
        "by-field",
        &format!("{SINK} flush.size=3 partitioner.class=FieldPartitioner partition.field.name=in"),
    );
    site.put("by-day", &format!("{SINK} flush.size=9 rotate.interval.ms=999999999 partitioner.class=DailyPartitioner timestamp.extractor=RecordField timestamp.field=at"));
    until_files(
        &site,
        &[
            ("in=%2E.%2Fx/t+0+0000000000.json", "{in:../x,at:0}\n"),
            ("in=y/t+0+0000000001.json", "{in:y,at:86399999}\n{in:y,at:86400000}\n"),
            (
                "year=1970/month=01/day=01/t+0+0000000000.json",
                "{in:../x,at:0}\n{in:y,at:86399999}\n",
            ),
        ],
    );
    assert_contains(
        &site.refusal(&format!("{SINK} flush.size=1 topics.dir=../..")),
        "`topics.dir`",
    );
    assert_contains(
        &site.refusal(&format!("{SINK} flush.size=1 store.url=file:///etc")),
        "is outside",
    );
}

#[test]
fn a_publication_that_was_cut_short_is_finished_and_not_repeated() {
    let site = Site::start();
    site.write("t", &["{'in':'a'}", "{'in':'b'}", "{'in':'a'}"]);
    fs::create_dir_all(site.path("lake/topics/t/in=b/t+0+0000000001.json/obstacle")).unwrap();
    let sink = format!("{SINK} partitioner.class=FieldPartitioner partition.field.name=in");
    site.put("lake", &format!("{sink} flush.size=2"));
    site.until_state("lake", "FAILED");
    site.put("lake", &format!("{sink} flush.size=1 filename.offset.zero.pad.width=1"));
    fs::remove_dir_all(site.path("lake/topics/t/in=b")).unwrap();
    site.until_committed("lake", 3);
    until_files(
        &site,
        &[
            ("in=a/t+0+0000000000.json", "{in:a}\n"),
            ("in=b/t+0+0000000001.json", "{in:b}\n"),
            ("in=a/t+0+2.json", "{in:a}\n"),
        ],
    );
}
