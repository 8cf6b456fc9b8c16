//! What a soak may do to the battery.

use rand::RngExt;
use serde_json::json;

use super::BatterySettings;
use crate::world::Random;
use crate::world::{WorldFault, WorldFaultKind};

impl BatterySettings {
    pub(super) fn fault(&self, kind: WorldFaultKind, random: &mut Random) -> WorldFault {
        let module = random.random_range(1..=self.modules);
        let (change, repair) = match (kind, random.random_range(0..6)) {
            (WorldFaultKind::FalseReading, _) => (
                json!({ "change": "noise", "share": random.random_range(0.01..0.3) }),
                json!({ "change": "noise", "share": 0.0 }),
            ),
            (WorldFaultKind::Change, 0) => {
                (json!({ "change": "total-failure" }), json!({ "change": "repair" }))
            }
            (WorldFaultKind::Change, 1 | 2) => (
                json!({ "change": "dead", "module": module }),
                json!({ "change": "repair", "module": module }),
            ),
            (WorldFaultKind::Change, 3) => (
                json!({ "change": "panic", "module": module }),
                json!({ "change": "repair", "module": module }),
            ),
            (WorldFaultKind::Change, _) => {
                let capacity = random.random_range(0..self.capacity);
                let fade = json!({ "change": "fade", "module": module, "capacity": capacity });
                (fade, json!({ "change": "replace", "module": module }))
            }
        };
        WorldFault { change, repair: Some(repair) }
    }
}
