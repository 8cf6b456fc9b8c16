//! The secret that the two ends of a link share.

use std::net::SocketAddr;
use std::path::Path;

use crate::Error;
use crate::world::{Token, is_loopback};

const VARIABLE: &str = "CONATUS_LINK_TOKEN";

/// The token from the environment, or else from the file. Only loopback can do without one.
pub fn token_for(address: &str, file: Option<&Path>) -> Result<Option<Token>, Error> {
    let token = Token::find(VARIABLE, file)?;
    if token.is_none() && !names_loopback(address) {
        return Err(Error::Start(format!(
            "{address} is not a loopback address, so the link needs a token: set {VARIABLE}, or \
             give a token file"
        )));
    }
    Ok(token)
}

fn names_loopback(address: &str) -> bool {
    address.parse().is_ok_and(|address: SocketAddr| is_loopback(address.ip()))
        || address.rsplit_once(':').is_some_and(|(host, _)| host.eq_ignore_ascii_case("localhost"))
}

#[test]
fn only_loopback_does_without_a_token() {
    assert!(["127.0.0.1:1", "[::1]:1", "LocalHost:1"].into_iter().all(names_loopback));
    assert!(!["0.0.0.0:1", "[::]:1", "localhost.invalid:1"].into_iter().any(names_loopback));
}
