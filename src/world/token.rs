//! A secret that a caller must show, on a link or to the HTTP API.

use std::net::IpAddr;
use std::path::Path;

use subtle::ConstantTimeEq;

use crate::Error;
use crate::runtime::read_text;

/// Nothing slows down guessing, so a token must be too long to guess.
const MIN_TOKEN_BYTES: usize = 16;
/// Only so that a wrong file, or one without end, is refused.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A secret from an environment variable or a file.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The token in this environment variable, or else in the file.
    pub fn find(variable: &str, file: Option<&Path>) -> Result<Option<Self>, Error> {
        match std::env::var_os(variable) {
            Some(text) => Self::new(&text.to_string_lossy()).map(Some),
            None => file.map(Self::read).transpose(),
        }
    }

    /// The token in this file.
    pub fn read(file: &Path) -> Result<Self, Error> {
        Self::new(&read_text(file, MAX_FILE_BYTES)?)
    }

    fn new(text: &str) -> Result<Self, Error> {
        let token = text.trim_start_matches('\u{feff}').trim();
        // As in a shell script or an .env file. Taken as written, it would lock every caller out.
        if token.starts_with(['"', '\'']) || token.contains("_TOKEN=") {
            let rule = "the token must stand alone, with no quotes and no `NAME=` before it";
            return Err(Error::Start(rule.into()));
        }
        if token.len() < MIN_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Start(format!(
                "the token must be at least {MIN_TOKEN_BYTES} ASCII characters, with no spaces; \
                 `openssl rand -hex 16` makes one"
            )));
        }
        Ok(Self(token.into()))
    }

    /// It takes as long however much of the token is right.
    pub fn matches(&self, given: &str) -> bool {
        given.as_bytes().ct_eq(self.0.as_bytes()).into()
    }

    /// Its text, to send to whoever checks it.
    pub fn reveal(&self) -> String {
        self.0.clone()
    }
}

/// Whether only this machine can reach an address, so that it needs no token.
pub fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}
