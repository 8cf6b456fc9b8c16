//! Gathering the solutions of a formula, for `.findall`, `.setof`, `.count` and `for`.

use smallvec::SmallVec;

use super::Goal;
use super::annotations::{Wanted, source_in};
use crate::agent::beliefs::{Annotations, Belief, Key, Rank};
use crate::agent::bindings::Renaming;
use crate::agent::machine::{CHECKPOINT, Flow, Machine};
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
    #[inline(never)]
    pub(in crate::agent::machine) fn begin_gather(&mut self, target: Address) -> Flow {
        let floor = self.bindings().len();
        self.state.solver.gatherings.push(Gathering {
            solutions: Vec::new(),
            count: 0,
            variables: floor..floor,
        });
        self.either(target)
    }

    #[inline(never)]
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

    /// Counts the plain facts from `rank` on that answer the last literal of a `.count`, without binding
    /// anything. Gives the first entry that has to be tried as usual, or for which there is no fuel.
    #[inline(never)]
    pub(super) fn count_facts(&mut self, goal: Goal, key: Key, rank: Rank) -> Option<Rank> {
        let bindings = &self.intention.bindings;
        let first = goal.arguments - u32::from(goal.wanted != Wanted::Nothing);
        let query: SmallVec<[&Term; 6]> =
            (first..bindings.len()).map(|it| bindings.argument(it)).collect();
        let is_repeated =
            |at: usize| matches!(query[at], Term::Variable(_)) && query[..at].contains(&query[at]);
        let (source, arguments) = query.split_at((goal.arguments - first) as usize);
        if goal.wanted == Wanted::List
            || (1..query.len()).any(is_repeated)
            || source.iter().any(|it| !matches!(it, Term::Variable(_)))
        {
            return Some(rank);
        }
        let solutions = |fact: &Belief| {
            for (wanted, own) in arguments.iter().zip(&fact.arguments) {
                match (wanted, own) {
                    (Term::Variable(_), _) => {}
                    (Term::Number(_), Term::Number(_)) | (Term::Atom(_), Term::Atom(_)) => {
                        if *wanted != own {
                            return Some(0);
                        }
                    }
                    _ => return None,
                }
            }
            match &fact.annotations {
                Annotations::List(list) if !source.is_empty() => {
                    list.is_ground().then(|| list.items().filter_map(source_in).count())
                }
                Annotations::Many(_) if !source.is_empty() => None,
                _ => Some(1),
            }
        };
        let (fuel, gathering) = (&mut self.fuel, self.state.solver.gatherings.last_mut()?);
        self.state.beliefs.table(goal.predicate)?.find(key, rank, |fact| {
            let found = if fact.is_ground() && !fuel.is_multiple_of(CHECKPOINT) {
                solutions(fact)
            } else {
                None
            };
            if let Some(found) = found {
                gathering.count += found;
                *fuel -= 1;
            }
            found.is_none()
        })
    }

    #[inline(never)]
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
