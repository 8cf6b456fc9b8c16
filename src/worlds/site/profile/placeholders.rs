//! Numbers that loggers write in place of a value that they do not have.

use super::series::Reading;

/// The digits of the limits of registers of 16 and 32 bits.
const REGISTER_LIMITS: [&str; 6] =
    ["32767", "32768", "65535", "2147483647", "2147483648", "4294967295"];
/// These are placeholders wherever they stand. At worst, a rare true reading becomes a gap.
const CERTAIN: [f64; 10] = [
    -9_999.0,
    -99_999.0,
    -999_999.0,
    -32_767.0,
    -32_768.0,
    32_767.0,
    65_535.0,
    -2_147_483_648.0,
    2_147_483_647.0,
    4_294_967_295.0,
];
/// Any other has to be this many times the column's highest value, or its lowest below zero.
const OUTLIER_RATIO: f64 = 2.0;

/// Empties the readings that hold a placeholder.
pub(super) fn remove(readings: &mut [Reading]) {
    let ordinary = readings.iter().filter_map(|it| it.value).filter(|&it| !is_suspect(it));
    let (lowest, highest) =
        ordinary.fold((0.0, 0.0), |(low, high), it: f64| (it.min(low), it.max(high)));
    let plausible = OUTLIER_RATIO * lowest..=OUTLIER_RATIO * highest;
    for reading in readings {
        reading.value.take_if(|it| CERTAIN.contains(it) || !plausible.contains(it));
    }
}

/// Whether it is all nines or a register's limit, wherever its decimal mark is.
fn is_suspect(value: f64) -> bool {
    let digits = value.abs().to_string().replace('.', "");
    let least_nines = if value < 0.0 { 3 } else { 4 };
    REGISTER_LIMITS.contains(&digits.as_str())
        || digits.len() >= least_nines && digits.bytes().all(|digit| digit == b'9')
}
