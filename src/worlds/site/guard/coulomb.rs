//! Judging a module by how far its charge moves.

/// Many devices give their charge only in whole percent.
const RESOLUTION: f64 = 0.01;
/// The part of the commanded energy that shows in the charge of the least efficient healthy module.
const LEAST_MOVE: f64 = 0.85;

/// Commanded and observed falls in charge, since the last judgement.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CoulombCount {
    commanded: f64,
    observed: f64,
}

impl CoulombCount {
    /// Adds one interval. Gives delivered over commanded energy, once the resolution leaves no doubt.
    pub fn add(&mut self, commanded: f64, observed: f64) -> Option<f64> {
        if commanded * self.commanded <= 0.0 {
            *self = Self::default();
        }
        self.commanded += commanded;
        self.observed += observed;
        let (expected, moved) = (self.commanded.abs(), self.observed * self.commanded.signum());
        let delivery = if expected < 2.0 * RESOLUTION {
            None
        } else if moved >= LEAST_MOVE * expected {
            Some(1.0)
        } else {
            (moved + RESOLUTION < LEAST_MOVE * expected).then_some(moved / expected)
        };
        delivery.inspect(|_| *self = Self::default())
    }
}
