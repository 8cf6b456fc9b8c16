//! What a replay did, as figures, charts and rules for a report.

use super::plant::Flow;
use super::{DAY_S, HOUR_S, Score};
use crate::Rule;
use crate::world::{Chart, Record};

/// The span of one point on the curve, and of the chart of power.
const WEEK_S: f64 = 7.0 * DAY_S;
/// More rules than these are not read.
const RULES_SHOWN: usize = 40;

/// The totals of a run, and of each of its steps.
#[derive(Default)]
pub(super) struct Journal {
    total: Score,
    steps: Vec<Step>,
    step_s: f64,
    peak_net_load_w: f64,
    rules: Vec<String>,
    /// What a scenario's invariants had to say, if one was staged.
    pub violations: Option<Vec<String>>,
}

/// Signed energies, with the score.
#[derive(Clone, Copy, Default)]
struct Step {
    score: Score,
    requested_ws: f64,
    battery_ws: f64,
    is_gap: bool,
}

impl Journal {
    pub fn record(
        &mut self,
        step: usize,
        net_load_w: Option<f64>,
        request_w: f64,
        deliverable_w: f64,
        flow: Flow,
    ) {
        self.steps.resize(self.steps.len().max(step + 1), Step::default());
        let step = &mut self.steps[step];
        step.score.record(request_w, deliverable_w, flow);
        step.requested_ws += request_w * flow.span_s;
        step.battery_ws += flow.battery_w * flow.span_s;
        step.is_gap = net_load_w.is_none();
        self.total.record(request_w, deliverable_w, flow);
        self.peak_net_load_w = self.peak_net_load_w.max(net_load_w.unwrap_or(0.0));
    }

    pub fn conclude(&mut self, step_s: f64, rules: &[Rule]) {
        self.step_s = step_s;
        self.rules = rules.iter().take(RULES_SHOWN).map(Rule::to_string).collect();
    }

    pub fn report(&self) -> Record {
        let Score { requested_kwh, delivered_kwh, unserved_kwh, excess_kwh, peak_import_w } =
            self.total;
        let gaps = self.steps.iter().filter(|step| step.is_gap).count();
        let mut metrics = vec![
            ("unserved_kwh", unserved_kwh),
            ("excess_kwh", excess_kwh),
            ("requested_kwh", requested_kwh),
            ("delivered_kwh", delivered_kwh),
            ("peak_import_kw", peak_import_w / 1000.0),
            ("peak_import_without_battery_kw", self.peak_net_load_w / 1000.0),
            ("hours_without_data", gaps as f64 * self.step_s / HOUR_S),
        ];
        metrics.extend(self.violations.as_ref().map(|all| ("violations", all.len() as f64)));
        let notes = vec![
            ("Violations", self.violations.clone().unwrap_or_default()),
            ("Rules learnt", self.rules.clone()),
        ];
        Record {
            curve: self.curve(),
            charts: vec![self.power(), self.energy()],
            notes,
            ..Record::of(metrics)
        }
    }

    fn steps_in(&self, span_s: f64) -> usize {
        (span_s / self.step_s).clamp(1.0, self.steps.len().max(1) as f64) as usize
    }

    /// For each week, the share of what could have been delivered that was.
    fn curve(&self) -> Vec<(u64, f64)> {
        let mut end = 0;
        let point = |week: &[Step]| {
            let (served, unserved) =
                (sum(week, |it| it.delivered_kwh), sum(week, |it| it.unserved_kwh));
            end += week.len() as u64;
            (end, if unserved > 0.0 { served / (served + unserved) } else { 1.0 })
        };
        self.steps.chunks(self.steps_in(WEEK_S)).map(point).collect()
    }

    fn power(&self) -> Chart {
        let length = self.steps_in(WEEK_S);
        let delivered = |(_, week): &(usize, &[Step])| sum(week, |it| it.delivered_kwh);
        let busiest = self
            .steps
            .chunks(length)
            .enumerate()
            .max_by(|a, b| delivered(a).total_cmp(&delivered(b)));
        let (index, week) = busiest.unwrap_or_default();
        let line = |energy_ws: fn(&Step) -> f64| {
            let point = |(at, step)| {
                (at as f64 * self.step_s / HOUR_S, energy_ws(step) / self.step_s / 1000.0)
            };
            week.iter().enumerate().map(point).collect()
        };
        Chart {
            title: format!("Requested and delivered power in week {}, the busiest", index + 1),
            x_label: "hours",
            y_label: "kW, discharge positive",
            lines: vec![
                ("requested", line(|step| step.requested_ws)),
                ("delivered", line(|step| step.battery_ws)),
            ],
        }
    }

    fn energy(&self) -> Chart {
        let line = |kwh: fn(&Score) -> f64| {
            let days = self.steps.chunks(self.steps_in(DAY_S)).enumerate();
            days.map(|(day, steps)| (day as f64, sum(steps, kwh))).collect()
        };
        Chart {
            title: "Energy each day".into(),
            x_label: "day",
            y_label: "kWh",
            lines: vec![
                ("requested", line(|score| score.requested_kwh)),
                ("delivered", line(|score| score.delivered_kwh)),
                ("unserved", line(|score| score.unserved_kwh)),
            ],
        }
    }
}

fn sum(steps: &[Step], kwh: fn(&Score) -> f64) -> f64 {
    steps.iter().map(|step| kwh(&step.score)).sum()
}
