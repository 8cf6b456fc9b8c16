//! The posterior of each hypothesis: a sum over the ways to explain all open cases.
//!
//! Cases are taken in turn. Each one still unexplained is put down to chance or to one of its
//! hypotheses, which then explains its other cases too. Partial explanations that leave the same cases
//! open are merged, and only the most promising are kept, so the sum is exact for a few cases and
//! quick for many.

use rustc_hash::FxHashMap;

/// A set of cases, one bit for each.
pub type CaseSet = u128;

/// The most cases that one hypothesis may explain.
pub const MAX_COVER: usize = 12;

/// A number for each count of cases explained.
pub type ByCount = [f64; MAX_COVER + 1];

pub fn members(mut cases: CaseSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (cases != 0).then(|| cases.trailing_zeros() as usize);
        cases &= cases.wrapping_sub(1);
        slot
    })
}

/// The hypotheses that explain the same set of cases, taken together.
pub struct Group {
    pub cases: CaseSet,
    /// The odds that one of them is a cause, by the number of cases that it caused.
    pub odds: ByCount,
    /// The result: the posterior chance of that, divided by those odds.
    pub share: ByCount,
}

impl Group {
    pub fn new(cases: CaseSet, odds: ByCount) -> Self {
        Self { cases, odds, share: ByCount::default() }
    }
}

/// A step from one partial explanation to another.
struct Edge {
    from: usize,
    to: usize,
    group: usize,
    count: usize,
}

/// A partial explanation.
struct State {
    left: CaseSet,
    /// The weights of all ways to reach it, and of all ways to finish it.
    forward: f64,
    backward: f64,
}

/// Fills in each `share`. `order` lists the cases, and each needs a group for its leak.
pub fn posterior(groups: &mut [Group], order: &[usize]) {
    let mut best_odds = [0.0; CaseSet::BITS as usize];
    for group in groups.iter() {
        let count = group.cases.count_ones() as usize;
        let per_case = (group.odds[count].ln() / count as f64).exp();
        members(group.cases).for_each(|slot| best_odds[slot] = per_case.max(best_odds[slot]));
    }
    let mut left: CaseSet = order.iter().fold(0, |cases, slot| cases | 1 << slot);
    while left != 0 {
        let (mut linked, mut known) = (1 << left.trailing_zeros(), 0);
        while linked != known {
            known = linked;
            linked = groups
                .iter()
                .filter(|it| it.cases & known != 0)
                .fold(known, |all, group| all | group.cases);
        }
        forward_backward(groups, linked, order, &best_odds);
        left &= !linked;
    }
}

/// The forward and backward passes over cases that no hypothesis links to any others.
///
/// Weights are divided by the best odds of each case explained. That keeps them in range, and makes
/// states comparable however many cases they have left.
fn forward_backward(groups: &mut [Group], cases: CaseSet, order: &[usize], best_odds: &[f64]) {
    let mut states = vec![State { left: cases, forward: 1.0, backward: 0.0 }];
    let (mut beam, mut edges, mut next) = (vec![0], Vec::new(), FxHashMap::default());
    // The beam narrows as cases grow, which bounds the total work.
    let width = (super::MAX_HYPOTHESES / cases.count_ones() as usize).max(4);
    for &slot in order.iter().filter(|&&slot| cases >> slot & 1 == 1) {
        let rivals: Vec<usize> =
            (0..groups.len()).filter(|&at| groups[at].cases >> slot & 1 == 1).collect();
        let open: Vec<usize> =
            beam.extract_if(.., |state| states[*state].left >> slot & 1 == 1).collect();
        next.clear();
        next.extend(beam.iter().map(|&state| (states[state].left, state)));
        for from in open {
            for &group in &rivals {
                let explained = states[from].left & groups[group].cases;
                let left = states[from].left ^ explained;
                let to = *next.entry(left).or_insert_with(|| {
                    beam.push(states.len());
                    states.push(State { left, forward: 0.0, backward: 0.0 });
                    states.len() - 1
                });
                let count = explained.count_ones() as usize;
                let scale = members(explained).map(|slot| best_odds[slot]).product::<f64>().recip();
                states[to].forward += states[from].forward * groups[group].odds[count] * scale;
                edges.push((Edge { from, to, group, count }, scale));
            }
        }
        beam.sort_by(|&a, &b| states[b].forward.total_cmp(&states[a].forward));
        beam.truncate(width);
    }
    let total = beam.first().map_or(0.0, |&last| states[last].forward).max(f64::MIN_POSITIVE);
    beam.iter().for_each(|&last| states[last].backward = 1.0);
    for (Edge { from, to, group, count }, scale) in edges.into_iter().rev() {
        let rest = scale * states[to].backward;
        states[from].backward += groups[group].odds[count] * rest;
        groups[group].share[count] += states[from].forward * rest / total;
    }
}
