//! Decimals as big-endian two's complement without their scale, as Avro, Protobuf and Connect store them.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

use crate::limits::DIGITS;
use crate::{Error, Result, Value};

/// Just over what [`DIGITS`] digits take.
const MAX_BYTES: usize = DIGITS / 2;

/// `scale` digits of it are after the point.
pub fn from_bytes(unscaled: &[u8], scale: i64) -> Result<Value> {
    if unscaled.len() > MAX_BYTES || scale.unsigned_abs() > DIGITS as u64 {
        return Err(Error::data(format!("a decimal has more than {DIGITS} digits")));
    }
    Ok(BigDecimal::new(BigInt::from_signed_bytes_be(unscaled), scale).into())
}

/// At the scale that the number has.
pub fn to_bytes(number: &BigDecimal) -> Vec<u8> {
    number.as_bigint_and_scale().0.to_signed_bytes_be()
}
