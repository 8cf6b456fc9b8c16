//! Detects power that opposes or exceeds its setpoints, as opposed to lagging behind them.

use std::collections::VecDeque;

/// Power that falls by this fraction of its excess within one settling time is still ramping down.
const FALLING: f64 = 0.1;

/// A time for which the power has been outside its recent setpoints.
#[derive(Clone, Copy, Debug)]
struct Excursion {
    since_s: f64,
    seen_s: f64,
    sign: f64,
    from_w: f64,
    /// Whether the power has moved further out, which a ramp never does.
    has_grown: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct ExcursionCheck {
    /// When each recent setpoint was replaced, and its power. The oldest is first.
    replaced: VecDeque<(f64, f64)>,
    /// The time and the power of the last reading.
    last: Option<(f64, f64)>,
    excursion: Option<Excursion>,
}

impl ExcursionCheck {
    /// Notes the end of a setpoint, which the power may go on following for `settle_s`.
    pub fn replace(&mut self, old_w: f64, now_s: f64, settle_s: f64) {
        self.expire(now_s - settle_s);
        self.replaced.push_back((now_s, old_w));
    }

    /// Passes over a reading that says nothing about the commands.
    pub fn skip(&mut self, at_s: f64, power_w: f64) {
        (self.last, self.excursion) = (Some((at_s, power_w)), None);
    }

    /// Whether the power has been outside all recent setpoints for `settle_s`, without ramping
    /// back. A new setpoint does not restart that time, so a varying load cannot hide a fault.
    pub fn persists(
        &mut self,
        (at_s, power_w): (f64, f64),
        held_w: f64,
        tolerance_w: f64,
        settle_s: f64,
    ) -> bool {
        self.expire(at_s - settle_s);
        let sign = power_w.signum();
        let most_w = |sign: f64| {
            let setpoints_w = self.replaced.iter().map(|&(_, old_w)| old_w).chain([held_w]);
            setpoints_w.map(|setpoint_w| setpoint_w * sign).fold(0.0, f64::max)
        };
        let excess_w = power_w.abs() - most_w(sign);
        let (since_s, from_w) = self.last.replace((at_s, power_w)).unwrap_or((at_s, power_w));
        if excess_w <= tolerance_w {
            // A reversed module makes the loop swing, so its power may pass through zero on the way.
            self.excursion.take_if(|it| most_w(it.sign) > 0.0 || at_s - it.seen_s >= settle_s);
            return false;
        }
        let begun = Excursion { since_s, seen_s: at_s, sign, from_w, has_grown: false };
        let excursion = self.excursion.insert(match self.excursion {
            Some(excursion) if excursion.sign == sign => Excursion { seen_s: at_s, ..excursion },
            _ => begun,
        });
        let growth_w = (power_w - excursion.from_w) * sign;
        excursion.has_grown |= growth_w > tolerance_w;
        if !excursion.has_grown && -growth_w > FALLING * excess_w {
            (excursion.since_s, excursion.from_w) = (at_s, power_w);
            return false;
        }
        at_s - excursion.since_s >= settle_s
    }

    fn expire(&mut self, before_s: f64) {
        while self.replaced.pop_front_if(|(at_s, _)| *at_s <= before_s).is_some() {}
    }
}
