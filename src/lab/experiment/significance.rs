//! One variant tested against others, as a family, and how the results are shown.

use std::cmp::Ordering;
use std::fmt;

use super::results::{Figure, Results, VariantResults};
use crate::lab::statistics::{ALPHA, Comparison, Estimate, Undefined, compare, holm};

pub struct Test<'a> {
    pub against: &'a str,
    pub metric: &'a str,
    pub comparison: Result<Comparison, Undefined>,
    /// The p-value after Holm's correction over the family.
    pub adjusted: f64,
}

impl Results {
    /// The reference variant, or else the first, and its tests against all the others.
    pub fn tests(&self) -> Option<(&str, Vec<Test<'_>>)> {
        let named = self.reference.as_deref().and_then(|name| self.variant(name));
        let subject = named.or(self.variants.first())?;
        let tests = family(subject, self.variants.iter(), &self.metrics(), VariantResults::sample);
        (!tests.is_empty()).then_some((&subject.name, tests))
    }
}

/// Tests `subject` against each of the others on each metric.
pub fn family<'a>(
    subject: &VariantResults,
    others: impl Iterator<Item = &'a VariantResults>,
    metrics: &[&'a str],
    sample: impl Fn(&VariantResults, &str) -> Vec<f64>,
) -> Vec<Test<'a>> {
    let mut tests = Vec::new();
    for other in others.filter(|other| other.name != subject.name) {
        for metric in metrics {
            let comparison = compare(&sample(subject, metric), &sample(other, metric));
            tests.push(Test { against: &other.name, metric, comparison, adjusted: 1.0 });
        }
    }
    let p_value = |test: &Test| test.comparison.map_or(1.0, |it| it.p_value());
    let adjusted = holm(&tests.iter().map(p_value).collect::<Vec<_>>());
    tests.into_iter().zip(adjusted).map(|(test, adjusted)| Test { adjusted, ..test }).collect()
}

impl Test<'_> {
    pub const COLUMNS: [&'static str; 6] =
        ["test", "difference", "effect size", "p", "corrected p", "finding"];

    /// How the subject compares, as far as the corrected test can tell.
    pub fn finding(&self) -> Ordering {
        let significant = self.comparison.ok().filter(|_| self.adjusted < ALPHA);
        significant.map_or(Ordering::Equal, |it| it.effect_size().total_cmp(&0.0))
    }

    /// A cell for each of [`Self::COLUMNS`].
    pub fn cells(&self) -> [String; 6] {
        let comparison = match self.comparison {
            Ok(comparison) => comparison,
            Err(why) => return [&why.to_string(), "", "", "", "", ""].map(String::from),
        };
        let effect = if matches!(comparison, Comparison::Welch(_)) { "g" } else { "r" };
        [
            comparison.to_string(),
            comparison.difference().to_string(),
            format!("{effect} = {:.2}", comparison.effect_size()),
            PValue(comparison.p_value()).to_string(),
            PValue(self.adjusted).to_string(),
            wording(self.finding()).into(),
        ]
    }
}

pub fn wording(finding: Ordering) -> &'static str {
    match finding {
        Ordering::Greater => "higher",
        Ordering::Equal => "no difference shown",
        Ordering::Less => "lower",
    }
}

pub struct PValue(pub f64);

impl fmt::Display for PValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 1e-3 { write!(f, "{:.1e}", self.0) } else { write!(f, "{:.3}", self.0) }
    }
}

/// The value, and on a line of its own the interval.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Figure(self.value))?;
        self.interval
            .iter()
            .try_for_each(|it| write!(f, "\n({}\u{a0}to\u{a0}{})", Figure(it.low), Figure(it.high)))
    }
}
