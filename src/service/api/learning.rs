//! What an agent has learnt, and how it has chosen.

use serde::Serialize;
use utoipa::ToSchema;

use super::call::Reply;
use super::refusal::Answer;
use super::request::{Agent, Paging, Position, within_deadline};
use crate::AgentHandle;
use crate::agent::PlanOutline;
use crate::learning::threshold::ThresholdReport;
use crate::runtime::Query;

#[derive(Serialize, ToSchema)]
pub struct Rules {
    rules: Vec<Rule>,
    #[serde(flatten)]
    position: Position,
    /// The values that the program's thresholds have come to.
    thresholds: Vec<ThresholdReport>,
}

/// One thing learnt about a plan, in the program's own variable names.
#[derive(Serialize, ToSchema)]
struct Rule {
    /// The whole rule as a sentence.
    text: String,
    plan: String,
    /// What it says of the plan, such as `works`, `fails` or `is suspected of failing`.
    verdict: &'static str,
    /// The tests that must all hold; none if it holds everywhere.
    when: Vec<String>,
    successes: u64,
    failures: u64,
    /// The episode from which the evidence dates.
    since_episode: u64,
    /// The mean cost of those episodes, failures included, if they have a failure cost.
    cost: Option<f64>,
}

/// What an agent has learnt, most telling first.
#[utoipa::path(get, path = "/v1/agents/{name}/rules", params(Agent, Paging),
    responses((status = OK, description = "The rules", body = Rules)))]
pub async fn rules(agent: &AgentHandle, paging: Paging) -> Answer<Rules> {
    let (rules, position) = paging.cut(within_deadline(agent.rules()).await?)?;
    let show = |rule: crate::learning::Rule| Rule {
        text: rule.to_string(),
        verdict: rule.verdict().0,
        plan: rule.plan,
        when: rule.when,
        successes: rule.successes,
        failures: rule.failures,
        since_episode: rule.since_episode,
        cost: rule.cost,
    };
    let thresholds = within_deadline(agent.thresholds()).await?;
    Ok(Rules { rules: rules.into_iter().map(show).collect(), position, thresholds })
}

#[derive(Serialize, ToSchema)]
pub struct Plans {
    plans: Vec<Plan>,
}

#[derive(Serialize, ToSchema)]
struct Plan {
    #[serde(flatten)]
    outline: PlanOutline,
    /// Absent until the learner has seen the plan tried.
    learnt: Option<Learnt>,
}

#[derive(Serialize, ToSchema)]
struct Learnt {
    /// How far the learner trusts what it knows of the plan, from 0 to 1.
    confidence: f64,
    tree_nodes: usize,
    /// How often the learner has noticed that the plan's world changed.
    changes: u64,
    /// The share of its recent runs that succeeded, under a policy that keeps it.
    success: Option<f64>,
    /// The mean cost of the recent episodes that it ran in, if they have a failure cost.
    cost: Option<f64>,
}

/// An agent's plans, as the nodes of its goal-plan tree, with the state of learning for each.
#[utoipa::path(get, path = "/v1/agents/{name}/plans", params(Agent),
    responses((status = OK, description = "The plans, in order", body = Plans)))]
pub async fn plans(agent: &AgentHandle) -> Answer<Plans> {
    let outlines = within_deadline(agent.query(Query::Outline)).await?;
    let reports = within_deadline(agent.plans()).await?;
    let by_label: std::collections::HashMap<_, _> =
        reports.iter().map(|report| (&report.plan, report)).collect();
    let plan = |outline: PlanOutline| {
        let report = outline.plan.as_ref().and_then(|label| by_label.get(label));
        let learnt = report.map(|report| Learnt {
            confidence: report.confidence,
            tree_nodes: report.tree_nodes,
            changes: report.changes,
            success: report.success,
            cost: report.cost,
        });
        Plan { outline, learnt }
    };
    Ok(Plans { plans: outlines.into_iter().map(plan).collect() })
}

#[derive(Serialize, ToSchema)]
pub struct Decisions {
    decisions: Vec<crate::Decision>,
}

/// The learned choices of an agent's last few episodes, oldest first, with every option's weight.
#[utoipa::path(get, path = "/v1/agents/{name}/decisions", params(Agent),
    responses((status = OK, description = "The decisions", body = Decisions)))]
pub async fn decisions(agent: &AgentHandle) -> Answer<Decisions> {
    Ok(Decisions { decisions: within_deadline(agent.decisions()).await? })
}

/// Forgets, for good, all that has been learnt about one plan.
#[utoipa::path(delete, path = "/v1/agents/{name}/plans/{plan}/learning",
    params(Agent, ("plan" = String, Path, description = "The plan's label.", example = "execute")),
    responses((status = NO_CONTENT, description = "It is forgotten")))]
pub async fn reset(agent: &AgentHandle, plan: &str) -> Answer<Reply> {
    within_deadline(agent.reset_learning(plan)).await?;
    Ok(Reply::Empty)
}
