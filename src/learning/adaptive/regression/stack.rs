//! Stacking: recursive least squares learns how to combine the other estimates.

use std::array::from_fn;

pub const INPUTS: usize = 10;
/// How many rows it takes to move the weights from their first values.
const PRIOR_ROWS: f64 = 16.0;

pub type Inputs = [f32; INPUTS];

pub struct Stack {
    pub weights: Inputs,
    covariance: [[f64; INPUTS]; INPUTS],
}

impl Default for Stack {
    /// It starts from the mean of the first two inputs.
    fn default() -> Self {
        let covariance = from_fn(|row| from_fn(|column| f64::from(row == column) / PRIOR_ROWS));
        Self { weights: from_fn(|input| if input < 2 { 0.5 } else { 0.0 }), covariance }
    }
}

impl Stack {
    /// Updates the weights from an error. They may drift by their prior spread in `memory` rows.
    pub fn correct(&mut self, inputs: Inputs, error: f32, memory: f64) {
        let inputs = inputs.map(f64::from);
        let dot = |row: &[f64; INPUTS]| row.iter().zip(inputs).map(|(a, b)| a * b).sum::<f64>();
        let gain = self.covariance.each_ref().map(dot);
        let precision = (1.0 + dot(&gain)).recip();
        for (index, row) in self.covariance.iter_mut().enumerate() {
            self.weights[index] += (gain[index] * precision) as f32 * error;
            row.iter_mut()
                .zip(gain)
                .for_each(|(cell, other)| *cell -= gain[index] * precision * other);
            row[index] += (PRIOR_ROWS.recip() - row[index]).max(0.0) / memory;
        }
    }
}
