//! Holding a batch's records against their schemas, before it is checked like any other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use moldau_config::ValidationDepth;
use moldau_replica::Rejection;
use moldau_wire::ErrorCode;
use moldau_wire::batch::Batch;
use moldau_wire::compression::{Codec, Decompressor, MAX_DECOMPRESSED_BYTES};
use moldau_wire::messages::RecordError;

use super::{Budget, Context};
use crate::view::LocalTopic;
use crate::{Judgement, LookupError, SchemaGuard};

/// For one batch. Each costs another decompression.
const MAX_LOOKUPS: usize = 100;
/// For one pass over a batch. Payloads can be made to cost much more than their size.
const MAX_TIME: Duration = Duration::from_secs(10);

enum Stop {
    End,
    Unsound(usize, String),
    Unknown(usize, BoxFuture<'static, Result<(), LookupError>>),
}

/// Names the first record at fault. A batch that is malformed or too large passes, for the usual
/// checks to refuse.
pub(super) async fn enforce(
    cx: &Context,
    topic: &Arc<LocalTopic>,
    records: &Bytes,
    budget: &mut Budget,
) -> Result<(), Rejection> {
    let Ok(batch) = Batch::parse(records) else { return Ok(()) };
    if batch.header.size > topic.config.max_message_bytes as usize
        || batch.verify_checksum().is_err()
    {
        return Ok(());
    }
    let is_light = batch.header.attributes.codec() == Ok(Codec::None)
        && topic.config.schema_validation_depth == ValidationDepth::Id;
    let mut next = 0;
    for _ in 0..=MAX_LOOKUPS {
        budget.check_pool()?;
        let (guard, topic, records) =
            (Arc::clone(&cx.node.schema_guard), Arc::clone(topic), records.clone());
        let pass = move || {
            let decompressor = &mut Decompressor::default();
            (judge_from(&*guard, &topic, &records, next, decompressor), decompressor.capacity())
        };
        let (stop, expanded) = if is_light { pass() } else { cx.node.pools.codecs.run(pass).await };
        budget.pool_bytes = budget.pool_bytes.saturating_sub(expanded);
        next = match stop {
            Stop::End => return Ok(()),
            Stop::Unsound(index, cause) => return Err(unsound(index, cause)),
            Stop::Unknown(index, lookup) => match lookup.await {
                Ok(()) => index,
                Err(LookupError::Unsound(cause)) => return Err(unsound(index, cause)),
                Err(LookupError::Unavailable(cause)) => return Err(try_again(cause)),
            },
        };
    }
    Err(try_again(format!(
        "the batch names more than {MAX_LOOKUPS} schemas that are not known yet"
    )))
}

fn judge_from(
    guard: &dyn SchemaGuard,
    topic: &LocalTopic,
    bytes: &[u8],
    first: usize,
    decompressor: &mut Decompressor,
) -> Stop {
    let Ok(batch) = Batch::parse(bytes) else { return Stop::End };
    let Ok(records) = batch.records_within(decompressor, MAX_DECOMPRESSED_BYTES) else {
        return Stop::End;
    };
    let (config, started) = (&*topic.config, Instant::now());
    for (index, record) in records.map_while(Result::ok).enumerate().skip(first) {
        let key = record.key.filter(|_| config.key_schema_validation).map(|it| (true, it));
        let value = record.value.filter(|_| config.value_schema_validation).map(|it| (false, it));
        for (is_key, payload) in key.into_iter().chain(value) {
            match guard.judge(&topic.metadata.name, config, is_key, payload) {
                Judgement::Sound => {}
                Judgement::Unsound(cause) => return Stop::Unsound(index, cause),
                Judgement::Unknown(lookup) => return Stop::Unknown(index, lookup),
            }
        }
        if config.schema_validation_depth == ValidationDepth::Payload
            && started.elapsed() > MAX_TIME
        {
            return Stop::Unsound(
                index,
                format!("checking the batch takes more than {MAX_TIME:?}; send smaller ones"),
            );
        }
    }
    Stop::End
}

fn unsound(index: usize, cause: String) -> Rejection {
    let records = vec![RecordError { batch_index: index as i32, message: Some(cause.clone()) }];
    Rejection { records, ..Rejection::new(ErrorCode::INVALID_RECORD, cause) }
}

/// With the one code on which every producer does.
fn try_again(cause: String) -> Rejection {
    Rejection::new(
        ErrorCode::NOT_ENOUGH_REPLICAS,
        format!("cannot validate the schemas now: {cause}"),
    )
}
