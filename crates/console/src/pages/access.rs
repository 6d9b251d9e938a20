//! Users, ACLs and quotas.

use std::fmt::Display;

use maud::{Markup, html};
use moldau_client::ErrorCode;
use moldau_client::admin::{
    Acl, AclFilter, Operation, PatternType, Permission, QuotaEntity, QuotaKind, QuotaName,
    ResourcePattern, ResourceType,
};

use crate::call::{Call, Done, Page, soon};
use crate::format::{bytes, listed};
use crate::problem::{Result, bad};
use crate::widgets::{
    action, card, choice, empty, input, is_found, paged, search, state, table_or,
};

/// As a user or a client id, it is each one that has no quota of its own.
const DEFAULT: &str = "*";
const QUOTAS: [(QuotaKind, &str, &str); 3] = [
    (QuotaKind::Produce, "produce", "Produce, bytes a second"),
    (QuotaKind::Fetch, "fetch", "Fetch, bytes a second"),
    (QuotaKind::Request, "requests", "Requests, % of a thread"),
];

fn one_of<T: Display>(call: &Call, label: &str, name: &str, all: &[T]) -> Markup {
    choice(label, name, call.form.get(name), all.iter().map(|it| (it.to_string(), it.to_string())))
}

fn chosen<T: Display + Copy>(call: &Call, name: &str, all: &[T]) -> Result<T> {
    all.iter()
        .copied()
        .find(|it| it.to_string() == call.form.get(name))
        .ok_or_else(|| bad(format!("choose the {name}")))
}

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (users, acls, quotas) =
        tokio::join!(soon(users(call)), soon(acls(call)), soon(quotas(call)));
    Page::new(
        "Access",
        search(call, "users and ACLs"),
        html! { (card("Users", users)) (card("ACLs", acls)) (card("Quotas", quotas)) },
    )
}

async fn users(call: &Call) -> Result<Markup> {
    let all = Vec::from_iter(
        call.admin().list_users().await?.into_iter().filter(|it| is_found(call, &it.name)),
    );
    let (shown, pages) = paged(call, &all);
    let rows = shown.iter().map(|it| {
        html! { td { (it.name) } td { (listed(it.credentials.iter().map(|it| &it.mechanism))) } td.number { (action(call, "delete-user", "Delete", &[("user", &it.name)])) } }
    });
    Ok(html! {
        #users data-live { (table_or("No user is found. One that is added here can log in wherever a listener has SASL.", &["Name", "Mechanisms", ""], rows)) (pages) }
        form.row method="post" {
            (input(call, "User", "user", "")) label { "Password" input type="password" name="password" autocomplete="new-password"; }
            button name="do" value="set-user" { "Add, or change the password" }
        }
    })
}

async fn acls(call: &Call) -> Result<Markup> {
    let mut all = match call.admin().list_acls(&AclFilter::all()).await {
        Err(error) if error.code() == Some(ErrorCode::SECURITY_DISABLED) => {
            return Ok(empty(
                html! { "Everybody who can connect may do everything. To have ACLs, start the brokers with " code { "authorizer.class.name=standard" } "." },
            ));
        }
        all => all?,
    };
    all.retain(|it| is_found(call, &it.to_string()));
    let (shown, pages) = paged(call, &all);
    let rows = shown.iter().map(|it| {
        let ResourcePattern { kind, name, pattern_type, .. } = &it.resource;
        let words = [it.permission.to_string(), it.operation.to_string(), kind.to_string(), pattern_type.to_string()];
        let fields = [("principal", &*it.principal), ("host", &it.host), ("resource", name), ("permission", &words[0]), ("operation", &words[1]), ("kind", &words[2]), ("pattern", &words[3])];
        html! {
            td { (it.principal) } td { (state(&words[0])) } td { (it.operation) } td { (kind) } td { code { (name) } @if *pattern_type == PatternType::Prefixed { span.faint { "…" } } } td { (it.host) }
            td.number { (action(call, "delete-acl", "Remove", &fields)) }
        }
    });
    Ok(html! {
        #acls data-live { (table_or("No ACL is found.", &["Who", "May", "Operation", "Kind", "Name", "From", ""], rows)) (pages) }
        form.row method="post" {
            (input(call, "Who", "principal", "User:ann")) (one_of(call, "May", "permission", &[Permission::Allow, Permission::Deny])) (one_of(call, "Operation", "operation", Operation::VALUES))
            (one_of(call, "Kind", "kind", ResourceType::VALUES)) (input(call, "Name", "resource", "* for all")) (one_of(call, "Match", "pattern", PatternType::VALUES)) (input(call, "From", "host", "*"))
            button name="do" value="add-acl" { "Add ACL" }
        }
    })
}

async fn quotas(call: &Call) -> Result<Markup> {
    let all = call.admin().list_quotas().await?;
    let name = |it: &Option<QuotaName>| {
        it.as_ref().map_or(String::new(), |it| {
            if let QuotaName::Named(name) = it { name.clone() } else { DEFAULT.into() }
        })
    };
    let rows = all.iter().filter(|it| is_found(call, &it.entity.to_string())).take(500).map(|it| {
        html! {
            td { (it.entity) }
            @for (kind, ..) in QUOTAS { td.number { @if let Some(limit) = it.limits.get(&kind) { @if kind == QuotaKind::Request { (limit) "%" } @else { (bytes(*limit)) "/s" } } } }
            td.number { (action(call, "delete-quota", "Remove", &[("quota-user", &name(&it.entity.user)), ("client", &name(&it.entity.client_id))])) }
        }
    });
    Ok(html! {
        #quotas data-live { (table_or("Nobody is held to a rate.", &["For", "#Produce", "#Fetch", "#Requests", ""], rows)) }
        form.row method="post" {
            (input(call, "For the user", "quota-user", "* for each")) (input(call, "And client id", "client", "* for each"))
            @for (_, name, label) in QUOTAS { (input(call, label, name, "")) }
            button name="do" value="set-quota" { "Set quota" }
        }
    })
}

fn acl(call: &Call) -> Result<Acl> {
    let (form, kind) = (&call.form, chosen(call, "kind", ResourceType::VALUES)?);
    let resource = match chosen(call, "pattern", PatternType::VALUES)? {
        _ if kind == ResourceType::Cluster && form.get("resource").is_empty() => {
            ResourcePattern::cluster()
        }
        PatternType::Prefixed => ResourcePattern::prefixed(kind, form.required("resource")?),
        _ => ResourcePattern::literal(kind, form.required("resource")?),
    };
    let (who, operation) =
        (form.required("principal")?, chosen(call, "operation", Operation::VALUES)?);
    let who = if who.contains(':') { who.into() } else { format!("User:{who}") };
    let acl = if chosen(call, "permission", Permission::VALUES)? == Permission::Allow {
        Acl::allow(who, operation, resource)
    } else {
        Acl::deny(who, operation, resource)
    };
    Ok(acl.host(form.required("host").unwrap_or("*")))
}

fn entity(call: &Call) -> Result<QuotaEntity> {
    let name = |field| {
        call.form
            .required(field)
            .ok()
            .map(|it| if it == DEFAULT { QuotaName::Default } else { it.into() })
    };
    match (name("quota-user"), name("client")) {
        (Some(user), Some(client)) => Ok(QuotaEntity::user_and_client_id(user, client)),
        (user, client) => user
            .map(QuotaEntity::user)
            .or(client.map(QuotaEntity::client_id))
            .ok_or_else(|| bad("name a user, a client id or both")),
    }
}

pub(super) async fn change(call: &Call, action: &str) -> Result<Done> {
    let (admin, form) = (call.admin(), &call.form);
    match action {
        "set-user" => {
            admin
                .set_password(
                    form.required("user")?,
                    form.required("password").map(|_| form.get("password"))?,
                )
                .await?
        }
        "delete-user" => {
            call.confirm("Delete the user", html! { p { b { (form.get("user")) } " will not be able to log in any more. Their ACLs and quotas stay." } })?;
            admin.delete_user(form.get("user")).await?;
        }
        "add-acl" => admin.create_acls(&[acl(call)?]).await?,
        "delete-acl" => {
            let acl = acl(call)?;
            call.confirm(
                "Remove the ACL",
                html! { p { (acl) } p { "Whoever has relied on it loses that at once." } },
            )?;
            admin.delete_acls(&[acl.into()]).await?;
        }
        "set-quota" => {
            let limits = QUOTAS
                .iter()
                .filter_map(|(kind, name, _)| {
                    form.number(name).transpose().map(|it| it.map(|it| (*kind, it)))
                })
                .collect::<Result<Vec<_>>>()?;
            admin
                .set_quotas(
                    &entity(call)?,
                    Some(&*limits)
                        .filter(|it| !it.is_empty())
                        .ok_or_else(|| bad("fill in at least one rate"))?,
                )
                .await?;
        }
        "delete-quota" => {
            let entity = entity(call)?;
            call.confirm(
                "Remove the quota",
                html! { p { "The rates for " b { (entity) } " will not hold any more." } },
            )?;
            admin.delete_quotas(&entity, &QUOTAS.map(|it| it.0)).await?;
        }
        _ => return Err(bad("there is no such change")),
    }
    call.done("The change has been made.")
}
