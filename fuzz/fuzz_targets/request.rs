//! Any frame is refused, or decodes to a request that survives another trip through the codec.

#![no_main]

use std::fmt::Debug;

use bytes::Bytes;
use moldau_wire::messages::{ApiVisitor, visit_apis};
use moldau_wire::{Request, RequestHeader, decode_request, encode_request};

struct Frame<'a> {
    header: RequestHeader<'a>,
    bytes: Bytes,
}

impl ApiVisitor for Frame<'_> {
    fn visit<R: Request + PartialEq + Debug + Default>(&mut self) {
        let RequestHeader { api_key, version, .. } = self.header;
        if api_key == R::API.key
            && R::API.versions.contains(&version)
            && let Ok(request) = decode_request::<R>(&self.bytes)
        {
            let again = Bytes::from(encode_request(&request, version, 0, "")).slice(4..);
            assert_eq!(decode_request(&again), Ok(request));
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(header) = RequestHeader::decode(data) {
        visit_apis(&mut Frame { header, bytes: Bytes::copy_from_slice(data) });
    }
});
