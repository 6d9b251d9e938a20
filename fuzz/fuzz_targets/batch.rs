//! Any batch is refused, or holds records that are the same once written anew.

#![no_main]

use moldau_wire::batch::{Attributes, Batch, BatchBuilder, BatchError, BatchHeader, Record};
use moldau_wire::compression::{Codec, Compression, Decompressor};

/// Small, so that short inputs reach it.
const LIMIT: usize = 64 << 10;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    Batch::all(data).flatten().for_each(|batch| _ = rewrite(batch));

    // The same input as a sealed batch, so that it gets past the header and the checksum.
    let [attributes, count, flips, rest @ ..] = data else { return };
    let mut header = BatchHeader {
        attributes: Attributes((*attributes).into()),
        record_count: (*count as i8).into(),
        ..BatchHeader::default()
    };
    let Some((flips, records)) = rest.split_at_checked(usize::from(flips % 4) * 2) else { return };
    let mut payload = Vec::new();
    let codec = header.attributes.codec().unwrap_or_default();
    Compression { codec, level: Some(1) }.compress(records, &mut payload);
    for flip in flips.chunks(2) {
        if let Some(byte) = payload.get_mut(usize::from(flip[0])) {
            *byte ^= flip[1];
        }
    }
    header.seal(&payload);
    let bytes = [&header.to_bytes()[..], &payload].concat();
    let batch = Batch::parse(&bytes).unwrap();
    assert_eq!((batch.header, batch.verify_checksum()), (header, Ok(())));
    _ = rewrite(batch);
});

fn rewrite(batch: Batch<'_>) -> Result<(), BatchError> {
    let (mut first, mut second) = (Decompressor::default(), Decompressor::default());
    let records = batch.records_within(&mut first, LIMIT)?;
    assert!(records.as_bytes().len() <= LIMIT.max(batch.payload().len()));
    let records: Vec<Record<'_>> = records.collect::<Result<_, _>>()?;

    let mut builder = BatchBuilder::like(&batch.header);
    records.iter().for_each(|record| builder.keep(record));
    let bytes = builder.finish(Codec::None);
    let again = Batch::parse(&bytes).unwrap().records(&mut second).unwrap();
    assert_eq!(again.collect::<Result<_, _>>(), Ok(records));
    Ok(())
}
