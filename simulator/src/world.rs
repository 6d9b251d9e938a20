//! All the state of a run, its clock and its queue of events. Each other file adds the methods of
//! one actor, and an event is a closure over them.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::hash::{DefaultHasher, Hasher};
use std::ops::RangeInclusive;
use std::rc::Rc;

use fastrand::Rng;
use moldau_config::Settings;

use crate::broker::Machine;
use crate::catalog::Topics;
use crate::clients::Clients;
use crate::history::History;
use crate::ledger::Ledger;
use crate::network::Network;
use crate::plan::{Kind, Plan};
use crate::quorum::Quorum;
use crate::roster::Roster;
use crate::{Breach, Bug, Options, Outcome, Tally, Violation};

const START: i64 = 1_700_000_000_000;

pub(crate) type Event = Box<dyn FnOnce(&mut World)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Founding,
    Faults,
    /// No new faults, and the clients go on.
    Recovery,
    /// No new writes, until the replicas are level.
    Draining,
    Done,
}

pub(crate) struct World {
    pub(crate) now: i64,
    pub(crate) rng: Rng,
    pub(crate) phase: Phase,
    pub(crate) plan: Plan,
    pub(crate) settings: Rc<Settings>,
    pub(crate) network: Network,
    pub(crate) quorum: Quorum,
    /// From node 1 on.
    pub(crate) machines: Vec<Machine>,
    pub(crate) clients: Clients,
    /// One for each topic.
    pub(crate) histories: Vec<History>,
    pub(crate) ledger: Ledger,
    pub(crate) topics: Topics,
    pub(crate) roster: Roster,
    pub(crate) tally: Tally,
    options: Options,
    /// By time, then in the order of their scheduling.
    events: BTreeMap<(i64, u64), Event>,
    last_id: u64,
    violation: Option<Violation>,
    digest: DefaultHasher,
    trace: String,
}

/// Adds a line to the trace.
macro_rules! note {
    ($world:expr, $($text:tt)*) => { $world.note(format_args!($($text)*)) };
}
pub(crate) use note;

impl World {
    pub(crate) fn new(seed: u64, options: Options) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::new(&mut rng);
        Self {
            now: START,
            phase: Phase::Founding,
            settings: Rc::new(plan.settings()),
            network: Network::default(),
            quorum: Quorum::default(),
            machines: (0..plan.nodes).map(|_| Machine::new(&mut rng)).collect(),
            clients: Clients::default(),
            histories: plan.topics.iter().map(|topic| History::new(topic.kind)).collect(),
            ledger: Ledger::default(),
            topics: Topics::new([4, 2, 0]),
            roster: Roster::default(),
            tally: Tally::default(),
            options,
            events: BTreeMap::new(),
            last_id: 0,
            violation: None,
            digest: DefaultHasher::new(),
            trace: String::new(),
            rng,
            plan,
        }
    }

    pub(crate) fn run(&mut self) {
        let plan = format!("{:?}", self.plan);
        note!(self, "{plan}");
        self.seat_controller();
        self.node_ids().for_each(|id| self.start_node(id));
        self.watch_phases(self.now);
        while self.phase != Phase::Done && self.violation.is_none() {
            let ((at, id), event) = self.events.pop_first().expect("the phases are watched");
            self.now = at;
            self.digest.write_i64(at);
            self.digest.write_u64(id);
            event(self);
        }
    }

    pub(crate) fn into_outcome(mut self) -> Outcome {
        self.roster.count(&self.histories[self.plan.topic_of(Kind::Offsets)], &mut self.tally);
        self.tally.add("runs on one node", (self.plan.nodes == 1).into());
        let Self { violation, tally, digest, trace, .. } = self;
        Outcome { violation, tally, digest: digest.finish(), trace }
    }

    pub(crate) fn after(&mut self, ms: i64, event: impl FnOnce(&mut Self) + 'static) {
        let id = self.new_id();
        self.events.insert((self.now + ms, id), Box::new(event));
    }

    pub(crate) fn within(
        &mut self,
        ms: RangeInclusive<i64>,
        event: impl FnOnce(&mut Self) + 'static,
    ) {
        let ms = self.rng.i64(ms);
        self.after(ms, event);
    }

    /// Greater than every earlier one.
    pub(crate) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(crate) fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// Like [`chance`](Self::chance), but only while there are to be faults.
    pub(crate) fn mishap(&mut self, percent: u8) -> bool {
        self.phase == Phase::Faults && self.chance(percent)
    }

    pub(crate) fn has_bug(&self, bug: Bug) -> bool {
        self.options.bug == Some(bug)
    }

    pub(crate) fn note(&mut self, text: fmt::Arguments<'_>) {
        let (start, elapsed) = (self.trace.len(), self.now - START);
        _ = writeln!(self.trace, "{elapsed:>6} {text}");
        self.digest.write(&self.trace.as_bytes()[start..]);
        if !self.options.trace {
            self.trace.clear();
        }
    }

    pub(crate) fn fail(&mut self, breach: Breach, detail: String) {
        let detail = format!("{detail} (at {} ms)", self.now - START);
        self.violation.get_or_insert(Violation { breach, detail });
    }
}
