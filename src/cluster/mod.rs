//! One deployment on several nodes, over NATS JetStream.
//!
//! The agents are divided into shards by name (`layout`). A `node` renews its place in the lease
//! `table`, and runs each shard that the table gives it as a runtime of its own (`ownership`), whose
//! store is a fenced `log`. Messages between shards are `mail`, and requests for another node are
//! `calls`. `docs/cluster.md` states the guarantees.

mod calls;
mod layout;
mod log;
mod mail;
mod meters;
mod nats;
mod node;
mod ownership;
mod table;
#[cfg(test)]
mod tests;
mod transfer;

use std::path::PathBuf;

pub use calls::{Service, Unanswered};
pub use layout::{Layout, Shard};
pub use node::{Membership, Node};
pub use transfer::{gather, scatter};

/// How to reach a cluster.
pub struct Settings {
    pub servers: Vec<String>,
    /// Keeps this deployment apart from others on the same servers. It is safe in a subject.
    pub name: String,
    /// Whether all agents stay on one node even though they have no world.
    pub together: bool,
    pub credentials: Option<PathBuf>,
    /// The certificates that the servers' own must be signed by.
    pub authority: Option<PathBuf>,
    /// This node's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// What went wrong in talking to NATS. It is only ever shown.
type NatsError = async_nats::Error;
