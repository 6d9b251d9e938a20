//! Copies ACLs and quotas.

use moldau_client::ErrorCode;
use moldau_client::admin::{Acl, AclFilter, Quotas};

use super::Migration;

#[derive(Default)]
pub(super) struct Access {
    pub(super) acls: Vec<Acl>,
    pub(super) quotas: Vec<Quotas>,
    pub(super) omissions: Vec<String>,
}

impl Access {
    /// A refusal is noted, and counts as none.
    fn listed<T>(
        &mut self,
        what: &str,
        outcome: moldau_client::Result<Vec<T>>,
    ) -> anyhow::Result<Vec<T>> {
        match outcome {
            Err(error) if error.is_retriable() => return Err(error.into()),
            Err(error) if error.code() != Some(ErrorCode::SECURITY_DISABLED) => {
                self.omissions.push(format!("{what}: {error}"))
            }
            outcome => return Ok(outcome.unwrap_or_default()),
        }
        Ok(Vec::new())
    }
}

impl Migration {
    pub(super) async fn find_access(&self) -> anyhow::Result<Access> {
        let (source, mut access) = (&self.source.admin, Access::default());
        access.acls = access.listed("ACLs", source.list_acls(&AclFilter::all()).await)?;
        access.quotas = access.listed("Quotas", source.list_quotas().await)?;
        let has_no_authorizer =
            |it: moldau_client::Error| it.code() == Some(ErrorCode::SECURITY_DISABLED);
        if !access.acls.is_empty()
            && self.target.admin.list_acls(&AclFilter::all()).await.is_err_and(has_no_authorizer)
        {
            let count = std::mem::take(&mut access.acls).len();
            access.omissions.push(format!(
                "{count} ACLs: this cluster has no authorizer; set authorizer.class.name=standard"
            ));
        }
        let users = Vec::from_iter(
            access.listed("Users", source.list_users().await)?.into_iter().map(|it| it.name),
        );
        if !users.is_empty() {
            access.omissions.push(format!(
                "The users {}: brokers do not give out passwords; use `moldau user create`",
                users.join(", ")
            ));
        }
        Ok(access)
    }

    /// Some may have been copied earlier, and revoked since.
    pub(super) async fn count_own_acls(&self, access: &Access) -> usize {
        let here = self.target.admin.list_acls(&AclFilter::all()).await.unwrap_or_default();
        here.iter().filter(|it| !access.acls.contains(it)).count()
    }

    /// What is here already stays.
    pub(super) async fn copy_access(&self, access: &Access) -> anyhow::Result<()> {
        const ACLS_AT_ONCE: usize = 500;
        for acls in access.acls.chunks(ACLS_AT_ONCE) {
            self.target.admin.create_acls(acls).await?;
        }
        for Quotas { entity, limits, .. } in &access.quotas {
            self.target.admin.set_quotas(entity, &Vec::from_iter(limits.clone())).await?;
        }
        Ok(())
    }
}
