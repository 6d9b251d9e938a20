//! Which directories a node takes, and which it refuses.

use std::fs;
use std::path::Path;

use crate::node::{Node, assert_contains, refusal};

fn identity(data_dir: &Path) -> String {
    fs::read_to_string(data_dir.join("moldau.properties")).unwrap()
}

/// The refusal of a directory with one file, which must be left as it was.
fn refusal_of(name: &str, content: &str, settings: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(name), content).unwrap();
    let error = refusal(&[&["--data-dir", directory.path().to_str().unwrap()], settings].concat());
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(directory.path().join(name)).unwrap(), content);
    error
}

#[test]
fn a_directory_keeps_its_identity_through_a_crash() {
    let mut node = Node::start(&["--data-dir", "new/nested", "--set", "cluster.id=first"]);
    let before = identity(&node.data_dir());
    assert_contains(&before, "format.version=1\nnode.id=1\n");
    node.restart();
    assert_eq!(identity(&node.data_dir()), before);
    let joined = fs::read_to_string(node.data_dir().join("cluster.properties")).unwrap();
    assert_contains(&joined, "\ncluster.id=first\n");
    assert_ne!(identity(&Node::start(&["--set", "cluster.id=first"]).data_dir()), before);
}

#[test]
fn a_directory_in_use_is_refused() {
    let node = Node::start(&[]);
    let error = refusal(&["--data-dir", node.data_dir().to_str().unwrap()]);
    assert_contains(&error, "another Moldau has locked it");
}

#[test]
fn a_directory_that_is_not_this_nodes_is_refused_untouched() {
    assert_contains(&refusal_of("thesis.txt", "", &[]), "it holds \"thesis.txt\"");
    assert_contains(&refusal_of("meta.properties", "version=1", &[]), "Apache Kafka's");

    let ours = |content, settings| refusal_of("moldau.properties", content, settings);
    let valid = "format.version=1\nnode.id=1\ndirectory.id=AAAAAAAAAAAAAAAAAAAAAQ";
    assert_contains(&ours("format.version=2", &[]), "run a newer Moldau");
    assert_contains(&ours("format.version=1\nnode.id=", &[]), "no valid `node.id`");
    assert_contains(&ours(valid, &["--set", "node.id=2"]), "it has node.id=1, not 2");
}

#[test]
fn a_directory_stays_with_its_cluster() {
    let mut node = Node::start(&["--set", "cluster.id=a"]);
    node.stop();
    let data_dir = node.data_dir();
    let refused = |setting| refusal(&["--data-dir", data_dir.to_str().unwrap(), "--set", setting]);
    assert_contains(&refused("cluster.id=b"), "has cluster.id=a, not b");
    fs::write(data_dir.join("cluster.properties"), "cluster.id=").unwrap();
    assert_contains(&refused("cluster.id=a"), "cluster.properties cannot be read");
}

#[test]
fn a_path_that_cannot_be_a_directory_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for path in [file.path(), &file.path().join("data")] {
        assert_contains(&refusal(&["--data-dir", path.to_str().unwrap()]), "Not a directory");
    }
}

#[test]
fn a_new_file_system_and_an_interrupted_first_start_count_as_blank() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("lost+found")).unwrap();
    fs::write(directory.path().join("moldau.properties.new"), "format.ver").unwrap();
    Node::start(&["--data-dir", directory.path().to_str().unwrap()]).stop();
    assert_contains(&identity(directory.path()), "format.version=1");
}

#[test]
fn an_ephemeral_node_leaves_nothing_behind() {
    let mut node = Node::start(&["--ephemeral"]);
    assert!(node.data_dir().is_dir());
    node.stop();
    assert!(!node.data_dir().exists());
}
