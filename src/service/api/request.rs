//! The parts of a request that many routes share: its agent, its body and its page.

use std::future::{Ready, ready};
use std::time::Duration;

use actix_web::{FromRequest, HttpRequest, dev, web};
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::refusal::{Answer, Cause, Refusal};
use crate::Error;

/// Room for a term of the largest size, and little more.
const MAX_BODY_BYTES: usize = 64 << 10;
/// How long a client may take to send its body.
const BODY_DEADLINE: Duration = Duration::from_secs(10);
/// How long an agent may take over anything but a goal.
const AGENT_DEADLINE: Duration = Duration::from_secs(10);

/// The agent that the path names.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Agent {
    /// The agent's name.
    #[param(example = "controller")]
    pub name: String,
}

pub struct IdempotencyKey(pub Option<String>);

impl FromRequest for IdempotencyKey {
    type Error = Refusal;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let key = request.headers().get("idempotency-key").map(|key| key.to_str().map(Into::into));
        let not_ascii = |_| Cause::BadRequest.because("an idempotency key must be ASCII");
        ready(key.transpose().map(Self).map_err(not_ascii))
    }
}

#[derive(Serialize, Deserialize, IntoParams)]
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

/// What a request's body can be.
pub trait Example: DeserializeOwned + 'static {
    /// Shown with a mistake.
    const EXAMPLE: &str;
}

/// A JSON body, read within its limits of size and time.
pub struct Body<T>(pub T);

impl<T: Example> FromRequest for Body<T> {
    type Error = Refusal;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        let payload = web::Payload::from_request(request, payload).into_inner();
        Box::pin(async move {
            let payload = payload.map_err(|error| Cause::BadRequest.because(error))?;
            let slow =
                |_| Cause::SlowRequest.because(format!("no whole body came in {BODY_DEADLINE:?}"));
            let large =
                |_| Cause::TooLarge.because(format!("a body may have {MAX_BODY_BYTES} bytes"));
            let bytes =
                tokio::time::timeout(BODY_DEADLINE, payload.to_bytes_limited(MAX_BODY_BYTES));
            let bytes = bytes.await.map_err(slow)?.map_err(large)?;
            let bytes = bytes.map_err(|error| Cause::BadRequest.because(error))?;
            let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            serde_json::from_slice(json).map(Self).map_err(|error| {
                Cause::BadRequest.because(format!("expected JSON such as {}: {error}", T::EXAMPLE))
            })
        })
    }
}

/// Waits for an agent's answer, but not for ever.
pub async fn within_deadline<T>(answer: impl Future<Output = Result<T, Error>>) -> Answer<T> {
    let late = |_| {
        Cause::Timeout.because(format!(
            "the agent did not answer in {AGENT_DEADLINE:?}; it may yet carry out the request"
        ))
    };
    Ok(tokio::time::timeout(AGENT_DEADLINE, answer).await.map_err(late)??)
}
