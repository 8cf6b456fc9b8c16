//! Reading a service's metrics, as an operator would.

/// One scrape, in Prometheus's text format.
pub struct Scrape(pub String);

impl Scrape {
    /// The sum of a metric's series.
    pub fn sum(&self, metric: &str) -> u64 {
        let series = self.0.lines().filter_map(|line| line.strip_prefix(metric)?.rsplit_once(' '));
        let wanted = series.filter(|(labels, _)| labels.is_empty() || labels.starts_with('{'));
        wanted.filter_map(|(_, value)| value.parse::<f64>().ok()).sum::<f64>() as u64
    }
}
