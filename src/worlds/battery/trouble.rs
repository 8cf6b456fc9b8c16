//! What a soak may do to the battery.

use rand::RngExt;
use serde_json::json;

use super::BatterySettings;
use crate::learning::Random;
use crate::worlds::{Trouble, TroubleKind};

impl BatterySettings {
    pub(super) fn trouble(&self, kind: TroubleKind, random: &mut Random) -> Trouble {
        let module = random.random_range(1..=self.modules);
        let (change, mend) = match (kind, random.random_range(0..6)) {
            (TroubleKind::FalseReading, _) => (
                json!({ "change": "noise", "share": random.random_range(0.01..0.3) }),
                json!({ "change": "noise", "share": 0.0 }),
            ),
            (TroubleKind::Change, 0) => {
                (json!({ "change": "total-failure" }), json!({ "change": "repair" }))
            }
            (TroubleKind::Change, 1 | 2) => (
                json!({ "change": "dead", "module": module }),
                json!({ "change": "repair", "module": module }),
            ),
            (TroubleKind::Change, 3) => (
                json!({ "change": "panic", "module": module }),
                json!({ "change": "repair", "module": module }),
            ),
            (TroubleKind::Change, _) => {
                let capacity = random.random_range(0..self.capacity);
                let fade = json!({ "change": "fade", "module": module, "capacity": capacity });
                (fade, json!({ "change": "replace", "module": module }))
            }
        };
        Trouble { change, mend: Some(mend) }
    }
}
