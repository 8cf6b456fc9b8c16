//! What a world gives to an experiment.

/// The results of one run.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Success over time: an episode, and a value from 0 to 1.
    pub curve: Vec<(u64, f64)>,
    /// Figures for the whole run, in the order to show them.
    pub metrics: Vec<(String, f64)>,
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
    /// Its heading.
    pub title: String,
    /// What the horizontal axis shows.
    pub x_label: &'static str,
    /// What the vertical axis shows.
    pub y_label: &'static str,
    /// The name and the points of each series.
    pub lines: Vec<(&'static str, Vec<(f64, f64)>)>,
}

impl Record {
    /// A record with these figures, and nothing else.
    pub fn of<'a>(metrics: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        let metrics = metrics.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { metrics, ..Self::default() }
    }
}
