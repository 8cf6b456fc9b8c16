//! One cycle of control: read, survey, decide, admit, command. Simulated and real sites share it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::actions::Trials;
use super::actor::{Answer, Bank, Order};
use super::baseline::Baseline;
use super::dispatch::Dispatcher;
use super::guard::{Guard, Verdict};
use super::log::{Log, changed};
use super::meters::Meters;
use super::plant::SharedPlant;
use super::report::Journal;
use super::saved::Origin;
use super::settings::{SiteSettings, Strategy};
use super::{Command, Direction, MeterReading, Mode, Reading, SettingError};
use crate::term::{Term, symbol};
use crate::{AgentHandle, Error, World};

/// An agent that takes longer than this over a request gets what it has asked for so far.
pub(super) const DECISION_DEADLINE: Duration = Duration::from_secs(5);

/// A running site.
#[derive(Clone)]
pub(super) struct Site(pub Arc<Parts>);

pub(super) struct Parts {
    pub settings: SiteSettings,
    pub world: World,
    pub controller: AgentHandle,
    pub bank: Bank,
    /// The simulated hardware, unless the site is real.
    pub plant: Option<SharedPlant>,
    /// Identifies the site that a saved state belongs to.
    pub origin: Origin,
    pub meters: Option<Meters>,
    pub state: Mutex<State>,
    /// Signalled once real batteries have their owners' settings back.
    pub batteries_released: tokio::sync::Notify,
}

pub(super) struct State {
    /// Set through the API, in place of the deployment's mode.
    pub target_w: Option<f64>,
    pub dispatcher: Dispatcher,
    pub baseline: Baseline,
    pub guard: Guard,
    pub trials: Trials,
    pub request_w: f64,
    pub grid_w: Option<f64>,
    pub verdicts: Vec<Verdict>,
    pub contacts: Vec<LinkStatus>,
    pub meter_at_s: f64,
    pub log: Log,
    /// Kept only for a report.
    pub journal: Option<Journal>,
}

/// When a module was last read, and whether its last read and its last command failed.
#[derive(Clone, Copy, Default)]
pub(super) struct LinkStatus {
    pub read_s: f64,
    unread: bool,
    uncommanded: bool,
}

impl State {
    pub fn new(settings: &SiteSettings, modules: usize) -> Result<Self, SettingError> {
        let mut guard = Guard::new(settings.limits.clone(), modules)?;
        (0..modules).filter(|&slot| settings.is_shadow(slot)).for_each(|slot| guard.shadow(slot));
        if settings.meter.is_some() {
            guard.poll_meter();
        }
        let baseline = Baseline::new(settings.baseline)?;
        Ok(Self {
            target_w: None,
            dispatcher: Dispatcher::default(),
            baseline,
            guard,
            trials: Trials::new(modules),
            request_w: 0.0,
            grid_w: None,
            verdicts: vec![Verdict::default(); modules],
            contacts: vec![LinkStatus::default(); modules],
            meter_at_s: 0.0,
            log: Log::new(modules),
            journal: None,
        })
    }

    pub fn mode(&self, settings: &SiteSettings) -> Mode {
        self.target_w.map_or(settings.mode, |grid_w| Mode::Target { grid_w })
    }

    /// Whether the mode asks for more charging than the solar surplus gives.
    pub fn requests_grid_charging(&self) -> bool {
        -self.request_w > self.guard.last_survey().surplus_w()
    }
}

impl Site {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// Reads all the modules at once.
    pub async fn read(&self, now_s: f64) -> Vec<Option<Reading>> {
        let bank = &self.0.bank;
        let answers = bank.order((0..bank.len()).map(|slot| (slot, Order::Read(now_s)))).await;
        let mut state = self.lock();
        let reading = |(slot, answer): (usize, Answer)| {
            answer.writes.into_iter().for_each(|total| state.guard.count_writes(slot, total));
            let contact = &mut state.contacts[slot];
            self.log_link(slot, "read", &answer, &mut contact.unread);
            contact.read_s = if contact.unread { contact.read_s } else { now_s };
            answer.result.ok().flatten()
        };
        answers.into_iter().map(reading).collect()
    }

    /// Acts on the latest readings, for a cycle that lasts up to `cycle_s`. An error means that
    /// the agents have stopped.
    pub async fn cycle(
        &self,
        CycleTime { now_s, cycle_s, hour }: CycleTime,
        meter: Option<MeterReading>,
        readings: &[Option<Reading>],
    ) -> Result<(), Error> {
        let began = self.0.meters.is_some().then(Instant::now);
        self.survey(now_s, cycle_s, meter, readings);
        let wishes_w = match self.0.settings.strategy {
            Strategy::Agent => self.ask_agent(hour).await?,
            Strategy::Baseline => {
                let State { baseline, guard, request_w, .. } = &mut *self.lock();
                baseline.decide(*request_w, guard.last_survey())
            }
        };
        let commands: Vec<_> = {
            let mut state = self.lock();
            let verdicts = state.guard.admit(&wishes_w);
            state.dispatcher.apply_verdicts(&verdicts);
            state.trials.admitted(&verdicts);
            state.verdicts = verdicts;
            if let (Some(meters), Some(began)) = (&self.0.meters, began) {
                meters.observe(&state, began.elapsed());
            }
            // An experiment injects its faults on purpose, so they are not logged.
            if state.journal.is_none() {
                state.log_changes();
            }
            let from_grid = state.requests_grid_charging()
                && -state.commanded_w() > state.guard.last_survey().surplus_w();
            let complete = |it: Command| Command { from_grid: from_grid && it.power_w < 0.0, ..it };
            let live = |&(slot, _): &(usize, _)| !self.0.settings.is_shadow(slot);
            let verdicts = state.verdicts.iter().enumerate().filter(live);
            verdicts
                .filter_map(|(slot, verdict)| Some((slot, complete(verdict.command?))))
                .collect()
        };
        // Stops go first, so that no module starts against one that is still running.
        for stops in [true, false] {
            let batch = commands.iter().filter(|(_, command)| (command.power_w == 0.0) == stops);
            let orders: Vec<_> =
                batch.map(|&(slot, command)| (slot, Order::Hold(command))).collect();
            for (slot, answer) in self.0.bank.order(orders.into_iter()).await {
                self.0.meters.iter().for_each(|meters| meters.commanded(answer.result.is_ok()));
                let state = &mut *self.lock();
                answer.writes.into_iter().for_each(|total| state.guard.count_writes(slot, total));
                self.log_link(slot, "commanded", &answer, &mut state.contacts[slot].uncommanded);
            }
        }
        Ok(())
    }

    fn survey(
        &self,
        now_s: f64,
        cycle_s: f64,
        meter: Option<MeterReading>,
        readings: &[Option<Reading>],
    ) {
        let state = &mut *self.lock();
        let mode = state.mode(&self.0.settings);
        let survey = state.guard.survey(now_s, cycle_s, meter, readings);
        state.request_w = survey.net_load_w.map_or(0.0, |net_load_w| mode.request_w(net_load_w));
        state.grid_w = meter.map(|meter| meter.grid_w);
        state.meter_at_s = meter.map_or(state.meter_at_s, |meter| meter.at_s);
        state.trials.judge(survey);
    }

    /// Posts the request as the goal `serve(Direction, Watts)`, unless no module could take any of it.
    async fn ask_agent(&self, hour: f64) -> Result<Vec<f64>, Error> {
        let (request_w, erratic, has_work) = {
            let State { dispatcher, guard, request_w, trials, .. } = &mut *self.lock();
            dispatcher.begin(*request_w, guard.last_survey());
            trials.open = dispatcher.has_work();
            (*request_w, dispatcher.erratic(), trials.open)
        };
        if has_work {
            let direction = Term::from(Direction::of(request_w));
            let request = [direction, request_w.abs().into()];
            let controller = &self.0.controller;
            let serving = async {
                controller.perceive([
                    Term::structure(symbol!("request"), request.clone()),
                    Term::structure(symbol!("hour"), [hour.floor().into()]),
                    Term::structure(symbol!("erratic"), [erratic.into()]),
                    Term::structure(symbol!("offers"), [Term::Nil]),
                ])?;
                controller.achieve(Term::structure(symbol!("serve"), request)).await
            };
            let failure = match tokio::time::timeout(DECISION_DEADLINE, serving).await {
                Ok(Ok(_)) => None,
                Ok(Err(Error::Stopped | Error::Draining)) => return Err(Error::Stopped),
                Ok(Err(error)) => Some(error.to_string()),
                Err(_) => Some(format!("it took more than {DECISION_DEADLINE:?}")),
            };
            self.0.meters.iter().filter(|_| failure.is_some()).for_each(Meters::undecided);
            let is_new = changed(&mut self.lock().trials.last_failed, failure.is_some());
            if let Some(failure) = failure.filter(|_| is_new) {
                tracing::warn!("the controller did not finish serving a request: {failure}");
            }
        }
        let mut state = self.lock();
        state.trials.open = false;
        Ok(state.dispatcher.wishes_w())
    }

    /// Logs the start and the end of a run of failures.
    fn log_link(&self, slot: usize, done: &str, answer: &Answer, failing: &mut bool) {
        // An experiment has no metrics, and its injected faults are not logged.
        match &answer.result {
            _ if !changed(failing, answer.result.is_err()) || self.0.meters.is_none() => {}
            Ok(_) => tracing::info!("module {slot} can be {done} again"),
            Err(error) => tracing::warn!("module {slot} cannot be {done}: {error}"),
        }
    }
}

/// When a cycle starts, and how long it may last.
#[derive(Clone, Copy)]
pub(super) struct CycleTime {
    pub now_s: f64,
    pub cycle_s: f64,
    /// The local time of day.
    pub hour: f64,
}
