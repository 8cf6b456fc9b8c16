//! The evidence for an option, in words.

use super::RARE_CHANCE;
use super::catalog::Predecessors;
use super::code::{PLAN, Row};
use super::pricing::Scratch;
use super::snapshot::Snapshot;
use super::wording::RuleWriter;
use crate::learning::{Candidate, Estimate, Situation};

impl Snapshot {
    /// An option's chance of success, with the evidence for it.
    pub(super) fn estimate(&self, situation: &Situation<'_>, option: &Candidate) -> Estimate {
        let earlier = Predecessors::of(&option.plan, situation.earlier, situation.parent);
        let mut reasons = Vec::new();
        self.for_each_view(option, earlier, &mut Row::new(), |scope, view, row| {
            let (plan, table, schema) =
                (&*option.plan, &view.table, &self.catalog.schemas[scope.goal]);
            let words =
                RuleWriter { catalog: &self.catalog, names: &self.names, plan, scope, table };
            if view.unanswered_since(schema, row).is_some() {
                reasons.push("its last try got no answer, so the others go first".to_owned());
            }
            if let Some(worst) = view
                .holding(schema, row)
                .filter(|it| it.hazard() >= RARE_CHANCE && it.failures > it.successes)
                .max_by(|a, b| a.hazard().total_cmp(&b.hazard()))
            {
                reasons.push(format!(
                    "there is a {:.1}% chance that {}",
                    100.0 * worst.belief,
                    words.cause(worst)
                ));
            }
            if let Some(regression) = &view.regression {
                let share = 100.0 * regression.predict(row, &mut None).familiarity;
                reasons.push(format!(
                    "estimated from like episodes, {share:.0}% of which took this option"
                ));
            } else if table.plans.contains(&row[PLAN]) {
                reasons.push(match table.leaf(schema, row) {
                    None => "untried here".to_owned(),
                    Some(leaf) if leaf.successes + leaf.failures == 0 => {
                        format!("untried here since the change at episode {}", leaf.since)
                    }
                    Some(leaf) => words.leaf(leaf).to_string(),
                });
            }
        });
        reasons.dedup();
        let reason = if reasons.is_empty() {
            "nothing speaks against it".to_owned()
        } else {
            reasons.join("; ")
        };
        let price = self.price(option, earlier, None, &mut Scratch::default());
        Estimate { weight: price.expected.success(), reason }
    }
}
