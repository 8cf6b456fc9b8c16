//! What a learner tells people.

use serde::{Deserialize, Serialize};

/// The state of learning for one plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanReport {
    /// The plan's label.
    pub plan: String,
    /// How far the learner trusts what it knows of the plan, from 0 to 1.
    pub confidence: f64,
    /// The size of the plan's decision tree.
    pub tree_nodes: usize,
    /// How often the learner has noticed that the plan's world changed.
    pub changes: u64,
    /// The share of its recent runs that succeeded, under a policy that keeps it.
    pub success: Option<f64>,
    /// The mean cost of the recent episodes that it ran in, if they have a failure cost.
    pub cost: Option<f64>,
}

/// One thing learnt about a plan, in the program's own variable names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// The plan's label.
    pub plan: String,
    /// The tests that must all hold, such as `K = 2`; none if it holds everywhere.
    pub when: Vec<String>,
    /// Whether the counts are of how the episode went on, after the plan's own first step worked.
    pub later: bool,
    /// Whether it mostly fails there, and yet no other option does better.
    pub best: bool,
    /// Whether the agent acts on it, although other conditions or bad luck could still explain the failures.
    pub suspected: bool,
    /// How often the plan succeeded there.
    pub successes: u64,
    /// How often it failed there.
    pub failures: u64,
    /// The episode from which the evidence dates.
    pub since_episode: u64,
    /// The mean cost of those episodes, failures included, if they have a failure cost.
    pub cost: Option<f64>,
}

impl Rule {
    /// A rule with these counts, and no cost or other qualifier.
    pub(super) fn new(plan: &str, when: Vec<String>, counts: [u64; 2], since_episode: u64) -> Self {
        let (plan, [successes, failures]) = (plan.to_owned(), counts);
        let (later, best, suspected) = (false, false, false);
        Self { plan, when, later, best, suspected, successes, failures, since_episode, cost: None }
    }

    /// What it says of the plan, such as `fails`, and the count that bears this out.
    pub fn verdict(&self) -> (&'static str, u64) {
        let pick = |now, later| if self.later { later } else { now };
        if self.suspected {
            (pick("is suspected of failing", "is suspected of leading to failure"), self.failures)
        } else if self.best {
            (pick("works best", "leads to success most often"), self.successes)
        } else if self.failures > self.successes {
            (pick("fails", "leads to failure"), self.failures)
        } else {
            (pick("works", "leads to success"), self.successes)
        }
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { plan, when, successes, failures, since_episode, cost, .. } = self;
        let (verdict, count) = self.verdict();
        write!(f, "{plan} {verdict}")?;
        if !when.is_empty() {
            write!(f, " when {}", when.join(" and "))?;
        }
        write!(f, " ({count} of {}, ", successes + failures)?;
        cost.iter().try_for_each(|&cost| write!(f, "costing {} on average, ", rounded(cost)))?;
        write!(f, "since episode {since_episode})")
    }
}

/// What a model makes of one option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The chance of success; under `paper`, the selection weight Ω.
    pub weight: f64,
    /// What the figure rests on, in a few words.
    pub reason: String,
}

/// A number to three significant digits, for a sentence.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
