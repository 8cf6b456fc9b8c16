//! Units of power and energy, and what a file says of its own.

use serde::Deserialize;

/// Mean power over a step, or energy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
pub enum Unit {
    /// Watts.
    #[serde(rename = "W", alias = "w")]
    Watts,
    /// Kilowatts.
    #[serde(rename = "kW", alias = "kw")]
    Kilowatts,
    /// Megawatts.
    #[serde(rename = "MW")]
    Megawatts,
    /// Watt-hours.
    #[serde(rename = "Wh", alias = "wh")]
    WattHours,
    /// Kilowatt-hours.
    #[serde(rename = "kWh", alias = "kwh")]
    KilowattHours,
    /// Megawatt-hours.
    #[serde(rename = "MWh")]
    MegawattHours,
}

/// In the order of [`Unit`].
const SYMBOLS: [&str; 6] = ["W", "kW", "MW", "Wh", "kWh", "MWh"];

/// Units of gas, of reactive and apparent power, of current and so on, which share files with power.
const OTHER_SYMBOLS: [&str; 25] = [
    "m³", "m3", "therms", "ccf", "var", "varh", "kvar", "kvarh", "Mvar", "Mvarh", "VA", "VAh",
    "kVA", "kVAh", "MVA", "MVAh", "A", "mA", "Ah", "amps", "amperes", "V", "kV", "volts", "Hz",
];

/// How units are written at the end of a name in camel case. Each comes before its own endings.
const SUFFIXES: [&str; 15] = [
    "kVArh", "kVAr", "kVAh", "kVA", "kWh", "KWh", "KWH", "Kwh", "MWh", "Wh", "kW", "KW", "Kw",
    "MW", "W",
];

/// Spellings to replace, in this order.
const SPELLINGS: [(&str, &str); 11] = [
    (" k wh", " kwh"),
    ("(k wh", "(kwh"),
    ("kilowatt", "kw"),
    ("megawatt", "mw"),
    ("watts", "w"),
    ("watt", "w"),
    ("kws", "kw"),
    ("w-hours", "wh"),
    ("w hours", "wh"),
    ("w_hours", "wh"),
    ("w·h", "wh"),
];

impl Unit {
    pub(super) fn symbol(self) -> &'static str {
        SYMBOLS[self as usize]
    }

    pub(super) fn is_energy(self) -> bool {
        self.symbol().ends_with('h')
    }

    /// The mean power of a value of 1 that covers this long.
    pub(super) fn watts(self, span_ms: i64) -> f64 {
        let scale = match self {
            Self::Watts | Self::WattHours => 1.0,
            Self::Kilowatts | Self::KilowattHours => 1e3,
            Self::Megawatts | Self::MegawattHours => 1e6,
        };
        scale * if self.is_energy() { 3_600_000.0 / span_ms as f64 } else { 1.0 }
    }

    /// Refuses a header or a cell that names units, but not this one, which `setting` gave.
    pub(super) fn agrees_with(self, text: &str, setting: &str) -> Result<(), String> {
        let own = self.symbol();
        if text.eq_ignore_ascii_case(own) {
            return Ok(());
        }
        let named = symbols_in(text);
        let Some(other) = named.last().filter(|_| !named.contains(&own)) else { return Ok(()) };
        let fix = if SYMBOLS.contains(other) {
            format!("set `{setting} = \"{other}\"`, or correct the file")
        } else {
            "name the column of real electric power or energy, choose its rows with `where`, or correct the file".into()
        };
        Err(format!("{text:?} says {other}, but `unit` says {own}; {fix}"))
    }
}

/// Splits a cell such as `0.25 kWh` into its number and its unit, which may be empty.
pub(super) fn split(cell: &str) -> (&str, &str) {
    let (number, unit) = cell.split_at(cell.trim_end_matches(char::is_alphabetic).len());
    let is_unit = SYMBOLS.iter().any(|symbol| unit.eq_ignore_ascii_case(symbol));
    if is_unit && !number.is_empty() { (number.trim_end(), unit) } else { (cell, "") }
}

/// Sets apart the unit that ends a name such as `energyWh` or `PowerKW`.
fn with_suffix_apart(text: &str) -> String {
    let name = SUFFIXES.iter().find_map(|suffix| text.strip_suffix(suffix));
    let name = name.filter(|name| name.ends_with(char::is_lowercase));
    name.map_or_else(|| text.into(), |name| format!("{name} {}", &text[name.len()..]))
}

fn symbols_in(text: &str) -> Vec<&'static str> {
    let text = with_suffix_apart(text).to_lowercase();
    let text = SPELLINGS.iter().fold(text, |text, (from, to)| text.replace(from, to));
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    // Short symbols are also parts of names, such as "M3 load" or "W wing", unless they stand apart.
    let stands_apart = |word: &str| {
        word.len() > 3
            || ["kw", "wh", "kwh", "mwh", "m³", "kva", "vah"].contains(&word)
            || (words.last() == Some(&word) && (word.ends_with('w') || words.len() == 1))
            || ["(", "["].iter().any(|bracket| {
                let opening = format!("{bracket}{word}");
                text.split(&opening).skip(1).any(|rest| !rest.starts_with(char::is_alphabetic))
            })
    };
    let symbol = |word: &str| {
        SYMBOLS.into_iter().chain(OTHER_SYMBOLS).find(|symbol| symbol.eq_ignore_ascii_case(word))
    };
    words.iter().filter_map(|word| symbol(word).filter(|_| stands_apart(word))).collect()
}
