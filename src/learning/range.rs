//! The one check, and the one message, for a setting that must lie in a range.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The value, or what to tell whoever set it. NaN is in no range.
pub fn within<T: PartialOrd + Display>(value: T, range: RangeInclusive<T>) -> Result<T, String> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (low, high) = range.into_inner();
    Err(format!("{value} is out of range: expected a number from {low} to {high}"))
}

/// Reads a whole number from `LEAST` to `MOST`.
pub(super) fn whole<'de, D: Deserializer<'de>, const LEAST: u32, const MOST: u32>(
    input: D,
) -> Result<u32, D::Error> {
    within(u32::deserialize(input)?, LEAST..=MOST).map_err(D::Error::custom)
}
