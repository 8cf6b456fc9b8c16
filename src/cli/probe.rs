//! `conatus probe`

use std::process::ExitCode;
use std::time::Duration;

use anstream::print;

use super::Exit;
use crate::worlds::site::sunspec::{Battery, BatterySettings, probe};

#[derive(clap::Args)]
pub struct Options {
    /// The device's host and port, such as inverter:502
    address: String,
    /// Its Modbus unit id
    #[arg(long, default_value_t = 1)]
    unit: u8,
    /// Write to it: command a tenth of its power, check the sign, the scale and the reversion, and put its settings back
    #[arg(long)]
    exercise: bool,
    /// How many seconds it gets to follow a command
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=120))]
    settle_s: u64,
    /// It takes a positive setpoint to mean charge
    #[arg(long)]
    invert_setpoint: bool,
    /// It reports charging as positive power
    #[arg(long)]
    invert_power: bool,
}

impl Options {
    pub fn run(self) -> Exit {
        let Self { address, unit, exercise, settle_s, invert_setpoint, invert_power } = self;
        let settings = BatterySettings {
            unit,
            live: exercise,
            invert_setpoint,
            invert_power,
            ..BatterySettings::new(address)
        };
        let mut device = Battery::new(settings)?;
        actix::System::new().block_on(async {
            print!("{}", probe::list(&mut device).await?);
            if !exercise {
                return Ok(ExitCode::SUCCESS);
            }
            let findings = probe::exercise(&mut device, Duration::from_secs(settle_s)).await?;
            print!("\n{findings}");
            Ok(if findings.problems().is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        })
    }
}
