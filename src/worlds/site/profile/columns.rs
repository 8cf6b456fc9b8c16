//! What the user says about an export.

use serde::{Deserialize, Serialize};

/// Where an export keeps its data. Names match whatever their letter case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Columns {
    /// The export, from the deployment's folder.
    pub file: std::path::PathBuf,
    /// The column of the time, with the date unless `date` names another.
    pub time: String,
    /// The column of the date, if it has its own.
    #[serde(default)]
    pub date: Option<String>,
    /// The column of the load.
    pub load: String,
    /// The column of the solar power, if there is one.
    #[serde(default)]
    pub solar: Option<String>,
    /// The unit of both.
    pub unit: Unit,
    /// The site's time zone, such as `Europe/Zurich`.
    pub zone: String,
    /// Needed only if every date could be read both ways.
    #[serde(default)]
    pub dates: Option<DateOrder>,
    /// Needed only if every number could be read both ways.
    #[serde(default)]
    pub decimal: Option<Decimal>,
}

/// Mean power over a step, or energy during it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
pub enum Unit {
    /// Watts.
    #[serde(rename = "W", alias = "w")]
    Watts,
    /// Kilowatts.
    #[serde(rename = "kW", alias = "kw")]
    Kilowatts,
    /// Watt-hours.
    #[serde(rename = "Wh", alias = "wh")]
    WattHours,
    /// Kilowatt-hours.
    #[serde(rename = "kWh", alias = "kwh")]
    KilowattHours,
}

impl Unit {
    pub(super) fn watts(self, step_s: u32) -> f64 {
        let steps_per_hour = 3600.0 / f64::from(step_s);
        match self {
            Self::Watts => 1.0,
            Self::Kilowatts => 1000.0,
            Self::WattHours => steps_per_hour,
            Self::KilowattHours => 1000.0 * steps_per_hour,
        }
    }
}

/// How to read 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    /// The first of February.
    DayFirst,
    /// The second of January.
    MonthFirst,
}

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}
