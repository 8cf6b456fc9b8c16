//! Sub-plans, rewritten as ordinary plans.
//!
//! The body of a plan with sub-plans moves into a goal of its own, `#scopeN(Owner, Scopes, Variables)`.
//! Each sub-plan's context then starts with `.in_scope`, which finds that goal on a stack and takes
//! the variables from it. A sub-plan for an event runs as another intention, so its body moves too,
//! and `Owner` says which plan it belongs to.

use super::syntax::{Kind, Node};
use crate::term::{Symbol, symbol};

/// How the name of a scope's goal starts. No program can spell it by accident.
pub const SCOPE: &str = "#scope";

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

        let is_event = !outer.is_empty() && matches!(trigger.form().0, "{+}" | "{-}");
        let variable = Node { span: span.clone(), kind: Kind::Variable("Owner".into(), 1) };
        let owner = if is_event { variable } else { nil() };
        let context = outer.last().map_or(context.clone(), |scope| {
            let found = node(symbol!(".in_scope"), vec![scope.clone(), owner.clone()]);
            node(symbol!("&"), vec![found, context.clone()])
        });
        let plan = |parts: [&Node; 5]| node(symbol!("{<-}"), parts.map(Node::clone).into());
        let whole = plan([label, trigger, &context, condition, body]);
        if self.inner.is_empty() && !is_event {
            return whole;
        }

        *names += 1;
        let (name, variables) = (Symbol::intern(&format!("{SCOPE}{names}")), variables(&whole));
        let scopes = [outer, &[node(name.clone(), variables.clone())]].concat();
        let inner: Vec<Node> =
            self.inner.into_iter().map(|nest| nest.flatten(&scopes, names, plans)).collect();
        plans.extend(inner);
        let goal = node(name, [vec![owner, list(scopes)], variables].concat());
        let (posted, always) =
            (node(symbol!("{+!}"), vec![goal.clone()]), node(symbol!("true"), vec![]));
        plans.push(plan([&nil(), &posted, &always, condition, body]));
        plan([label, trigger, &context, &nil(), &node(symbol!("{!}"), vec![goal])])
    }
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
