//! Gathering the solutions of a formula, for `.findall`, `.setof`, `.count` and `for`.

use crate::agent::bindings::Renaming;
use crate::agent::machine::{Flow, Machine};
use crate::language::code::{Address, Gather, Pattern, Side};
use crate::term::Term;

/// How many solutions `.findall`, `.setof` or `for` may hold.
const MAX_SOLUTIONS: usize = 10_000_000;

pub(super) struct Gathering {
    solutions: Vec<Term>,
    count: usize,
    /// The slots that the solutions' own variables will have.
    variables: std::ops::Range<u32>,
}

impl Machine<'_> {
    pub(in crate::agent::machine) fn begin_gather(&mut self, target: Address) -> Flow {
        let floor = self.bindings().len();
        self.state.solver.gatherings.push(Gathering {
            solutions: Vec::new(),
            count: 0,
            variables: floor..floor,
        });
        self.either(target)
    }

    pub(in crate::agent::machine) fn keep(&mut self, template: Option<&Pattern>) -> Flow {
        let template = template.map(|template| self.build(template));
        let Some(gathering) = self.state.solver.gatherings.last_mut() else { return Flow::Fail };
        gathering.count += 1;
        let Some(template) = template else { return Flow::Fail };
        if gathering.count > MAX_SOLUTIONS {
            return self
                .fail_on_limit(format!("the formula has more than {MAX_SOLUTIONS} solutions"));
        }
        let mut renaming = Renaming::new(gathering.variables.start, gathering.variables.end);
        gathering.solutions.push(self.intention.bindings.copy(&template, &mut renaming));
        gathering.variables.end = renaming.next;
        Flow::Fail
    }

    pub(in crate::agent::machine) fn end_gather(
        &mut self,
        gather: Gather,
        result: &Pattern,
    ) -> Flow {
        let Some(Gathering { mut solutions, count, variables }) =
            self.state.solver.gatherings.pop()
        else {
            return Flow::Fail;
        };
        self.bindings().reserve(variables.end);
        if let Gather::Set = gather {
            solutions.sort();
            solutions.dedup();
        }
        let value = if let Gather::Count = gather { count.into() } else { Term::list(solutions) };
        let base = self.place.base;
        self.bindings().matches(base, result, Side::Left, &value).into()
    }
}
