//! What a model expects of an option, in a form that adds up along a path of choices.

/// A chance of success and an expected cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outlook {
    /// The negative logarithm of the chance of success, which adds up as chances multiply.
    pub hazard: f64,
    /// The same, counting only the failures that lead to no other option.
    pub final_hazard: f64,
    /// The expected sum of `.cost`, without the failure cost.
    pub cost: f64,
}

impl Outlook {
    /// The chance of success.
    pub fn success(&self) -> f64 {
        (-self.hazard).exp()
    }

    /// The chance of a failure that leads to no other option.
    pub fn final_failure(&self) -> f64 {
        1.0 - (-self.final_hazard).exp()
    }

    /// The chance that this is the goal's last try, whether it succeeds or fails.
    pub fn finality(&self) -> f64 {
        self.success() + self.final_failure()
    }
}

impl std::ops::Add for Outlook {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            hazard: self.hazard + other.hazard,
            final_hazard: self.final_hazard + other.final_hazard,
            cost: self.cost + other.cost,
        }
    }
}

/// What is minimised.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Objective {
    /// The chance of failure.
    #[default]
    Failure,
    /// The expected cost of a try, over the chance that it is the last. Trying options in this order
    /// is cheapest, whether failures are retried always, sometimes or never.
    Cost {
        /// What a failure costs if no other option follows it.
        failure: f64,
        /// The cost of a failure that is retried. Among options of similar cost, it puts the
        /// likeliest first.
        retry: f64,
    },
}

impl Objective {
    /// The cost of a failure, if costs count.
    pub fn failure_cost(self) -> Option<f64> {
        match self {
            Self::Failure => None,
            Self::Cost { failure, .. } => Some(failure),
        }
    }

    /// The size of a cost that matters as much as one failure.
    pub fn unit(self) -> f64 {
        self.failure_cost().filter(|&cost| cost > 0.0).unwrap_or(1.0)
    }

    /// How bad an outlook is. It rises with the cost, and with the hazard unless the cost is
    /// negative and the option is retried.
    #[inline]
    pub fn loss(self, outlook: Outlook) -> f64 {
        match self {
            Self::Failure => outlook.hazard,
            Self::Cost { failure, retry } => {
                let (cost, finality) =
                    (outlook.cost + outlook.final_failure() * failure, outlook.finality());
                (cost + (1.0 - finality) * retry) / finality.max(f64::EPSILON)
            }
        }
    }
}

/// A model's view of one option at the moment of choice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    /// What it expects.
    pub expected: Outlook,
    /// What it ranks the option by: the expectation, with a bonus for exploring.
    pub ranked: Outlook,
    /// What a path that begins with this option minimises.
    pub objective: Objective,
    /// Trying any option with this key gives the same information, so their tries are counted
    /// together.
    pub key: u64,
}

impl Price {
    /// The expected cost of one try, with the failure cost if it fails for good.
    pub fn cost(&self) -> Option<f64> {
        Some(self.expected.cost + self.expected.final_failure() * self.objective.failure_cost()?)
    }

    /// The figure that the option is chosen by. The least wins.
    pub fn rank(&self) -> f64 {
        self.objective.loss(self.ranked)
    }
}
