//! `moldau user`: the users in the cluster's metadata, and their passwords.

mod password;

use anyhow::ensure;
use moldau_client::admin::Admin;
use serde_json::json;

use self::password::Source;
use crate::connect::Connect;
use crate::output::{Output, table};

/// What makes a principal of a user's name.
pub(crate) const PRINCIPAL_PREFIX: &str = "User:";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a user, and ask for its password
    Create(WithPassword),
    /// Change a user's password
    #[command(alias = "passwd")]
    Password(WithPassword),
    /// List users
    List {
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        connect: Connect,
    },
    /// Delete a user, but not its ACLs and quotas
    Delete(OneUser),
}

#[derive(clap::Args)]
struct OneUser {
    /// The name of the user
    #[arg(value_parser = parse_name)]
    user: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
struct WithPassword {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    target: OneUser,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Create(args) => create(args.target, &args.source).await,
        Action::Password(args) => change_password(args.target, &args.source).await,
        Action::List { output, connect } => list(output, connect).await,
        Action::Delete(OneUser { user, output, connect }) => {
            Admin::new(&connect.client().await?).delete_user(&user).await?;
            output.print(&json!({ "deleted": user }), |_| {
                format!("Deleted user {user:?}. Its ACLs, quotas and open connections stay.")
            })
        }
    }
}

/// Takes the principal too, which is how ACLs and logs spell a user.
pub(crate) fn parse_name(text: &str) -> anyhow::Result<String> {
    let name = text.strip_prefix(PRINCIPAL_PREFIX).unwrap_or(text);
    ensure!(!name.is_empty(), "the name is empty");
    Ok(name.into())
}

async fn create(OneUser { user, output, connect }: OneUser, source: &Source) -> anyhow::Result<()> {
    ensure!(user != "*", "in an ACL, `*` stands for everybody; choose another name");
    let admin = Admin::new(&connect.client().await?);
    ensure!(
        admin.find_user(&user).await?.is_none(),
        "user {user:?} exists; `moldau user password` changes its password"
    );
    admin.set_password(&user, &source.read(&user).await?).await?;
    output.print(&json!({ "created": user }), |_| format!("Created user {user:?}."))
}

async fn change_password(target: OneUser, source: &Source) -> anyhow::Result<()> {
    let OneUser { user, output, connect } = target;
    let admin = Admin::new(&connect.client().await?);
    ensure!(
        admin.find_user(&user).await?.is_some(),
        "user {user:?} does not exist; `moldau user create` creates it"
    );
    admin.set_password(&user, &source.read(&user).await?).await?;
    output.print(&json!({ "changed": user }), |_| format!("Changed the password of user {user:?}."))
}

async fn list(output: Output, connect: Connect) -> anyhow::Result<()> {
    let users = Admin::new(&connect.client().await?).list_users().await?;
    let rows = users.iter().map(|user| {
        let mechanisms = Vec::from_iter(user.credentials.iter().map(|it| &it.mechanism));
        json!({ "name": user.name, "mechanisms": mechanisms })
    });
    output.print(&rows.collect(), |report| table(report, &["name", "mechanisms"]))
}
