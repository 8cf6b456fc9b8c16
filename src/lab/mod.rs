//! Trying deployments out: experiments, which compare variants over many seeds, and soaks.

mod statistics;

mod experiment;

mod schema;

mod soak;

pub use experiment::{Experiment, MAX_SEEDS};
pub use schema::schema;
pub use soak::{FaultKind, Limits, Report, Soak};
