//! The deployment's worlds: how they stand, and the faults that can be put into a simulated one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::IntoParams;

use super::Api;
use super::refusal::{Answer, Cause};
use super::request::{Example, within_deadline};

/// The true state of each world, under its name; `{}` if there is none.
#[utoipa::path(get, path = "/v1/world", operation_id = "world",
    responses((status = OK, description = "The states", body = Object)))]
pub fn state(api: &Api) -> Map<String, Value> {
    api.worlds.iter().map(|it| (it.deployed.name().into(), it.running.state())).collect()
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// The world's name, if the deployment has several.
    world: Option<String>,
}

pub type Change = Map<String, Value>;

impl Example for Change {
    const EXAMPLE: &str = r#"{"change": "dead", "module": 2}"#;
}

/// Makes a change now, written as in the world's schedule. No agent is told.
#[utoipa::path(post, path = "/v1/world/changes", params(Target),
    request_body(content = Object, example = json!({"change": "dead", "module": 2})),
    responses((status = OK, description = "The states after the change", body = Object)))]
pub async fn change(api: &Api, target: Target, change: Change) -> Answer<Map<String, Value>> {
    let world = match (target.world, &api.worlds[..]) {
        (_, []) => return Err(Cause::NotFound.because("this deployment has no world to change")),
        (None, [only]) => only,
        (name, all) => {
            all.iter().find(|it| name.as_deref() == Some(it.deployed.name())).ok_or_else(|| {
                let cause = if name.is_some() { Cause::NotFound } else { Cause::BadRequest };
                let names = Vec::from_iter(all.iter().map(|it| it.deployed.name())).join(", ");
                cause.because(format!("give `?world=` with one of these: {names}"))
            })?
        }
    };
    let made =
        within_deadline(async { Ok(world.running.inject(Value::Object(change)).await) }).await?;
    made.map_err(|mistake| Cause::BadRequest.because(mistake))?;
    Ok(state(api))
}
