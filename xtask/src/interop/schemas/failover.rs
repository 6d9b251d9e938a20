//! Registrations on three nodes at once, while the last writer is killed, or frozen and woken.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::process::Signal;
use serde_json::json;

use crate::cluster::Cluster;
use crate::http::Api;
use crate::interop::check::{eventually, same};
use crate::server::{Program, free_address};
use crate::services::items;

const CALLERS_A_NODE: usize = 2;
const SUBJECTS: usize = 5;
/// Between two faults, and during each.
const REGISTRATIONS: usize = 25;

/// A registration that a node has acknowledged.
struct Promise {
    node: i32,
    subject: String,
    schema: String,
    id: i64,
}

#[derive(Default)]
struct Load {
    promises: Mutex<Vec<Promise>>,
    is_over: AtomicBool,
}

pub(super) fn run(moldau: &Program, rounds: usize) -> Result<()> {
    let port = free_address()?.port();
    let listener = format!("http://127.0.0.{{id}}:{port}");
    let settings = [
        ("--services", "broker,registry"),
        ("registry.listeners", &*listener),
        ("registry.compatibility.level", "NONE"),
    ];
    let mut cluster = Cluster::start(moldau, 3, &settings)?;
    let at = |id: i32| Api::at(SocketAddr::from((Ipv4Addr::new(127, 0, 0, id as u8), port)));
    let nodes = cluster.ids().map(at).collect::<Result<Vec<_>>>()?;
    let load = &Load::default();
    let outcome = thread::scope(|scope| {
        for (node, api) in (1..).zip(&nodes) {
            for caller in 0..CALLERS_A_NODE {
                scope.spawn(move || load.register_until_over(node, api, caller));
            }
        }
        let outcome = (0..rounds).try_for_each(|_| one_round(&mut cluster, load));
        load.is_over.store(true, Ordering::Relaxed);
        outcome
    });
    let promises = load.promises.lock().expect("no caller panics");
    print!("{} acknowledged; ", promises.len());
    let audited = outcome.and_then(|()| nodes.iter().try_for_each(|it| audit(it, &promises)));
    audited.map_err(|error| cluster.add_logs_to(error))
}

fn one_round(cluster: &mut Cluster, load: &Load) -> Result<()> {
    let writer = load.progress()?;
    cluster.node_mut(writer).kill()?;
    load.progress()?;
    cluster.node_mut(writer).relaunch()?;
    cluster.wait_until_in_sync()?;

    let writer = load.progress()?;
    cluster.node_mut(writer).signal(Signal::STOP)?;
    let without_it = load.progress();
    cluster.node_mut(writer).signal(Signal::CONT)?;
    without_it?;
    cluster.wait_until_in_sync()?;
    load.progress().map(drop)
}

impl Load {
    fn register_until_over(&self, node: i32, api: &Api, caller: usize) {
        let api = api.with_patience(Duration::from_secs(30));
        for count in (0..).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            // Each node's first caller races the others for the same schemas.
            let owner = if caller == 0 { 0 } else { node };
            let schema = format!(r#"{{"type":"fixed","name":"F{owner}_{count}","size":1}}"#);
            let subject = format!("subject-{}", (count + node as usize) % SUBJECTS);
            let reply =
                api.post(&format!("/subjects/{subject}/versions"), &json!({"schema": schema}));
            match reply.ok().and_then(|it| it["id"].as_i64()) {
                Some(id) => self.with(|all| all.push(Promise { node, subject, schema, id })),
                None => thread::sleep(Duration::from_millis(100)),
            }
        }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Vec<Promise>) -> T) -> T {
        work(&mut self.promises.lock().expect("no caller panics"))
    }

    /// Waits for further registrations, and returns the node that has made the last.
    fn progress(&self) -> Result<i32> {
        let wanted = self.with(|all| all.len()) + REGISTRATIONS;
        eventually(|| {
            self.with(|all| {
                ensure!(all.len() >= wanted, "the registrations have stalled at {}", all.len());
                Ok(all[all.len() - 1].node)
            })
        })
    }
}

fn audit(node: &Api, promises: &[Promise]) -> Result<()> {
    let (mut by_id, mut by_schema, mut held) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    for subject in (0..SUBJECTS).map(|number| format!("subject-{number}")) {
        let versions = node.get(&format!("/subjects/{subject}/versions"))?;
        same(&versions, &json!(Vec::from_iter(1..=items(&versions).len())))?;
        for version in items(&versions) {
            let found = node.get(&format!("/subjects/{subject}/versions/{version}"))?;
            let (id, schema) = (found["id"].as_i64(), found["schema"].as_str().map(String::from));
            same(&*by_id.entry(id).or_insert(schema.clone()), &schema)?;
            same(*by_schema.entry(schema.clone()).or_insert(id), id)?;
            ensure!(held.insert((subject.clone(), schema, id)), "{subject} has {found} twice");
        }
    }
    for Promise { subject, schema, id, .. } in promises {
        let is_held = held.contains(&(subject.clone(), Some(schema.clone()), Some(*id)));
        ensure!(is_held, "{} has lost {schema}, acknowledged as {id} under {subject}", node.url);
    }
    Ok(())
}
