//! Avro's integers: zigzag, in groups of seven bits.

use crate::{Error, Result};

pub(crate) fn read(input: &mut &[u8]) -> Result<i64> {
    let mut zigzag = 0_u64;
    for (index, byte) in input.iter().take(10).enumerate() {
        zigzag |= u64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            *input = &input[index + 1..];
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(Error::data("a number is cut short or too long"))
}

pub(crate) fn write(number: i64, out: &mut Vec<u8>) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}
