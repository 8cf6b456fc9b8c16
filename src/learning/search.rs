//! Look-ahead: branch and bound over the choices that come before an option's first effect.
//!
//! The search only gives directions. The engine walks each path with its own step function, and
//! can go back in one way: to the first choice, from which it retraces a known path.

use super::{Objective, Outlook, Price};

/// A choice that the search has met, numbered from zero in the order of meeting.
pub type NodeId = usize;

/// What the engine is to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Take this option of the choice just met, and go on looking.
    Take(usize),
    /// Go back to the first choice, and follow [`Search::retrace`].
    BackOut,
    /// The current path is the one to take. The search is over.
    Act,
    /// No path was found that gets as far as an effect. The search is over.
    GiveUp,
}

/// Paths whose losses differ by less than this share of a failure are as good as each other.
pub const TOLERANCE: f64 = 1e-5;
/// Of the branches with at least this share of the best expected improvement, the latest is
/// followed, since it is closest to a complete path.
const NEAR_BEST: f64 = 0.75;

/// An option of a choice, with the price of the path up to and including it.
#[derive(Clone, Copy, Debug)]
struct Branch {
    node: NodeId,
    option: usize,
    outlook: Outlook,
    objective: Objective,
    loss: f64,
    /// The chance that it is no dead end.
    chance: f64,
}

#[derive(Debug)]
struct Node {
    /// The branch that leads to it.
    parent: Option<Branch>,
    /// How many of its options are not known to be dead ends.
    open: usize,
    /// Whether a path through it has got as far as an effect.
    reaches_effect: bool,
}

/// How a search is to be run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    /// About how many choices it may weigh, not counting those that prove to be dead ends.
    pub budget: usize,
    /// The most that the loss of a path may fall at later choices, where costs are negative.
    pub later_gain: f64,
}

/// The state of one look-ahead.
#[derive(Debug, Default)]
pub struct Search {
    bounds: Bounds,
    nodes: Vec<Node>,
    dead_nodes: usize,
    frontier: Vec<Branch>,
    current: Option<Branch>,
    best: Option<Branch>,
    /// The rest of the path being retraced, last step first.
    replay: Vec<Branch>,
    decided: bool,
    /// The options whose fate is known: their choice, their index, and whether they are dead ends.
    findings: Vec<(NodeId, usize, bool)>,
}

impl Search {
    /// Starts afresh.
    pub fn begin(&mut self, bounds: Bounds) {
        self.nodes.clear();
        self.frontier.clear();
        self.replay.clear();
        self.findings.clear();
        (self.bounds, self.dead_nodes) = (bounds, 0);
        (self.current, self.best, self.decided) = (None, None, false);
    }

    /// Called at each choice. On a known path it gives the choice and the option to take, and the
    /// options need not be found or priced again.
    pub fn retrace(&mut self) -> Option<(NodeId, usize)> {
        self.replay.pop().map(|branch| (branch.node, branch.option))
    }

    /// A new choice was met. Each option comes with its chance of being no dead end. Gives
    /// [`Next::Take`] or [`Next::BackOut`].
    pub fn branch(&mut self, prices: &[Price], chance: impl Fn(usize) -> f64) -> Next {
        let (node, parent, first) = (self.nodes.len(), self.current, self.frontier.len());
        self.nodes.push(Node { parent, open: prices.len(), reaches_effect: false });
        self.frontier.extend(prices.iter().enumerate().map(|(option, price)| {
            let outlook = parent.map_or(price.ranked, |parent| parent.outlook + price.ranked);
            let objective = parent.map_or(price.objective, |parent| parent.objective);
            let (loss, chance) = (objective.loss(outlook), chance(option));
            Branch { node, option, outlook, objective, loss, chance }
        }));
        let options = &self.frontier[first..];
        // With no whole path to beat, any that is less than one failure worse than the cheapest will do.
        let any =
            || options.iter().map(|it| it.loss + it.objective.unit()).fold(f64::MAX, f64::min);
        let bar = self.best.map_or_else(any, |best| best.loss);
        let improvement = |index: &usize| self.improvement(&options[*index], bar);
        let index = (0..options.len())
            .max_by(|a, b| improvement(a).total_cmp(&improvement(b)))
            .unwrap_or(0);
        let branch = options[index];
        self.current = Some(branch);
        if self.decided || self.could_win(&branch) {
            self.frontier.remove(first + index);
            return Next::Take(branch.option);
        }
        self.back_out()
    }

    /// The path has reached an effect, or its end. Gives [`Next::Act`] or [`Next::BackOut`].
    pub fn arrive(&mut self) -> Next {
        let Some(arrived) = self.current.filter(|_| !self.decided) else { return Next::Act };
        let mut step = Some(arrived);
        while let Some(Branch { node, option, .. }) = step {
            self.findings.push((node, option, false));
            let was_known = std::mem::replace(&mut self.nodes[node].reaches_effect, true);
            step = self.nodes[node].parent.filter(|_| !was_known);
        }
        let leads = self.best.is_none_or(|best| arrived.loss < best.loss - tolerance(&best));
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
        if self.decided {
            return Next::GiveUp;
        }
        let mut step = self.current;
        while let Some(Branch { node, option, .. }) = step {
            self.findings.push((node, option, true));
            let node = &mut self.nodes[node];
            node.open = node.open.saturating_sub(1);
            self.dead_nodes += usize::from(node.open == 0);
            step = node.parent.filter(|_| node.open == 0);
        }
        self.back_out()
    }

    /// Spends what is left of the budget, so that the search ends as soon as it can.
    pub fn hurry(&mut self) {
        self.bounds.budget = 0;
    }

    /// The options whose fate it has found: their choice, their index, and whether they are dead ends.
    pub fn findings(&self) -> &[(NodeId, usize, bool)] {
        &self.findings
    }

    fn could_win(&self, branch: &Branch) -> bool {
        let least = branch.loss - self.bounds.later_gain;
        self.best.is_none_or(|best| least < best.loss - tolerance(&best))
    }

    /// The expected improvement on a loss of `bar`.
    fn improvement(&self, branch: &Branch, bar: f64) -> f64 {
        (bar - branch.loss + self.bounds.later_gain) * branch.chance
    }

    fn most_promising(&mut self) -> Option<Branch> {
        if self.nodes.len().saturating_sub(self.dead_nodes) >= self.bounds.budget {
            return None;
        }
        let Some(best) = self.best else {
            let chances = self.frontier.iter().map(|branch| branch.chance);
            let enough = NEAR_BEST * chances.fold(0.0, f64::max);
            let index = self.frontier.iter().rposition(|branch| branch.chance >= enough)?;
            return Some(self.frontier.remove(index));
        };
        let improvements = || {
            let improvement = |it| self.could_win(it).then(|| self.improvement(it, best.loss));
            self.frontier.iter().map(improvement)
        };
        let enough = NEAR_BEST * improvements().flatten().reduce(f64::max)?;
        let index = improvements().rposition(|improvement| improvement >= Some(enough))?;
        Some(self.frontier.remove(index))
    }

    fn back_out(&mut self) -> Next {
        let promising = self.most_promising();
        self.decided = promising.is_none();
        promising.or(self.best).map_or(Next::GiveUp, |branch| self.go_to(branch))
    }

    fn go_to(&mut self, branch: Branch) -> Next {
        self.current = Some(branch);
        self.replay.clear();
        self.replay
            .extend(std::iter::successors(Some(branch), |step| self.nodes[step.node].parent));
        Next::BackOut
    }
}

fn tolerance(branch: &Branch) -> f64 {
    TOLERANCE * branch.objective.unit()
}
