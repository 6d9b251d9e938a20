//! Who may connect: TLS, SASL, and the logins between nodes.

mod nodes;
mod sasl;
mod tls;
mod tokens;

use moldau_net::DialError;

use crate::client::Client;
use crate::node::Node;

const ROOT: [&str; 2] = ["initial.user=root", "initial.password=sesame"];

fn start(settings: &[&str]) -> Node {
    Node::start(&Vec::from_iter(settings.iter().flat_map(|each| ["--set", each])))
}

fn connect(node: &Node, settings: &[(&str, &str)]) -> Result<Client, DialError> {
    Client::secured(&node.address().to_string(), settings)
}

#[track_caller]
fn refusal(outcome: Result<Client, DialError>) -> String {
    match outcome {
        Err(DialError::Refused(cause)) => cause,
        other => panic!("no refusal: {:?}", other.map(drop)),
    }
}
