//! A topology in words and as a diagram.

use moldau_streams::{Builder, Topology};

fn topology() -> Topology {
    let builder = Builder::new();
    let towns = builder.global_table::<String, String>("towns");
    let visits = builder.stream::<String, String>("visits").join_global(
        &towns,
        |_, it| it.clone(),
        |_, it| it,
    );
    visits.named("by-town").group_by(|_, town| town.clone()).count().to_stream().to("\"x\"]");
    builder.build().unwrap()
}

#[test]
fn the_text_has_each_step_with_its_stores_and_children() {
    let expected = r#"Sub-topology 0
  0: from visits -> 1
  1: join [towns] -> 2
  2: select key -> 3
  3: group -> 4
  4: to by-town-repartition
Sub-topology 1
  5: from by-town-repartition -> 6
  6: count [by-town] -> 7
  7: to stream -> 8
  8: to "x"]
Global table towns from towns
"#;
    assert_eq!(topology().describe().to_string(), expected);
}

#[test]
fn the_diagram_joins_sub_topologies_through_their_topic_and_quotes_names() {
    let chart = topology().describe().mermaid();
    for line in [
        "flowchart TD",
        "x2[/\"by-town-repartition\"/]",
        "n4 --> x2",
        "x2 --> n5",
        "n6 -.- x3",
        "n8(\"to #34;x#34;#93;\")",
    ] {
        assert!(chart.lines().any(|it| it.trim() == line), "{line} is not in {chart}");
    }
}
