//! Experiments: variants of a deployment, run over many seeds and compared.

mod experiment;
mod html;
mod plot;
mod report;
mod results;
mod significance;
mod statistics;
mod study;
mod soak;

pub use experiment::Experiment;
pub use soak::{FaultKind, Limits, Report, Soak};
