//! `moldau migrate`: copies a live cluster into this one, with identical offsets.
//!
//! It keeps no state of its own. A copy's `migration.source` says what it is a copy of, and its end
//! says where to go on.

mod access;
mod groups;
mod records;
mod topics;
mod verify;

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use indicatif::DecimalBytes;
use moldau_client::admin::Admin;
use moldau_client::{Client, ErrorKind};
use serde_json::{Value, json};

use self::records::Copier;
use self::topics::Survey;
use self::verify::Verifier;
use crate::connect::Connect;
use crate::output::{Output, counted, printable, table};

const BETWEEN_SURVEYS: Duration = Duration::from_secs(30);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The brokers of the cluster to copy
    #[arg(long, value_name = "HOSTS")]
    from: String,
    /// A client.properties with the TLS and SASL settings for that cluster
    #[arg(long, value_name = "FILE")]
    from_config: Option<PathBuf>,
    /// Copy only the topics whose whole name matches this regular expression
    #[arg(long, value_name = "PATTERN", default_value = ".*")]
    topics: String,
    /// Show what would be copied and what cannot be, and change nothing
    #[arg(long, conflicts_with = "promote")]
    dry_run: bool,
    /// Once it is safe to switch, make the copies writable. That ends the migration
    #[arg(long)]
    promote: bool,
    /// How long the source must have had no write before it counts as stopped
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    quiet_for: u32,
    /// Do not read everything back to compare it
    #[arg(long)]
    skip_verify: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

/// One of the two clusters.
struct Side {
    client: Client,
    admin: Admin,
}

struct Migration {
    source: Side,
    target: Side,
    pattern: regex_lite::Regex,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let pattern = regex_lite::Regex::new(&format!("^(?:{})$", args.topics))
        .context("--topics is no regular expression")?;
    let side = |client: Client| Side { admin: Admin::new(&client), client };
    let source = side(
        Connect::other(&args.from, args.from_config.clone()).client().await.context("--from")?,
    );
    let migration = Migration { source, target: side(args.connect.client().await?), pattern };
    migration.check_clusters().await?;

    let survey = migration.survey().await?;
    ensure!(
        survey.topics.len() + survey.skipped.len() > 0,
        "the source has no topic that matches --topics"
    );
    let access = migration.find_access().await?;
    let omissions = [&*survey.omissions, &access.omissions].concat();
    let plan = json!({"topics": survey.rows(), "acls": access.acls.len(), "quotas": access.quotas.len(), "not_copied": omissions});
    if args.dry_run {
        return args.output.print(&plan, describe);
    }
    args.output.tell(&describe(&plan))?;
    migration.copy_access(&access).await?;
    let (survey, records) = migration.follow(&args, survey).await?;
    let access = migration.find_access().await?;
    migration.copy_access(&access).await?;
    let (omissions, stale) =
        ([&*survey.omissions, &access.omissions].concat(), migration.count_own_acls(&access).await);
    if args.promote {
        migration.promote(&survey).await?;
    }
    let report = json!({"topics": survey.rows(), "verified_records": records, "promoted": args.promote, "not_copied": omissions, "skipped_topics": survey.skipped, "acls_only_here": stale});
    args.output.print(&report, |_| {
        let verified = records.map_or(String::new(), |it| format!(" {} have been compared.", counted(it, "record")));
        let stale = if stale > 0 { format!("\n{} here are not at the source; if they were revoked there, remove them with `moldau acl`.", counted(stale, "ACL")) } else { String::new() };
        let next = match args.promote {
            _ if !survey.skipped.is_empty() => &format!(
                "NOT COPIED, because this cluster has topics of those names: {}. Unless they are promoted copies, delete them here and run this again before you switch.",
                survey.skipped.join(", ")
            ),
            true => "The copies are writable now. Start your clients against this cluster.",
            false => "If you have stopped every producer, it is safe to switch: run this again with --promote.",
        };
        format!("The copies are complete, and the source is quiet.{verified}{stale}\n{next}")
    })
}

fn describe(plan: &Value) -> String {
    let omissions = plan["not_copied"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| format!("\n- {}", printable(it.as_str().unwrap_or_default())));
    format!(
        "{}\n\nWith them go their groups' offsets, {} ACLs and {} quotas.\n\nNot copied:{}",
        table(&plan["topics"], &["topic", "partitions", "settings"]),
        plan["acls"],
        plan["quotas"],
        String::from_iter(omissions)
    )
}

impl Migration {
    async fn check_clusters(&self) -> anyhow::Result<()> {
        let (source, target) = (
            self.source.admin.describe_cluster().await?,
            self.target.admin.describe_cluster().await?,
        );
        ensure!(
            source.brokers != target.brokers,
            "--from names this very cluster; name the one to copy into with -b"
        );
        let unsupported =
            self.target.admin.health().await.err().filter(|it| it.kind() == ErrorKind::Protocol);
        ensure!(
            unsupported.is_none(),
            "only Moldau takes records at given offsets; name it with -b"
        );
        Ok(())
    }

    /// Copies until the source is quiet and nothing is left. Returns the last survey, and how many
    /// records have been compared.
    async fn follow(
        &self,
        args: &Args,
        mut survey: Survey,
    ) -> anyhow::Result<(Survey, Option<usize>)> {
        let (mut copier, mut progress) = (Copier::new(self).await?, Progress::default());
        let mut verifier = (!args.skip_verify).then(|| Verifier::new(self)).transpose()?;
        let (mut surveyed_at, mut written_at, mut was_ready) =
            (Instant::now(), Instant::now(), false);
        self.prepare_topics(&survey).await?;
        loop {
            if was_ready || surveyed_at.elapsed() > BETWEEN_SURVEYS {
                (survey, surveyed_at) = (self.survey().await?, Instant::now());
                self.prepare_topics(&survey).await?;
            }
            let round = async {
                let has_moved = copier
                    .catch_up(&survey, |done, left| {
                        progress
                            .show(&format!("Copied {}; {left} offsets to go", DecimalBytes(done)))
                    })
                    .await?;
                written_at = if has_moved { Instant::now() } else { written_at };
                let mut obstacles = self.copy_groups(copier.ends()).await?;
                if let Some(verifier) = &mut verifier {
                    verifier
                        .advance(&survey, |count| {
                            progress.show(&format!("Compared {count} records"))
                        })
                        .await?;
                }
                obstacles.extend(copier.open_transactions().await?);
                let is_quiet =
                    !has_moved && written_at.elapsed().as_secs() >= args.quiet_for.into();
                obstacles.extend((!is_quiet).then(|| {
                    format!("{} seconds without a write; stop the producers", args.quiet_for)
                }));
                anyhow::Ok(obstacles)
            };
            let obstacles = match round.await {
                Err(error)
                    if error
                        .downcast_ref::<moldau_client::Error>()
                        .is_some_and(moldau_client::Error::is_retriable) =>
                {
                    tracing::warn!("still trying: {error:#}");
                    BTreeSet::from(["both clusters to answer".into()])
                }
                outcome => outcome?,
            };
            // Twice in a row, since the first may have taken long, and has not looked for new topics.
            if std::mem::replace(&mut was_ready, obstacles.is_empty()) && was_ready {
                progress.show("");
                return Ok((survey, verifier.map(|it| it.count())));
            } else if !was_ready {
                progress.show(&format!(
                    "Caught up. Waiting for {}",
                    Vec::from_iter(obstacles.into_iter().take(4)).join(", and for ")
                ));
                tokio::time::sleep(BETWEEN_ROUNDS).await;
            }
        }
    }
}

/// One line on a terminal, and elsewhere a line every few seconds.
#[derive(Default)]
struct Progress {
    last: Option<(Instant, String)>,
}

impl Progress {
    fn show(&mut self, text: &str) {
        let (mut out, text) = (std::io::stderr(), printable(text));
        let interval = Duration::from_millis(if out.is_terminal() { 200 } else { 3000 });
        if !text.is_empty()
            && self.last.as_ref().is_some_and(|it| it.0.elapsed() < interval || it.1 == text)
        {
            return;
        }
        _ = if out.is_terminal() {
            write!(out, "\r\x1b[J{}", &text[..text.floor_char_boundary(150)])
        } else {
            writeln!(out, "{text}")
        };
        self.last = Some((Instant::now(), text));
    }
}
