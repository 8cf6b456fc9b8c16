//! The site's Prometheus metrics. An unknown value is NaN, never zero.

use std::time::Duration;

use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry,
    exponential_buckets,
};

use super::control::State;
use super::guard::Refusal;
use crate::world::register;

pub(super) struct Meters {
    /// Requested, available, commanded, delivered and grid power.
    powers: [Gauge; 5],
    safe_state: Gauge,
    meter_age: Gauge,
    modules: Vec<ModuleMeters>,
    refusals: IntCounterVec,
    /// Those that failed, and those that did not.
    commands: [IntCounter; 2],
    undecided: IntCounter,
    decisions: Histogram,
}

struct ModuleMeters {
    commanded: Gauge,
    delivered: Gauge,
    charge: Gauge,
    age: Gauge,
    distrusted: Gauge,
    excluded: Gauge,
}

impl Meters {
    pub fn new(registry: &Registry, modules: usize, shadows: usize) -> prometheus::Result<Self> {
        let options =
            |name: &str, help: &str| Opts::new(name, help).namespace("conatus").subsystem("site");
        let gauge = |name, help| register(registry, Gauge::with_opts(options(name, help)));
        let gauges =
            |name, help| register(registry, GaugeVec::new(options(name, help), &["module"]));
        let counters = |name, help, label| {
            register(registry, IntCounterVec::new(options(name, help), &[label]))
        };
        let each = [
            gauges("module_commanded_watts", "A module's setpoint.")?,
            gauges("module_delivered_watts", "A module's measured power.")?,
            gauges("module_charge_ratio", "A module's state of charge.")?,
            gauges("module_reading_age_seconds", "The time since a module was last read.")?,
            gauges("module_distrusted", "1 while a module has a shortfall to make good.")?,
            gauges("module_excluded", "1 while the guard leaves out a module that answers.")?,
        ];
        let module = |slot: usize| {
            let [commanded, delivered, charge, age, distrusted, excluded] =
                each.each_ref().map(|gauges| gauges.with_label_values(&[slot.to_string()]));
            ModuleMeters { commanded, delivered, charge, age, distrusted, excluded }
        };
        gauge("shadow_modules", "Modules that are watched and never written to.")?
            .set(shadows as f64);
        let refusals = counters(
            "refusals_total",
            "Wishes that the guard cut, by the first limit met.",
            "limit",
        )?;
        Refusal::ALL
            .iter()
            .for_each(|refusal| refusals.with_label_values(&[refusal.name()]).reset());
        let commands = counters("commands_total", "Commands sent to modules.", "outcome")?;
        let decisions =
            HistogramOpts::from(options("decision_seconds", "The time from readings to commands."));
        let undecided = options(
            "unfinished_decisions_total",
            "Requests that the agent failed or took too long over.",
        );
        Ok(Self {
            powers: [
                gauge("requested_watts", "The power asked of the battery; discharge is positive.")?,
                gauge(
                    "available_watts",
                    "The part of the request that the modules declare room for.",
                )?,
                gauge("commanded_watts", "The sum of the setpoints that the guard admitted.")?,
                gauge("delivered_watts", "The battery's measured power.")?,
                gauge("grid_watts", "The power drawn from the grid.")?,
            ],
            safe_state: gauge(
                "safe_state",
                "1 while the modules rest because the net load is unknown or a sign is wrong.",
            )?,
            meter_age: gauge("meter_reading_age_seconds", "The age of the meter's last value.")?,
            modules: (0..modules).map(module).collect(),
            refusals,
            commands: ["failed", "acknowledged"]
                .map(|outcome| commands.with_label_values(&[outcome])),
            undecided: register(registry, IntCounter::with_opts(undecided))?,
            decisions: register(
                registry,
                Histogram::with_opts(decisions.buckets(exponential_buckets(0.000_062_5, 2.0, 14)?)),
            )?,
        })
    }

    /// Takes in a cycle whose decision took so long.
    pub fn observe(&self, state: &State, decision: Duration) {
        let survey = state.guard.last_survey();
        self.decisions.observe(decision.as_secs_f64());
        let direction = super::Direction::of(state.request_w);
        let room_w: f64 = survey.modules.iter().flatten().map(|view| view.room_w[direction]).sum();
        let requested_w = survey.net_load_w.and(Some(state.request_w));
        let available_w =
            requested_w.map(|request_w| request_w.abs().min(room_w) * direction.sign());
        let powers_w =
            [requested_w, available_w, Some(state.commanded_w()), survey.battery_w, state.grid_w];
        self.powers.iter().zip(powers_w).for_each(|(gauge, power_w)| set(gauge, power_w));
        self.safe_state.set(survey.net_load_w.is_none().into());
        self.meter_age.set(survey.now_s - state.meter_at_s);
        for (slot, module) in self.modules.iter().enumerate() {
            let (reading, verdict) =
                (survey.modules[slot].as_ref().map(|view| &view.reading), state.verdicts[slot]);
            module.commanded.set(verdict.setpoint_w);
            set(&module.delivered, reading.and_then(|reading| reading.power_w));
            set(&module.charge, reading.and_then(|reading| reading.charge));
            module.age.set(survey.now_s - state.contacts[slot].read_s);
            module.distrusted.set(state.is_distrusted(slot).into());
            module.excluded.set(state.guard.exclusion(slot).is_some().into());
            if let Some(refusal) = verdict.refusal {
                self.refusals.with_label_values(&[refusal.name()]).inc();
            }
        }
    }

    pub fn commanded(&self, acknowledged: bool) {
        self.commands[usize::from(acknowledged)].inc();
    }

    pub fn undecided(&self) {
        self.undecided.inc();
    }
}

fn set(gauge: &Gauge, value: Option<f64>) {
    gauge.set(value.unwrap_or(f64::NAN));
}
