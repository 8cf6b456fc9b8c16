//! The calls that a simulated soak makes on the runtime.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::{AgentHandle, Builder, Error, Fault, Term};

pub type Answer<T> = BoxFuture<'static, Result<T, Error>>;

/// Tests of the soak itself change these calls, to show that each of its checks can fail.
pub trait Client: Send + Sync {
    fn configure(&self, builder: Builder) -> Builder {
        builder
    }

    fn achieve(&self, agent: AgentHandle, goal: Term) -> Answer<Term> {
        async move { agent.achieve(goal).await }.boxed()
    }

    fn post(&self, agent: AgentHandle, goal: Term, key: String) -> Answer<String> {
        async move { agent.post(goal, Some(&key)).await }.boxed()
    }

    fn outcome(&self, agent: AgentHandle, key: String) -> Answer<Term> {
        async move { agent.outcome(&key).await }.boxed()
    }

    fn believe(&self, agent: AgentHandle, belief: Term) -> Answer<()> {
        async move { agent.believe(belief).await }.boxed()
    }

    fn inject(&self, agent: &AgentHandle, fault: Fault) {
        drop(agent.inject(fault));
    }
}

pub struct Direct;

impl Client for Direct {}
