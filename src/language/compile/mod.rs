//! From syntax trees to a library: whole programs here, and their parts in the other files.

mod body;
mod clause;
mod declarations;
mod formula;
mod goals;
mod label;
mod pattern;

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::code::{ActionId, Address, ClauseId, Op, Site};
use super::diagnostic::{Diagnostic, Diagnostics, Source};
use super::library::{InitialBelief, Library, Position};
use super::loader::{Files, Loaded, NoFiles, load, load_into};
use super::parser::Parser;
use super::syntax::{MAX_NESTING, Node};
use crate::term::{Symbol, Term, Variable, symbol};

/// The internal actions that programs may call. The engine supplies it.
pub trait Vocabulary {
    /// The action of this name, and how many arguments it takes.
    fn action(&self, name: &str) -> Option<(ActionId, RangeInclusive<usize>)>;
    /// Whether the action, as a statement, can be part of a step: it neither waits nor tells anyone.
    fn is_in_step(&self, action: ActionId) -> bool;
    fn names(&self) -> Vec<&'static str>;
    /// What to use in place of an action of Jason's that is left out.
    fn substitute(&self, name: &str) -> Option<&'static str>;
}

/// Compiles a program, with `prelude` as hidden plans and rules after its own.
pub fn compile_program(
    source: Arc<Source>,
    files: &dyn Files,
    prelude: Arc<Source>,
    vocabulary: &dyn Vocabulary,
) -> Result<Library, Diagnostics> {
    let (mut library, mut errors) = (Library::new(), Vec::new());
    Compiler::new(&mut library, vocabulary, &source, &mut errors).question();
    for (hidden, loaded) in [(false, load(source, files)), (true, load(prelude, &NoFiles))] {
        compile_loaded(&mut library, vocabulary, loaded, hidden, &mut errors);
    }
    library.identify_by_label();
    library.seal();
    if errors.is_empty() { Ok(library) } else { Err(Diagnostics(errors)) }
}

/// A running agent's library with one more file in it.
pub fn compile_included(
    library: &Library,
    vocabulary: &dyn Vocabulary,
    source: Arc<Source>,
    files: &dyn Files,
    namespace: Symbol,
) -> Result<Library, Diagnostics> {
    let (mut library, mut errors) = (library.clone(), Vec::new());
    let mut loaded = load_into(source, files, namespace, library.names);
    for (source, declaration) in loaded.declarations.drain(..) {
        errors.push(source.error(declaration.span, "a running agent can take no new declaration"));
    }
    compile_loaded(&mut library, vocabulary, loaded, false, &mut errors);
    if errors.is_empty() { Ok(library) } else { Err(Diagnostics(errors)) }
}

fn compile_loaded(
    library: &mut Library,
    vocabulary: &dyn Vocabulary,
    loaded: Loaded,
    hidden: bool,
    errors: &mut Vec<Diagnostic>,
) {
    errors.extend(loaded.errors);
    library.functions.extend(loaded.functions);
    library.names = library.names.max(loaded.names);
    if !loaded.declarations.is_empty() {
        declarations::declare(library, vocabulary, &loaded.declarations, errors);
    }
    loaded.clauses.iter().for_each(|(_, clause)| note_features(library, clause));
    for (source, clause) in &loaded.clauses {
        Compiler { hidden, ..Compiler::new(library, vocabulary, source, errors) }.item(clause);
    }
}

/// Some features cost time wherever they might apply, so only a program that mentions them has them.
fn note_features(library: &mut Library, clause: &Node) {
    clause.walk(&mut |node| match node.literal().map(|literal| literal.functor.as_str()) {
        Some("{^!}" | "hard_deadline") => library.watches_goals = true,
        Some("jag_sleeping" | "jag_awaking") => library.watches_sleep = true,
        Some(".intention" | ".current_intention") => library.shows_plans = true,
        Some("{<-}") => library.has_failure_cost |= label::has_failure_cost(node),
        Some(".in_scope") => library.has_subplans = true,
        Some(name) if [".set.", ".queue.", ".map."].iter().any(|it| name.starts_with(it)) => {
            library.has_collections = true
        }
        _ => {}
    });
}

/// Compiles a quoted plan or rule into a running agent's library. Unless it is put to use, the next
/// [`Library::keep_only`] frees it.
pub fn compile_quoted(
    library: &mut Library,
    vocabulary: &dyn Vocabulary,
    quoted: &Term,
) -> Result<ClauseId, String> {
    let node =
        Node::from_term(quoted, 0).ok_or(format!("nested more than {MAX_NESTING} levels deep"))?;
    let (source, mut errors) = (Source::new("added at run time", ""), Vec::new());
    note_features(library, &node);
    let compiler = Compiler::new(library, vocabulary, &source, &mut errors);
    let id = match node.form() {
        ("{<-}", [_, _, _, _, _]) => compiler.plan(&node),
        ("{:-}", [head, formula]) => compiler.rule(&node, head, Some(formula)),
        _ => return Err(format!("`{quoted}` is not a plan or a rule")),
    };
    errors.into_iter().next().map_or(Ok(id), |error| Err(error.message))
}

/// Reads a term, or with `code` a plan, trigger or rule, from text that may come from anywhere.
/// Nothing is run, and no name is kept.
pub fn parse_quoted(text: &str, code: bool) -> Result<Term, Diagnostic> {
    let source = Source::new("input", text);
    let node = Parser::new(&source, false).only(code).map_err(|error| *error)?;
    Ok(Variables::default().quote(&node))
}

/// Reads a term that must be kept just as it is written: `2024-01-05` is not 2018, and a 64-bit
/// identifier must not be rounded.
#[cfg(feature = "service")]
pub fn parse_exact(text: &str) -> Result<Term, Diagnostic> {
    use super::arithmetic::{Function, Operator};
    let source = Source::new("input", text);
    let node = Parser::new(&source, false).only(false).map_err(|error| *error)?;
    let mut changed = None;
    node.walk(&mut |part| {
        let (written, (name, operands)) = (&source.text[part.span.clone()], part.form());
        let digits = written.trim_start_matches(['-', '0']);
        let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        if is_whole && digits.parse::<f64>().is_ok_and(|number| format!("{number:.0}") != digits) {
            changed = Some((part, "a number has more digits than can be kept"));
        } else if matches!(part.kind, super::syntax::Kind::Constant(Term::Number(it)) if !it.is_finite()) {
            changed = Some((part, "a number is too large"));
        } else if operands.len() == 2 && Operator::named(name).is_some()
            || Function::named(name, operands.len()).is_some()
        {
            changed = Some((part, "it holds arithmetic"));
        }
    });
    match changed {
        Some((part, why)) => {
            Err(source.error(part.span.clone(), format!("{why}; put that part in double quotes")))
        }
        None => Ok(Variables::default().quote(&node)),
    }
}

impl std::str::FromStr for Term {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        parse_quoted(text, false)
    }
}

/// The slots of one clause.
#[derive(Default)]
struct Variables {
    named: FxHashMap<(String, u32), Variable>,
    count: u32,
}

/// The state of compiling one clause.
struct Compiler<'a> {
    library: &'a mut Library,
    vocabulary: &'a dyn Vocabulary,
    source: &'a Arc<Source>,
    errors: &'a mut Vec<Diagnostic>,
    hidden: bool,
    variables: Variables,
    ops: Vec<Op>,
    sites: Vec<Site>,
    /// The `ContinueStep`s from which the next statement is reached.
    open_step: Vec<Address>,
}

impl<'a> Compiler<'a> {
    fn new(
        library: &'a mut Library,
        vocabulary: &'a dyn Vocabulary,
        source: &'a Arc<Source>,
        errors: &'a mut Vec<Diagnostic>,
    ) -> Self {
        Self {
            library,
            vocabulary,
            source,
            errors,
            hidden: false,
            variables: Variables::default(),
            ops: Vec::new(),
            sites: Vec::new(),
            open_step: Vec::new(),
        }
    }

    fn item(mut self, item: &Node) {
        match item.form() {
            ("{<-}", [_, _, _, _, _]) => {
                let (library, id) = self.within(|compiler| compiler.plan(item));
                library.add_plan(id, Position::Last);
            }
            ("{:-}", [head, formula]) => self.belief(item, head, Some(formula)),
            ("{!}", [goal]) if self.calls_function(goal) => self.at_start(symbol!("{!!}"), goal),
            ("{!}", [goal]) => {
                let goal = self.initial(goal);
                Arc::make_mut(&mut self.library.goals).push(goal);
            }
            _ if self.calls_function(item) => self.at_start(symbol!("{++}"), item),
            _ => self.belief(item, item, None),
        }
    }

    /// Compiles with a compiler of its own, and hands the library back.
    fn within<T>(&mut self, compile: impl FnOnce(Compiler<'_>) -> T) -> (&mut Library, T) {
        let compiler = Compiler::new(self.library, self.vocabulary, self.source, self.errors);
        let compiled = compile(Compiler { hidden: self.hidden, ..compiler });
        (self.library, compiled)
    }

    fn belief(mut self, item: &Node, head: &Node, formula: Option<&Node>) {
        let literal = self.initial(head);
        let has_code = formula.is_some() || !literal.is_ground();
        let clause = has_code.then(|| self.within(|compiler| compiler.rule(item, head, formula)).1);
        let belief = InitialBelief { literal, clause, is_rule: formula.is_some() };
        Arc::make_mut(&mut self.library.beliefs).push(belief);
    }

    /// An initial belief or goal as a term.
    fn initial(&mut self, node: &Node) -> Term {
        if self.predicate(node).is_none() {
            self.error(node, "a belief or an initial goal must start with a name in lower case");
        }
        self.variables.quote(node)
    }

    /// An initial belief or goal such as `!go(math.random)` differs for each agent, so a hidden
    /// plan works it out.
    fn at_start(mut self, statement: Symbol, literal: &Node) {
        self.library.names += 1;
        let name = Symbol::intern(&format!("{{start {}}}", self.library.names));
        let node = |functor, arguments| Node::structure(literal.span.clone(), functor, arguments);
        let (absent, always) = (Node::nil(literal.span.clone()), node(symbol!("true"), Vec::new()));
        let trigger = node(symbol!("{+!}"), vec![node(name.clone(), Vec::new())]);
        let parts =
            vec![absent.clone(), trigger, always, absent, node(statement, vec![literal.clone()])];
        Arc::make_mut(&mut self.library.goals).push(Term::Atom(name));
        self.hidden = true;
        self.item(&node(symbol!("{<-}"), parts));
    }

    fn error(&mut self, node: &Node, message: impl Into<String>) {
        self.errors.push(self.source.error(node.span.clone(), message));
    }

    fn here(&self) -> Address {
        self.ops.len() as Address
    }

    fn emit(&mut self, op: Op) -> Address {
        self.ops.push(op);
        self.here() - 1
    }

    /// Makes the instruction at `from` jump to the next one to be emitted.
    fn land(&mut self, from: Address) {
        let here = self.here();
        if let Op::Jump(target)
        | Op::Either(target)
        | Op::Guard(target)
        | Op::BeginGather(target)
        | Op::CompareOrJump(.., target)
        | Op::NextSolution(.., target)
        | Op::Fork { join: target, .. } = &mut self.ops[from as usize]
        {
            *target = here;
        }
    }
}
