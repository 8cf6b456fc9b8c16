//! Look-ahead: branch and bound over the choices that come before an option's first effect.
//!
//! The search only gives directions. The engine walks each path with its own step function, and
//! can go back in one way: to the first choice, from which it retraces a known path.

/// A choice that the search has met, numbered from zero in the order of meeting.
pub type NodeId = usize;

/// What the engine is to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Take this option of the choice just met, and go on looking.
    Take(usize),
    /// Go back to the first choice, and follow [`Search::retrace`].
    BackOut,
    /// The path now under foot is the one to take. The search is over.
    Act,
    /// No path was found that gets as far as an effect. The search is over.
    GiveUp,
}

/// Paths whose costs differ by less than this are as good as each other.
const TOLERANCE: f64 = 0.001;

/// An option of a choice, with the cost of the path up to and including it.
#[derive(Clone, Copy, Debug)]
struct Branch {
    node: NodeId,
    option: usize,
    cost: f64,
}

/// The state of one look-ahead.
#[derive(Debug, Default)]
pub struct Search {
    budget: usize,
    /// For each node, the branch that leads to it.
    parents: Vec<Option<Branch>>,
    frontier: Vec<Branch>,
    current: Option<Branch>,
    best: Option<Branch>,
    /// The rest of the path being retraced, last step first.
    script: Vec<Branch>,
    decided: bool,
}

impl Search {
    /// Starts afresh, to weigh about `budget` choices at most.
    pub fn begin(&mut self, budget: usize) {
        self.parents.clear();
        self.frontier.clear();
        self.script.clear();
        (self.budget, self.current, self.best, self.decided) = (budget, None, None, false);
    }

    /// Called at each choice. On a known path it gives the choice and the option to take, and the
    /// options need not be found or priced again.
    pub fn retrace(&mut self) -> Option<(NodeId, usize)> {
        self.script.pop().map(|branch| (branch.node, branch.option))
    }

    /// A new choice was met, with these costs for its options. Gives [`Next::Take`] or
    /// [`Next::BackOut`].
    pub fn branch(&mut self, costs: &[f64]) -> Next {
        let (node, so_far) = (self.parents.len(), self.current.map_or(0.0, |branch| branch.cost));
        self.parents.push(self.current);
        let option = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
        let branch = |option: usize| Branch { node, option, cost: so_far + costs[option] };
        self.frontier.extend((0..costs.len()).filter(|&other| other != option).map(branch));
        self.current = Some(branch(option));
        if self.decided || self.could_win(branch(option)) {
            return Next::Take(option);
        }
        self.back_out()
    }

    /// The path has reached an effect, or its end. Gives [`Next::Act`] or [`Next::BackOut`].
    pub fn arrive(&mut self) -> Next {
        if self.decided {
            return Next::Act;
        }
        let leads = self.current.is_some_and(|branch| self.could_win(branch));
        if leads {
            self.best = self.current;
        }
        match self.most_promising() {
            Some(branch) => self.go_to(branch),
            None if leads => Next::Act,
            None => self.back_out(),
        }
    }

    /// The path has failed before any effect. Gives [`Next::BackOut`] or [`Next::GiveUp`].
    pub fn dead_end(&mut self) -> Next {
        if self.decided { Next::GiveUp } else { self.back_out() }
    }

    /// Spends what is left of the budget, so that the search ends as soon as it can.
    pub fn hurry(&mut self) {
        self.budget = 0;
    }

    fn could_win(&self, branch: Branch) -> bool {
        self.best.is_none_or(|best| branch.cost < best.cost - TOLERANCE)
    }

    fn most_promising(&mut self) -> Option<Branch> {
        let least = self.frontier.iter().map(|branch| branch.cost).min_by(f64::total_cmp)?;
        let bar = self.best.map_or(f64::INFINITY, |best| best.cost - TOLERANCE);
        if self.parents.len() >= self.budget || least >= bar {
            return None;
        }
        // Of the branches that gain nearly as much as the cheapest, the latest is nearest an end.
        let slack = self.best.map_or(TOLERANCE, |_| (bar - least) / 4.0);
        let index = self.frontier.iter().rposition(|branch| branch.cost <= least + slack)?;
        Some(self.frontier.remove(index))
    }

    fn back_out(&mut self) -> Next {
        let promising = self.most_promising();
        self.decided = promising.is_none();
        promising.or(self.best).map_or(Next::GiveUp, |branch| self.go_to(branch))
    }

    fn go_to(&mut self, branch: Branch) -> Next {
        self.current = Some(branch);
        self.script.clear();
        self.script.extend(std::iter::successors(Some(branch), |step| self.parents[step.node]));
        Next::BackOut
    }
}
