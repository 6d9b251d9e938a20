//! Copies topics, their settings and their groups' offsets from another cluster, under MirrorMaker's keys.
//!
//! Records get new offsets here, so a group's are translated. `moldau migrate` keeps them as they are.

mod ranges;
mod topics;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_client::admin::Admin;
use moldau_client::consumer::{Consumer, ConsumerConfig, IsolationLevel, OffsetReset, Position};
use moldau_client::{Client, ClientConfig, TopicPartition};
use moldau_connect::{
    Batch, Config, Connector, Context, Datum, Error, Record, Result, Roots, Setting, Source,
};
use serde_json::{Value as Json, json};

use self::ranges::Ranges;
use self::topics::Policy;

const RECORDS_A_POLL: usize = 2000;
const PATIENCE: Duration = Duration::from_millis(100);
const CLUSTER: &str = "source.cluster.";

const SETTINGS: &[Setting] = &[
    Setting::text("source.cluster.bootstrap.servers", "The other cluster's brokers.").required(),
    Setting::text("source.cluster.alias", "Its name, which begins the names of the copies.")
        .default("source"),
    Setting::text(
        CLUSTER,
        "Further settings of the client for it, such as `security.protocol` and `sasl.jaas.config`.",
    ),
    Setting::text(
        "target.cluster.alias",
        "This cluster's name. Copies of its own topics are not copied back.",
    )
    .default("target"),
    Setting::choice(
        "replication.policy.class",
        &["DefaultReplicationPolicy", "IdentityReplicationPolicy"],
        "With the second, copies keep their names.",
    ),
    Setting::text("replication.policy.separator", "What follows the alias in a name.").default("."),
    Setting::list("topics", "Regular expressions for the topics to copy.").default(".*"),
    Setting::list("topics.exclude", "The same for those to leave out.")
        .default(r".*[\-\.]internal,.*\.replica,__.*,_moldau-.*"),
    Setting::number("replication.factor", -1, "Of the copies. By default, the broker's.")
        .at_most(100),
    Setting::number(
        "refresh.topics.interval.seconds",
        1,
        "How often to look for new topics, partitions and settings.",
    )
    .default("30"),
    Setting::flag("sync.topic.configs.enabled", "Copies the topics' own settings.").default("true"),
    Setting::list(
        "config.properties.exclude",
        "Regular expressions for the settings to leave out.",
    )
    .default(topics::OF_ONE_CLUSTER),
    Setting::flag(
        "sync.group.offsets.enabled",
        "Moves groups that are not running here to where they are there.",
    )
    .default("true"),
    Setting::number("sync.group.offsets.interval.seconds", 1, "How often.").default("30"),
    Setting::list("groups", "Regular expressions for those groups.").default(".*"),
    Setting::list("groups.exclude", "The same for those to leave out.")
        .default("console-consumer-.*,connect-.*,__.*"),
];

pub(crate) struct Mirror {
    cx: Context,
    source: Admin,
    consumer: Consumer,
    policy: Policy,
    /// By the other cluster's names.
    copies: BTreeMap<TopicPartition, Copy>,
    /// The records whose places here are not known yet.
    underway: VecDeque<(TopicPartition, i64)>,
    refreshed_at: Instant,
    synced_at: Instant,
}

struct Copy {
    /// Before the transforms.
    topic: Arc<str>,
    /// After them.
    target: TopicPartition,
    partition: Json,
    last_offset: Option<i64>,
    ranges: Ranges,
    has_news: bool,
}

impl Connector for Mirror {
    const CLASSES: &[&str] = &["org.apache.kafka.connect.mirror.MirrorSourceConnector"];

    fn settings() -> Vec<Setting> {
        SETTINGS.into()
    }

    fn check(config: &Config, roots: &Roots) -> Result<()> {
        ["groups", "groups.exclude"]
            .into_iter()
            .try_for_each(|it| config.patterns(it).map(drop))?;
        Policy::new(config).and(client_config(config, roots)).map(drop)
    }
}

fn client_config(config: &Config, roots: &Roots) -> Result<ClientConfig> {
    let mut client = ClientConfig::new("");
    client.client_id = format!("moldau-mirror-{}", config.text("name"));
    for (key, value) in config.under(CLUSTER).filter(|it| it.0 != "alias") {
        let set = |client: &mut ClientConfig| match key {
            _ if key.ends_with(".location") => {
                Ok(client.set(key, &roots.resolve(value)?.to_string_lossy())?)
            }
            _ if key.ends_with(".url") && !value.starts_with("http") => {
                Err(Error::new("it has to begin with http:// or https://"))
            }
            _ if ClientConfig::KEYS.contains(&key) => Ok(client.set(key, value)?),
            _ => Err(Error::new("Moldau's client has no such setting; leave it out")),
        };
        set(&mut client).map_err(|it| Error::setting(&format!("{CLUSTER}{key}"), it))?;
    }
    Ok(client)
}

impl Source for Mirror {
    const IS_RAW: bool = true;

    fn check_offset(_: &Json, offset: &Json) -> Result<()> {
        offset["offset"].is_u64().then_some(()).ok_or_else(|| {
            Error::new("an offset has the number `offset`, of the last record copied")
        })
    }

    async fn start(cx: Context) -> Result<Self> {
        let (client, mut config) =
            (Client::new(client_config(&cx.config, &cx.roots)?)?, ConsumerConfig::default());
        (config.isolation_level, config.auto_offset_reset) =
            (IsolationLevel::ReadCommitted, OffsetReset::Earliest);
        config.fetch_max_bytes = 8 << 20;
        let (source, consumer, policy) =
            (Admin::new(&client), Consumer::new(&client, config)?, Policy::new(&cx.config)?);
        if policy.keeps_names()
            && source.describe_cluster().await?.id
                == Admin::new(&cx.client).describe_cluster().await?.id
        {
            return Err(Error::setting(
                "source.cluster.bootstrap.servers",
                "that is this cluster, and each record would be copied for ever",
            ));
        }
        let (copies, underway, now) = (BTreeMap::new(), VecDeque::new(), Instant::now());
        let mut mirror = Self {
            cx,
            source,
            consumer,
            policy,
            copies,
            underway,
            refreshed_at: now,
            synced_at: now,
        };
        mirror.refresh().await.map(|()| mirror)
    }

    async fn poll(&mut self, batch: &mut Batch) -> Result<Duration> {
        let is_due =
            |since: Instant, key| since.elapsed().as_secs() >= self.cx.config.count(key) as u64;
        if is_due(self.refreshed_at, "refresh.topics.interval.seconds") {
            self.refresh().await?;
        } else if self.cx.config.flag("sync.group.offsets.enabled")
            && is_due(self.synced_at, "sync.group.offsets.interval.seconds")
        {
            self.sync_groups().await?;
        }
        if self.copies.is_empty() {
            return Ok(PATIENCE);
        }
        let polled = tokio::time::timeout(PATIENCE, self.consumer.poll(RECORDS_A_POLL)).await;
        for (from, run) in polled.unwrap_or(Ok(Default::default()))?.into_runs() {
            let Some(copy) = self.copies.get_mut(&from) else { continue };
            for original in run.iter() {
                let mut record = Record::new(&copy.topic, Datum::bytes(original.value()));
                (record.key, record.partition) =
                    (Datum::bytes(original.key()), Some(from.partition));
                record.timestamp = Some(original.timestamp()).filter(|it| *it >= 0);
                record.headers.extend(
                    original.headers().map(|it| {
                        (String::from_utf8_lossy(it.key).into(), it.value.map(Into::into))
                    }),
                );
                batch.push_tracked(record);
                self.underway.push_back((from.clone(), original.offset()));
                (copy.last_offset, copy.has_news) = (Some(original.offset()), true);
            }
        }
        for copy in self.copies.values_mut().filter(|it| it.has_news) {
            copy.has_news = false;
            batch.reach(
                &copy.partition,
                json!({"offset": copy.last_offset, "ranges": copy.ranges.latest()}),
            );
        }
        Ok(Duration::ZERO)
    }

    fn written(&mut self, places: Vec<Option<(TopicPartition, i64)>>) {
        for ((from, offset), place) in self.underway.drain(..places.len()).zip(places) {
            if let Some((copy, (target, copied))) = self.copies.get_mut(&from).zip(place) {
                (copy.target, copy.has_news) = (target, true);
                copy.ranges.add(offset, copied);
            }
        }
    }
}

impl Mirror {
    async fn refresh(&mut self) -> Result<()> {
        let (target, mut wanted) = (Admin::new(&self.cx.client), BTreeMap::new());
        for topic in self.source.list_topics().await? {
            let own = Vec::from_iter(
                topic.topic_partitions().into_iter().filter(|it| self.cx.is_mine(&it.to_string())),
            );
            if let Some(name) = self.policy.name_of_copy(&topic).filter(|_| !own.is_empty()) {
                self.policy
                    .prepare_copy(&self.source, &target, &topic, &name)
                    .await
                    .map_err(|it| it.within(&name))?;
                wanted.extend(own.into_iter().map(|it| (it, Arc::<str>::from(&*name))));
            }
        }
        self.refreshed_at = Instant::now();
        if wanted.keys().eq(self.copies.keys()) {
            return Ok(());
        }
        self.copies.retain(|it, _| wanted.contains_key(it));
        for (from, topic) in wanted {
            let partition = json!({"cluster": self.cx.config.text("source.cluster.alias"), "partition": from.partition, "topic": *from.topic});
            let stored = self.cx.offset(&partition).unwrap_or(&Json::Null);
            let (last_offset, ranges) = (
                stored["offset"].as_i64(),
                Ranges::parse(stored["ranges"].as_str().unwrap_or_default()),
            );
            let target = TopicPartition::new(Arc::clone(&topic), from.partition);
            self.copies.entry(from).or_insert(Copy {
                topic,
                target,
                partition,
                last_offset,
                ranges,
                has_news: false,
            });
        }
        let start = |copy: &Copy| {
            copy.last_offset.map_or(Position::Earliest, |it| Position::Offset(it.saturating_add(1)))
        };
        Ok(self
            .consumer
            .assign(self.copies.iter().map(|(from, copy)| (from.clone(), start(copy))))?)
    }

    /// A group only moves forward, and only while it has no members here.
    async fn sync_groups(&mut self) -> Result<()> {
        let (is_wanted, is_excluded) =
            (self.cx.config.patterns("groups")?, self.cx.config.patterns("groups.exclude")?);
        let target = Admin::new(&self.cx.client);
        for group in self
            .source
            .list_groups()
            .await?
            .into_iter()
            .map(|it| it.name)
            .filter(|it| is_wanted(it) && !is_excluded(it))
        {
            let translate = |(from, offset)| {
                self.copies
                    .get(&from)
                    .and_then(|it| Some((it.target.clone(), it.ranges.translate(offset)?)))
            };
            let sync = async {
                let mut offsets = BTreeMap::from_iter(
                    self.source.committed_offsets(&group).await?.into_iter().filter_map(translate),
                );
                if !offsets.is_empty() {
                    let present = target.committed_offsets(&group).await?;
                    offsets.retain(|at, offset| present.get(at).is_none_or(|it| it < offset));
                }
                if offsets.is_empty()
                    || target.describe_group(&group).await.is_ok_and(|it| !it.members.is_empty())
                {
                    return Ok(());
                }
                target.set_offsets(&group, &offsets).await
            };
            sync.await.unwrap_or_else(|error| {
                tracing::warn!("{} has not moved the group {group}: {error}", self.cx.name)
            });
        }
        self.synced_at = Instant::now();
        Ok(())
    }
}
