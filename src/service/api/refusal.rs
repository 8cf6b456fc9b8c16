//! Every way in which a request can be turned down, as a status and a JSON body.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, StoreError};

/// A message may quote the request, so it is cut to this length.
const MAX_MESSAGE_BYTES: usize = 4_000;

pub type Answer<T = HttpResponse> = Result<T, Refusal>;

/// Why a request was not carried out.
#[derive(Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    error: Cause,
    /// What is wrong, for a person.
    message: String,
}

/// What is wrong, for a program.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    SlowRequest,
    KeyReused,
    EpisodeClosed,
    TooLarge,
    NotJson,
    Overloaded,
    TooManyBeliefs,
    Unavailable,
    Timeout,
}

impl Cause {
    pub fn because(self, message: impl ToString) -> Refusal {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Refusal { error: self, message }
    }
}

impl Refusal {
    pub fn is(&self, cause: Cause) -> bool {
        self.error == cause
    }
}

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        match self.error {
            Cause::BadRequest => StatusCode::BAD_REQUEST,
            Cause::Unauthorized => StatusCode::UNAUTHORIZED,
            Cause::Forbidden => StatusCode::FORBIDDEN,
            Cause::NotFound => StatusCode::NOT_FOUND,
            Cause::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Cause::SlowRequest => StatusCode::REQUEST_TIMEOUT,
            Cause::KeyReused | Cause::EpisodeClosed => StatusCode::CONFLICT,
            Cause::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Cause::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Cause::Overloaded | Cause::TooManyBeliefs => StatusCode::TOO_MANY_REQUESTS,
            Cause::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Cause::Timeout => StatusCode::GATEWAY_TIMEOUT,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        match self.error {
            Cause::Unauthorized => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            Cause::Overloaded | Cause::Unavailable => {
                response.insert_header((header::RETRY_AFTER, "1"))
            }
            _ => &mut response,
        }
        .json(self)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let cause = match error {
            Error::Invalid(_) | Error::Failed(_) | Error::Refused(_) => Cause::BadRequest,
            Error::NoSuchAgent(_)
            | Error::NoSuchGoal(_)
            | Error::NoSuchPlan(_)
            | Error::NoSuchEpisode(_) => Cause::NotFound,
            Error::KeyReused { .. } => Cause::KeyReused,
            Error::EpisodeClosed { .. } => Cause::EpisodeClosed,
            Error::Overloaded(_) | Error::Store(StoreError::Behind) => Cause::Overloaded,
            _ => Cause::Unavailable,
        };
        cause.because(error)
    }
}
