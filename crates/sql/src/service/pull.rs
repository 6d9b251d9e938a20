//! Questions to a table's present rows, which are in the stores of the query that makes it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_client::producer::partition_for_key;
use moldau_streams::state::Stamped;
use moldau_streams::{Owner, Record};
use serde_json::json;

use super::Call;
use super::log::Trouble;
use super::passing::Outlet;
use super::supervisor::Running;
use crate::catalog::StoredQuery;
use crate::error::{Kind, Result, refuse};
use crate::plan::{Origin, Plan};
use crate::properties::{PORTABLE, PULL_LIMITS, RANGE_SCANS, STREAM_PULLS, TABLE_SCANS};
use crate::row::{Key, Row, unpack};
use crate::run::{Job, KeptIn, Reader};
use crate::source::SourceKind;
use crate::statements::Context;
use crate::syntax::Piece;

/// For tasks to start, or to move to another node.
const PATIENCE: Duration = Duration::from_secs(25);
const PAUSE: Duration = Duration::from_millis(20);

struct Pull<'a> {
    call: &'a Call,
    cx: &'a Context<'a>,
    piece: &'a Piece,
    maker: &'a StoredQuery,
    job: Job,
    outlet: &'a mut Outlet,
    /// How many entries have been found, whether or not they have passed.
    found: usize,
}

impl Call {
    pub(super) fn pull(
        &self,
        cx: &Context<'_>,
        plan: Plan,
        piece: &Piece,
        outlet: &mut Outlet,
        partitions: Option<&[i32]>,
    ) -> Result<Option<&'static str>> {
        let (source, is_on) =
            (plan.inputs[0].source.clone(), |property| cx.properties.flag(property));
        if plan.limit.is_some() && !is_on(&PULL_LIMITS)
            || source.kind == SourceKind::Stream && !is_on(&STREAM_PULLS)
        {
            refuse!(
                "this pull query is switched off by {} or {}",
                PULL_LIMITS.name,
                STREAM_PULLS.name
            );
        }
        let maker = cx.catalog.maker_of(&source.name).filter(|_| source.kind == SourceKind::Table);
        if maker.is_none() && source.kind == SourceKind::Table && is_on(&PORTABLE) {
            refuse!(
                "no query keeps the rows of {0} ready; declare it with CREATE SOURCE TABLE, or copy it with CREATE TABLE … AS SELECT * FROM {0}, or SET '{1}'='false' to read its whole topic",
                source.name,
                PORTABLE.name
            );
        }
        let is_of_record = |it: &Origin| matches!(it, Origin::Partition | Origin::Offset);
        let Some(maker) = maker.filter(|it| plan.grouping.is_none() && !it.is_paused) else {
            return self.read_history(cx, plan, outlet);
        };
        if plan.inputs[0].slots.iter().any(|it| is_of_record(&it.0)) {
            refuse!(
                "a table's present rows have no ROWPARTITION and no ROWOFFSET; copy those into columns of the table"
            );
        } else if plan.wanted_keys.is_none()
            && !is_on(&TABLE_SCANS)
            && !(plan.has_key_range && is_on(&RANGE_SCANS))
        {
            refuse!(
                "this query would read the whole table, and {} is false; compare each key column with = or IN",
                TABLE_SCANS.name
            );
        }
        outlet.begin(&plan, true);
        let job = Job::new(
            plan,
            &cx.properties,
            self.node.log.reporter(&outlet.id, Trouble::Unprocessed),
        );
        let mut pull = Pull { call: self, cx, piece, maker, job, outlet, found: 0 };
        match partitions {
            Some(partitions) => pull.read_here(&*pull.running()?, partitions),
            None => pull.read_all(),
        }
        .map(|()| None)
    }
}

fn is_worth_retrying<T>(outcome: &Result<T>, began: Instant) -> bool {
    let is_passing = outcome.as_ref().is_err_and(|it| it.kind == Kind::Unavailable)
        && began.elapsed() < PATIENCE;
    is_passing.then(|| std::thread::sleep(PAUSE)).is_some()
}

impl Pull<'_> {
    fn running(&self) -> Result<std::sync::Arc<Running>> {
        let slot = self.call.node.queries.get(self.maker);
        match slot.as_ref().map(|it| (&it.running, it.errors.last())) {
            Some((Some(running), _)) => Ok(running.clone()),
            Some((_, Some((_, error)))) => Err(Kind::Failed
                .error(format!("{}, which keeps this table, has failed: {error}", self.maker.id))),
            _ => Err(Kind::Unavailable.error(format!(
                "{}, which keeps this table, is starting; try again",
                self.maker.id
            ))),
        }
    }

    /// The partitions where the keys belong come first. A producer may have chosen others, so if a key is
    /// missing, those are asked too.
    fn read_all(&mut self) -> Result<()> {
        let (began, mut done) = (Instant::now(), Vec::new());
        loop {
            let before = self.found;
            let outcome = self.read_next(&mut done);
            // Rows that have been sent cannot be taken back.
            if self.found > before && outcome.is_err()
                || !is_worth_retrying(&outcome, began) && !matches!(outcome, Ok(true))
            {
                return outcome.map(drop);
            }
        }
    }

    /// Reads those of one node that are not `done`. Returns false if nothing was left.
    fn read_next(&mut self, done: &mut Vec<i32>) -> Result<bool> {
        let running = self.running()?;
        let (Some(kept), keys) = (&running.runnable.kept, &self.job.plan.wanted_keys) else {
            return Ok(false);
        };
        let owners = match &kept.store {
            KeptIn::Plain(store) => running.streams.owners(store),
            KeptIn::Windowed(store) => running.streams.owners(store),
        }?;
        let usual = |key: &Key| {
            Some(partition_for_key(&kept.partitioner.to_bytes("", key).ok()??, owners.len() as i32))
        };
        let likely =
            Vec::from_iter(keys.iter().flatten().filter_map(usual).filter(|it| !done.contains(it)));
        let is_countable = |keys: &[Key]| {
            self.job.plan.window.is_none()
                || keys.len() == 1 && matches!(kept.store, KeptIn::Windowed(_))
        };
        let has_all = keys
            .as_ref()
            .is_some_and(|it| likely.is_empty() && self.found >= it.len() && is_countable(it));
        let mut by_node = BTreeMap::<Option<&str>, Vec<i32>>::new();
        for Owner { task, is_local, endpoint, .. } in owners.iter().filter(|it| {
            !done.contains(&it.task.partition)
                && (likely.is_empty() || likely.contains(&it.task.partition))
        }) {
            by_node
                .entry(endpoint.as_deref().filter(|_| !is_local))
                .or_default()
                .push(task.partition);
        }
        let Some((node, partitions)) =
            by_node.pop_first().filter(|_| !has_all && self.outlet.is_open())
        else {
            return Ok(false);
        };
        match node {
            None => self.read_here(&running, &partitions)?,
            Some(url) => self.read_there(url, &partitions)?,
        }
        done.extend(partitions);
        Ok(true)
    }

    fn read_here(&mut self, running: &Running, partitions: &[i32]) -> Result<()> {
        let (Self { job, outlet, found, .. }, maker) = (self, &running.runnable.job);
        let (input, reader) = (&job.plan.inputs[0], Reader::new(&job.plan.inputs[0]));
        let mut take = |key: Key, entry: Stamped<Row>| -> Result<bool> {
            *found += 1;
            if maker.keeps(&key, &entry.value) {
                let mut columns = maker.result(&key, entry.value).values;
                let mut record = Record::new(
                    key,
                    Row::from(vec![Default::default(); job.plan.width]),
                    entry.timestamp,
                );
                for (origin, slot) in &input.slots {
                    if let Origin::Value(index) = origin {
                        record.value.values[*slot] =
                            columns.get_mut(*index).map(std::mem::take).unwrap_or_default();
                    }
                }
                reader.fill(&mut record, None);
                if job.passes(&record.value) {
                    let rows = if job.plan.explosions.is_empty() {
                        vec![record.value]
                    } else {
                        job.explode(&record.value).collect()
                    };
                    rows.into_iter().try_for_each(|it| outlet.put(job.select(it)))?;
                }
            }
            Ok(outlet.is_open())
        };
        let (Some(kept), keys) = (&running.runnable.kept, job.plan.wanted_keys.as_deref()) else {
            return Ok(());
        };
        // Only an aggregate's store finds a key's windows.
        let keys = keys
            .filter(|_| input.source.window.is_none() || matches!(kept.store, KeptIn::Windowed(_)));
        for entry in kept.entries(&running.streams, partitions, keys)? {
            if !entry.and_then(|(key, entry)| take(key, entry))? {
                break;
            }
        }
        Ok(())
    }

    /// A node that is working sends something sooner.
    fn patiently<T, F: Future<Output = reqwest::Result<T>>>(
        &self,
        work: impl FnOnce() -> F,
    ) -> std::io::Result<T> {
        self.call.world.wait(async {
            tokio::time::timeout(PATIENCE, work()).await?.map_err(moldau_net::web_failure)
        })
    }

    fn read_there(&mut self, url: &str, partitions: &[i32]) -> Result<()> {
        let choices = self.cx.choices;
        let body = json!({"sql": self.piece.text, "properties": choices.properties, "sessionVariables": choices.variables, "partitions": partitions});
        let request =
            self.call.request(reqwest::Method::POST, url, &["query-part"])?.body(body.to_string());
        let failed = |cause: &dyn std::fmt::Display| {
            Kind::Unavailable
                .error(format!("{url} has a part of this table, and does not answer: {cause}"))
        };
        let (mut response, mut rest) =
            (self.patiently(|| request.send()).map_err(|it| failed(&it))?, Vec::new());
        if !response.status().is_success() {
            return Err(failed(&self.patiently(|| response.text()).unwrap_or_default()));
        }
        while let Some(chunk) = self
            .patiently(|| response.chunk())
            .map_err(|it| failed(&it))?
            .filter(|_| self.outlet.is_open())
        {
            rest.extend(chunk);
            let lines = Vec::from_iter(
                rest.drain(..rest.iter().rposition(|it| *it == b'\n').map_or(0, |it| it + 1)),
            );
            for line in lines.split(|it| *it == b'\n').filter(|it| !it.is_empty()) {
                let row = BASE64_STANDARD
                    .decode(line)
                    .ok()
                    .and_then(|it| unpack(&it).ok())
                    .filter(|it| it.len() == self.job.plan.results.len());
                self.found += 1;
                self.outlet
                    .put(row.ok_or_else(|| failed(&String::from_utf8_lossy(line)))?.into())?;
            }
        }
        Ok(())
    }
}
