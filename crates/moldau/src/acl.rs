//! `moldau acl`: who may do what.

mod resources;
mod rights;

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::ensure;
use clap::ArgGroup;
use moldau_auth::acl::WILDCARD;
use moldau_client::admin::{Acl, AclFilter, Admin, Permission};
use serde_json::{Value, json};

use self::resources::Resources;
use self::rights::Rights;
use crate::connect::Connect;
use crate::output::{Output, TO_EXECUTE, counted, table};
use crate::user::PRINCIPAL_PREFIX;

const EVERYBODY: &str = "User:*";
const COLUMNS: [&str; 7] =
    ["permission", "principal", "host", "operation", "type", "pattern", "name"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Allow users some operations on some resources
    Allow(Add),
    /// Deny them, whatever other ACLs allow
    Deny(Add),
    /// List ACLs, or those that bear on a user or a resource, by wildcards and prefixes too
    List(List),
    /// Show the ACLs that match exactly, and with --execute remove them
    #[command(alias = "delete")]
    Remove(Remove),
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Allow(add) => add.run(Permission::Allow).await,
        Action::Deny(add) => add.run(Permission::Deny).await,
        Action::List(list) => list.run().await,
        Action::Remove(remove) => remove.run().await,
    }
}

#[derive(clap::Args)]
#[command(mut_group("resources", |group| group.required(true)))]
#[command(mut_group("rights", |group| group.required(true)))]
struct Add {
    /// Such as alice, User:alice or 'CN=app,O=shop'; '*' is everybody
    #[arg(value_name = "PRINCIPAL", required = true, value_parser = parse_principal)]
    principals: Vec<String>,
    /// Only from this IP address; may be repeated
    #[arg(long, value_name = "IP", default_value = WILDCARD, value_parser = parse_host)]
    host: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    rights: Rights,
    #[command(flatten)]
    connect: Connect,
}

impl Add {
    async fn run(self, permission: Permission) -> anyhow::Result<()> {
        let acls = self.acls(permission)?;
        Admin::new(&self.connect.client().await?).create_acls(&acls).await?;
        self.output.print(&rows(&acls), |report| table(report, &COLUMNS))
    }

    fn acls(&self, permission: Permission) -> anyhow::Result<Vec<Acl>> {
        let patterns = self.resources.patterns();
        patterns.iter().try_for_each(resources::check_name)?;
        let rights = self.rights.on(&patterns, permission)?;
        let new = if permission == Permission::Deny { Acl::deny } else { Acl::allow };
        let mut acls = BTreeSet::new();
        for principal in &self.principals {
            ensure!(
                principal.starts_with(PRINCIPAL_PREFIX),
                "nobody logs in as {principal:?}; write `{PRINCIPAL_PREFIX}` and then the user's name"
            );
            for (pattern, operation) in &rights {
                let acl = new(principal, *operation, pattern.clone());
                acls.extend(self.host.iter().map(|host| acl.clone().host(host)));
            }
        }
        Ok(acls.into_iter().collect())
    }
}

#[derive(clap::Args)]
struct List {
    /// Only those for this user, and those for everybody
    #[arg(value_parser = parse_principal)]
    principal: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    connect: Connect,
}

impl List {
    async fn run(self) -> anyhow::Result<()> {
        let admin = Admin::new(&self.connect.client().await?);
        let mut acls = admin.list_acls(&AclFilter::all()).await?;
        if let Some(principal) = &self.principal {
            acls.retain(|acl| acl.principal == *principal || acl.principal == EVERYBODY);
        }
        let patterns = self.resources.patterns();
        acls.retain(|acl| is_chosen(&patterns, |it| resources::overlap(it, &acl.resource)));
        self.output.print(&rows(&acls), |report| table(report, &COLUMNS))
    }
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("choice").required(true).multiple(true))]
#[command(mut_group("choice", |group| group.args(Resources::FLAGS)))]
struct Remove {
    /// Those for this user; '*' means those for everybody, and not all
    #[arg(value_name = "PRINCIPAL", group = "choice", value_parser = parse_principal)]
    principals: Vec<String>,
    /// Those for this IP address, or '*' for those that hold from anywhere; may be repeated
    #[arg(long, value_name = "IP", group = "choice")]
    host: Vec<String>,
    /// Only those that allow
    #[arg(long, conflicts_with = "deny")]
    allow: bool,
    /// Only those that deny
    #[arg(long)]
    deny: bool,
    /// Carry out the plan
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    rights: Rights,
    #[command(flatten)]
    connect: Connect,
}

impl Remove {
    async fn run(self) -> anyhow::Result<()> {
        let admin = Admin::new(&self.connect.client().await?);
        let mut acls = self.choose(admin.list_acls(&AclFilter::all()).await?);
        ensure!(
            !acls.is_empty(),
            "no ACL matches exactly; `moldau acl list` shows those with wildcards and prefixes too"
        );
        if self.execute {
            let each = Vec::from_iter(acls.into_iter().map(AclFilter::from));
            acls = admin.delete_acls(&each).await?;
        }
        self.output.print(&json!({ "executed": self.execute, "plan": rows(&acls) }), |report| {
            let plan = table(&report["plan"], &COLUMNS);
            match self.execute {
                true => format!("{plan}\n\nRemoved {}.", counted(acls.len(), "ACL")),
                false => format!("{plan}\n\n{TO_EXECUTE}"),
            }
        })
    }

    fn choose(&self, mut acls: Vec<Acl>) -> Vec<Acl> {
        let patterns = self.resources.patterns();
        acls.retain(|acl| {
            is_chosen(&self.principals, |it| *it == acl.principal)
                && is_chosen(&self.host, |it| is_same_host(it, &acl.host))
                && is_chosen(&patterns, |it| *it == acl.resource)
                && !if acl.permission == Permission::Deny { self.allow } else { self.deny }
                && self.rights.include(acl)
        });
        acls
    }
}

/// Naming nothing chooses everything.
fn is_chosen<T>(named: &[T], matches: impl Fn(&T) -> bool) -> bool {
    named.is_empty() || named.iter().any(matches)
}

fn is_same_host(a: &str, b: &str) -> bool {
    let address = |text: &str| text.parse().ok().map(|it: IpAddr| it.to_canonical());
    a == b || address(a).is_some_and(|a| Some(a) == address(b))
}

/// Text with a colon has its type already.
fn parse_principal(text: &str) -> anyhow::Result<String> {
    ensure!(!text.is_empty() && text != PRINCIPAL_PREFIX, "name a user, or '*' for everybody");
    Ok(if text.contains(':') { text.into() } else { format!("{PRINCIPAL_PREFIX}{text}") })
}

fn parse_host(text: &str) -> anyhow::Result<String> {
    ensure!(
        text == WILDCARD || text.parse::<IpAddr>().is_ok(),
        "give one IP address; an ACL knows no host names and no ranges"
    );
    Ok(text.into())
}

fn rows(acls: &[Acl]) -> Value {
    let row = |acl: &Acl| {
        json!({
            "permission": rights::word(acl.permission),
            "principal": acl.principal,
            "host": acl.host,
            "operation": rights::word(acl.operation),
            "type": rights::word(acl.resource.kind),
            "pattern": rights::word(acl.resource.pattern_type),
            "name": acl.resource.name,
        })
    };
    acls.iter().map(row).collect()
}
