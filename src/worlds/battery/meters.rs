//! The battery's Prometheus metrics.

use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

use super::module::Reading;
use super::settings::Kind;
use crate::world::register;

pub struct Meters {
    pub operations: IntCounter,
    changes: IntCounterVec,
    modules: Vec<ModuleMeters>,
}

struct ModuleMeters {
    charge: IntGauge,
    charged: IntCounter,
    discharged: IntCounter,
}

impl Meters {
    pub fn new(registry: &Registry, modules: usize) -> prometheus::Result<Self> {
        let options = |name: &str, help: &str| {
            Opts::new(name, help).namespace("conatus").subsystem("battery")
        };
        let counters = |name, help, labels: &[&str]| {
            register(registry, IntCounterVec::new(options(name, help), labels))
        };
        let charge = register(
            registry,
            IntGaugeVec::new(options("module_charge", "A module's charge."), &["module"]),
        )?;
        let periods = counters(
            "module_operations_total",
            "Periods in which a module delivered.",
            &["module", "direction"],
        )?;
        let module = |number: String| ModuleMeters {
            charge: charge.with_label_values(&[&number]),
            charged: periods.with_label_values(&[&number, "charge"]),
            discharged: periods.with_label_values(&[&number, "discharge"]),
        };
        Ok(Self {
            operations: register(
                registry,
                IntCounter::with_opts(options(
                    "operations_total",
                    "Times the battery was operated.",
                )),
            )?,
            changes: counters(
                "changes_total",
                "Changes made to the simulated battery.",
                &["change"],
            )?,
            modules: (1..=modules).map(|number| module(number.to_string())).collect(),
        })
    }

    pub fn read(&self, index: usize, reading: &Reading) {
        let module = &self.modules[index];
        module.charge.set(reading.state.charge.into());
        match reading.delivered {
            0 => {}
            1.. => module.charged.inc(),
            _ => module.discharged.inc(),
        }
    }

    pub fn changed(&self, kind: Kind) {
        self.changes.with_label_values(&[kind.to_string()]).inc();
    }
}
