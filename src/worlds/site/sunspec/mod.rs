//! Real batteries and meters, over SunSpec on Modbus TCP.
//!
//! Nothing is written unless a battery's settings say `live = true`.

mod battery;
mod control;
mod declared;
mod link;
mod meter;
mod owner;
mod points;
#[cfg(feature = "cli")]
pub mod probe;
#[cfg(test)]
mod tests;
mod writes;

pub use battery::{Battery, BatterySettings};
pub use meter::{GridMeter, MeterSettings};
pub use owner::OwnerSettings;
