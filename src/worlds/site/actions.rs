//! The site as its agent sees it. Actions only change the wished setpoints, which the guard then
//! limits.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::control::{Site, State};
use super::dispatch::{MIN_DELIVERY, Offer};
use super::guard::{ModuleView, Survey, Verdict};
use super::{Direction, HOUR_S, Mode};
use crate::term::{Term, symbol};
use crate::{Failure, Outcome};

pub const ACTIONS: &[(&str, usize)] = &[
    ("retest", 0),
    ("share", 0),
    ("keep", 0),
    ("deal", 0),
    ("run", 2),
    ("assign", 2),
    ("modules", 1),
    ("set_target", 1),
    ("clear_target", 0),
];

/// A trial is void if the setpoint differs by more than this share from what the agent chose.
const SAME_POWER: f64 = 0.1;
/// A trial that is still undecided after this long is void. That happens only in shadow mode.
pub(super) const TRIAL_S: f64 = 12.0 * HOUR_S;

/// The agent's `run` actions that wait to see if the module delivers. A dropped one teaches
/// nothing.
pub(super) struct Trials {
    /// Whether a request is being served, so that wishes may be edited.
    pub open: bool,
    /// Whether the agent failed to finish the last request.
    pub last_failed: bool,
    waiting: Vec<Option<Trial>>,
    /// Each position's serial number, also as a term.
    serials: Vec<(Arc<str>, Term)>,
}

struct Trial {
    power_w: f64,
    since_s: f64,
    delivered: oneshot::Sender<bool>,
}

impl Trials {
    pub fn new(modules: usize) -> Self {
        let (waiting, serials) = (0..modules).map(|_| (None, ("".into(), Term::Nil))).unzip();
        Self { open: false, last_failed: false, waiting, serials }
    }

    /// Ends the trials that a survey decides or makes void.
    pub fn judge(&mut self, survey: &Survey) {
        for ((trial, serial), view) in
            self.waiting.iter_mut().zip(&mut self.serials).zip(&survey.modules)
        {
            if let Some(view) = view.as_ref().filter(|view| view.reading.serial != serial.0) {
                *serial = (view.reading.serial.clone(), Term::string(&*view.reading.serial));
                *trial = None;
            }
            trial.take_if(|trial| survey.now_s - trial.since_s > TRIAL_S);
            match view.as_ref().filter(|view| !view.mismatched && survey.net_load_w.is_some()) {
                None => *trial = None,
                Some(ModuleView { delivery: None, .. }) => {}
                Some(ModuleView { delivery: Some(delivery), .. }) => {
                    // The plan may have been dropped meanwhile.
                    trial.take().map(|trial| trial.delivered.send(*delivery >= MIN_DELIVERY));
                }
            }
        }
    }

    /// Ends the trials whose setpoints the guard, or a later request, has changed.
    pub fn admitted(&mut self, verdicts: &[Verdict]) {
        for (trial, verdict) in self.waiting.iter_mut().zip(verdicts) {
            trial.take_if(|trial| {
                (verdict.setpoint_w - trial.power_w).abs() >= SAME_POWER * trial.power_w.abs()
            });
        }
    }
}

impl From<Direction> for Term {
    fn from(direction: Direction) -> Self {
        Self::Atom(match direction {
            Direction::Charge => symbol!("charge"),
            Direction::Discharge => symbol!("discharge"),
        })
    }
}

impl State {
    /// `module(Serial, Watts, Power, Charge, Temperature)`, in whole percent and degrees so that rules read well.
    fn describe(&self, Offer { slot, power_w }: Offer) -> Option<Term> {
        let reading = &self.guard.last_survey().modules[slot].as_ref()?.reading;
        let whole = |value: Option<f64>| {
            value.map_or(Term::Atom(symbol!("unknown")), |value| value.floor().into())
        };
        let limit_w = reading.limit_w[Direction::of(self.request_w)].max(f64::MIN_POSITIVE);
        let arguments = [
            self.trials.serials[slot].1.clone(),
            power_w.into(),
            (10.0 * (10.0 * power_w / limit_w).ceil()).into(),
            whole(reading.charge.map(|charge| 100.0 * charge)),
            whole(reading.temperature_c),
        ];
        Some(Term::structure(symbol!("module"), arguments))
    }

    /// Every module that can be seen, with all the room that the guard allows it.
    fn modules(&self) -> Term {
        let direction = Direction::of(self.request_w);
        let views = self.guard.last_survey().modules.iter().enumerate();
        Term::list(views.filter_map(|(slot, view)| {
            self.describe(Offer { slot, power_w: view.as_ref()?.room_w[direction] })
        }))
    }

    fn offers(&self) -> Term {
        let offers = self.dispatcher.offers().into_iter().filter_map(|offer| self.describe(offer));
        Term::structure(symbol!("offers"), [Term::list(offers)])
    }

    /// The position and the magnitude in `assign(Serial, Watts)`.
    fn assignment(&self, arguments: &[Term]) -> Result<(usize, f64), Failure> {
        let mut modules = self.trials.serials.iter().zip(&self.guard.last_survey().modules);
        let slot =
            modules.position(|((_, serial), view)| view.is_some() && *serial == arguments[0]);
        let unseen = || {
            Failure::unavailable(format!(
                "no module with the serial {} can be seen",
                arguments[0].brief()
            ))
            .excused()
        };
        let power_w =
            arguments[1].as_number().filter(|power_w| (0.0..f64::INFINITY).contains(power_w));
        let wrong = || {
            Failure::new(format!(
                "the power is {}, not a number of watts from 0 up",
                arguments[1].brief()
            ))
        };
        Ok((slot.ok_or_else(unseen)?, power_w.ok_or_else(wrong)?))
    }
}

impl Site {
    /// Holds the grid at a power, or with `None` goes back to the deployment's mode.
    async fn set_target(&self, target_w: Option<f64>) -> Result<(), Failure> {
        let checked = target_w.map_or(Ok(()), |grid_w| Mode::Target { grid_w }.check());
        checked.map_err(|error| Failure::new(error.to_string()))?;
        self.lock().target_w = target_w;
        self.save();
        let unsaved =
            |error| Failure::in_doubt(format!("the target holds, but is not stored: {error}"));
        self.0.world.flush().await.map_err(unsaved)
    }

    /// Carries out an action that is part of serving a request. `run` gives a judgement to wait for.
    fn serve(
        &self,
        name: &str,
        arguments: &[Term],
    ) -> Result<Option<oneshot::Receiver<bool>>, Failure> {
        let state = &mut *self.lock();
        if !state.trials.open {
            return Err(Failure::unavailable("no request is being served").excused());
        }
        let (survey, direction) = (state.guard.last_survey(), Direction::of(state.request_w));
        let mut judgement = None;
        match name {
            "retest" => state.dispatcher.retest(survey),
            "share" => state.dispatcher.share(),
            "keep" => state.dispatcher.keep(),
            "deal" => state.dispatcher.deal(survey, |ModuleView { reading, .. }| {
                let (charge, capacity_wh) =
                    reading.charge.zip(reading.capacity_wh).unwrap_or_default();
                self.0.settings.limits.charge.room_w(direction, charge, capacity_wh, HOUR_S)
                    / reading.limit_w[direction]
            }),
            _ => {
                let (slot, power_w) = state.assignment(arguments)?;
                state.dispatcher.assign(slot, power_w);
                state.trials.waiting[slot] = (name == "run").then(|| {
                    let (delivered, receiver) = oneshot::channel();
                    judgement = Some(receiver);
                    Trial { power_w: power_w * direction.sign(), since_s: survey.now_s, delivered }
                });
            }
        }
        if matches!(name, "deal" | "run" | "assign") {
            self.0
                .controller
                .perceive([state.offers()])
                .map_err(|error| Failure::unavailable(error.to_string()))?;
        }
        Ok(judgement)
    }

    pub(super) async fn perform(self, action: Term) -> Outcome {
        match (action.functor().map_or("", |name| name.as_str()), action.arguments()) {
            ("modules", _) => {
                return Ok(Term::structure(symbol!("modules"), [self.lock().modules()]));
            }
            ("clear_target", _) => Box::pin(self.set_target(None)).await?,
            ("set_target", [grid_w]) => {
                let wrong = || {
                    Failure::new(format!("the target is {}, not a number of watts", grid_w.brief()))
                };
                Box::pin(self.set_target(Some(grid_w.as_number().ok_or_else(wrong)?))).await?;
            }
            (name, arguments) => {
                if let Some(judgement) = self.serve(name, arguments)? {
                    let void = |_| {
                        Failure::unavailable("the command could not be judged fairly").excused()
                    };
                    if !judgement.await.map_err(void)? {
                        return Err(Failure::new("the module fell short"));
                    }
                }
            }
        }
        Ok(action)
    }
}
