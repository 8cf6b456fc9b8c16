//! The integration tests, as one binary so that they link once.

mod support;

mod goals;
mod semantics;
mod thresholds;
