//! Declared goals, as Jadex has them.
//!
//! Each adopted goal is one intention for its whole life. While the goal is not worked on, that
//! intention is parked: it holds nothing but its event, and waits. So outcomes, metrics and the
//! internal actions treat a declared goal as they do any other.

mod candidates;
mod deliberation;
mod doubt;
mod life;
mod report;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use report::{GoalReport, GoalState};

use self::candidates::Queue;
use self::doubt::Effect;
use crate::agent::beliefs::{Belief, PredicateSet};
use crate::agent::intentions::{Intention, IntentionId, Resume, Topic, Watchers};
use crate::agent::interface::{Exception, Failure, Host, ReplyTo, Ticket};
use crate::agent::state::MentalState;
use crate::language::Library;
use crate::language::code::PredicateId;
use crate::language::declarations::GoalType;
use crate::term::{Term, symbol};

/// A change of belief may call for a test of every goal, so their number bounds its cost.
const MAX_GOALS: usize = 10_000;

/// The declared goals of one agent.
#[derive(Default)]
pub struct Goals {
    /// Oldest first.
    instances: IndexMap<IntentionId, Instance, FxBuildHasher>,
    /// How many of them have ended.
    ended: usize,
    /// The indexes of those that have not been set aside.
    candidates: Vec<usize>,
    /// The beliefs that the conditions of all the others have looked at.
    aside_read: PredicateSet,
    /// Those others, by the queries that their conditions have made.
    aside_topics: Watchers,
    /// One for each type.
    queues: Vec<Queue>,
    /// One for each type.
    creations: Vec<Creation>,
    /// The beliefs that have changed since the last deliberation.
    changed: PredicateSet,
    /// The beliefs that the conditions on inhibitions have looked at.
    arcs_read: PredicateSet,
    /// Whether a goal has come, gone or changed, so that who is worked on must be decided again.
    needs_decision: bool,
    /// Whether a committed goal stands in another's way. Its commitment may end without notice.
    commitment_blocks: bool,
    /// How often a goal has paused on a failure that is worth a line in the log.
    failures: u64,
    /// The work under way for goals that are to be done once.
    effects: FxHashMap<Ticket, Effect>,
    /// Where conditions are tested.
    scratch: Option<Box<Intention>>,
}

/// What a creation condition gave when it was last tested.
#[derive(Default)]
struct Creation {
    /// `None` before the first test.
    read: Option<PredicateSet>,
    solutions: IndexSet<Term, FxBuildHasher>,
}

/// One adopted goal.
struct Instance {
    /// The index of its type.
    declared: usize,
    predicate: PredicateId,
    content: Belief,
    /// The declared goal whose plan waits for it.
    parent: Option<IntentionId>,
    /// The beliefs that its conditions have looked at; `None` if they are due for a test.
    read: Option<PredicateSet>,
    /// The same in more detail, if the agent had many goals at the time.
    topics: Option<Box<[Topic]>>,
    need: Need,
    suspended: bool,
    /// Whether its plans are under way. If not, its intention is parked.
    running: bool,
    /// If it is to be done once: its plans' actions and delegations whose outcomes have not come.
    effects: Vec<Ticket>,
    /// If it is to be done once: whether any of its work has ended in doubt.
    in_doubt: bool,
    inhibitor: Option<IntentionId>,
    /// Whether deliberation passes over it.
    aside: bool,
    /// It stays in the list for a while, so that indexes hold.
    ended: bool,
}

/// Whether a goal calls for work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Wanted,
    /// A maintain goal whose condition holds.
    Resting,
    /// It has run out of plans, and waits for its delay or for a change in these beliefs.
    Paused(PredicateSet),
}

impl Goals {
    /// `None` for a program that declares no goal.
    pub fn of(library: &Library) -> Option<Box<Self>> {
        let types = &library.declarations.goals;
        (!types.is_empty()).then(|| {
            let creations = types.values().map(|_| Creation::default()).collect();
            let queues = types.values().map(|_| Queue::default()).collect();
            Box::new(Self { creations, queues, needs_decision: true, ..Self::default() })
        })
    }

    fn live(&self, id: IntentionId) -> Option<&Instance> {
        self.instances.get(&id).filter(|instance| !instance.ended)
    }

    /// The goal, and then each goal that it is a subgoal of.
    fn with_ancestors(&self, id: IntentionId) -> impl Iterator<Item = IntentionId> {
        std::iter::successors(Some(id), |id| self.instances.get(id)?.parent)
    }
}

impl MentalState {
    /// Only for an agent whose program declares goals.
    fn goals(&mut self) -> &mut Goals {
        self.goals.get_or_insert_default()
    }

    /// The type of the declared goal that this intention is for.
    #[inline]
    pub(super) fn goal_type<'l>(
        &self,
        library: &'l Library,
        id: IntentionId,
    ) -> Option<&'l GoalType> {
        Some(&library.declarations.goals[self.goals.as_ref()?.live(id)?.declared])
    }

    /// Makes a new intention for a declared goal into one that is deliberated on.
    pub(super) fn adopt_goal(
        &mut self,
        library: &Library,
        intention: &mut Intention,
        predicate: PredicateId,
        content: &Belief,
    ) {
        let Some(declared) = library.declarations.goal(predicate) else { return };

        if self.goals().instances.len() - self.goals().ended >= MAX_GOALS {
            let why = format!("the agent already has {MAX_GOALS} declared goals");
            let failure = Failure::named(symbol!("resource_limit"), why);
            intention.resume = Resume::EndGoal(0, Some(Exception::new(failure)));
            return;
        }
        intention.result = library.join(predicate, content.arguments.clone(), Term::Nil);
        let is_maintained = library.declarations.goals[declared].maintain.is_some();
        let instance = Instance {
            declared,
            predicate,
            content: content.clone(),
            parent: None,
            read: None,
            topics: None,
            need: if is_maintained { Need::Resting } else { Need::Wanted },
            suspended: false,
            running: false,
            effects: Vec::new(),
            in_doubt: false,
            inhibitor: None,
            aside: false,
            ended: false,
        };
        let goals = self.goals();
        goals.candidates.push(goals.instances.insert_full(intention.id, instance).0);
        goals.needs_decision = true;
    }

    /// The declared goal that an intention works for: its own, or that of the one it was forked from.
    pub(super) fn served_goal(&mut self, intention: &Intention) -> Option<IntentionId> {
        let forker = |reply_to: &ReplyTo| match reply_to {
            ReplyTo::Intention(ticket) => Some(*ticket),
            _ => None,
        };
        let (mut id, mut ticket) = (intention.id, forker(&intention.reply_to));
        while self.goals().live(id).is_none() {
            let parent = self.waiter(ticket?)?;
            (id, ticket) = (parent.id, forker(&parent.reply_to));
        }
        Some(id)
    }

    pub(super) fn is_goal_of(&mut self, id: IntentionId, predicate: PredicateId) -> bool {
        self.goals().live(id).is_some_and(|instance| instance.predicate == predicate)
    }

    /// Notes that a declared goal is a subgoal of another.
    pub(super) fn set_parent_goal(&mut self, id: IntentionId, parent: Option<IntentionId>) {
        self.goals().instances.entry(id).and_modify(|instance| instance.parent = parent);
    }

    /// Takes an intention out of deliberation, because it is ending.
    #[inline]
    pub(super) fn release_goal(&mut self, id: IntentionId) {
        if let Some(goals) = &mut self.goals
            && let Some(instance) = goals.instances.get_mut(&id)
        {
            goals.ended += usize::from(!std::mem::replace(&mut instance.ended, true));
            let effects = std::mem::take(&mut instance.effects);
            goals.mark_changed(id);
            self.forget_effects(id, effects);
        }
    }

    /// Deliberates if anything calls for it, and takes out the intention whose turn it is.
    pub(super) fn next_deliberated(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
    ) -> Option<Box<Intention>> {
        loop {
            let changed = self.beliefs.take_changes();
            self.goals().changed |= changed;
            if !self.agenda.is_locked() {
                self.deliberate(library, host);
            }
            let intention = self.agenda.next()?;
            let is_parked = self.goals().live(intention.id).is_some_and(|it| !it.running);
            match intention.resume {
                _ if !is_parked => return Some(intention),
                Resume::Outcome(..) => self.recur(host, intention),
                _ if intention.wait.is_some() => self.agenda.put(intention),
                _ => self.park(host, intention, None),
            }
        }
    }
}
