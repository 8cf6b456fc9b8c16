//! The default profile: a small business with a solar roof, at a middle northern latitude.

use std::f64::consts::{PI, TAU};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::{Profile, Sample};

const STEPS_PER_DAY: u32 = 96;

/// Monday, 1 January 2024.
const START: Timestamp = Timestamp::constant(1_704_067_200, 0);

impl Profile {
    /// Quarter hours from a first of January, with a load of about 10 to 60 kW and 120 kW of solar.
    pub fn generated(days: u16, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut samples = Vec::new();
        let (mut sky, mut activity) = (0.6, 0.0);
        for day in 0..days {
            let summer = (TAU * (f64::from(day) - 171.0) / 365.25).cos();
            let daylight_hours = 12.0 + 3.7 * summer;
            // Weather and activity each carry over in part, as they do in measured data.
            sky = 0.4 * sky + 0.6 * random.random_range(0.1..1.0);
            for step in 0..STEPS_PER_DAY {
                let hour = f64::from(step) / 4.0;
                let sun = (PI * ((hour - 12.0) / daylight_hours).clamp(-0.5, 0.5)).cos();
                let cloud = 1.0 - (1.0 - sky) * random.random_range(0.6..1.0);
                activity = 0.8 * activity + random.random_range(-0.1..0.1);
                let open = day % 7 < 5 && (7.0..18.0).contains(&hour);
                let evening = (17.0..22.0).contains(&hour);
                let machine_w = if open && random.random_bool(0.05) { 18_000.0 } else { 0.0 };
                let usual_w = 11_000.0
                    + if open { 22_000.0 } else { 0.0 }
                    + if evening { 9_000.0 } else { 0.0 };
                samples.push(Some(Sample {
                    load_w: usual_w * (1.0 + activity - 0.1 * summer) + machine_w,
                    solar_w: (120_000.0 * (0.7 + 0.3 * summer) * sun * sun * cloud).round(),
                }));
            }
        }
        Self { start: START, step_s: 86_400 / STEPS_PER_DAY, zone: TimeZone::UTC, samples }
    }
}
