//! What a simulated module is made of, and seeded fleets of them.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::worlds::site::{Directions, MAX_MODULES, SettingError, at_least, within};

/// A kind of cell. The figures are typical of the kind, not those of any product.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Chemistry {
    /// Lithium iron phosphate.
    #[default]
    Lfp,
    /// Lithium nickel manganese cobalt oxide.
    Nmc,
    /// Lithium titanate.
    Lto,
    /// Lead-acid.
    LeadAcid,
}

pub(super) struct Properties {
    /// One way, inverter included.
    pub efficiency: f64,
    /// How far above the room it settles at full power.
    pub heating_c: f64,
    /// Rated power over capacity, per hour.
    rate: Directions<f64>,
}

impl Chemistry {
    pub(super) fn properties(self) -> Properties {
        let (efficiency, heating_c, charge, discharge) = match self {
            Self::Lfp => (0.96, 14.0, 0.5, 0.5),
            Self::Nmc => (0.95, 20.0, 0.5, 0.7),
            Self::Lto => (0.94, 10.0, 1.0, 1.0),
            Self::LeadAcid => (0.89, 12.0, 0.2, 0.3),
        };
        Properties { efficiency, heating_c, rate: Directions { charge, discharge } }
    }
}

/// One simulated module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModuleSpec {
    /// Its serial number.
    pub serial: String,
    /// Its kind of cell.
    #[serde(default)]
    pub chemistry: Chemistry,
    /// The energy that it holds when full.
    pub capacity_wh: f64,
    /// Its rated power.
    pub rating_w: Directions<f64>,
    /// The power below which it does not run.
    #[serde(default)]
    pub minimum_w: f64,
    /// The time constant with which it follows a setpoint.
    #[serde(default)]
    pub lag_s: f64,
}

impl ModuleSpec {
    /// Modules of mixed size and chemistry that together hold `capacity_wh`.
    pub fn fleet(count: usize, capacity_wh: f64, seed: u64) -> Result<Vec<Self>, SettingError> {
        use Chemistry::{LeadAcid, Lfp, Lto, Nmc};
        within("modules", count as f64, 1.0, MAX_MODULES as f64)?;
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let sizes: Vec<f64> = (0..count).map(|_| random.random_range(1.0..3.0)).collect();
        let unit_wh = capacity_wh / sizes.iter().sum::<f64>();
        let module = |(slot, size): (usize, &f64)| {
            let chemistry = [Lfp, Lfp, Lfp, Nmc, Nmc, Lto, LeadAcid][random.random_range(0..7)];
            let capacity_wh = size * unit_wh;
            let rating_w =
                Directions::from_fn(|way| capacity_wh * chemistry.properties().rate[way]);
            Self {
                serial: format!("SIM-{:04X}-{slot:03}", random.random::<u16>()),
                chemistry,
                capacity_wh,
                rating_w,
                minimum_w: rating_w.discharge * random.random_range(0.01..0.04),
                lag_s: random.random_range(0.5..2.5),
            }
        };
        Ok(sizes.iter().enumerate().map(module).collect())
    }

    /// Checks that each figure is in range.
    pub fn check(&self) -> Result<(), SettingError> {
        at_least("capacity_wh", self.capacity_wh, 1.0)
            .and(at_least("rating_w.charge", self.rating_w.charge, 0.1))
            .and(at_least("rating_w.discharge", self.rating_w.discharge, 0.1))
            .and(within("minimum_w", self.minimum_w, 0.0, self.rating_w.discharge))
            .and(at_least("lag_s", self.lag_s, 0.0))
            .map_err(|error| SettingError(format!("module {:?}: {error}", self.serial)))
    }
}
