//! The deployment's world: how it stands, and the faults that can be put into a simulated one.

use actix_web::web::{Data, Json, Payload};
use serde_json::Value;

use super::Api;
use super::refusal::{Answer, Cause};
use super::request::{body, promptly};

/// The world's true state, under the name of its section in the deployment; `{}` if there is none.
#[utoipa::path(get, path = "/v1/world", operation_id = "world",
    responses((status = OK, description = "The state", body = Object)))]
pub async fn state(api: Data<Api>) -> Json<Value> {
    Json(api.world.as_ref().map_or_else(|| serde_json::json!({}), |world| world.state()))
}

/// Makes a change now, written as in the world's schedule. No agent is told.
#[utoipa::path(post, path = "/v1/world/changes",
    request_body(content = Object, example = json!({"change": "dead", "module": 2})),
    responses((status = OK, description = "The state after the change", body = Object)))]
pub async fn change(api: Data<Api>, payload: Payload) -> Answer<Json<Value>> {
    let none = || Cause::NotFound.because("this deployment has no world to change");
    let world = api.world.as_ref().ok_or_else(none)?;
    let change = body(payload, r#"{"change": "dead", "module": 2}"#).await?;
    let made = promptly(async { Ok(world.inject(Value::Object(change)).await) }).await?;
    made.map_err(|mistake| Cause::BadRequest.because(mistake))?;
    Ok(Json(world.state()))
}
