//! AlterClientQuotas and DescribeClientQuotas. An entity's changes succeed or fail together.

use moldau_metadata::{Image, MetadataRecord, QuotaEntity, QuotaKind, QuotaName, QuotaValues};
use moldau_wire::Float;
use moldau_wire::messages::*;

use crate::duplicates::{distinct, repeated};
use crate::limits::{MAX_QUOTA_ENTITIES, check_change_count, check_name_size, check_room};
use crate::refusal::{error_fields, refuse};
use crate::{Proposal, Refusable, Refusal};

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";
const IP: &str = "ip";

pub fn alter_client_quotas(
    image: &Image,
    request: &AlterClientQuotasRequest,
) -> Proposal<AlterClientQuotasResponse> {
    if let Err(refusal) = check_change_count(request.entries.len(), "entities") {
        return Proposal::unchanged(request.refuse(&refusal));
    }
    let mut entity_count = image.quotas().iter().len();
    let mut records = Vec::new();
    let mut apply = |entry: &QuotaAlteration, is_repeated| {
        if is_repeated {
            refuse!(INVALID_REQUEST, "the request names this entity twice; name it once");
        }
        let entity = parse_entity(&entry.entity)?;
        let before = image.quotas().of(&entity).cloned().unwrap_or_default();
        let values = altered(before.clone(), &entry.operations)?;
        if values == before {
            return Ok(());
        }
        if before.is_empty() {
            check_room(entity_count, MAX_QUOTA_ENTITIES, "entities with quotas")?;
            entity_count += 1;
        }
        if !request.validate_only {
            records.push(MetadataRecord::Quotas { entity, values });
        }
        Ok(())
    };
    let keyed: Vec<_> = request.entries.iter().map(|it| (sorted(&it.entity), it)).collect();
    let entries = distinct(&keyed, |(key, _)| key).into_iter().map(|((_, entry), is_repeated)| {
        let (error_code, error_message) = error_fields(apply(entry, is_repeated));
        AlteredQuota { error_code, error_message, entity: entry.entity.clone() }
    });
    let reply = AlterClientQuotasResponse { entries: entries.collect(), ..Default::default() };
    Proposal { records, reply }
}

pub fn describe_client_quotas(
    image: &Image,
    request: &DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    if let Err(refusal) = check_filters(&request.components) {
        return request.refuse(&refusal);
    }
    let entries = image.quotas().iter().filter_map(|(entity, values)| {
        let entity = parts_of(entity);
        let matches = |filter: &QuotaFilter| {
            let part = entity.iter().find(|part| part.entity_type == filter.entity_type);
            part.is_some_and(|it| filter.match_type == QuotaFilter::ANY || it.name == filter.name)
        };
        let has_other_parts = entity.len() > request.components.len();
        if request.strict && has_other_parts || !request.components.iter().all(matches) {
            return None;
        }
        let values = values.iter().map(|(key, &value)| QuotaValue { key: key.clone(), value });
        Some(DescribedQuota { entity, values: values.collect() })
    });
    DescribeClientQuotasResponse { entries: Some(entries.collect()), ..Default::default() }
}

fn sorted(parts: &[QuotaEntityPart]) -> Vec<(&str, Option<&str>)> {
    let mut key: Vec<_> = parts.iter().map(|it| (&*it.entity_type, it.name.as_deref())).collect();
    key.sort_unstable();
    key
}

fn parse_entity(parts: &[QuotaEntityPart]) -> Result<QuotaEntity, Refusal> {
    if parts.is_empty() {
        refuse!(INVALID_REQUEST, "the entity is empty; name a `{USER}`, a `{CLIENT_ID}` or both");
    }
    let mut entity = QuotaEntity { user: None, client_id: None };
    for QuotaEntityPart { entity_type, name } in parts {
        let slot = match entity_type.as_str() {
            USER => &mut entity.user,
            CLIENT_ID => &mut entity.client_id,
            IP => refuse!(
                INVALID_REQUEST,
                "Moldau has no quotas by IP address; set them for a `{USER}` or a `{CLIENT_ID}`, \
                 or limit connections with `max.connections.per.ip`"
            ),
            other => refuse!(
                INVALID_REQUEST,
                "quotas are set for a `{USER}` or a `{CLIENT_ID}`, not for `{other:.64}`"
            ),
        };
        if name.as_deref() == Some("") {
            refuse!(INVALID_REQUEST, "the {entity_type} is empty; name one, or the default");
        }
        check_name_size("an entity's name", name.as_deref().unwrap_or_default())?;
        if slot.replace(name.clone().map_or(QuotaName::Default, QuotaName::Named)).is_some() {
            refuse!(INVALID_REQUEST, "the entity has more than one {entity_type}; give it one");
        }
    }
    Ok(entity)
}

fn parts_of(entity: &QuotaEntity) -> Vec<QuotaEntityPart> {
    let both = [(USER, &entity.user), (CLIENT_ID, &entity.client_id)];
    let parts = both.into_iter().filter_map(|(entity_type, name)| {
        let name = match name.as_ref()? {
            QuotaName::Default => None,
            QuotaName::Named(name) => Some(name.clone()),
        };
        Some(QuotaEntityPart { entity_type: entity_type.into(), name })
    });
    parts.collect()
}

/// Removing what is not set succeeds, whatever the key.
fn altered(mut values: QuotaValues, operations: &[QuotaOperation]) -> Result<QuotaValues, Refusal> {
    if let Some(key) = repeated(operations.iter().map(|it| it.key.as_str())).first() {
        refuse!(INVALID_REQUEST, "the request changes `{key:.64}` twice; change it once");
    }
    for QuotaOperation { key, value, remove } in operations {
        if *remove {
            values.remove(key);
        } else {
            check_value(key, *value)?;
            values.insert(key.clone(), *value);
        }
    }
    Ok(values)
}

fn check_value(key: &str, Float(value): Float) -> Result<(), Refusal> {
    let Some(kind) = QuotaKind::ALL.into_iter().find(|kind| kind.key() == key) else {
        let known = QuotaKind::ALL.map(QuotaKind::key).join(", ");
        refuse!(INVALID_REQUEST, "Moldau does not enforce `{key:.64}`; set one of {known}");
    };
    if !value.is_finite() || value <= 0.0 {
        refuse!(INVALID_REQUEST, "`{key}` must be a number above 0; for no limit, delete it");
    }
    if kind != QuotaKind::Request && (value.fract() != 0.0 || value > i64::MAX as f64) {
        refuse!(INVALID_REQUEST, "`{key}` must be a whole number of bytes, below 2^63");
    }
    Ok(())
}

/// Kafka's tool asks for `ip` entities when it lists everything, so that is no error.
fn check_filters(filters: &[QuotaFilter]) -> Result<(), Refusal> {
    for QuotaFilter { entity_type, match_type, name } in filters {
        match (*match_type, name) {
            (QuotaFilter::EXACT, Some(_)) | (QuotaFilter::DEFAULT | QuotaFilter::ANY, None) => {}
            _ => refuse!(
                INVALID_REQUEST,
                "give a filter match type 0 and a name, or else match type 1 or 2 and no name"
            ),
        }
        match entity_type.as_str() {
            USER | CLIENT_ID => {}
            IP if filters.len() == 1 => {}
            IP => refuse!(INVALID_REQUEST, "a filter by `{IP}` goes with no other; send it alone"),
            "" => refuse!(INVALID_REQUEST, "a filter has no type; use `{USER}` or `{CLIENT_ID}`"),
            other => refuse!(
                UNSUPPORTED_VERSION,
                "quotas are set for a `{USER}` or a `{CLIENT_ID}`, not for `{other:.64}`"
            ),
        }
    }
    if let Some(twice) = repeated(filters.iter().map(|it| it.entity_type.as_str())).first() {
        refuse!(INVALID_REQUEST, "the request has two filters by `{twice}`; give one");
    }
    Ok(())
}
