//! What connections call as they serve requests.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use moldau_auth::Principal;
use moldau_wire::messages::{FIRST_NODE_KEY, ProduceRequest, TrafficCounts as Counts};
use moldau_wire::{ErrorCode, Request};

use super::names::{ClientName, Write, shortened};
use super::stripe::Stripe;
use crate::clock::now_ms;
use crate::node::Node;

/// A connection that produces to more topics makes their names anew.
const MAX_WRITES: usize = 64;

/// One connection's way to the counters.
#[derive(Default)]
pub(crate) struct Meter {
    client: Option<Arc<ClientName>>,
    /// By topic, so that producing allocates no name.
    writes: HashMap<Box<str>, Arc<Write>>,
}

impl Meter {
    /// Before the first request, and whenever either changes.
    pub(crate) fn identify(&mut self, _node: &Node, principal: &Principal, client_id: &str) {
        let (user, client_id) = (shortened(principal.name()), shortened(client_id));
        self.client = Some(Arc::new(ClientName { user, client_id }));
        self.writes.clear();
    }

    /// From a request's dispatch to its reply.
    pub(crate) fn note_request(&mut self, node: &Node, api_key: i16, took: Duration) {
        let mut stripe = node.metrics.stripes.own();
        stripe.requests.note(api_key, took);
        // Other nodes are not clients, and their heartbeats would keep the history busy.
        if api_key < FIRST_NODE_KEY {
            let produce_requests = i64::from(api_key == ProduceRequest::API.key);
            let produce_micros = produce_requests * took.as_micros() as i64;
            self.add(
                node,
                &mut stripe,
                None,
                Counts { requests: 1, produce_requests, produce_micros, ..Counts::default() },
            );
        }
    }

    /// For each batch that was appended.
    pub(crate) fn note_produced(&mut self, node: &Node, topic: &str, bytes: usize, records: i64) {
        let counts =
            Counts { produced_bytes: bytes as i64, produced_records: records, ..Counts::default() };
        if let Some(client) = self.client.as_ref().filter(|_| !self.writes.contains_key(topic)) {
            if self.writes.len() == MAX_WRITES {
                self.writes.clear();
            }
            self.writes.insert(topic.into(), Arc::new((Arc::clone(client), topic.into())));
        }
        self.add(node, &mut node.metrics.stripes.own(), Some(topic), counts);
    }

    /// For each partition of a reply that has records.
    pub(crate) fn note_fetched(&mut self, node: &Node, topic: &str, bytes: usize) {
        let counts = Counts { fetched_bytes: bytes as i64, ..Counts::default() };
        self.add(node, &mut node.metrics.stripes.own(), Some(topic), counts);
    }

    /// For each partition of a Produce or a Fetch that failed.
    pub(crate) fn note_error(&mut self, node: &Node, api_key: i16, code: ErrorCode) {
        let mut stripe = node.metrics.stripes.own();
        stripe.requests.note_error(api_key, code);
        self.add(node, &mut stripe, None, Counts { errors: 1, ..Counts::default() });
    }

    fn add(&self, node: &Node, stripe: &mut Stripe, topic: Option<&str>, counts: Counts) {
        let period = stripe.period_at(&node.metrics.ledger, now_ms());
        if let Some(client) = &self.client {
            period.clients.add(&**client, || Arc::clone(client), counts);
        }
        let written = topic.filter(|_| counts.produced_bytes > 0);
        if let Some(write) = written.and_then(|topic| self.writes.get(topic)) {
            period.writes.add(&**write, || Arc::clone(write), counts);
        }
        if let Some(topic) = topic {
            period.topics.add(topic, || topic.into(), Counts { requests: 1, ..counts });
        }
    }
}
