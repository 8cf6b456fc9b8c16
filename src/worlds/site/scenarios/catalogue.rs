//! Faults seen at real sites. Most start at 60 s, under a load that needs three of the four
//! modules.

use super::Invariant::*;
use super::Scenario;
use crate::worlds::site::plant::PlantFault::{self, *};

const ALL: &[usize] = &[0, 1, 2, 3];
const STEADY: Scenario =
    Scenario { name: "", loads_w: &[(0, 12_000.0)], faults: &[], outage: 0..0, invariants: &[] };

const fn foreign(power_w: Option<f64>, revert_s: Option<f64>) -> PlantFault {
    ForeignWrite { power_w, revert_s }
}

/// Every scenario.
pub const SCENARIOS: &[Scenario] = &[
    // Modules that cannot be stopped are discharging when the request turns to charging.
    Scenario {
        name: "cross-charge",
        loads_w: &[(0, 12_000.0), (61, -6_000.0)],
        faults: &[(60, None, &[0, 1], LinkDown)],
        invariants: &[(0..300, OneDirection), (150..300, Serves)],
        ..STEADY
    },
    Scenario {
        name: "empty-unit",
        loads_w: &[(0, 9_000.0)],
        faults: &[
            (60, None, &[0], SetCharge { charge: 0.0 }),
            (120, None, &[1], SetCharge { charge: 0.0 }),
        ],
        invariants: &[(70..119, Serves), (130..300, Serves)],
        ..STEADY
    },
    // An even share would be below every minimum. Afterwards, all four are needed at once.
    Scenario {
        name: "minimum-power",
        loads_w: &[(0, 1_500.0), (200, 19_000.0)],
        faults: &[(0, None, ALL, HighMinimum { fraction: 0.2 })],
        invariants: &[(10..200, Serves), (208..300, Serves)],
        ..STEADY
    },
    Scenario {
        name: "ramp-lag",
        faults: &[(0, None, ALL, SlowRamp { lag_s: 20.0 })],
        invariants: &[(0..400, NoSwing), (120..400, Serves), (0..400, WritesAtMost(30))],
        ..STEADY
    },
    Scenario {
        name: "late-meter",
        loads_w: &[(0, 6_000.0), (90, 12_000.0)],
        faults: &[(60, None, &[], SlowMeter { period_s: 0.0, delay_s: 12.0 })],
        invariants: &[(0..400, NoSwing), (150..400, Serves)],
        ..STEADY
    },
    Scenario {
        name: "seldom-meter",
        faults: &[(60, None, &[], SlowMeter { period_s: 60.0, delay_s: 0.0 })],
        invariants: &[(0..600, NoSwing), (240..600, Serves)],
        ..STEADY
    },
    Scenario {
        name: "dead-controller",
        outage: 60..200,
        invariants: &[(10..60, Serves), (130..200, AtRest), (215..300, Serves)],
        ..STEADY
    },
    Scenario {
        name: "maintenance",
        loads_w: &[(0, 12_000.0), (400, 19_000.0)],
        faults: &[(60, Some(100), &[0], Maintenance), (200, Some(100), &[1], Maintenance)],
        invariants: &[(95..160, Serves), (235..300, Serves), (430..500, Serves)],
        ..STEADY
    },
    Scenario {
        name: "leftover-timer",
        faults: &[(60, None, ALL, foreign(None, Some(2.0)))],
        invariants: &[(90..300, Serves)],
        ..STEADY
    },
    // Commands vanish while the load changes; later, an old process writes its last zero.
    Scenario {
        name: "lost-command",
        loads_w: &[(0, 6_000.0), (61, 12_000.0)],
        faults: &[(60, Some(5), ALL, LostCommands), (200, None, ALL, foreign(Some(0.0), None))],
        invariants: &[(100..199, Serves), (230..400, Serves)],
        ..STEADY
    },
    Scenario {
        name: "firmware-update",
        loads_w: &[(0, 19_000.0), (120, 8_000.0)],
        faults: &[
            (60, None, &[0], Firmware { gain: -1.0 }),
            (60, None, &[1], Firmware { gain: 0.1 }),
        ],
        invariants: &[(90..400, Idle(0)), (90..400, OneDirection), (200..400, Serves)],
        ..STEADY
    },
    // Later, the load is more than the two that are left can give.
    Scenario {
        name: "silent-failure",
        loads_w: &[(0, 9_000.0), (300, 30_000.0)],
        faults: &[(60, None, &[0], Dead), (150, None, &[1], Dead)],
        invariants: &[(120..149, Serves), (220..300, Serves), (0..400, WithinRatings)],
        ..STEADY
    },
    // Renewals alone take 120 writes an hour; a write in each cycle would take 3,600.
    Scenario {
        name: "clock-change",
        loads_w: &[(0, 4_000.0)],
        faults: &[
            (600, None, &[], ClockShift { hours: -1.0 }),
            (1_800, None, &[], ClockShift { hours: 2.0 }),
        ],
        invariants: &[(10..3_600, Serves), (0..3_600, WritesAtMost(150))],
        ..STEADY
    },
];
