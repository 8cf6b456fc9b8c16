//! What the battery is for: the rule that turns the building's net load into a request.

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{SettingError, at_least, within};

/// A gigawatt: more than any site, and small enough that sums stay exact to the watt.
const MAX_TARGET_W: f64 = 1e9;

/// The site's purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Mode {
    /// Store surplus solar power, and use it in place of the grid.
    #[default]
    SelfConsumption,
    /// Cut the peaks, and refill in the troughs.
    PeakShaving {
        /// Discharge whatever the net load has above this.
        above_w: f64,
        /// Charge with whatever the net load leaves below this.
        recharge_below_w: f64,
    },
    /// Hold the grid's power at a set value.
    Target {
        /// The import to hold; negative for export.
        grid_w: f64,
    },
}

impl Mode {
    /// Checks the thresholds.
    pub fn check(self) -> Result<(), SettingError> {
        match self {
            Self::SelfConsumption => Ok(()),
            Self::PeakShaving { above_w, recharge_below_w } => {
                at_least("above_w", above_w, 0.0)?;
                within("recharge_below_w", recharge_below_w, -MAX_TARGET_W, above_w)
            }
            Self::Target { grid_w } => within("grid_w", grid_w, -MAX_TARGET_W, MAX_TARGET_W),
        }
    }

    /// The power asked of the battery, given the load less the solar power.
    pub fn request_w(self, net_load_w: f64) -> f64 {
        match self {
            Self::SelfConsumption => net_load_w,
            Self::PeakShaving { above_w, recharge_below_w } => {
                net_load_w - net_load_w.max(recharge_below_w).min(above_w)
            }
            Self::Target { grid_w } => net_load_w - grid_w,
        }
    }
}

/// Reads a mode, and shows the settings of one that was given by its name alone.
pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mode, D::Error> {
    deserializer.deserialize_any(ModeVisitor)
}

struct ModeVisitor;

impl<'de> Visitor<'de> for ModeVisitor {
    type Value = Mode;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("\"self_consumption\", or a table with `peak_shaving` or `target`")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Mode, E> {
        let settings = match name {
            "peak_shaving" => "above_w = 40000, recharge_below_w = 20000",
            "target" => "grid_w = 5000",
            _ => return Mode::deserialize(StrDeserializer::new(name)),
        };
        Err(E::custom(format!(
            "this mode needs its settings, as in `mode = {{ {name} = {{ {settings} }} }}`"
        )))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Mode, A::Error> {
        let mode = Mode::deserialize(MapAccessDeserializer::new(&mut map))?;
        match map.next_key::<IgnoredAny>()? {
            Some(_) => Err(A::Error::custom("a site has only one mode")),
            None => Ok(mode),
        }
    }
}
