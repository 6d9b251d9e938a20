//! The example programs do what they say.

use std::process::Command;

use moldau_testkit::TestNode;

fn run(program: &str, node: &TestNode) -> String {
    let output = Command::new(program).arg(node.bootstrap_servers()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_payment_is_read_once() {
    let node = TestNode::start();
    assert_eq!(run(env!("CARGO_BIN_EXE_payments-producer"), &node).lines().count(), 10);
    let consume = || run(env!("CARGO_BIN_EXE_payments-consumer"), &node);
    assert_eq!(consume().lines().last(), Some("account-1 pays 2500 cents"));
    assert_eq!(consume(), "");
}

#[test]
fn a_forged_record_is_refused() {
    let printed = run(env!("CARGO_BIN_EXE_signed-records"), &TestNode::start());
    assert_eq!(
        printed,
        "offset 0 is genuine\nrefused: the record at offset 1 is not signed by us\n"
    );
}
