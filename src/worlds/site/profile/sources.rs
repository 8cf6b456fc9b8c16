//! Where in a table the settings say that each time and value is.

use csv::StringRecord;

use super::columns::Names;
use super::table::{Table, is_same_name, signed};
use super::timeline::MAX_STEP_MS;
use super::{Columns, ProfileError, Unit};

/// The headers of columns that give each row's unit.
const UNIT_HEADERS: [&str; 8] = [
    "unit",
    "units",
    "uom",
    "unit of measure",
    "unit of measurement",
    "eenheid",
    "einheit",
    "unité",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Load,
    Solar,
    /// The rows of a column of `load` that are labelled as energy fed into the grid.
    FeedIn,
}

/// One of the names in `load` or `solar`.
#[derive(Clone)]
pub(super) struct Source {
    pub name: String,
    pub role: Role,
    pub sign: f64,
    pub unit: Unit,
    pub column: usize,
    pub unit_column: Option<usize>,
}

impl Source {
    /// Refuses text on this line that names another unit.
    pub fn check_unit(&self, line: u64, text: &str) -> Result<(), ProfileError> {
        let setting = if self.role == Role::Solar { "solar_unit" } else { "unit" };
        self.unit.agrees_with(text, setting).map_err(|why| ProfileError::at(line, why))
    }
}

pub(super) struct Layout<'a> {
    pub time: Option<usize>,
    pub date: Option<usize>,
    pub series: Option<usize>,
    pub filter: Vec<(usize, &'a Names)>,
    pub sources: Vec<Source>,
}

impl<'a> Layout<'a> {
    pub fn of(table: &Table, columns: &'a Columns) -> Result<Self, ProfileError> {
        check(columns)?;
        let find = |setting, name: &Option<String>| {
            name.as_ref().map(|name| table.column(setting, name)).transpose()
        };
        let (time, date) = (find("time", &columns.time)?, find("date", &columns.date)?);
        let (series, value) = (find("series", &columns.series)?, find("value", &columns.value)?);
        let filter = columns.filter.iter();
        let filter = filter.map(|(name, values)| Ok((table.column("where", name)?, values)));
        let load = (Role::Load, "load", columns.unit, Some(&columns.load));
        let solar_unit = columns.solar_unit.unwrap_or(columns.unit);
        let solar = (Role::Solar, "solar", solar_unit, columns.solar.as_ref());
        let mut sources: Vec<Source> = Vec::new();
        for (role, setting, unit, names) in [load, solar] {
            for name in names.map_or(&[][..], Names::all) {
                let (sign, name) = signed(&table.header, name);
                let column = value.map_or_else(|| table.column(setting, name), Ok)?;
                let is_same = |other: &Source| match series {
                    Some(_) => is_same_name(&other.name, name),
                    None => other.column == column,
                };
                if sources.iter().any(is_same) {
                    let why = format!("{name:?} is named twice in `load` and `solar`; remove one");
                    return Err(ProfileError(why));
                }
                let unit_column = unit_column(&table.header, column);
                let source = Source { name: name.into(), role, sign, unit, column, unit_column };
                for name in [&table.header[column], name] {
                    // Alone, this letter names a phase or a building, and not amperes.
                    if !name.eq_ignore_ascii_case("a") {
                        source.check_unit(table.header_line, name)?;
                    }
                }
                sources.push(source);
            }
        }
        Ok(Self { time, date, series, filter: filter.collect::<Result<_, _>>()?, sources })
    }
}

/// Refuses settings that make no sense together.
fn check(columns: &Columns) -> Result<(), ProfileError> {
    let objections = [
        (
            columns.time.is_none() && columns.start.is_none(),
            "name the column of the `time`, or give `start` and `step_s` if the file has none",
        ),
        (
            columns.start.is_some() && columns.step_s.is_none(),
            "`start` needs `step_s`, the seconds from one row to the next",
        ),
        (
            columns.step_s.is_some_and(|it| !(1..=MAX_STEP_MS / 1000).contains(&i64::from(it))),
            "`step_s` must be from 1 second to 6 hours",
        ),
        (
            columns.series.is_some() != columns.value.is_some(),
            "`series` and `value` go together: they name the columns of the series and of its values",
        ),
        (
            columns.solar.iter().chain([&columns.load]).any(|names| names.all().is_empty()),
            "the list in `load` or `solar` is empty",
        ),
    ];
    let objection = objections.into_iter().find(|(applies, _)| *applies);
    objection.map_or(Ok(()), |(_, why)| Err(ProfileError(why.into())))
}

/// The column of units after a column of values, or else one that comes first or second, before
/// any other values that it could belong to.
fn unit_column(header: &StringRecord, values: usize) -> Option<usize> {
    let is_units = |name| UNIT_HEADERS.iter().any(|units| is_same_name(units, name));
    [values + 1, 0, 1].into_iter().find(|&column| header.get(column).is_some_and(is_units))
}
