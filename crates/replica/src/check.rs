//! Checking a producer's batch against its topic's rules. It needs no lock, and in the common case
//! neither copies nor allocates.

use std::borrow::Cow;

use moldau_config::{CompressionType, TimestampType, TopicConfig};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{
    Attributes, Batch, BatchBuilder, BatchError, BatchHeader, HEADER_LEN, NO_TIMESTAMP, Record,
    RecordIter,
};
use moldau_wire::compression::{
    Codec, Compression, DecompressError, Decompressor, MAX_DECOMPRESSED_BYTES,
};
use moldau_wire::messages::RecordError;

use crate::{Enrolment, Rejection};

/// A reply names this many bad records at most.
const MAX_RECORD_ERRORS: usize = 1000;

/// A batch that is fit for the log, but for its offset and leader epoch.
#[derive(Debug)]
pub struct CheckedBatch<'a> {
    pub(crate) header: BatchHeader,
    pub(crate) payload: Cow<'a, [u8]>,
    pub(crate) enrolment: Option<Enrolment>,
}

impl CheckedBatch<'static> {
    /// A batch that the broker itself has built.
    pub fn own(builder: BatchBuilder) -> Self {
        Self::built(builder, Codec::None.into())
    }

    fn built(builder: BatchBuilder, compression: Compression) -> Self {
        let mut bytes = builder.finish(compression);
        let header = BatchHeader::parse(&bytes).expect("the builder writes a sound header");
        bytes.drain(..HEADER_LEN);
        Self { header, payload: bytes.into(), enrolment: None }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum CheckError {
    Rejected(Rejection),
    /// The batch needs more work than the [`Checker`] has budget for. Nothing is wrong with it yet.
    OverBudget,
}

impl<E: Into<Rejection>> From<E> for CheckError {
    fn from(error: E) -> Self {
        Self::Rejected(error.into())
    }
}

/// The means to check batches, and how much work they may cause.
pub struct Checker<'a> {
    pub decompressor: &'a mut Decompressor,
    /// Bytes left to decompress, on a thread that has other duties. It never recompresses.
    pub budget: Option<usize>,
    /// False for a producer whose protocol version predates zstd.
    pub accepts_zstd: bool,
    pub now: i64,
}

/// Checks the records that a producer sent for one partition.
pub fn check_batch<'a>(
    bytes: &'a [u8],
    config: &TopicConfig,
    checker: &mut Checker<'_>,
) -> Result<CheckedBatch<'a>, CheckError> {
    let batch = Batch::parse(bytes)?;
    let codec = batch.header.attributes.codec()?;
    if codec == Codec::Zstd && !checker.accepts_zstd {
        let cause = "zstd needs Produce version 7; upgrade the client or choose another codec";
        return Err(Rejection::new(ErrorCode::UNSUPPORTED_COMPRESSION_TYPE, cause).into());
    }
    if batch.header.size < bytes.len() {
        return Err(invalid("a partition takes exactly one batch in a request").into());
    }
    check_size(&batch.header, config)?;
    batch.verify_checksum()?;
    check_header(&batch.header, config)?;

    let target = stored_compression(codec, config);
    let is_exhausted =
        codec != Codec::None && checker.budget.is_some_and(|left| left < bytes.len());
    if is_exhausted || (target.codec != codec && checker.budget.is_some()) {
        return Err(CheckError::OverBudget);
    }
    let limit = checker.budget.unwrap_or(MAX_DECOMPRESSED_BYTES);
    let records = batch.records_within(checker.decompressor, limit);
    if let Some(budget) = checker.budget.as_mut().filter(|_| codec != Codec::None) {
        // A failure may have come at the very end of the budget.
        let expanded = records.as_ref().map_or(limit, |records| records.as_bytes().len());
        *budget -= expanded.max(bytes.len());
    }
    let records = match records {
        Err(BatchError::Decompress(DecompressError::TooLarge(_))) if checker.budget.is_some() => {
            return Err(CheckError::OverBudget);
        }
        records => records?,
    };
    let found = check_records(records.clone(), config, checker.now)?;

    let mut checked = if target.codec == codec && found.offsets_are_consecutive {
        CheckedBatch { header: batch.header, payload: batch.payload().into(), enrolment: None }
    } else if checker.budget.is_some() {
        return Err(CheckError::OverBudget);
    } else {
        rebuild(&batch.header, records, target)
    };
    check_size(&checked.header, config)?;
    checked.stamp(config.message_timestamp_type, found.max_timestamp, checker.now);
    Ok(checked)
}

impl CheckedBatch<'_> {
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// For the first write of a transaction to its partition.
    pub fn with_enrolment(self, enrolment: Option<Enrolment>) -> Self {
        Self { enrolment, ..self }
    }

    /// Sets the header's times, which some producers leave unset and none may dictate.
    fn stamp(&mut self, kind: TimestampType, max_timestamp: i64, now: i64) {
        let sent = self.header;
        let by_broker = kind == TimestampType::LogAppendTime;
        self.header.attributes.set(Attributes::LOG_APPEND_TIME, by_broker);
        self.header.attributes.set(Attributes::DELETE_HORIZON, false);
        self.header.max_timestamp = if by_broker { now } else { max_timestamp };
        if self.header != sent {
            self.header.seal(&self.payload);
        }
    }
}

fn invalid(cause: impl ToString) -> Rejection {
    Rejection::new(ErrorCode::INVALID_RECORD, cause)
}

fn check_size(header: &BatchHeader, config: &TopicConfig) -> Result<(), Rejection> {
    let (size, max) = (header.size, config.max_message_bytes);
    if size > max as usize {
        let cause = format!(
            "the batch has {size} bytes; send less, or raise the topic's max.message.bytes of {max}"
        );
        return Err(Rejection::new(ErrorCode::MESSAGE_TOO_LARGE, cause));
    }
    Ok(())
}

fn check_header(header: &BatchHeader, config: &TopicConfig) -> Result<(), Rejection> {
    let BatchHeader { base_offset, record_count, last_offset_delta, attributes, .. } = *header;
    if base_offset != 0 {
        return Err(invalid(format!("the batch's base offset is {base_offset}; it must be 0")));
    }
    if record_count <= 0 || record_count - 1 != last_offset_delta {
        return Err(invalid(format!(
            "the batch counts {record_count} records, with a last offset delta of \
             {last_offset_delta}; it needs one record at least, and one offset for each"
        )));
    }
    if attributes.has(Attributes::CONTROL) {
        return Err(invalid("only brokers write control batches"));
    }
    if header.has_producer() && (header.base_sequence < 0 || header.producer_epoch < 0) {
        return Err(invalid("a batch with a producer id needs an epoch and a sequence"));
    }
    if attributes.has(Attributes::TRANSACTIONAL) && !header.has_producer() {
        return Err(invalid("a transactional batch needs a producer id"));
    }
    if attributes.has(Attributes::LOG_APPEND_TIME)
        && config.message_timestamp_type == TimestampType::CreateTime
    {
        let cause = "only brokers stamp LogAppendTime; set the topic's message.timestamp.type";
        return Err(Rejection::new(ErrorCode::INVALID_TIMESTAMP, cause));
    }
    Ok(())
}

fn stored_compression(sent: Codec, config: &TopicConfig) -> Compression {
    let (codec, level) = match config.compression_type {
        CompressionType::Uncompressed => (Codec::None, None),
        CompressionType::Gzip => (Codec::Gzip, Some(config.compression_gzip_level)),
        CompressionType::Snappy => (Codec::Snappy, None),
        CompressionType::Lz4 => (Codec::Lz4, None),
        CompressionType::Zstd => (Codec::Zstd, Some(config.compression_zstd_level)),
        CompressionType::Producer => (sent, None),
    };
    Compression { codec, level }
}

struct Found {
    max_timestamp: i64,
    offsets_are_consecutive: bool,
}

fn check_records(
    records: RecordIter<'_>,
    config: &TopicConfig,
    now: i64,
) -> Result<Found, Rejection> {
    let needs_key = config.cleanup_policy.compact;
    let allowed = match config.message_timestamp_type {
        TimestampType::LogAppendTime => i64::MIN..=i64::MAX,
        TimestampType::CreateTime => {
            now.saturating_sub(config.message_timestamp_before_max_ms)
                ..=now.saturating_add(config.message_timestamp_after_max_ms)
        }
    };
    let mut found = Found { max_timestamp: NO_TIMESTAMP, offsets_are_consecutive: true };
    let mut faults = Faults::default();
    for (index, record) in (0..).zip(records) {
        let Record { offset, timestamp, key, .. } = record?;
        found.max_timestamp = found.max_timestamp.max(timestamp);
        found.offsets_are_consecutive &= offset == i64::from(index);
        if needs_key && key.is_none() {
            faults.add(index, || "a compacted topic needs a key on every record".to_owned());
        } else if !allowed.contains(&timestamp) && timestamp != NO_TIMESTAMP {
            faults.has_bad_timestamp = true;
            faults.add(index, || {
                format!(
                    "the timestamp {timestamp} is outside {allowed:?}; check the producer's clock, \
                     or raise the topic's message.timestamp.before.max.ms or .after.max.ms"
                )
            });
        }
    }
    faults.into_result().map(|()| found)
}

#[derive(Default)]
struct Faults {
    records: Vec<RecordError>,
    has_bad_timestamp: bool,
}

impl Faults {
    #[cold]
    fn add(&mut self, batch_index: i32, message: impl FnOnce() -> String) {
        if self.records.len() < MAX_RECORD_ERRORS {
            self.records.push(RecordError { batch_index, message: Some(message()) });
        }
    }

    fn into_result(self) -> Result<(), Rejection> {
        let Some(first) = self.records.first() else { return Ok(()) };
        let code = match self.has_bad_timestamp {
            true => ErrorCode::INVALID_TIMESTAMP,
            false => ErrorCode::INVALID_RECORD,
        };
        Err(Rejection { code, message: first.message.clone(), records: self.records })
    }
}

/// Encodes the records anew, at consecutive offsets.
fn rebuild(
    header: &BatchHeader,
    records: RecordIter<'_>,
    compression: Compression,
) -> CheckedBatch<'static> {
    let mut builder = BatchBuilder::like(header);
    for (offset, record) in (0..).zip(records.flatten()) {
        builder.keep(&Record { offset, ..record });
    }
    CheckedBatch::built(builder, compression)
}
