//! Commissioning: what a device offers, and whether it does as it is told.

use std::fmt;
use std::time::Duration;

use tokio::time::sleep;

use super::Battery;
use super::control::Control;
use super::meter::grid_power_w;
use crate::worlds::site::{
    Availability, ChargeWindow, Command, Device, DeviceError, Direction, Reading,
};

/// The test asks for this fraction of the limit, so that even a tenfold error in scale stays within it.
const TEST_FRACTION: f64 = 0.1;
/// A response within this fraction of the command is right.
const TOLERANCE: f64 = 0.2;
/// A smaller fraction of the command than this is no response at all.
const NO_RESPONSE: f64 = 0.05;
/// The longest wait for a response, which bounds how long a test moves power.
const MAX_SETTLE: Duration = Duration::from_secs(120);

/// What a device offers. Printing it gives the report.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// Its maker, model, version and serial number.
    pub identity: [String; 4],
    /// The ids of its models, in order.
    pub models: Vec<u16>,
    /// What it reads as a battery.
    pub reading: Reading,
    /// What it reads as a meter.
    pub grid_w: Option<f64>,
    /// How it would be commanded.
    pub control: Option<&'static str>,
    /// Whether that way has a reversion timer.
    pub has_timer: bool,
}

/// Lists what a battery or meter offers. It writes nothing.
pub async fn list(device: &mut Battery) -> Result<Capabilities, DeviceError> {
    let registers = device.registers().await?;
    let control = Control::of(&registers);
    Ok(Capabilities {
        identity: registers.identity(),
        models: device.link.model_ids(),
        reading: device.reading(&registers, 0.0),
        grid_w: grid_power_w(&mut device.link).await?,
        control: control.map(|control| match control {
            Control::Watts => "model 704, in watts",
            Control::Percent(_) => "model 704, in percent",
            Control::Storage(_) => "model 124",
        }),
        has_timer: control.is_some_and(|control| registers.get(control.timer()).is_some()),
    })
}

impl fmt::Display for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: Option<f64>, unit| {
            value.map_or("not given".into(), |value| format!("{value:.1} {unit}"))
        };
        let ([maker, model, version, serial], reading) = (&self.identity, &self.reading);
        writeln!(f, "device       {maker} {model}, version {version}, serial {serial}")?;
        writeln!(f, "models       {:?}", self.models)?;
        writeln!(f, "grid power   {}", show(self.grid_w, "W"))?;
        writeln!(f, "power        {}", show(reading.power_w, "W"))?;
        writeln!(f, "charge       {}", show(reading.charge.map(|charge| charge * 100.0), "%"))?;
        writeln!(f, "capacity     {}", show(reading.capacity_wh, "Wh"))?;
        writeln!(f, "temperature  {}", show(reading.temperature_c, "°C"))?;
        writeln!(
            f,
            "limits       {:.0} W charge, {:.0} W discharge",
            reading.limit_w.charge, reading.limit_w.discharge
        )?;
        writeln!(f, "control      {}", self.control.unwrap_or("none"))?;
        writeln!(f, "reversion    {}", if self.has_timer { "offered" } else { "not offered" })?;
        if self.control.is_some() {
            let (ChargeWindow { low, high }, usual) = (reading.usable, reading.cost.usual);
            let source = if reading.surplus_only { "solar power only" } else { "any source" };
            writeln!(f, "reserves     down to {:.0} %, up to {:.0} %", 100.0 * low, 100.0 * high)?;
            writeln!(f, "charges from {source}")?;
            writeln!(f, "writes       {usual} for each command")?;
            writeln!(f, "state        {}", obstacle(reading).unwrap_or("ready"))?;
        }
        if self.control.is_some() && reading.capacity_wh.is_none() {
            writeln!(f, "Set `capacity_wh`: the guard uses no module whose capacity is unknown.")?;
        }
        Ok(())
    }
}

/// Why a battery cannot be run now.
fn obstacle(reading: &Reading) -> Option<&'static str> {
    match reading.availability {
        Availability::Ready => None,
        Availability::Unable(why) | Availability::Uncontrolled(why) => Some(why),
    }
}

/// What a test command showed. Printing it gives the report.
#[derive(Clone, Copy, Debug)]
pub struct Findings {
    /// The power asked for.
    pub commanded_w: f64,
    /// The change in measured power that followed.
    pub response_w: f64,
    /// Whether the setpoint and the power ended when the timer ran out.
    pub reverted: bool,
}

impl Findings {
    /// What is wrong; nothing if sign, scale and reversion are all right.
    pub fn problems(&self) -> Vec<String> {
        let ratio = self.response_w / self.commanded_w;
        if ratio.abs() < NO_RESPONSE {
            return vec!["it did not respond; is it under local control?".into()];
        }
        let sign = "sign: it ran the other way; set `invert_setpoint`, or `invert_power` if its display shows that it obeyed";
        let checks = [
            (ratio < 0.0).then(|| sign.into()),
            ((ratio.abs() - 1.0).abs() > TOLERANCE)
                .then(|| format!("scale: it moved {:.2} times the power asked for", ratio.abs())),
            (!self.reverted).then(|| "reversion: it kept running after its timer ran out".into()),
        ];
        checks.into_iter().flatten().collect()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "commanded {:.0} W, measured {:.0} W", self.commanded_w, self.response_w)?;
        let problems = self.problems();
        if problems.is_empty() {
            writeln!(f, "sign, scale and reversion are right")
        } else {
            writeln!(f, "{}", problems.join("\n"))
        }
    }
}

/// Checks sign, scale and reversion by moving a little power for twice `settle`. The battery must
/// be live. Whatever happens, its setpoint is ended and its owner's settings are put back.
pub async fn exercise(battery: &mut Battery, settle: Duration) -> Result<Findings, DeviceError> {
    let settle = settle.min(MAX_SETTLE);
    let reading = battery.read(0.0).await?;
    if let Some(why) = obstacle(&reading) {
        return Err(DeviceError::Unsupported(why.into()));
    }
    // A wrong sign sends the power the other way, so there must be room both ways.
    let window = ChargeWindow::default().intersection(reading.usable);
    let Some(charge) =
        reading.charge.filter(|charge| window.low < *charge && *charge < window.high)
    else {
        return Err(DeviceError::Unsupported(
            "the test needs a known charge, neither nearly empty, nearly full nor at a reserve"
                .into(),
        ));
    };
    let direction =
        if reading.surplus_only { Direction::Discharge } else { Direction::of(charge - 0.5) };
    let power_w = (TEST_FRACTION * reading.limit_w[direction]).max(reading.minimum_w);
    if power_w <= 0.0 || power_w > reading.limit_w[direction] {
        return Err(DeviceError::Unsupported("the device declares no power to test with".into()));
    }
    let revert_s = (2.0 * settle.as_secs_f64()).ceil().max(1.0);
    let findings =
        observe(battery, Command::new(power_w * direction.sign(), revert_s), settle).await;
    let stopped = battery.release().await;
    findings.and_then(|findings| stopped.map(|()| findings))
}

async fn observe(
    battery: &mut Battery,
    command: Command,
    settle: Duration,
) -> Result<Findings, DeviceError> {
    battery.command(Command { power_w: 0.0, ..command }).await?;
    let (idle_w, _) = measure(battery, settle).await?;
    battery.command(command).await?;
    let (running_w, _) = measure(battery, settle).await?;
    let (after_w, setpoint_w) = measure(battery, Duration::from_secs_f64(command.revert_s)).await?;
    let response_w = running_w - idle_w;
    let changed = (after_w - running_w).abs() > response_w.abs() / 2.0;
    Ok(Findings {
        commanded_w: command.power_w,
        response_w,
        reverted: changed && setpoint_w.is_none_or(|held_w| held_w == 0.0),
    })
}

/// The power and the setpoint after a wait.
async fn measure(battery: &mut Battery, wait: Duration) -> Result<(f64, Option<f64>), DeviceError> {
    sleep(wait).await;
    let reading = battery.read(0.0).await?;
    let power_w = reading
        .power_w
        .ok_or_else(|| DeviceError::Unsupported("the device does not report its power".into()))?;
    Ok((power_w, reading.setpoint_w))
}
