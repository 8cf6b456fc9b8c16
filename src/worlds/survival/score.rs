//! The paper's metrics of one iteration, and its iteration score.

use std::fmt;

use serde::Serialize;

use crate::world::Record;

/// The iterations in the trailing mean of the curve of wins.
const WINDOW: usize = 10;

/// How an iteration ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Every predator is dead.
    Won,
    /// The agent is dead.
    Died,
    /// The time limit came first.
    TimedOut,
}

impl Outcome {
    /// The atom that the agent perceives.
    pub fn name(self) -> &'static str {
        match self {
            Self::Won => "won",
            Self::Died => "died",
            Self::TimedOut => "timed_out",
        }
    }
}

/// What has happened in an iteration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metrics {
    /// The iteration, from 1.
    pub iteration: u64,
    /// How it ended, once it has.
    pub outcome: Option<Outcome>,
    /// The survival time.
    pub ticks: u32,
    /// The survival time of the iteration before, if there was one.
    pub previous_ticks: Option<u32>,
    /// The predators at the start.
    pub predators: u32,
    /// The predators killed.
    pub kills: u32,
    /// The blows struck.
    pub attacks: u32,
    /// The blows that landed.
    pub hits: u32,
    /// The flights begun; `flee` actions in a row are one flight.
    pub flights: u32,
    /// The flights that reached a refuge.
    pub escapes: u32,
    /// The units of food eaten.
    pub meals: u32,
}

impl Metrics {
    /// The paper's P, which its Table 2 gives as a percentage under "Success".
    pub fn success(&self) -> f64 {
        ratio(self.kills, self.predators).unwrap_or(0.0)
    }

    /// The paper's iteration score: G + T · mean(A, P, F).
    pub fn score(&self) -> f64 {
        let goal = f64::from(self.outcome == Some(Outcome::Won));
        let time = self.previous_ticks.and_then(|ticks| ratio(ticks, self.ticks)).unwrap_or(1.0);
        let attack = ratio(self.hits, self.attacks).unwrap_or(0.0);
        let flee = ratio(self.escapes, self.flights).unwrap_or(1.0);
        goal + time * (attack + self.success() + flee) / 3.0
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { iteration, ticks, kills, predators, .. } = self;
        let outcome = self.outcome.map_or("under way", Outcome::name).replace('_', " ");
        write!(
            f,
            "iteration {iteration}: {outcome} after {ticks} ticks, with {kills} of {predators} killed"
        )
    }
}

/// The results of a run of these iterations.
pub fn record(all: &[Metrics]) -> Record {
    let each = |figure: &dyn Fn(&Metrics) -> f64| all.iter().map(figure).collect::<Vec<_>>();
    let ended = |outcome| each(&|it| f64::from(it.outcome == Some(outcome)));
    let total = |figures: &[f64]| figures.iter().fold(0.0, |sum, figure| sum + figure);
    let mean = |figures: &[f64]| total(figures) / figures.len().max(1) as f64;
    let (wins, deaths) = (ended(Outcome::Won), ended(Outcome::Died));
    let trailing = |end: usize| (end as u64, mean(&wins[end.saturating_sub(WINDOW)..end]));
    let curve = (1..=all.len()).map(trailing).collect();
    let kills = each(&|it| it.kills.into());
    let averaged = [
        ("survival_ticks", each(&|it| it.ticks.into())),
        ("success_percent", each(&|it| 100.0 * it.success())),
        ("score", each(&Metrics::score)),
    ];
    let mut metrics = vec![
        ("wins", total(&wins)),
        ("deaths", total(&deaths)),
        ("timeouts", total(&ended(Outcome::TimedOut))),
        ("kills", total(&kills)),
    ];
    metrics.extend(averaged.iter().map(|(name, figures)| (*name, mean(figures))));
    let episodes = [("kills", kills)].into_iter().chain(averaged);
    let episodes = episodes.chain([("wins", wins), ("deaths", deaths)]).collect();
    Record { curve, episodes, ..Record::of(metrics) }
}

fn ratio(part: u32, whole: u32) -> Option<f64> {
    (whole > 0).then(|| f64::from(part) / f64::from(whole))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_score_follows_the_papers_formula() {
        let outcome = Some(Outcome::Won);
        let base = Metrics { outcome, ticks: 289, predators: 6, kills: 6, ..Metrics::default() };
        let first = Metrics { attacks: 35, hits: 25, ..base };
        // The first entry of the paper's Table 5.
        assert!((first.score() - 1.904762).abs() < 1e-6);
        let slow =
            Metrics { previous_ticks: Some(100), ticks: 200, flights: 2, escapes: 1, ..first };
        assert!((slow.score() - (1.0 + 0.5 * (25.0 / 35.0 + 1.5) / 3.0)).abs() < 1e-12);
        assert_eq!(Metrics::default().score(), 1.0 / 3.0);
    }
}
