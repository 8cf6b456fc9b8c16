//! Why the guard leaves a module out or stops the site, in the words of the log and the page.

/// Why a module that answers is not counted on.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Exclusion {
    /// Locked out for the direction of its power.
    #[error(
        "is locked out: it reads {power_w:.0} W against a setpoint of {setpoint_w:.0} W, so a sign \
         is wrong; check `invert_setpoint` and `invert_power` with `conatus probe --exercise`"
    )]
    Against { power_w: f64, setpoint_w: f64 },
    /// Locked out for the size of its power.
    #[error(
        "is locked out: it reads {power_w:.0} W, beyond its setpoint of {setpoint_w:.0} W; its \
         scale may be wrong, or its reading may include solar power"
    )]
    Beyond { power_w: f64, setpoint_w: f64 },
    /// Locked out for the direction in which its charge moves.
    #[error(
        "is locked out: its charge moves against its setpoint, so its sign is wrong; check \
         `invert_setpoint` and `invert_power`"
    )]
    ChargeAgainst,
    /// Its reading lacks something.
    #[error("is held at zero: {0}")]
    Incomplete(&'static str),
    /// It declares that it cannot run.
    #[error("is held at zero: {0}")]
    Unable(&'static str),
    /// It takes no commands, or none that are safe.
    #[error("is not commanded: {0}")]
    Uncontrolled(&'static str),
    /// Its budget would run out while it holds a setpoint.
    #[error(
        "is not commanded: each command takes it several writes, so `{setting}` must be at \
         least {least:.0}"
    )]
    Budget { setting: &'static str, least: f64 },
    /// It keeps holding something other than its last command.
    #[error("does not hold the setpoints that it is sent; another program may be writing to it")]
    SetpointMismatch,
}

/// Why all modules are held at zero although the meter can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// A short stop, to see what the meter makes of it.
    #[error(
        "the grid did not move against the battery as it should, so the modules pause to test \
         the meter's sign"
    )]
    Testing,
    /// The grid moves with a battery that reads as obeying.
    #[error(
        "the site is stopped: the grid moves the wrong way when the battery does, so a sign is \
         wrong; check `invert_power` of [site.meter], or else both `invert_setpoint` and \
         `invert_power` of the batteries"
    )]
    MeterSign,
    /// The grid moves as commanded, and the battery's reading does not.
    #[error(
        "the site is stopped: the battery's power is read with the wrong sign; check \
         `invert_power` of the batteries or of [site.battery_meter]"
    )]
    BatterySign,
    /// The grid does not move with the battery.
    #[error(
        "the site is stopped: the grid does not move when the battery does; the meter may not be \
         at the grid connection, or some modules may have the wrong sign and cancel the others"
    )]
    NoResponse,
    /// The grid moves by over twice as much as the battery.
    #[error(
        "the site is stopped: the grid moves by over twice as much as the battery, so a scale is \
         wrong; check the ratio of the meter's current transformers"
    )]
    MeterScale,
    /// The metered total runs against the setpoints.
    #[error(
        "the site is stopped: the battery's total runs against its setpoints, so a sign is wrong; \
         check `invert_setpoint` of the batteries and `invert_power` of [site.battery_meter]"
    )]
    TotalSign,
}
