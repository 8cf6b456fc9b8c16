//! Sub-plans, rewritten as ordinary plans.
//!
//! The body of a plan with sub-plans moves into a goal of its own, `#scopeN(Owner, Scopes, Variables)`.
//! Each sub-plan's context then starts with `.in_scope`, which finds that goal on a stack and takes
//! the variables from it.
//!
//! A change of belief from elsewhere is offered to each intention that has sub-plans, as the goal
//! `{sub-plan}(Event, Intention)`. So a sub-plan for such an event has a second form, for that goal.
//! It runs as another intention, so its body moves too, and `Owner` says which plan it belongs to.

use super::syntax::{Kind, Node};
use crate::term::{Symbol, symbol};

/// How the name of a scope's goal starts. No program can spell it by accident.
pub const SCOPE: &str = "#scope";
/// How that name ends, if the scope has sub-plans for changes of belief.
pub const FOR_EVENTS: char = '+';
/// The goal by which an event is offered to the sub-plans of one intention.
pub const SUBPLAN: &str = "{sub-plan}";

/// A plan, and the plans in the braces that follow it.
#[derive(Debug)]
pub struct Nest {
    pub plan: Node,
    pub inner: Vec<Nest>,
}

impl Nest {
    pub fn for_each(&mut self, change: &impl Fn(&mut Node)) {
        change(&mut self.plan);
        self.inner.iter_mut().for_each(|nest| nest.for_each(change));
    }

    /// Gives the outer plan, and adds all the others to `plans`, the innermost first.
    pub fn flatten(self, outer: &[Node], names: &mut usize, plans: &mut Vec<Node>) -> Node {
        let span = self.plan.span.clone();
        let node = |functor, arguments| Node::structure(span.clone(), functor, arguments);
        let list = |items| Node { span: span.clone(), kind: Kind::List(items, None) };
        let nil = || Node::nil(span.clone());
        let [label, trigger, context, condition, body] = self.plan.form().1 else {
            return self.plan;
        };

        let is_event = !outer.is_empty() && is_for_event(&self.plan);
        let variable =
            |name: &str| Node { span: span.clone(), kind: Kind::Variable(name.into(), 1) };
        let owner = if is_event { variable("Owner") } else { nil() };
        let in_scope_of = |intention: Node| {
            outer.last().map_or(context.clone(), |scope| {
                let found =
                    node(symbol!(".in_scope"), vec![scope.clone(), intention, owner.clone()]);
                node(symbol!("&"), vec![found, context.clone()])
            })
        };
        let context = in_scope_of(nil());
        let plan = |parts: [&Node; 5]| node(symbol!("{<-}"), parts.map(Node::clone).into());
        let whole = plan([label, trigger, &context, condition, body]);
        if self.inner.is_empty() && !is_event {
            return whole;
        }

        *names += 1;
        let mut name = format!("{SCOPE}{names}");
        name.extend(self.inner.iter().any(|it| is_for_event(&it.plan)).then_some(FOR_EVENTS));
        let (name, variables) = (Symbol::intern(&name), variables(&whole));
        let scopes = [outer, &[node(name.clone(), variables.clone())]].concat();
        let inner: Vec<Node> =
            self.inner.into_iter().map(|nest| nest.flatten(&scopes, names, plans)).collect();
        plans.extend(inner);
        let goal = node(name, [vec![owner.clone(), list(scopes)], variables].concat());
        let (posted, always) =
            (node(symbol!("{+!}"), vec![goal.clone()]), node(symbol!("true"), vec![]));
        plans.push(plan([&nil(), &posted, &always, condition, body]));
        let enter = node(symbol!("{!}"), vec![goal]);
        if is_event {
            let offer = node(symbol!(SUBPLAN), vec![trigger.clone(), variable("Intention")]);
            let join = node(symbol!(".ends_with"), vec![owner.clone()]);
            let (offered, body) = (
                node(symbol!("{+!}"), vec![offer]),
                node(symbol!("{;}"), vec![join, enter.clone()]),
            );
            plans.push(plan([label, &offered, &in_scope_of(variable("Intention")), &nil(), &body]));
        }
        plan([label, trigger, &context, &nil(), &enter])
    }
}

fn is_for_event(plan: &Node) -> bool {
    matches!(plan.form().1, [_, trigger, ..] if matches!(trigger.form().0, "{+}" | "{-}"))
}

/// The variables that the source names, each once.
fn variables(plan: &Node) -> Vec<Node> {
    let mut named = indexmap::IndexMap::new();
    plan.walk(&mut |node| match &node.kind {
        Kind::Variable(name, 0) if name != "_" => drop(named.entry(name).or_insert(node)),
        _ => {}
    });
    named.into_values().cloned().collect()
}
