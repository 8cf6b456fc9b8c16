//! What a model expects of an option, in a form that adds up along a path of choices.

/// In a goal that is retried, a try that costs nothing still counts as this share of the failure
/// cost, so that among free options the likeliest goes first.
const LEAST_TRY_COST: f64 = 1e-3;

/// A chance of success and an expected cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outlook {
    /// The negative logarithm of the chance of success, which adds up as chances multiply.
    pub hazard: f64,
    /// The expected sum of `.cost`, without the failure cost.
    pub cost: f64,
}

impl Outlook {
    /// The chance of success.
    pub fn success(&self) -> f64 {
        (-self.hazard).exp()
    }
}

impl std::ops::Add for Outlook {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { hazard: self.hazard + other.hazard, cost: self.cost + other.cost }
    }
}

/// What is minimised.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Objective {
    /// The chance of failure.
    #[default]
    Failure,
    /// The expected cost of one try, with this much more if it fails.
    Cost(f64),
    /// The cost for each success. Trying options in this order is cheapest where failures are retried.
    CostPerSuccess(f64),
}

impl Objective {
    /// The cost of a failure, if costs count.
    pub fn failure_cost(self) -> Option<f64> {
        match self {
            Self::Failure => None,
            Self::Cost(cost) | Self::CostPerSuccess(cost) => Some(cost),
        }
    }

    /// The size of a cost that matters as much as one failure.
    pub fn unit(self) -> f64 {
        self.failure_cost().filter(|&cost| cost > 0.0).unwrap_or(1.0)
    }

    /// How bad an outlook is. It rises with the cost and, but for gains that are retried, the hazard.
    #[inline]
    pub fn loss(self, outlook: Outlook) -> f64 {
        match self {
            Self::Failure => outlook.hazard,
            Self::Cost(failure) => outlook.cost + (1.0 - outlook.success()) * failure,
            Self::CostPerSuccess(_) => {
                (outlook.cost + LEAST_TRY_COST * self.unit()) / outlook.success()
            }
        }
    }
}

/// A model's view of one option at the moment of choice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    /// What it expects.
    pub expected: Outlook,
    /// What it ranks the option by: more hopeful, the more a try could teach.
    pub ranked: Outlook,
    /// What a path that begins with this option minimises.
    pub objective: Objective,
    /// Options with the same key teach the same lesson, so their tries are counted together.
    pub key: u64,
}

impl Price {
    /// The figure that the option is chosen by. The least wins.
    pub fn rank(&self) -> f64 {
        self.objective.loss(self.ranked)
    }
}
