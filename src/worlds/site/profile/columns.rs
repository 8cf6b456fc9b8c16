//! What the user says about an export.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::Unit;

/// Where an export keeps its data. Names match whatever their letter case, and `#4` is the fourth column.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Columns {
    /// The export, from the deployment's folder.
    pub file: std::path::PathBuf,
    /// The column of the time, with the date unless `date` names another.
    pub time: Option<String>,
    /// The column of the date, if it has its own.
    pub date: Option<String>,
    /// The time of the first row, in a file without dates, such as `2024-01-31 00:00`.
    pub start: Option<String>,
    /// The length of a step. A file without dates needs it, and any other is averaged over it.
    pub step_s: Option<u32>,
    /// The column of the load, or several to add. A `-` before a name subtracts it.
    pub load: Names,
    /// The same for the solar power, if there is any.
    pub solar: Option<Names>,
    /// The column that says which series a row belongs to. `load` and `solar` then name series.
    pub series: Option<String>,
    /// The column of the values, in a file with `series`.
    pub value: Option<String>,
    /// Reads only the rows that have these values in these columns.
    #[serde(default, rename = "where")]
    pub filter: BTreeMap<String, Names>,
    /// The unit of the values.
    pub unit: Unit,
    /// The unit of `solar`, if it has another.
    pub solar_unit: Option<Unit>,
    /// The site's time zone, such as `Europe/Zurich`.
    pub zone: String,
    /// Whether the values are a meter's running totals, or which are. Needed only if they do not show it.
    pub running_total: Option<Totals>,
    /// What an empty cell of `solar` means: otherwise zero at night, and a gap by day.
    pub empty_solar: Option<EmptySolar>,
    /// Needed only if every date could be read both ways.
    pub dates: Option<DateOrder>,
    /// Needed only if every number could be read both ways.
    pub decimal: Option<Decimal>,
}

/// One name, or a list of them.
#[derive(Clone, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a name in quotes, or a list of such names")]
pub enum Names {
    /// One name.
    One(String),
    /// Several names.
    Several(Vec<String>),
}

impl Names {
    pub(super) fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

/// As in a deployment. A saved simulation is recognised by this text, so it must not change.
impl fmt::Debug for Names {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(name) => name.fmt(formatter),
            Self::Several(names) => names.fmt(formatter),
        }
    }
}

/// Which of the values are running totals.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected true, false, or names from `load` and `solar`")]
pub enum Totals {
    /// All that are in a unit of energy, or none.
    All(bool),
    /// Only these.
    Named(Names),
}

/// What a missing solar value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EmptySolar {
    /// Nothing was generated.
    Zero,
    /// The power is unknown.
    Gap,
}

/// How to read 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    /// The first of February.
    DayFirst,
    /// The second of January.
    MonthFirst,
}

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}
