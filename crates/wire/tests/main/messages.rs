//! Every version of every request and response.

use std::fmt::Debug;

use bytes::Bytes;
use fastrand::Rng;
use moldau_wire::messages::*;
use moldau_wire::{
    DecodeError, MAX_ELEMENTS, MAX_STRING_BYTES, Reader, Records, Request, Wire, Writer,
    decode_request, decode_response, encode_request, encode_response,
};

use crate::generate::{Generator, mutate};

/// One direction of one version, with its type erased.
struct Layout {
    name: String,
    /// From a seed, with or without tagged fields.
    generate: Box<dyn Fn(u64, bool) -> Vec<u8>>,
    recode: Box<Recode>,
}

/// Decodes a frame, and encodes the outcome.
type Recode = dyn Fn(&[u8]) -> Result<Vec<u8>, DecodeError>;

struct Layouts(Vec<Layout>);

impl ApiVisitor for Layouts {
    fn visit<R: Request + PartialEq + Debug + Default>(&mut self) {
        for version in R::API.versions {
            let generator = move |seed, tags| Generator::new(&R::API, version, seed, tags);
            self.0.push(Layout {
                name: format!("{} request v{version}", R::API.name),
                generate: Box::new(move |seed, tags| generator(seed, tags).request(&R::API)),
                recode: Box::new(move |frame| {
                    // Whatever a mutation did to the version, this is the one under test.
                    let mut frame = frame.to_vec();
                    if let Some(field) = frame.get_mut(2..4) {
                        field.copy_from_slice(&version.to_be_bytes());
                    }
                    let request: R = decode_request(&frame.into())?;
                    let (id, client) = (Generator::CORRELATION_ID, Generator::CLIENT_ID);
                    let again = without_size(encode_request(&request, version, id, client));
                    assert_eq!(decode_request(&again), Ok(request));
                    Ok(again.into())
                }),
            });
            self.0.push(Layout {
                name: format!("{} response v{version}", R::API.name),
                generate: Box::new(move |seed, tags| generator(seed, tags).response(&R::API)),
                recode: Box::new(move |frame| {
                    let (id, response) = decode_response::<R>(&frame.to_vec().into(), version)?;
                    let mut writer = Writer::default();
                    encode_response::<R>(&response, version, id, &mut writer);
                    Ok(without_size(writer.into_bytes()).into())
                }),
            });
        }
    }
}

fn layouts() -> Vec<Layout> {
    let mut layouts = Layouts(Vec::new());
    visit_apis(&mut layouts);
    assert_eq!(layouts.0.len(), APIS.iter().map(|api| 2 * api.versions.len()).sum());
    layouts.0
}

fn without_size(frame: Vec<u8>) -> Bytes {
    assert_eq!(frame[..4], (frame.len() as u32 - 4).to_be_bytes());
    Bytes::from(frame).slice(4..)
}

#[test]
fn a_message_is_written_as_it_was_read() {
    for Layout { name, generate, recode } in layouts() {
        for seed in 0..20 {
            let frame = generate(seed, false);
            assert_eq!(recode(&frame), Ok(frame), "{name}, seed {seed}");
        }
    }
}

#[test]
fn tagged_fields_leave_the_rest_of_a_message_readable() {
    for Layout { name, generate, recode } in layouts() {
        for seed in 0..20 {
            let known = recode(&generate(seed, true));
            let known = known.unwrap_or_else(|error| panic!("{name}, seed {seed}: {error}"));
            assert_eq!(recode(&known), Ok(known), "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_known_tag_is_kept_and_an_unknown_one_skipped() {
    let (untagged, known, unknown) = ([0, 0, 1, 0, 0, 0, 0], [3, 1, 1], [9, 2, 0, 0]);
    let bytes = [&untagged[..], &[2], &known, &unknown].concat();
    let response: ApiVersionsResponse = Reader::new(&bytes, 3, true).read().unwrap();
    assert_eq!(response, ApiVersionsResponse { zk_migration_ready: true, ..Default::default() });
    let mut writer = Writer::new(3, true);
    writer.write(&response);
    assert_eq!(writer.bytes(), [&untagged[..], &[1], &known].concat());
}

#[test]
fn every_truncation_is_refused() {
    for Layout { name, generate, recode } in layouts() {
        for seed in 0..3 {
            let frame = generate(seed, true);
            for len in 0..frame.len() {
                assert!(recode(&frame[..len]).is_err(), "{name}, seed {seed}, cut to {len}");
            }
        }
    }
}

#[test]
fn a_mutated_frame_is_refused_or_understood() {
    let mut rng = Rng::with_seed(1);
    let (mut refused, mut understood) = (0, 0);
    for Layout { name, generate, recode } in layouts() {
        for seed in 0..100 {
            let frame = mutate(&mut rng, &generate(seed, true));
            let Ok(again) = recode(&frame) else {
                refused += 1;
                continue;
            };
            assert_eq!(recode(&again), Ok(again), "{name}: {frame:?}");
            understood += 1;
        }
    }
    assert!(refused > 1000 && understood > 1000, "{refused} refused, {understood} understood");
}

#[test]
fn a_length_that_lies_is_refused_before_anything_is_allocated() {
    fn check<T: Wire>(bytes: &[u8], flexible: bool) {
        let allocated = allocation_counter::measure(|| {
            assert!(Reader::new(bytes, 0, flexible).read::<T>().is_err());
        });
        assert_eq!(allocated.bytes_total, 0, "{}", std::any::type_name::<T>());
    }
    let fixed = [0x7f, 0xff, 0xff, 0xff, 1, 2, 3];
    let (compact, endless) = ([0xff, 0xff, 0xff, 0xff, 0x0f, 1, 2], [0xff; 7]);
    for (lie, flexible) in [(fixed, false), (compact, true), (endless, true)] {
        check::<String>(&lie, flexible);
        check::<Bytes>(&lie, flexible);
        check::<Records>(&lie, flexible);
        check::<Vec<i64>>(&lie, flexible);
        check::<Option<Vec<FetchTopic>>>(&lie, flexible);
    }
}

#[test]
fn the_elements_of_all_arrays_share_one_limit() {
    let decode = |partitions: usize| {
        let topic = TopicPartitions { name: "t".into(), partitions: vec![0; partitions] };
        let request = DescribeProducersRequest { topics: vec![topic; 2] };
        let frame = without_size(encode_request(&request, 0, 0, ""));
        decode_request::<DescribeProducersRequest>(&frame).map(drop)
    };
    assert_eq!(decode(MAX_ELEMENTS / 2 - 1), Ok(()));
    assert_eq!(decode(MAX_ELEMENTS / 2), Err(DecodeError::TooManyElements));
}

#[test]
fn every_string_that_is_read_or_written_fits_a_short_length() {
    let mut writer = Writer::new(0, true);
    writer.write(&Bytes::from(vec![0xff; MAX_STRING_BYTES]));
    let grown = Reader::new(writer.bytes(), 0, true).read::<String>();
    assert_eq!(grown, Err(DecodeError::StringTooLong(3 * MAX_STRING_BYTES)));

    let mut writer = Writer::new(0, false);
    writer.write(&"ž".repeat(MAX_STRING_BYTES));
    assert_eq!(Reader::new(writer.bytes(), 0, false).read(), Ok("ž".repeat(MAX_STRING_BYTES / 2)));
}

#[test]
fn deferred_records_leave_a_gap_that_the_size_counts() {
    let encode = |records| {
        let partitions = vec![FetchedPartition { records: Some(records), ..Default::default() }];
        let topics = vec![FetchedTopic { partitions, ..Default::default() }];
        let mut writer = Writer::default();
        let response = FetchResponse { topics, ..Default::default() };
        encode_response::<FetchRequest>(&response, 12, 1, &mut writer);
        writer
    };
    let deferred = encode(Records::Deferred(300));
    let (before, after) = deferred.bytes().split_at(deferred.gaps()[0].at);
    let whole = encode(Records::Bytes(vec![9; 300].into()));
    assert_eq!([before, &[9; 300], after].concat(), whole.bytes());
}
