//! What a world gives to soaks and experiments.

#![cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the command reads them"))]

/// What a soak asks a world for.
#[derive(Clone, Copy)]
pub enum TroubleKind {
    /// The world works differently.
    Change,
    /// It works as before, but reports wrongly.
    FalseReading,
}

/// A change to a world, and the one that undoes it unless it passes by itself.
pub struct Trouble {
    pub change: serde_json::Value,
    pub mend: Option<serde_json::Value>,
}

/// The results of one run.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Success over time: an episode, and a value from 0 to 1.
    pub curve: Vec<(u64, f64)>,
    /// Figures for the whole run, in the order to show them.
    pub metrics: Vec<(&'static str, f64)>,
    /// Figures for each episode in turn, for the tables of a study.
    pub episodes: Vec<(&'static str, Vec<f64>)>,
    /// Further plots. The report shows those of each variant's first seed.
    pub charts: Vec<Chart>,
    /// Lists for a person to read, each under its heading; shown as the charts are.
    pub notes: Vec<(&'static str, Vec<String>)>,
}

/// Named series that share their axes.
#[derive(Clone, Debug)]
pub struct Chart {
    pub title: String,
    pub x_label: &'static str,
    pub y_label: &'static str,
    pub lines: Vec<(&'static str, Vec<(f64, f64)>)>,
}
