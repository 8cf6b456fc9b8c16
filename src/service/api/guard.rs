//! Who may call. With a token, whoever holds it. Without one, the programs on this machine, but
//! not another site's page in the operator's browser.

use std::net::SocketAddr;
use std::path::Path;

use actix_web::dev::RequestHead;
use actix_web::http::uri::Authority;
use actix_web::http::{Method, header};

use super::refusal::{Answer, Cause};
use crate::Error;
use crate::world::{Token, is_loopback};

const TOKEN_VARIABLE: &str = "CONATUS_TOKEN";
/// They tell nothing about the deployment, and those who ask for them cannot send a token.
const OPEN_PATHS: [&str; 3] = ["/", "/healthz", "/readyz"];

#[derive(Clone)]
pub struct Guard {
    token: Option<Token>,
}

impl Guard {
    /// Takes the token from the environment, or else from the file. Only loopback can do without.
    pub fn new(listen: SocketAddr, token_file: Option<&Path>) -> Result<Self, Error> {
        let token = Token::find(TOKEN_VARIABLE, token_file)?;
        if token.is_none() && !is_loopback(listen.ip()) {
            return Err(Error::Start(format!(
                "other machines can reach {listen}, so the API needs a token: set \
                 {TOKEN_VARIABLE}, or `token_file` under [service]"
            )));
        }
        Ok(Self { token })
    }

    pub fn admit(&self, request: &RequestHead) -> Answer<()> {
        if OPEN_PATHS.contains(&request.uri.path()) {
            return Ok(());
        }
        match &self.token {
            // A browser never adds a bearer token by itself, so no other site can borrow it.
            Some(token) => check_token(request, token)?,
            None => check_site(request)?,
        }
        check_content_type(request)
    }
}

/// A header that is not text counts as present and empty, which no check accepts.
fn text(request: &RequestHead, name: header::HeaderName) -> Option<&str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn check_token(request: &RequestHead, token: &Token) -> Answer<()> {
    match text(request, header::AUTHORIZATION).and_then(|value| value.split_once(' ')) {
        Some((scheme, given))
            if scheme.eq_ignore_ascii_case("bearer") && token.matches(given.trim()) =>
        {
            Ok(())
        }
        _ => Err(Cause::Unauthorized
            .because("send this service's token as `Authorization: Bearer TOKEN`")),
    }
}

fn check_site(request: &RequestHead) -> Answer<()> {
    let host = text(request, header::HOST);
    // A site can point its own name at 127.0.0.1, but its requests still carry that name.
    if host.is_some_and(|host| !names_loopback(host)) {
        return Err(Cause::Forbidden.because(
            "without a token, the service answers only to localhost and loopback addresses",
        ));
    }
    let other_origin = text(request, header::ORIGIN)
        .is_some_and(|origin| host.is_none() || origin.strip_prefix("http://") != host);
    let other_site = text(request, header::HeaderName::from_static("sec-fetch-site"))
        .is_some_and(|site| !matches!(site, "same-origin" | "none"));
    if other_origin || other_site {
        return Err(Cause::Forbidden.because("another site's page may not call this service"));
    }
    Ok(())
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    })
}

/// A form in a browser that sends no `Origin` can spell JSON only as plain text or as multipart.
/// What `curl -d` claims to send is let through, since a form would escape its braces.
fn check_content_type(request: &RequestHead) -> Answer<()> {
    let claimed = text(request, header::CONTENT_TYPE).filter(|_| request.method != Method::GET);
    let Some(essence) = claimed.and_then(|claimed| claimed.split(';').next()) else {
        return Ok(());
    };
    let accepted = ["application/json", "application/x-www-form-urlencoded"];
    if accepted.iter().any(|accepted| essence.trim().eq_ignore_ascii_case(accepted)) {
        return Ok(());
    }
    Err(Cause::NotJson.because("send the body with `Content-Type: application/json`"))
}
