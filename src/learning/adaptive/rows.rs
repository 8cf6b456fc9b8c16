//! The rows of an episode's choices, and the growth of the catalog that they call for.

use std::sync::Arc;

use super::catalog::{MAX_COLUMNS, Predecessors};
use super::code::Row;
use super::goal::Scope;
use super::{Adaptive, MAX_PATH};
use crate::learning::{Candidate, Choice};

impl Adaptive {
    /// The row of each option taken. Columns that are added for a later one may be lacking from it.
    pub(super) fn rows_of(&mut self, choices: &[Choice]) -> Vec<Row> {
        let mut rows = Vec::with_capacity(choices.len());
        for (index, choice) in choices.iter().enumerate() {
            let (option, mut row) = (choice.taken(), Row::new());
            let earlier = Predecessors::of(&option.plan, &choices[..index], choice.parent);
            let catalog = &self.catalog;
            let fits = catalog.plans.get(&option.plan.id).is_some_and(|it| {
                catalog.flatten(it, option, earlier, &mut row) || catalog.schemas[it.goal].is_full()
            });
            if !fits {
                self.add_columns(option, earlier);
            }
            if self.add_indexed(choices, index) | self.add_identity(&choice.options) || !fits {
                let entry = &self.catalog.plans[&option.plan.id];
                Scope::of(entry.goal)
                    .into_iter()
                    .for_each(|scope| self.published.mark_stale(scope));
                self.catalog.flatten(entry, option, earlier, &mut row);
            }
            if row.iter().skip(1).any(|code| code.is_category()) {
                option.values.iter().for_each(|term| self.names.note(term));
            }
            rows.push(row);
        }
        rows
    }

    fn add_columns(&mut self, option: &Candidate, earlier: Predecessors) {
        let catalog = Arc::make_mut(&mut self.catalog);
        catalog.admit(option, earlier);
        self.models.resize_with(2 * catalog.schemas.len(), Default::default);
        if catalog.schemas[catalog.plans[&option.plan.id].goal].is_full() {
            let goal = &option.plan.goal;
            self.warnings.push(format!(
                "the plans for {goal} have more than {MAX_COLUMNS} features, and the rest are \
                 left out; use `ignore` on those that do not matter"
            ));
        }
    }

    /// Now and then, looks for a counter in the recursion that ends at a choice. Says if it found one.
    fn add_indexed(&mut self, choices: &[Choice], index: usize) -> bool {
        let plan = &choices[index].taken().plan;
        let recurs = |choice: &&Choice| choice.taken().plan.goal == plan.goal;
        if !self.episode.is_power_of_two() || choices.get(index + 1).filter(recurs).is_some() {
            return false;
        }
        let above = std::iter::successors(choices.get(index), |it| choices.get(it.parent?));
        let steps: Vec<_> = above.take_while(recurs).take(MAX_PATH).map(Choice::taken).collect();
        let missing = self.catalog.missing_indexed(&steps);
        for origin in &missing {
            let catalog = Arc::make_mut(&mut self.catalog);
            catalog.schemas[catalog.plans[&plan.id].goal].add(origin.clone());
        }
        !missing.is_empty()
    }

    /// Adds columns to the identity until these options differ in it. Says whether it added any.
    fn add_identity(&mut self, options: &[Candidate]) -> bool {
        let mut changed = false;
        while let Some((goal, column)) = self.catalog.missing_identity(options) {
            let schema = &mut Arc::make_mut(&mut self.catalog).schemas[goal];
            schema.identity.push(column);
            for scope in Scope::of(goal) {
                self.models[scope.index()].follow_identity(schema, &self.settings);
            }
            changed = true;
        }
        changed
    }
}
