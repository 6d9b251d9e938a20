//! Averages, spreads and distinct counts. Their states are a stored format.

use std::hash::Hasher;

use moldau_formats::Value;
use siphasher::sip::SipHasher13;

use super::aggregates::{add_to, list};
use super::args::array;
use super::{Args, Fold, Function};
use crate::values::fingerprint;

/// Up to so many distinct values are counted exactly. Past that, the error is about 2%.
const HASHES_KEPT: usize = 2048;

pub(super) fn all() -> Vec<Function> {
    let sums = |add, subtract| {
        Fold::new(add, |all, mut more, _| add_each(all, list(&mut more), 1)).subtract(subtract)
    };
    let spread =
        Fold::new(|all, it| spread(all, it, 1.0), |all, more, _| pool(all, numbers(&more)))
            .subtract(|all, it| spread(all, it, -1.0));
    let distinct = Fold::new(add_hash, |all, more, _| {
        hashes(&more).iter().for_each(|it| insert_hash(all, *it))
    });
    vec![
        Function::aggregate(
            "AVG",
            "(BIGINT) DOUBLE; (DOUBLE) DOUBLE",
            "The mean.",
            sums(average::<1>, average::<-1>).result(|state, _| {
                let [count, sum] = numbers(&state);
                Value::Double(if count == 0.0 { 0.0 } else { sum / count })
            }),
        ),
        Function::aggregate(
            "CORRELATION",
            "(DOUBLE, DOUBLE) DOUBLE",
            "Pearson's coefficient, over the rows that have both.",
            sums(pair::<1>, pair::<-1>).result(|state, _| {
                let [count, x, y, xx, yy, xy] = numbers(&state);
                Value::Double(
                    (count * xy - x * y) / ((count * xx - x * x) * (count * yy - y * y)).sqrt(),
                )
            }),
        ),
        Function::aggregate(
            "COUNT_DISTINCT",
            "(ANY) BIGINT",
            "The number of distinct values: exact up to 2,047, and then within about 2%.",
            distinct.result(estimate),
        ),
        Function::aggregate(
            "STDDEV_SAMP",
            "(DOUBLE) DOUBLE",
            "The sample's variance, as in ksqlDB, whatever its name says.",
            spread.result(|state, _| variance(&state).into()),
        ),
        Function::aggregate(
            "STDDEV_SAMPLE",
            "(DOUBLE) DOUBLE",
            "The sample's standard deviation.",
            spread.result(|state, _| variance(&state).sqrt().into()),
        ),
    ]
}

fn numbers<const N: usize>(state: &Value) -> [f64; N] {
    let items = if let Value::Array(items) = state { &items[..] } else { &[] };
    std::array::from_fn(|index| match items.get(index) {
        Some(Value::Int(number)) => *number as f64,
        Some(Value::Double(number)) => *number,
        _ => 0.0,
    })
}

fn add_each(state: &mut Value, terms: &[Value], sign: i8) {
    let sums = list(state);
    sums.resize(terms.len(), Value::Null);
    sums.iter_mut().zip(terms).for_each(|(sum, term)| add_to(sum, term, sign));
}

/// The count and the sum.
fn average<const SIGN: i8>(state: &mut Value, args: &Args<'_>) {
    if !args[0].is_null() {
        add_each(state, &[Value::Int(1), args[0].clone()], SIGN);
    }
}

fn pair<const SIGN: i8>(state: &mut Value, args: &Args<'_>) {
    if let (&Value::Double(x), &Value::Double(y)) = (&args[0], &args[1]) {
        add_each(state, &[1.0, x, y, x * x, y * y, x * y].map(Value::Double), SIGN);
    }
}

/// Taking a value out is pooling with a sample of minus one.
fn spread(state: &mut Value, args: &Args<'_>, sign: f64) {
    if let Value::Double(value) = args[0] {
        pool(state, [sign, sign * value, 0.0]);
    }
}

/// Each sample is its count, its sum, and the sum of its squared distances from its mean.
fn pool(state: &mut Value, [more, more_sum, more_squares]: [f64; 3]) {
    let [count, sum, squares] = numbers(state);
    let (gap, all) = (count * more_sum - more * sum, count + more);
    let between = if count * more * all == 0.0 { 0.0 } else { gap * gap / (count * more * all) };
    *state = array([
        all,
        sum + more_sum,
        if all < 2.0 { 0.0 } else { squares + more_squares + between },
    ]);
}

fn variance(state: &Value) -> f64 {
    let [count, _, squares] = numbers(state);
    if count < 2.0 { 0.0 } else { squares.max(0.0) / (count - 1.0) }
}

/// The smallest, in order and big-endian.
fn hashes(state: &Value) -> &[[u8; 8]] {
    if let Value::Bytes(bytes) = state { bytes.as_chunks().0 } else { &[] }
}

fn add_hash(state: &mut Value, args: &Args<'_>) {
    let mut hasher = SipHasher13::new();
    hasher.write(&fingerprint(&args[0]));
    if !args[0].is_null() {
        insert_hash(state, hasher.finish().to_be_bytes());
    }
}

fn insert_hash(state: &mut Value, hash: [u8; 8]) {
    match (hashes(state).binary_search(&hash), state) {
        (Err(place), Value::Bytes(bytes)) => {
            bytes.splice(8 * place..8 * place, hash);
            bytes.truncate(8 * HASHES_KEPT);
        }
        (Err(_), state) => *state = Value::Bytes(hash.into()),
        (Ok(_), _) => {}
    }
}

/// The more values there are, the closer together their smallest hashes lie.
fn estimate(state: Value, _: &Args<'_>) -> Value {
    Value::Int(match hashes(&state).get(HASHES_KEPT - 1) {
        Some(last) => ((HASHES_KEPT - 1) as f64 * u64::MAX as f64
            / u64::from_be_bytes(*last) as f64)
            .max(HASHES_KEPT as f64) as i64,
        None => hashes(&state).len() as i64,
    })
}
