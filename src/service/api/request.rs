//! The parts of a request that many routes share: its agent, its body and its page.

use std::future::{Ready, ready};
use std::time::Duration;

use actix_web::http::Method;
use actix_web::{FromRequest, HttpRequest, dev, web};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;
use utoipa::{IntoParams, ToSchema};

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
#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Agent {
    /// The agent's name.
    #[param(value_type = String, example = "controller")]
    name: AgentHandle,
    /// A look at an agent passes by its inbox, and so needs a bound of its own.
    #[param(ignore, value_type = String)]
    _place: Option<OwnedSemaphorePermit>,
}

impl FromRequest for Agent {
    type Error = Refusal;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let api = Api::of(request);
        let find = || {
            let name = api.agents.agent(request.match_info().query("name"))?;
            let place = (request.method() == Method::GET).then(|| api.reads.take(1));
            Ok(Self { name, _place: place.transpose()? })
        };
        ready(find())
    }
}

impl std::ops::Deref for Agent {
    type Target = AgentHandle;

    fn deref(&self) -> &AgentHandle {
        &self.name
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// How many to pass over.
    pub offset: Option<usize>,
    /// The most to give.
    #[param(minimum = 1)]
    pub limit: Option<usize>,
}

impl Paging {
    /// The offset, and the limit within `most`.
    pub fn up_to(&self, most: usize) -> Answer<(usize, usize)> {
        match self.limit.unwrap_or(most) {
            0 => Err(Cause::BadRequest.because("`limit` must be at least 1")),
            limit => Ok((self.offset.unwrap_or(0), limit.min(most))),
        }
    }

    /// Its part of a whole list.
    pub fn cut<T>(
        &self,
        all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Answer<(Vec<T>, Position)> {
        let all = all.into_iter();
        let ((offset, limit), total) = (self.up_to(usize::MAX)?, all.len());
        let page: Vec<T> = all.skip(offset).take(limit).collect();
        let position = Position::after(offset, page.len(), total);
        Ok((page, position))
    }
}

/// Where a page lies in its list.
#[derive(Serialize, ToSchema)]
pub struct Position {
    /// The length of the whole list.
    total: usize,
    /// The `offset` of the next page, if there is one.
    next: Option<usize>,
}

impl Position {
    pub fn after(offset: usize, given: usize, total: usize) -> Self {
        Self { total, next: Some(offset + given).filter(|next| *next < total) }
    }
}

/// Reads a body, within its limits of size and time.
pub async fn bytes(payload: web::Payload) -> Answer<web::Bytes> {
    tokio::time::timeout(BODY_DEADLINE, payload.to_bytes_limited(MAX_BODY_BYTES))
        .await
        .map_err(|_| {
            Cause::SlowRequest.because(format!("no whole body came in {BODY_DEADLINE:?}"))
        })?
        .map_err(|_| Cause::TooLarge.because(format!("a body may have {MAX_BODY_BYTES} bytes")))?
        .map_err(|error| Cause::BadRequest.because(error))
}

/// Reads a JSON body. A mistake is answered with `example`.
pub async fn body<T: DeserializeOwned>(payload: web::Payload, example: &str) -> Answer<T> {
    let bytes = bytes(payload).await?;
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
