//! The flags that say what an ACL is about.

use anyhow::ensure;
use moldau_auth::acl::WILDCARD;
use moldau_client::admin::{PatternType, ResourcePattern, ResourceType};
use tracing::warn;

use super::rights::word;

const HEADING: &str = "Resources (each may be repeated)";

#[derive(clap::Args)]
#[group(id = "resources")]
pub(super) struct Resources {
    /// A topic, or '*' for all
    #[arg(short, long, value_name = "NAME", help_heading = HEADING)]
    topic: Vec<String>,
    /// The topics whose names start with this
    #[arg(long, value_name = "PREFIX", help_heading = HEADING)]
    topic_prefix: Vec<String>,
    /// A consumer group, or '*' for all
    #[arg(short, long, value_name = "NAME", help_heading = HEADING)]
    group: Vec<String>,
    /// The groups whose names start with this
    #[arg(long, value_name = "PREFIX", help_heading = HEADING)]
    group_prefix: Vec<String>,
    /// A producer's transactional.id, or '*' for all
    #[arg(long, value_name = "ID", help_heading = HEADING)]
    transactional_id: Vec<String>,
    /// The transactional ids that start with this
    #[arg(long, value_name = "PREFIX", help_heading = HEADING)]
    transactional_id_prefix: Vec<String>,
    /// The cluster itself
    #[arg(long, help_heading = HEADING)]
    cluster: bool,
}

impl Resources {
    /// Clap cannot put one group inside another.
    pub(super) const FLAGS: [&str; 7] = [
        "topic",
        "topic_prefix",
        "group",
        "group_prefix",
        "transactional_id",
        "transactional_id_prefix",
        "cluster",
    ];

    pub(super) fn patterns(&self) -> Vec<ResourcePattern> {
        let mut patterns = Vec::from_iter(self.cluster.then(ResourcePattern::cluster));
        for (kind, names, prefixes) in [
            (ResourceType::Topic, &self.topic, &self.topic_prefix),
            (ResourceType::Group, &self.group, &self.group_prefix),
            (ResourceType::TransactionalId, &self.transactional_id, &self.transactional_id_prefix),
        ] {
            patterns.extend(names.iter().map(|name| ResourcePattern::literal(kind, name)));
            patterns.extend(prefixes.iter().map(|start| ResourcePattern::prefixed(kind, start)));
        }
        patterns
    }
}

/// Brokers store a pattern that nothing can match, and a denial would then protect nothing.
pub(super) fn check_name(pattern: &ResourcePattern) -> anyhow::Result<()> {
    let (name, flag) = (&pattern.name, word(pattern.kind));
    ensure!(!name.is_empty(), "a name or a prefix is empty; for all, write --{flag} '*'");
    if is_wildcard(pattern) {
        return Ok(());
    }
    let advice = format!("`*` is a wildcard only as --{flag} '*', and --{flag}-prefix needs none");
    if pattern.kind == ResourceType::Topic {
        ensure!(!name.contains(WILDCARD), "{name:?} would match no topic: {advice}");
        ensure!(
            name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)),
            "{name:?} would match no topic, whose names have only letters, digits, `.`, `_` and \
             `-`; for several, repeat the flag"
        );
    } else if name.contains(WILDCARD) {
        warn!("{name:?} is taken letter for letter: {advice}");
    }
    Ok(())
}

/// Whether some resource could match both.
pub(super) fn overlap(a: &ResourcePattern, b: &ResourcePattern) -> bool {
    let reaches = |wide: &ResourcePattern, other: &ResourcePattern| {
        is_wildcard(wide)
            || wide.pattern_type == PatternType::Prefixed && other.name.starts_with(&wide.name)
    };
    a.kind == b.kind && (a.name == b.name || reaches(a, b) || reaches(b, a))
}

fn is_wildcard(pattern: &ResourcePattern) -> bool {
    pattern.pattern_type == PatternType::Literal && pattern.name == WILDCARD
}
