//! Compiled code. Plans and rules share one instruction set, and variables are numbered slots.

use std::sync::Arc;

use super::arithmetic::{Function, Operator, Relation, is_open_expression};
use super::diagnostic::{Source, Span};
use crate::learning::{PlanId, PlanProfile};
use crate::term::{Structure, Symbol, Term, Variable, mix};

/// The index of a functor, with its arity, namespace and sign, in a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PredicateId(pub u32);

impl PredicateId {
    /// Stands for every predicate that the program never names. Its one argument is the literal.
    pub const UNKNOWN: Self = Self(0);
    /// `kqml_received/4`, the goal that a message can become.
    pub const MAIL: Self = Self(1);
}

/// The index of a plan or a rule in a library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClauseId(pub u32);

/// The index of an internal action in the vocabulary.
#[derive(Clone, Copy, Debug)]
pub struct ActionId(pub u16);

/// The kinds of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    BeliefAdded,
    BeliefRemoved,
    Achieve,
    AchieveFailed,
    Test,
    TestFailed,
    GoalState,
}

impl Trigger {
    pub const ALL: [Trigger; 7] = {
        use Trigger::*;
        [BeliefAdded, BeliefRemoved, Achieve, AchieveFailed, Test, TestFailed, GoalState]
    };

    /// The functor of a quoted trigger of this kind.
    pub fn functor(self) -> &'static str {
        ["{+}", "{-}", "{+!}", "{-!}", "{+?}", "{-?}", "{^!}"][self as usize]
    }

    /// How it is written.
    pub fn sign(self) -> &'static str {
        self.functor().trim_matches(['{', '}'])
    }

    pub fn named(functor: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|trigger| trigger.functor() == functor)
    }

    /// The event that the failure of this one is, if it is a goal.
    pub fn failure(self) -> Option<Self> {
        match self {
            Self::Achieve => Some(Self::AchieveFailed),
            Self::Test => Some(Self::TestFailed),
            _ => None,
        }
    }
}

/// A term to build or to match, whose variables count from the base of a frame.
#[derive(Debug)]
#[repr(u8)]
pub enum Pattern {
    Constant(Term),
    Variable(Variable),
    /// A variable's first appearance in a head, where it cannot be bound yet.
    Fresh(Variable),
    /// `_`
    Anonymous(Variable),
    Structure(Symbol, Box<[Pattern]>),
    Decorated(Box<Decorated>),
    /// Elements and a tail.
    List(Box<[Pattern]>, Box<Pattern>),
    Arithmetic(Operator, Box<[Pattern; 2]>),
    Function(&'static Function, Box<[Pattern]>),
}

/// A literal with a namespace, a negation or annotations.
#[derive(Debug)]
pub struct Decorated {
    pub namespace: Option<Pattern>,
    pub negated: bool,
    pub functor: Symbol,
    pub arguments: Box<[Pattern]>,
    pub annotations: Pattern,
}

/// The side of `=` that a pattern is on. The left's annotations must be among the right's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// The belief or goal that an instruction is about.
#[derive(Debug)]
pub enum Subject {
    Known {
        predicate: PredicateId,
        arguments: Box<[Pattern]>,
        annotations: Option<Pattern>,
    },
    /// Its functor or namespace is a variable.
    Computed(Pattern),
}

/// What is made of the solutions of a formula.
#[derive(Clone, Copy, Debug)]
pub enum Gather {
    List,
    Set,
    Count,
}

/// Where the plan for an event runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    /// On top of the intention that caused the event, which waits for it.
    Same,
    /// As a new intention.
    New,
}

/// When the branches of a fork are done with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fork {
    /// `|&|`: when all have succeeded, or one has failed.
    All,
    /// `|||`: when one has succeeded, or all have failed.
    Any,
    /// A goal condition and a plan's body: when either has ended.
    Until,
}

/// An index into a clause's instructions.
pub type Address = u32;

/// One instruction. One that fails goes back to the latest alternative; with none left, the
/// context is false or the plan fails.
#[derive(Debug)]
#[repr(u8)]
pub enum Op {
    /// Matches an argument of the head.
    MatchArgument(u32, Pattern, Side),
    /// As `MatchArgument`, for a list cell or a structure whose parts are all new variables. Their
    /// slots follow each other, from the second number on.
    Unpack(u32, u32, Pattern, Side),
    /// Matches the annotations of the event.
    MatchAnnotations(Pattern),
    /// Matches the whole literal of the event, for a trigger such as `+!Goal`.
    MatchEvent(Pattern),
    /// Matches the first pattern against the value of the second.
    Unify(Pattern, Pattern, Side),
    Compare(Relation, Pattern, Pattern),
    /// Goes on if the comparison holds, and jumps if not.
    CompareOrJump(Relation, Pattern, Pattern, Address),
    /// Solves a literal from beliefs and rules.
    Query(Subject),
    Internal(ActionId, Box<[Pattern]>),
    /// `.nth`, which can mostly match the element in its place. If not, it calls the action.
    Nth(ActionId, Box<[Pattern; 3]>),
    /// `.send` with no answer, which can mostly move its content into the message.
    Send(ActionId, Box<[Pattern; 3]>),
    Fail,
    Jump(Address),
    /// Leaves an alternative.
    Either(Address),
    /// Leaves an alternative that the matching `Cut` removes, with all later ones.
    Guard(Address),
    Cut,
    /// Starts gathering solutions, and goes on at the address when there are no more.
    BeginGather(Address),
    /// Keeps one solution, and asks for the next.
    Keep(Option<Pattern>),
    EndGather(Gather, Pattern),
    /// Ends a rule, whose head has these annotations.
    Return(Option<Pattern>),
    /// Ends a formula that the engine asked about, with this answer.
    Answer(bool),

    /// Ends a plan's context.
    Applicable,
    /// Ends a statement: no alternative outlives it, and another intention may have a turn.
    EndStatement,
    /// Ends a statement that is in one step with the next, so no other intention has a turn.
    ContinueStep,
    /// Posts an achievement or a test goal.
    Post(Trigger, Subject, Focus),
    /// Posts the plan's own goal again, in its own frame, with these arguments and annotations.
    TailCall(Box<[Pattern]>, Option<Pattern>),
    /// Adds a belief at the front, or else at the end.
    Add {
        belief: Subject,
        front: bool,
        focus: Focus,
    },
    Remove(Subject, Focus),
    Replace(Subject),
    /// Asks the environment to do something.
    Act(Pattern),
    /// Notes, in this slot and the next, how far bindings have got.
    BeginLoop(u32),
    /// Undoes the bindings made since that `BeginLoop`, and jumps.
    Repeat(u32, Address),
    /// Takes the head off the list in this slot and matches it; jumps if there is none.
    NextSolution(u32, Pattern, Address),
    /// Runs branches side by side, and goes on at `join`.
    Fork {
        branches: Box<[Address]>,
        kind: Fork,
        join: Address,
    },
    /// Ends a plan, or a branch.
    Finish,
}

/// A statement, for reporting its failure.
#[derive(Debug)]
pub struct Site {
    pub start: Address,
    pub span: Span,
    /// Its text as a term, with the clause's variables.
    pub code: Term,
    /// The `error` annotation that its failure has.
    pub error: Symbol,
}

/// A compiled plan or rule.
#[derive(Debug)]
pub struct Clause {
    pub ops: Box<[Op]>,
    /// The size of its frame. Its arguments come first, unless it is generic.
    pub slots: u32,
    /// The predicate of its head; `None` if it is generic, with a variable for functor or namespace.
    pub predicate: Option<PredicateId>,
    /// The [`shape`] that each of these arguments must have, unless it is unbound.
    pub shapes: Box<[(u32, u32)]>,
    /// Its first instructions, as far as they only compare arguments and numbers.
    pub comparisons: Box<[Comparison]>,
    /// The whole clause, quoted.
    pub term: Term,
    pub source: Arc<Source>,
    pub span: Span,
    /// Whether it is part of the engine, and kept from a program's view.
    pub hidden: bool,
    pub sites: Box<[Site]>,
    /// What it has as a plan; a rule has the defaults.
    pub plan: Plan,
}

/// An [`Op::Compare`] in a form that can be tested before its clause is entered.
#[derive(Debug)]
pub struct Comparison {
    pub relation: Relation,
    pub left: Operand,
    pub right: Operand,
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Argument(u32),
    Number(f64),
}

/// A plan's trigger, and what its label says.
#[derive(Debug, Default)]
pub struct Plan {
    pub trigger: Option<Trigger>,
    pub body: Address,
    /// Where each of the body's outermost statements starts.
    pub statements: Box<[Address]>,
    /// Whether the body opens with a belief test or change, which is in one step with the context.
    pub opens_with_step: bool,
    /// Whether it is none of `retry`, `atomic` and `commit`.
    pub is_plain: bool,
    /// Whether the trigger looks at the event's annotations.
    pub reads_annotations: bool,
    /// Whether it applies only while the plan that it is written in runs.
    pub is_subplan: bool,
    pub atomic: bool,
    pub commit: bool,
    /// Set by `retry`, by `learn`, and for the plans of a declared goal.
    pub retry: bool,
    /// The only errors after which another option is tried, if its label names any.
    pub retry_on: Option<Box<[Symbol]>>,
    /// The variables whose values make one option, arguments first.
    pub features: Box<[Variable]>,
    /// What its label's `failure_cost` says.
    pub failure_cost: Option<Pattern>,
    /// Present for a `learn` plan.
    pub profile: Option<Arc<PlanProfile>>,
    /// The hash of its text, if the id in its profile comes from its label.
    pub text_id: Option<PlanId>,
}

impl Clause {
    /// The predicates that it names.
    pub fn predicates(&self) -> impl Iterator<Item = PredicateId> {
        let subjects = self.ops.iter().filter_map(|op| match op {
            Op::Query(subject)
            | Op::Post(_, subject, _)
            | Op::Add { belief: subject, .. }
            | Op::Remove(subject, _)
            | Op::Replace(subject) => Some(subject),
            _ => None,
        });
        let known = |subject: &Subject| {
            if let Subject::Known { predicate, .. } = subject { Some(*predicate) } else { None }
        };
        subjects.filter_map(known).chain(self.predicate)
    }

    /// Whether arguments with these shapes might match its head.
    #[inline(always)]
    pub fn may_fit(&self, shape_at: impl Fn(u32) -> Option<u32>) -> bool {
        for &(offset, wanted) in &self.shapes {
            if matches!(shape_at(offset), Some(given) if given != wanted) {
                return false;
            }
        }
        true
    }

    /// The statement that holds this instruction.
    pub fn site(&self, address: Address) -> Option<&Site> {
        self.sites[..self.sites.partition_point(|site| site.start <= address)].last()
    }

    /// `file:line` for the statement that holds this instruction.
    pub fn place(&self, address: Address) -> String {
        format!("{}:{}", self.source.name, self.line(address))
    }

    pub fn line(&self, address: Address) -> usize {
        self.source.line(self.site(address).map_or(self.span.start, |site| site.span.start))
    }
}

/// A hash of a term's outermost layer: terms of different shapes cannot unify.
#[inline(always)]
pub fn shape(term: &Term) -> Option<u32> {
    match term {
        Term::Variable(_) => None,
        Term::Cons(_) => Some(LIST_SHAPE),
        Term::Structure(literal) => shape_of_structure(literal),
        Term::Atom(name) => Some(structure_shape(name, 0)),
        constant => Some(constant.fingerprint()),
    }
}

#[inline(always)]
fn shape_of_structure(literal: &Structure) -> Option<u32> {
    if unifies_with_other_shapes(literal) {
        return None;
    }
    Some(structure_shape(&literal.functor, literal.arguments.len()))
}

/// Quoted code and decorated variables do, and so does arithmetic that may yet become a number.
#[inline(always)]
pub fn unifies_with_other_shapes(literal: &Structure) -> bool {
    literal.functor.initial() == b'{' || is_open_expression(literal)
}

const LIST_SHAPE: u32 = 3;

#[inline]
fn structure_shape(functor: &Symbol, arity: usize) -> u32 {
    mix(functor.fingerprint(), arity as u32)
}

impl Pattern {
    /// Whether it is a constant or a variable, and so has nothing to work out.
    #[inline]
    pub fn is_simple(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Variable(_) | Self::Anonymous(_))
    }

    /// The [`shape`] of all that it matches, if they have one.
    pub fn shape(&self) -> Option<u32> {
        match self {
            Pattern::Constant(term) => shape(term),
            Pattern::List(..) => Some(LIST_SHAPE),
            Pattern::Structure(functor, arguments) if !functor.as_str().starts_with('{') => {
                Some(structure_shape(functor, arguments.len()))
            }
            _ => None,
        }
    }
}
