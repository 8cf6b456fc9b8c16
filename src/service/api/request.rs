//! The parts of a request that many routes share: its agent, its body and its page.

use std::future::{Ready, ready};
use std::time::Duration;

use actix_web::{FromRequest, HttpRequest, dev, web};
use serde::de::DeserializeOwned;

use super::Api;
use super::refusal::{Answer, Cause, Refusal};
use crate::{AgentHandle, Error};

/// Room for a term of the largest size, and little more.
const MAX_BODY_BYTES: usize = 64 << 10;
/// How long a client may take to send its body.
const BODY_DEADLINE: Duration = Duration::from_secs(10);
/// How long an agent may take over anything but a goal.
const AGENT_DEADLINE: Duration = Duration::from_secs(10);

/// The agent that the path names.
pub struct Agent(pub AgentHandle);

impl FromRequest for Agent {
    type Error = Refusal;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let name = request.match_info().query("name");
        ready(Api::of(request).agents.agent(name).map(Self).map_err(Refusal::from))
    }
}

/// Reads a JSON body. A mistake is answered with `example`.
pub async fn body<T: DeserializeOwned>(payload: web::Payload, example: &str) -> Answer<T> {
    let bytes = tokio::time::timeout(BODY_DEADLINE, payload.to_bytes_limited(MAX_BODY_BYTES))
        .await
        .map_err(|_| {
            Cause::SlowRequest.because(format!("no whole body came in {BODY_DEADLINE:?}"))
        })?
        .map_err(|_| Cause::TooLarge.because(format!("a body may have {MAX_BODY_BYTES} bytes")))?
        .map_err(|error| Cause::BadRequest.because(error))?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map_err(
        |error| Cause::BadRequest.because(format!("expected JSON such as {example}: {error}")),
    )
}

/// Waits for an agent's answer, but not for ever.
pub async fn promptly<T>(answer: impl Future<Output = Result<T, Error>>) -> Answer<T> {
    let late = |_| {
        Cause::Timeout.because(format!(
            "the agent did not answer in {AGENT_DEADLINE:?}; it may yet carry out the request"
        ))
    };
    Ok(tokio::time::timeout(AGENT_DEADLINE, answer).await.map_err(late)??)
}
