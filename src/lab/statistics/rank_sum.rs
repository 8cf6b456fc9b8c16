//! The Wilcoxon rank sum test, also known as the Mann-Whitney U test.

use super::sample::{first_where, sorted};
use super::{ALPHA, Estimate, Interval, Undefined, normal_quantile, normal_tail};

/// Samples that are both smaller than this, and have no ties, get an exact p-value, as in R.
const EXACT_BELOW: usize = 50;
/// With ties, so do samples that are both this small, where the normal approximation is poor.
const EXACT_WITH_TIES_BELOW: usize = 9;

/// The result of the rank sum test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankSum {
    /// The pairs in which the first sample's value is greater, with ties as halves: R's W, scipy's U.
    pub w: f64,
    /// The two-sided p-value; 1 if all values are the same.
    pub p_value: f64,
    /// Whether it was counted exactly, or approximated with corrections for ties and continuity.
    pub exact: bool,
    /// The effect size, from −1 to 1: the rank-biserial correlation, which is also Cliff's delta.
    pub rank_biserial: f64,
    /// The median of the differences between pairs (Hodges-Lehmann), with an approximate interval
    /// that ties make wider than it need be.
    pub shift: Estimate,
}

/// Tests whether the values of one sample tend to be greater than those of the other.
pub fn rank_sum(first: &[f64], second: &[f64]) -> Result<RankSum, Undefined> {
    let (first, second) = (sorted(first, 1)?, sorted(second, 1)?);
    let pooled = sorted(&[first.as_slice(), &second].concat(), 2)?;
    let ties: Vec<usize> = pooled.chunk_by(|a, b| a == b).map(<[f64]>::len).collect();
    let doubled_w: usize = first
        .iter()
        .map(|a| second.partition_point(|b| b < a) + second.partition_point(|b| b <= a))
        .sum();
    let (w, pairs) = (doubled_w as f64 / 2.0, first.len() as f64 * second.len() as f64);

    let limit = if ties.len() == pooled.len() { EXACT_BELOW } else { EXACT_WITH_TIES_BELOW };
    let exact = first.len().max(second.len()) < limit;
    let tail = if ties.len() == 1 {
        1.0
    } else if exact {
        exact_tail(&ties, first.len(), doubled_w)
    } else {
        let n = pooled.len() as f64;
        let tied: f64 = ties.iter().map(|&run| (run as f64).powi(3) - run as f64).sum();
        let variance = pairs / 12.0 * (n + 1.0 - tied / (n * (n - 1.0)));
        normal_tail(((w - pairs / 2.0).abs() - 0.5) / variance.sqrt())
    };
    let (p_value, rank_biserial) = ((2.0 * tail).min(1.0), 2.0 * w / pairs - 1.0);
    Ok(RankSum { w, p_value, exact, rank_biserial, shift: shift(&first, &second) })
}

/// The smaller tail, over all ways to choose `size` of the ranks. Ranks are doubled, so that the
/// shared rank of a run of ties is a whole number.
fn exact_tail(ties: &[usize], size: usize, doubled_w: usize) -> f64 {
    let count: usize = ties.iter().sum();
    let width = 2 * count * size + 1;
    // ways[chosen][sum] is the number of ways to choose that many ranks with that sum.
    let mut ways = vec![vec![0.0; width]; size + 1];
    ways[0][0] = 1.0;
    let mut below = 0;
    for &run in ties {
        let rank = 2 * below + run + 1;
        for chosen in (0..run).flat_map(|_| (1..=size).rev()) {
            let (fewer, rest) = ways.split_at_mut(chosen);
            rest[0][rank..].iter_mut().zip(&fewer[chosen - 1]).for_each(|(to, from)| *to += from);
        }
        below += run;
    }
    let (sums, observed) = (&ways[size], doubled_w + size * (size + 1));
    let share = |part: &[f64]| part.iter().sum::<f64>() / sums.iter().sum::<f64>();
    share(&sums[..=observed]).min(share(&sums[observed..]))
}

fn shift(first: &[f64], second: &[f64]) -> Estimate {
    // The difference of each rank is found by counting, without listing all the pairs.
    let difference = |rank: usize| {
        let (least, most) =
            (first[0] - second[second.len() - 1], first[first.len() - 1] - second[0]);
        let up_to = |limit| {
            let within = |a: &f64| second.len() - second.partition_point(|b| a - b > limit);
            first.iter().map(within).sum::<usize>()
        };
        first_where(least, most, |limit| up_to(limit) >= rank) + 0.0
    };
    let pairs = first.len() * second.len();
    let deviation = (pairs as f64 * (first.len() + second.len() + 1) as f64 / 12.0).sqrt();
    let outer = (pairs as f64 / 2.0 + normal_quantile(ALPHA / 2.0) * deviation) as usize;
    Estimate {
        value: difference(pairs.div_ceil(2)).midpoint(difference(pairs / 2 + 1)),
        interval: (outer > 0)
            .then(|| Interval { low: difference(outer), high: difference(pairs + 1 - outer) }),
    }
}
