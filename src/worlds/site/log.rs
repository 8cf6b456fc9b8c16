//! Tells the operator when the site or a module stops and starts, and why.

use tracing::{error, info, warn};

use super::control::State;
use super::guard::{Exclusion, Halt};

/// Stores a condition's new value, and says whether it differs from the old one.
pub(super) fn changed<T: Copy + PartialEq>(last: &mut T, now: T) -> bool {
    std::mem::replace(last, now) != now
}

/// What was last said, so that only changes are logged.
pub(super) struct Log {
    was_running: bool,
    halt: Option<Halt>,
    exclusions: Vec<Option<Exclusion>>,
    /// For each module, whether its ban on grid charging has been mentioned.
    bans: Vec<bool>,
}

impl Log {
    pub fn new(modules: usize) -> Self {
        let (exclusions, bans) = (vec![None; modules], vec![false; modules]);
        Self { was_running: false, halt: None, exclusions, bans }
    }
}

impl State {
    pub(super) fn log_changes(&mut self) {
        let needs_grid = self.requests_grid_charging();
        let (log, survey) = (&mut self.log, self.guard.last_survey());
        let is_running = survey.net_load_w.is_some();
        let stopped = changed(&mut log.was_running, is_running) && !is_running;
        match survey.halt {
            halt if !changed(&mut log.halt, halt) => {
                if stopped {
                    warn!("the net load is unknown; the modules rest until readings return");
                }
            }
            Some(Halt::Testing) => warn!("{}", Halt::Testing),
            Some(cause) => error!("{cause}"),
            None => info!("the modules may run again"),
        }
        for (slot, view) in survey.modules.iter().enumerate() {
            match self.guard.exclusion(slot) {
                exclusion if !changed(&mut log.exclusions[slot], exclusion) => {}
                Some(cause) => warn!("module {slot} {cause}"),
                None => info!("module {slot} is in use again"),
            }
            let is_banned = view.as_ref().is_some_and(|view| view.reading.surplus_only);
            if needs_grid && is_banned && changed(&mut log.bans[slot], true) {
                warn!(
                    "the mode needs power from the grid, but module {slot} is set to charge only \
                     from solar power; change that on the device, or set `allow_grid_charging = true`"
                );
            }
        }
    }
}
