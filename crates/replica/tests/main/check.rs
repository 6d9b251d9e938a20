use moldau_config::{CompressionType, TimestampType, TopicConfig};
use moldau_replica::{CheckError, Checker, Rejection, check_batch};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Attributes, Batch, BatchBuilder, BatchHeader, HEADER_LEN, Record};
use moldau_wire::compression::{Codec, Decompressor, MAX_DECOMPRESSED_BYTES};

use crate::fixture::{COMPACT, NOW, fresh, send, stored_bytes};

const HOUR_MS: i64 = 3_600_000;

fn batch_of(records: &[(i64, Option<&[u8]>)], codec: Codec) -> Vec<u8> {
    let mut builder = BatchBuilder::default();
    for &(timestamp, key) in records {
        builder.push(timestamp, key, Some(&[b'v'; 200]), &[]);
    }
    builder.finish(codec)
}

fn batch(codec: Codec) -> Vec<u8> {
    batch_of(&[(NOW - 1, Some(b"a")), (NOW - 2, Some(b"b"))], codec)
}

/// The batch with another header, under a checksum that is right.
fn edited(bytes: &[u8], edit: impl FnOnce(&mut BatchHeader)) -> Vec<u8> {
    let (mut header, payload) = (BatchHeader::parse(bytes).unwrap(), &bytes[HEADER_LEN..]);
    edit(&mut header);
    header.seal(payload);
    [&header.to_bytes(), payload].concat()
}

fn checker(decompressor: &mut Decompressor, budget: Option<usize>) -> Checker<'_> {
    Checker { decompressor, budget, accepts_zstd: true, now: NOW }
}

fn rejection(bytes: &[u8], config: &TopicConfig) -> Rejection {
    match check_batch(bytes, config, &mut checker(&mut Decompressor::default(), None)) {
        Err(CheckError::Rejected(rejection)) => rejection,
        other => panic!("not rejected: {other:?}"),
    }
}

fn blamed(bytes: &[u8], config: &TopicConfig) -> (ErrorCode, Vec<i32>) {
    let Rejection { code, records, .. } = rejection(bytes, config);
    (code, records.iter().map(|record| record.batch_index).collect())
}

/// What a consumer gets of the batch.
fn stored(bytes: &[u8], config: TopicConfig) -> Vec<u8> {
    let checked = check_batch(bytes, &config, &mut checker(&mut Decompressor::default(), None));
    let mut replica = fresh(config);
    replica.append(&checked.unwrap(), NOW).unwrap();
    let stored = stored_bytes(&replica);
    Batch::parse(&stored).unwrap().verify_checksum().unwrap();
    stored
}

fn described_records(bytes: &[u8]) -> Vec<String> {
    let mut decompressor = Decompressor::default();
    let records = Batch::parse(bytes).unwrap().records(&mut decompressor).unwrap();
    records.map(|record| format!("{:?}", record.unwrap())).collect()
}

#[test]
fn a_sound_batch_changes_only_its_leader_epoch_and_max_timestamp() {
    for codec in Codec::ALL {
        let careless = edited(&batch(codec), |header| {
            (header.leader_epoch, header.max_timestamp) = (9, -1);
            header.attributes.set(Attributes::DELETE_HORIZON, true);
        });
        let expected = edited(&batch(codec), |header| header.leader_epoch = 0);
        assert_eq!(stored(&batch(codec), TopicConfig::default()), expected);
        assert_eq!(stored(&careless, TopicConfig::default()), expected);
    }
}

#[test]
fn each_malformed_batch_gets_its_code() {
    let sound = batch(Codec::None);
    let with_byte = |at: usize, byte| [&sound[..at], &[byte], &sound[at + 1..]].concat();
    let flagged = |flag| edited(&sound, |header| header.attributes.set(flag, true));
    let counted = |count| {
        edited(&sound, |header| {
            (header.record_count, header.last_offset_delta) = (count, count - 1)
        })
    };
    let invalid = ErrorCode::INVALID_RECORD;
    let cases = [
        ("nothing", Vec::new(), invalid),
        ("cut off", sound[..sound.len() - 1].to_vec(), invalid),
        ("two batches", sound.repeat(2), invalid),
        ("old format", with_byte(16, 1), invalid),
        ("negative length", with_byte(8, 0xff), ErrorCode::CORRUPT_MESSAGE),
        ("bad checksum", with_byte(100, 0), ErrorCode::CORRUPT_MESSAGE),
        ("base offset", edited(&sound, |header| header.base_offset = 1), invalid),
        ("offset delta", edited(&sound, |header| header.last_offset_delta = 2), invalid),
        ("no records", BatchBuilder::default().finish(Codec::None), invalid),
        ("counts too few", counted(1), invalid),
        ("counts too many", counted(i32::MAX), invalid),
        ("no sequence", edited(&sound, |header| header.producer_id = 7), invalid),
        ("unknown codec", flagged(7), invalid),
        ("not gzip", flagged(Codec::Gzip as u16), invalid),
        ("control", flagged(Attributes::CONTROL), invalid),
        ("transactional", flagged(Attributes::TRANSACTIONAL), ErrorCode::INVALID_RECORD),
        ("append time", flagged(Attributes::LOG_APPEND_TIME), ErrorCode::INVALID_TIMESTAMP),
    ];
    for (name, bytes, code) in cases {
        let rejection = rejection(&bytes, &TopicConfig::default());
        assert_eq!(rejection.code, code, "{name}");
        assert!(rejection.message.is_some(), "{name}");
    }
}

#[test]
fn zstd_needs_a_producer_that_may_send_it() {
    let (bytes, mut decompressor) = (batch(Codec::Zstd), Decompressor::default());
    let mut checker = Checker { accepts_zstd: false, ..checker(&mut decompressor, None) };
    let error = check_batch(&bytes, &TopicConfig::default(), &mut checker).unwrap_err();
    let CheckError::Rejected(rejection) = error else { panic!("{error:?}") };
    assert_eq!(rejection.code, ErrorCode::UNSUPPORTED_COMPRESSION_TYPE);
}

#[test]
fn a_compacted_topic_names_the_records_without_keys() {
    let config = TopicConfig { cleanup_policy: COMPACT, ..TopicConfig::default() };
    for codec in Codec::ALL {
        let bytes = batch_of(&[(NOW, None), (NOW, Some(b"")), (NOW, None)], codec);
        assert_eq!(blamed(&bytes, &config), (ErrorCode::INVALID_RECORD, vec![0, 2]));
    }
    assert_eq!(blamed(&batch_of(&[(NOW, None); 1001], Codec::None), &config).1.len(), 1000);
}

#[test]
fn timestamps_must_be_near_the_clock_or_absent() {
    let config = TopicConfig { message_timestamp_before_max_ms: 10, ..TopicConfig::default() };
    let times = [NOW - 11, NOW - 10, -1, NOW + HOUR_MS, NOW + HOUR_MS + 1];
    let bytes = batch_of(&times.map(|time| (time, None)), Codec::None);
    assert_eq!(blamed(&bytes, &config), (ErrorCode::INVALID_TIMESTAMP, vec![0, 4]));
}

#[test]
fn log_append_time_changes_only_the_header_and_a_retry_hears_the_first_time() {
    let message_timestamp_type = TimestampType::LogAppendTime;
    let config = TopicConfig { message_timestamp_type, ..TopicConfig::default() };
    let sent = edited(&batch_of(&[(NOW + 2 * HOUR_MS, None)], Codec::Lz4), |header| {
        (header.producer_id, header.producer_epoch, header.base_sequence) = (7, 0, 0);
    });
    let expected = edited(&sent, |header| {
        (header.leader_epoch, header.max_timestamp) = (0, NOW);
        header.attributes.set(Attributes::LOG_APPEND_TIME, true);
    });
    assert_eq!(stored(&sent, config.clone()), expected);

    let (mut replica, mut decompressor) = (fresh(config.clone()), Decompressor::default());
    for now in [NOW, NOW + 5] {
        let mut checker = Checker { now, ..checker(&mut decompressor, None) };
        let checked = check_batch(&sent, &config, &mut checker).unwrap();
        assert_eq!(replica.append(&checked, now).unwrap().log_append_time, NOW);
    }
}

#[test]
fn every_codec_is_recompressed_to_the_topics() {
    use CompressionType::{Gzip, Lz4, Snappy, Uncompressed, Zstd};
    let types = [Uncompressed, Gzip, Snappy, Lz4, Zstd];
    for (compression_type, target) in types.into_iter().zip(Codec::ALL) {
        for sent in Codec::ALL.map(batch) {
            let stored = stored(&sent, TopicConfig { compression_type, ..TopicConfig::default() });
            assert_eq!(BatchHeader::parse(&stored).unwrap().attributes.codec(), Ok(target));
            assert_eq!(described_records(&stored), described_records(&sent));
        }
    }
}

#[test]
fn records_that_number_themselves_wrongly_are_renumbered() {
    let numbered = |offsets: [i64; 2]| {
        let mut builder = BatchBuilder::like(&BatchHeader::parse(&batch(Codec::None)).unwrap());
        offsets.iter().for_each(|&offset| builder.keep(&Record { offset, ..Record::default() }));
        builder.finish(Codec::Snappy)
    };
    let stored = stored(&numbered([5, -3]), TopicConfig::default());
    assert_eq!(described_records(&stored), described_records(&numbered([0, 1])));
}

#[test]
fn size_is_measured_as_sent_and_again_as_stored() {
    let sent = batch(Codec::Gzip);
    let fitting = TopicConfig { max_message_bytes: sent.len() as i32, ..TopicConfig::default() };
    assert_eq!(stored(&sent, fitting.clone()).len(), sent.len());
    let smaller = TopicConfig { max_message_bytes: sent.len() as i32 - 1, ..fitting.clone() };
    let expanding = TopicConfig { compression_type: CompressionType::Uncompressed, ..fitting };
    for config in [smaller, expanding] {
        assert_eq!(rejection(&sent, &config).code, ErrorCode::MESSAGE_TOO_LARGE);
    }

    let mut replica = fresh(TopicConfig { segment_bytes: 100, ..TopicConfig::default() });
    let beyond_a_segment = send(&mut replica, BatchBuilder::default(), 5);
    assert_eq!(beyond_a_segment, Err(ErrorCode::RECORD_LIST_TOO_LARGE));
}

#[test]
fn a_bomb_is_too_large() {
    let mut builder = BatchBuilder::default();
    builder.push(NOW, None, Some(&vec![0; 1 << 20]), &[]);
    let mut bomb = builder.finish(Codec::Zstd);
    bomb.extend(bomb[HEADER_LEN..].repeat(MAX_DECOMPRESSED_BYTES >> 20));
    let bomb = edited(&bomb, |_| {});
    assert!(bomb.len() < 20_000);
    assert_eq!(rejection(&bomb, &TopicConfig::default()).code, ErrorCode::MESSAGE_TOO_LARGE);
}

#[test]
fn the_budget_pays_for_decompression_and_never_for_recompression() {
    let expanded = batch(Codec::None).len() - HEADER_LEN;
    let (config, mut decompressor) = (TopicConfig::default(), Decompressor::default());
    for bytes in Codec::ALL[1..].iter().map(|&codec| batch(codec)) {
        let mut checker = checker(&mut decompressor, Some(2 * expanded - 1));
        check_batch(&bytes, &config, &mut checker).unwrap();
        check_batch(&batch(Codec::None), &config, &mut checker).unwrap();
        assert_eq!(checker.budget, Some(expanded - 1));
        assert_eq!(check_batch(&bytes, &config, &mut checker).err(), Some(CheckError::OverBudget));
        assert_eq!(checker.budget, Some(0), "work that came to nothing is work too");
        check_batch(&batch(Codec::None), &config, &mut checker).unwrap();
    }
    let config = TopicConfig { compression_type: CompressionType::Lz4, ..config };
    let (bytes, mut checker) = (batch(Codec::None), checker(&mut decompressor, Some(1 << 20)));
    assert_eq!(check_batch(&bytes, &config, &mut checker).err(), Some(CheckError::OverBudget));
}
