//! Experiments: variants of a deployment, run over many seeds and compared.

mod experiment;
mod html;
mod plot;
mod report;
mod results;

pub use experiment::Experiment;
