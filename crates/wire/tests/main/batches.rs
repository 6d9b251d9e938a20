//! Record batches, from the builder through the parser.

use fastrand::Rng;
use moldau_wire::batch::{
    Attributes, Batch, BatchBuilder, BatchError, BatchHeader, HEADER_LEN, Header,
};
use moldau_wire::compression::{Codec, Decompressor};
use moldau_wire::crc32c;

use crate::generate::{mutate, text};

type Field = Option<Vec<u8>>;

#[derive(Debug, Clone, PartialEq)]
struct Owned {
    offset: i64,
    timestamp: i64,
    key: Field,
    value: Field,
    headers: Vec<(Vec<u8>, Field)>,
}

fn random_records(rng: &mut Rng, count: i64) -> Vec<Owned> {
    fn field(rng: &mut Rng) -> Field {
        [None, Some(0), Some(5), Some(63), Some(64)][rng.usize(..5)].map(|len| text(rng, len))
    }
    let record = |offset| Owned {
        offset,
        timestamp: [i64::MIN, -1, 0, i64::MAX, rng.i64(..)][rng.usize(..5)],
        key: field(rng),
        value: field(rng),
        headers: (0..rng.usize(..3)).map(|len| (text(rng, len), field(rng))).collect(),
    };
    (0..count).map(record).collect()
}

fn build(records: &[Owned], codec: Codec) -> Vec<u8> {
    let mut builder = BatchBuilder::default();
    for Owned { timestamp, key, value, headers, .. } in records {
        let headers = headers.iter().map(|(key, value)| Header { key, value: value.as_deref() });
        builder.push(*timestamp, key.as_deref(), value.as_deref(), &headers.collect::<Vec<_>>());
    }
    builder.finish(codec)
}

fn read(bytes: &[u8]) -> Result<Vec<Owned>, BatchError> {
    let batch = Batch::parse(bytes)?;
    batch.verify_checksum()?;
    let own = |field: Option<&[u8]>| field.map(<[u8]>::to_vec);
    let mut records = Vec::new();
    for record in batch.records(&mut Decompressor::default())? {
        let record = record?;
        records.push(Owned {
            offset: record.offset,
            timestamp: record.timestamp,
            key: own(record.key),
            value: own(record.value),
            headers: record.headers.iter().map(|h| (h.key.to_vec(), own(h.value))).collect(),
        });
    }
    Ok(records)
}

fn sealed(mut header: BatchHeader, payload: &[u8]) -> Vec<u8> {
    header.seal(payload);
    [&header.to_bytes()[..], payload].concat()
}

#[test]
fn the_checksum_is_castagnolis() {
    assert_eq!(crc32c(b"123456789"), 0xe306_9283);
}

#[test]
fn a_record_is_laid_out_in_zigzag_varints() {
    let mut builder = BatchBuilder::default();
    builder.push(10, None, Some(b"v"), &[]);
    builder.push(9, Some(b"k"), None, &[Header { key: b"h", value: None }]);
    let (first, second) = ([14, 0, 0, 0, 1, 2, b'v', 0], [20, 0, 1, 2, 2, b'k', 1, 2, 2, b'h', 1]);
    assert_eq!(builder.finish(Codec::None)[HEADER_LEN..], [&first[..], &second].concat());
}

#[test]
fn records_come_back_through_every_codec() {
    let mut rng = Rng::with_seed(1);
    for codec in Codec::ALL {
        // The largest spans several of each codec's blocks.
        for count in (1..30).chain([3000]) {
            let records = random_records(&mut rng, count);
            let bytes = build(&records, codec);
            let header = BatchHeader::parse(&bytes).unwrap();
            assert_eq!((header.size, header.attributes.codec()), (bytes.len(), Ok(codec)));
            assert_eq!((header.record_count.into(), header.next_offset()), (count, count));
            assert_eq!(Some(header.max_timestamp), records.iter().map(|r| r.timestamp).max());
            assert_eq!(read(&bytes), Ok(records), "{codec:?}");
        }
    }
}

#[test]
fn kept_records_keep_their_offsets_and_times() {
    let mut records = random_records(&mut Rng::with_seed(2), 20);
    let bytes = build(&records, Codec::None);
    let batch = Batch::parse(&bytes).unwrap();
    let mut header = BatchHeader { base_timestamp: 1234, ..batch.header };
    header.attributes.set(Attributes::DELETE_HORIZON, true);
    let (mut builder, mut decompressor) = (BatchBuilder::like(&header), Decompressor::default());
    let all = batch.records(&mut decompressor).unwrap().map(Result::unwrap);
    all.filter(|record| record.offset % 4 == 1).for_each(|record| builder.keep(&record));

    let thinned = builder.finish(Codec::Zstd);
    let header = BatchHeader::parse(&thinned).unwrap();
    assert_eq!((header.next_offset(), header.delete_horizon()), (20, Some(1234)));
    records.retain(|record| record.offset % 4 == 1);
    assert_eq!(read(&thinned), Ok(records));
}

#[test]
fn log_append_time_overrides_every_records_own() {
    let bytes = build(&random_records(&mut Rng::with_seed(3), 5), Codec::None);
    let mut header = BatchHeader { max_timestamp: 42, ..BatchHeader::parse(&bytes).unwrap() };
    header.attributes.set(Attributes::LOG_APPEND_TIME, true);
    let records = read(&sealed(header, &bytes[HEADER_LEN..])).unwrap();
    assert_eq!(records.iter().map(|record| record.timestamp).collect::<Vec<_>>(), [42; 5]);
}

#[test]
fn every_flipped_bit_is_caught_unless_in_the_offset_or_the_epoch() {
    for codec in Codec::ALL {
        let bytes = build(&random_records(&mut Rng::with_seed(4), 3), codec);
        for (at, bit) in (0..bytes.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << bit;
            let verdict = Batch::parse(&flipped).and_then(|batch| batch.verify_checksum());
            assert_eq!(verdict.is_ok(), matches!(at, 0..8 | 12..16), "{codec:?}, byte {at}");
        }
    }
}

#[test]
fn a_count_that_lies_is_caught() {
    let bytes = build(&random_records(&mut Rng::with_seed(5), 3), Codec::None);
    let header = BatchHeader::parse(&bytes).unwrap();
    let with = |record_count| {
        read(&sealed(BatchHeader { record_count, ..header }, &bytes[HEADER_LEN..])).unwrap_err()
    };
    assert_eq!(with(2), BatchError::TrailingBytes(2));
    assert_eq!(with(-1), BatchError::TrailingBytes(-1));
    assert_eq!(with(i32::MAX), BatchError::BadRecord(3));
}

#[test]
fn only_whole_batches_are_listed() {
    let one = build(&random_records(&mut Rng::with_seed(6), 2), Codec::None);
    let three = one.repeat(3);
    for len in 0..=three.len() {
        let batches: Result<Vec<_>, _> = Batch::all(&three[..len]).collect();
        assert_eq!(batches.unwrap().len(), len / one.len());
    }
}

#[test]
fn mutated_records_under_a_valid_checksum_are_refused_or_match_their_count() {
    let mut rng = Rng::with_seed(7);
    for codec in Codec::ALL {
        let bytes = build(&random_records(&mut rng, 4), codec);
        let header = BatchHeader::parse(&bytes).unwrap();
        let mut refused = 0;
        for _ in 0..1000 {
            match read(&sealed(header, &mutate(&mut rng, &bytes[HEADER_LEN..]))) {
                Ok(records) => assert_eq!(records.len(), 4),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 300, "{codec:?}: {refused}");
    }
}
