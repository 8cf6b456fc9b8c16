//! Experiments: variants of a deployment, run over many seeds and compared.

mod experiment;
mod html;
mod plot;
mod report;
mod results;
mod schema;
mod significance;
mod soak;
mod statistics;
mod study;

pub use experiment::{Experiment, MAX_SEEDS};
pub use schema::schema;
pub use soak::{FaultKind, Limits, Report, Soak};
