//! Producer ids, given to brokers in blocks so that few producers wait for the metadata log.

use std::ops::Range;

use moldau_metadata::{Image, MetadataRecord};

use crate::Proposal;

const BLOCK_SIZE: i64 = 1000;

/// Reserves ids that nobody has had. What a broker leaves unused when it stops is never given again.
pub fn allocate_producer_ids(image: &Image, floor: i64) -> Proposal<Range<i64>> {
    let start = image.next_producer_id().max(floor);
    let end = start.checked_add(BLOCK_SIZE).expect("2^63 ids outlast any cluster");
    Proposal { records: vec![MetadataRecord::NextProducerId(end)], reply: start..end }
}
