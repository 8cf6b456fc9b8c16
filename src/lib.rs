//! BDI agents that learn which of their plans work.

pub mod learning;
pub mod term;
