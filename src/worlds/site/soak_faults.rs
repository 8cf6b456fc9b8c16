//! What a soak may do to a simulated site.

use rand::RngExt;

use super::HOUR_S;
use super::plant::{PlantFault, Scheduled};
use crate::world::Random;
use crate::world::{WorldFault, WorldFaultKind};

/// Each fault passes by itself, after at most this long on the site's clock.
const LONGEST_S: f64 = 6.0 * HOUR_S;

pub(super) fn draw(kind: WorldFaultKind, modules: usize, random: &mut Random) -> WorldFault {
    let faults: &[PlantFault] = match kind {
        WorldFaultKind::Change => &[
            PlantFault::Dead,
            PlantFault::Maintenance,
            PlantFault::LinkDown,
            PlantFault::LostCommands,
            PlantFault::Replace,
            PlantFault::HotDerating { above_c: 0.0, fraction: random.random() },
            PlantFault::Firmware { gain: -1.0 },
        ],
        WorldFaultKind::FalseReading => &[
            PlantFault::MeterDown,
            PlantFault::SlowMeter { period_s: HOUR_S, delay_s: random.random_range(0.0..HOUR_S) },
        ],
    };
    let scheduled = Scheduled {
        at_s: 0.0,
        for_s: Some(random.random_range(1.0..LONGEST_S)),
        modules: vec![random.random_range(0..modules)],
        fault: faults[random.random_range(0..faults.len())],
    };
    WorldFault { change: serde_json::json!(scheduled), repair: None }
}
