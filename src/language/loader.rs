//! Directives: `include`, namespaces, `register_function` and declarations.

use std::sync::Arc;

use super::diagnostic::{Diagnostic, Source};
use super::parser::Parser;
use super::syntax::{Item, Kind, Node};
use crate::term::{DECORATED, Symbol, symbol};

/// Room for a million beliefs. A file counts each time that it is included.
pub const MAX_PROGRAM_BYTES: usize = 64 << 20;
/// Bounds the work of includes that fan out. Jason's largest examples have under 20.
const MAX_INCLUDES: usize = 1_000;
/// Bounds the chain of files that include each other.
const MAX_INCLUDE_DEPTH: usize = 64;

/// Where the files that a program includes come from.
pub trait Files: std::fmt::Debug + Send + Sync {
    /// The file that `path` names in an `include` of the source `from`, or why there is none.
    fn include(&self, path: &str, from: &Source) -> Result<Arc<Source>, String>;

    /// What is the same for one file however its path is spelt, so that a cycle can be noticed.
    fn identity(&self, source: &Source) -> String {
        source.name.clone()
    }
}

/// For a program that is given as a string.
#[derive(Debug)]
pub(crate) struct NoFiles;

impl Files for NoFiles {
    fn include(&self, _: &str, _: &Source) -> Result<Arc<Source>, String> {
        Err("a program given as text has no folder; load it from a file".into())
    }
}

/// A program's clauses in order, with includes spliced in and namespaces applied.
#[derive(Default)]
pub struct Loaded {
    pub clauses: Vec<(Arc<Source>, Node)>,
    pub functions: Vec<RuleFunction>,
    /// How many names have been made up, for local namespaces and for scopes.
    pub names: usize,
    /// The `goal` and `threshold` directives.
    pub declarations: Vec<(Arc<Source>, Node)>,
    pub errors: Vec<Diagnostic>,
}

/// A rule that `register_function` lets expressions call. Its last argument is the value.
#[derive(Clone, Debug)]
pub struct RuleFunction {
    pub name: String,
    pub arity: usize,
    pub rule: Symbol,
}

pub fn load(source: Arc<Source>, files: &dyn Files) -> Loaded {
    load_into(source, files, symbol!("default"), 0)
}

/// Loads into a namespace, for a program in which so many `names` have been made up already.
pub fn load_into(
    source: Arc<Source>,
    files: &dyn Files,
    namespace: Symbol,
    names: usize,
) -> Loaded {
    let mut loader = Loader {
        files,
        loaded: Loaded { names, ..Loaded::default() },
        chain: Vec::new(),
        includes: 0,
        bytes: source.text.len(),
        subplans: Vec::new(),
    };
    loader.file(&source, namespace);
    loader.loaded.clauses.splice(0..0, loader.subplans);
    loader.loaded
}

struct Loader<'a> {
    files: &'a dyn Files,
    loaded: Loaded,
    /// The files being read, by identity and by name.
    chain: Vec<(String, String)>,
    includes: usize,
    bytes: usize,
    /// They go before all other plans, which they override.
    subplans: Vec<(Arc<Source>, Node)>,
}

/// The namespaces in force at a point of one file.
struct Scope {
    /// The file's own, and then one for each open `begin`.
    open: Vec<Symbol>,
    /// Each local namespace, and the name that keeps it apart from all others.
    locals: Vec<(String, Symbol)>,
}

impl Loader<'_> {
    fn file(&mut self, source: &Arc<Source>, namespace: Symbol) {
        self.chain.push((self.files.identity(source), source.name.clone()));
        let mut scope = Scope { open: vec![namespace], locals: Vec::new() };
        for item in Parser::new(source, true).items(&mut self.loaded.errors) {
            if let Err(error) = self.item(source, &mut scope, item) {
                self.loaded.errors.push(*error);
            }
        }
        self.chain.pop();
    }

    fn item(
        &mut self,
        source: &Arc<Source>,
        scope: &mut Scope,
        item: Item,
    ) -> Result<(), Box<Diagnostic>> {
        match item {
            Item::Clause(rule)
                if rule.form().0 == "{:-}" && rule.form().1[0].form().0 == "select__option" =>
            {
                let error = source
                    .error(rule.form().1[0].span.clone(), "`select__option` is not supported");
                return Err(error
                    .with_help("order the plans, or mark them `[learn]` or `[retry]`")
                    .into());
            }
            Item::Nest(mut nest) => {
                nest.for_each(&|plan| scope.apply(plan));
                let mut inner = Vec::new();
                let outer = nest.flatten(&[], &mut self.loaded.names, &mut inner);
                self.subplans.extend(inner.into_iter().map(|plan| (source.clone(), plan)));
                self.loaded.clauses.push((source.clone(), outer));
            }
            Item::Clause(mut clause) => {
                scope.apply(&mut clause);
                count_equated_atoms_as_structures(&mut clause);
                self.loaded.clauses.push((source.clone(), clause));
            }
            Item::Directive(directive) => self.directive(source, scope, &directive)?,
            Item::Begin(directive) => {
                scope.open.push(scope.current());
                let ("namespace", [name, options @ ..]) = directive.form() else {
                    let error = source.error(directive.span, "this directive is not supported");
                    return Err(error
                        .with_help("`begin` takes `namespace`; write a goal pattern out as plans")
                        .into());
                };
                let namespace = self.declare(source, scope, name, options)?;
                scope.open.pop();
                scope.open.push(namespace);
            }
            Item::End(span) if scope.open.len() == 1 => {
                return Err(source.error(span, "this `end` has no `begin`").into());
            }
            Item::End(_) => drop(scope.open.pop()),
        }
        Ok(())
    }

    fn directive(
        &mut self,
        source: &Arc<Source>,
        scope: &mut Scope,
        directive: &Node,
    ) -> Result<(), Box<Diagnostic>> {
        match directive.form() {
            ("include", [path]) => self.include(source, path, scope.current()),
            ("include", [path, namespace]) => {
                self.include(source, path, scope.resolve(name(source, namespace)?))
            }
            ("namespace", [name, options @ ..]) => {
                self.declare(source, scope, name, options).map(drop)
            }
            ("register_function", [function, arity, rule @ ..])
                if let Kind::Constant(arity) = &arity.kind =>
            {
                let arity = arity.as_number().unwrap_or_default() as usize;
                let rule = Symbol::intern(name(source, rule.first().unwrap_or(function))?);
                let name = name(source, function)?.to_owned();
                self.loaded.functions.push(RuleFunction { name, arity, rule });
                Ok(())
            }
            ("register_function", _) => {
                let error = source
                    .error(directive.span.clone(), "a function in a Java class is not supported");
                Err(error
                    .with_help("write it as a rule, and use `register_function(\"name\", arity)`")
                    .into())
            }
            ("goal" | "threshold", _) => {
                self.loaded.declarations.push((source.clone(), scope.declaration(directive)));
                Ok(())
            }
            (written, _) => {
                let error = source.error(directive.span.clone(), "unknown directive");
                let known = ["include", "namespace", "register_function", "goal", "threshold"];
                Err(error.suggesting(written, known).into())
            }
        }
    }

    fn include(
        &mut self,
        source: &Arc<Source>,
        path: &Node,
        namespace: Symbol,
    ) -> Result<(), Box<Diagnostic>> {
        let written = name(source, path)?;
        let refuse = |why: String| {
            source.error(path.span.clone(), format!("cannot include `{written}`: {why}"))
        };
        self.includes += 1;
        if self.includes > MAX_INCLUDES || self.chain.len() > MAX_INCLUDE_DEPTH {
            return Err(refuse(format!(
                "a program may have {MAX_INCLUDES} includes, {MAX_INCLUDE_DEPTH} deep"
            ))
            .into());
        }
        let too_large = || refuse(format!("a program may have {} MiB", MAX_PROGRAM_BYTES >> 20));
        if self.bytes > MAX_PROGRAM_BYTES {
            return Err(too_large().into());
        }
        let included = self.files.include(written, source).map_err(refuse)?;
        self.bytes += included.text.len();
        if self.bytes > MAX_PROGRAM_BYTES {
            return Err(too_large().into());
        }
        let identity = self.files.identity(&included);
        if let Some(first) = self.chain.iter().position(|(known, _)| *known == identity) {
            let names: Vec<&str> =
                self.chain[first..].iter().map(|(_, name)| name.as_str()).collect();
            let cycle = names.join(" -> ");
            return Err(
                refuse(format!("it is an include cycle ({cycle} -> {})", included.name)).into()
            );
        }
        self.file(&included, namespace);
        Ok(())
    }

    fn declare(
        &mut self,
        source: &Arc<Source>,
        scope: &mut Scope,
        namespace: &Node,
        options: &[Node],
    ) -> Result<Symbol, Box<Diagnostic>> {
        let written = name(source, namespace)?;
        let local = options.iter().any(|option| option.name() == Some("local"));
        if local && !scope.locals.iter().any(|(known, _)| known == written) {
            self.loaded.names += 1;
            scope.locals.push((
                written.to_owned(),
                Symbol::intern(&format!("#{}{written}", self.loaded.names)),
            ));
        }
        Ok(scope.resolve(written))
    }
}

fn name<'a>(source: &Arc<Source>, node: &'a Node) -> Result<&'a str, Box<Diagnostic>> {
    node.name().ok_or_else(|| source.error(node.span.clone(), "expected a name or a string").into())
}

impl Scope {
    fn current(&self) -> Symbol {
        self.open[self.open.len() - 1].clone()
    }

    fn resolve(&self, written: &str) -> Symbol {
        match self.locals.iter().find(|(name, _)| name == written) {
            Some((_, unique)) => unique.clone(),
            None if written == "this_ns" => self.current(),
            None => Symbol::intern(written),
        }
    }

    /// Applies the namespaces to a declared goal, and to the arguments of its options.
    fn declaration(&self, directive: &Node) -> Node {
        let mut directive = directive.clone();
        if let Kind::Literal(literal) = &mut directive.kind
            && literal.functor.as_str() == "goal"
            && let [goal, options @ ..] = &mut literal.arguments[..]
        {
            self.apply(goal);
            for option in options {
                if let Kind::Literal(option) = &mut option.kind {
                    option.arguments.iter_mut().for_each(|argument| self.apply(argument));
                }
            }
        }
        directive
    }

    fn apply(&self, clause: &mut Node) {
        clause.rewrite(&mut |node| {
            let Kind::Literal(literal) = &mut node.kind else { return };
            if literal.functor.as_str() == "this_ns" {
                literal.functor = self.current();
            }
            if let Some(Node { kind: Kind::Literal(namespace), .. }) = &mut literal.namespace {
                namespace.functor = self.resolve(namespace.functor.as_str());
            }
        });
        if self.current() != symbol!("default") {
            qualify(clause, &self.current());
        }
    }
}

/// Jason reads an atom beside `=` as a literal with no arguments, which alone among atoms passes its
/// `.structure`. Here all atoms are alike, so with `X = a` in a clause, `.structure(X)` also holds of `a`.
fn count_equated_atoms_as_structures(clause: &mut Node) {
    let mut equated = Vec::new();
    clause.walk(&mut |node| {
        let ("=", [left, right]) = node.form() else { return };
        for (variable, atom) in [(left, right), (right, left)] {
            if let (Kind::Variable(name, _), Some(_), Some(_)) =
                (&variable.kind, atom.literal(), atom.name())
            {
                equated.push((name.clone(), atom.clone()));
            }
        }
    });
    for (equated, atom) in equated {
        clause.rewrite(&mut |node| {
            if let (".structure", [variable @ Node { kind: Kind::Variable(name, _), .. }]) =
                node.form()
                && *name == equated
            {
                let sides = vec![variable.clone(), atom.clone()];
                let same = Node::structure(node.span.clone(), symbol!("=="), sides);
                *node = Node::structure(node.span.clone(), symbol!("|"), vec![node.clone(), same]);
            }
        });
    }
}

/// Puts each belief, goal and action into `namespace`. Their arguments stay where they are.
fn qualify(node: &mut Node, namespace: &Symbol) {
    if matches!(node.kind, Kind::Variable(..)) {
        *node = Node::structure(node.span.clone(), symbol!(DECORATED), vec![node.clone()]);
    }
    let Kind::Literal(literal) = &mut node.kind else { return };
    let name = literal.functor.as_str();
    if matches!(name, "&" | "|" | "not") || (name.starts_with('{') && name != DECORATED) {
        literal.arguments.iter_mut().for_each(|part| qualify(part, namespace));
    } else if !name.starts_with(['.', '<', '>', '=', '\\']) && !matches!(name, "true" | "false") {
        let here = || Node::structure(node.span.clone(), namespace.clone(), Vec::new());
        literal.namespace.get_or_insert_with(here);
    }
}
