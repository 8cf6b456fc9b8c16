//! Splits a request among the modules as the agent's actions direct, and tracks their shortfalls.
//!
//! It remembers only what each module did last. When a module *will* deliver is for the agent to learn.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::guard::{ModuleView, Refusal, Survey, Verdict};
use super::{DAY_S, Direction, Share, split};

/// A module has delivered if it gives at least this share of its setpoint.
pub const MIN_DELIVERY: f64 = 0.95;
/// Below this share it has cut out.
const CUT_OUT: f64 = 0.05;
/// How many modules one choice is among, so that it costs the same at any size of site.
const OFFERS: usize = 6;
/// The most choices in one cycle, which keeps a decision over 200 modules within a millisecond.
const MAX_PICKS: usize = 64;
/// A running module comes up for choice again after this long. Each change costs two writes.
const MIN_RUN_S: f64 = 600.0;
/// Running modules are not rewritten for a change of less than this part of the request.
const DEADBAND: f64 = 0.01;
/// A module is erratic for this long after the second of two shortfalls that were no further apart.
const ERRATIC_S: f64 = 30.0 * DAY_S;
/// An even share asks for this much more, which makes up for the time that modules take to ramp.
const RAMP_ALLOWANCE: f64 = 0.000_25;
/// A retest asks for this multiple of what the module last gave, and for at least this part of its limit.
const RETEST_FACTOR: f64 = 1.5;
const RETEST_FRACTION: f64 = 0.02;
/// A module that cuts out but works at lower power was overloaded. Its ceiling becomes `BACK_OFF`
/// times the power at which it cut out, if that is at least `LOWEST_CEILING`, and rises each day.
const BACK_OFF: f64 = 0.8;
const LOWEST_CEILING: f64 = 0.25;
const CEILING_PER_DAY: f64 = 0.02;

/// What is remembered of one module.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Allocation {
    serial: Arc<str>,
    /// The magnitude wished of it, and the part of that which is counted on.
    wish_w: f64,
    counted_w: f64,
    /// Its wish in the last cycle, if that may be kept, and when it was chosen.
    held_w: f64,
    chosen_s: f64,
    shortfall: Option<Shortfall>,
    /// When its last two runs of shortfalls began, the later first.
    shortfalls_s: [Option<f64>; 2],
    /// The part of its limit that it is not asked for.
    withheld: f64,
}

/// A shortfall that the module has not yet recovered from.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Shortfall {
    gave_w: f64,
    /// The part of its limit at which it cut out, if that was its last judgement.
    cut_out_at: Option<f64>,
    failed_retest: bool,
}

/// A module that the agent may choose.
pub struct Offer {
    pub slot: usize,
    /// The magnitude that it would be asked for.
    pub power_w: f64,
}

/// The split of one request while it is being made, and what carries over to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dispatcher {
    modules: Vec<Allocation>,
    now_s: f64,
    request_w: f64,
    /// The part of the request that is not assigned yet.
    left_w: f64,
    /// A shortfall in the measured total that no module has been blamed for yet.
    unexplained_w: f64,
    /// What each module may be asked for in this cycle.
    shares: Vec<Share>,
    /// The modules that are still to be offered.
    queue: VecDeque<usize>,
    picks: usize,
}

impl Allocation {
    fn review(&mut self, view: &ModuleView, now_s: f64) {
        if self.serial != view.reading.serial {
            *self = Self { serial: view.reading.serial.clone(), ..Self::default() };
        }
        if view.mismatched && self.wish_w > 0.0 {
            self.shortfall = Some(Shortfall::default());
        }
        let Some(delivery) = view.delivery else { return };
        let asked_w = view.setpoint_w.abs();
        if delivery < MIN_DELIVERY {
            let level = asked_w / view.reading.limit_w[Direction::of(view.setpoint_w)];
            let (gave_w, failed_retest) = (asked_w * delivery.max(0.0), self.shortfall.is_some());
            let cut_out_at = (delivery < CUT_OUT && !failed_retest).then_some(level);
            self.shortfall = Some(Shortfall { gave_w, cut_out_at, failed_retest });
            if !failed_retest {
                self.shortfalls_s = [Some(now_s), self.shortfalls_s[0]];
            }
            self.counted_w = self.counted_w.min(gave_w);
        } else if let Some(shortfall) =
            self.shortfall.take_if(|shortfall| asked_w * MIN_DELIVERY > shortfall.gave_w)
        {
            let ceiling = shortfall.cut_out_at.map(|level| BACK_OFF * level);
            if let Some(ceiling) = ceiling.filter(|ceiling| (LOWEST_CEILING..1.0).contains(ceiling))
            {
                self.withheld = 1.0 - ceiling;
            }
        }
    }

    fn is_free(&self, share: Share) -> bool {
        self.wish_w == 0.0 && self.shortfall.is_none() && share.most_w > 0.0
    }
}

impl Dispatcher {
    /// Takes in a survey, and starts a new request with no module assigned.
    pub fn begin(&mut self, request_w: f64, survey: &Survey) {
        self.modules.resize_with(survey.modules.len(), Allocation::default);
        let direction = Direction::of(request_w);
        let turned = direction != Direction::of(self.request_w);
        let days = (survey.now_s - self.now_s).max(0.0) / DAY_S;
        let (mut counted_w, mut settled) = (0.0, true);
        self.shares.clear();
        for (module, view) in self.modules.iter_mut().zip(&survey.modules) {
            let mut share = Share::default();
            if let Some(view) = view {
                module.review(view, survey.now_s);
                module.withheld = (module.withheld - days * CEILING_PER_DAY).max(0.0);
                let ceiling_w = (1.0 - module.withheld) * view.reading.limit_w[direction];
                let minimum_w = view.reading.minimum_w;
                share = Share {
                    minimum_w,
                    most_w: view.room_w[direction].min(ceiling_w.max(minimum_w)),
                };
                counted_w += module.counted_w.min(view.setpoint_w.abs());
                settled &= view.settled || view.setpoint_w == 0.0;
            }
            module.held_w = if turned || module.shortfall.is_some() { 0.0 } else { module.wish_w };
            (module.wish_w, module.counted_w) = (0.0, 0.0);
            self.shares.push(share);
        }
        if turned || settled {
            let total_w =
                survey.battery_w.filter(|_| !turned).map(|total_w| total_w * direction.sign());
            self.unexplained_w =
                total_w.map_or(0.0, |total_w| (counted_w - total_w).min(counted_w).max(0.0));
        }
        (self.now_s, self.request_w) = (survey.now_s, request_w);
        self.left_w = if request_w == 0.0 { 0.0 } else { request_w.abs() + self.unexplained_w };
        self.queue.clear();
        self.picks = 0;
    }

    /// The same after a restart, when the setpoints in force are no longer its own.
    pub fn resumed(mut self) -> Self {
        self.modules.iter_mut().for_each(|module| (module.wish_w, module.counted_w) = (0.0, 0.0));
        self
    }

    /// Whether there is a request, and any module has room for it.
    pub fn has_work(&self) -> bool {
        self.left_w > 0.0 && self.shares.iter().any(|share| share.most_w > 0.0)
    }

    /// Whether the module at a position has yet to recover from a shortfall.
    pub fn has_shortfall(&self, slot: usize) -> bool {
        self.modules.get(slot).is_some_and(|module| module.shortfall.is_some())
    }

    /// How many modules keep falling short and recovering.
    pub fn erratic(&self) -> usize {
        let erratic = |module: &&Allocation| match module.shortfalls_s {
            [Some(last_s), Some(before_s)] => {
                (self.now_s - last_s).max(last_s - before_s) < ERRATIC_S
            }
            _ => false,
        };
        self.modules.iter().filter(erratic).count()
    }

    /// Splits what is left among all the idle modules, in proportion to their room.
    pub fn share(&mut self) {
        let free = |(module, &share): (&Allocation, &Share)| {
            if module.is_free(share) { share } else { Share::default() }
        };
        let shares: Vec<_> = self.modules.iter().zip(&self.shares).map(free).collect();
        let parts_w = split(self.left_w * (1.0 + RAMP_ALLOWANCE), &shares);
        for (slot, part_w) in parts_w.into_iter().enumerate().filter(|(_, part_w)| *part_w > 0.0) {
            self.count_on(slot, part_w, part_w);
        }
    }

    /// Asks each module that fell short for a little more than it gave, and counts on no more than that.
    pub fn retest(&mut self, survey: &Survey) {
        let direction = Direction::of(self.request_w);
        for (slot, view) in survey.modules.iter().enumerate() {
            let (Some(view), Some(shortfall)) = (view, self.modules[slot].shortfall) else {
                continue;
            };
            let Share { minimum_w, most_w } = self.shares[slot];
            let least_w = minimum_w.max(RETEST_FRACTION * view.reading.limit_w[direction]);
            let wish_w =
                (RETEST_FACTOR * shortfall.gave_w).max(least_w).min(most_w).min(self.left_w);
            if wish_w >= minimum_w {
                self.count_on(slot, wish_w, shortfall.gave_w.min(wish_w));
            }
        }
    }

    /// Keeps the modules that were chosen within [`MIN_RUN_S`] running, and fits them to the request.
    pub fn keep(&mut self) {
        let stays = |&slot: &usize| {
            let module = &self.modules[slot];
            module.held_w > 0.0
                && self.now_s - module.chosen_s < MIN_RUN_S
                && module.is_free(self.shares[slot])
        };
        let mut kept: Vec<usize> = (0..self.modules.len()).filter(stays).collect();
        let held_w = |slot: usize| self.modules[slot].held_w.min(self.shares[slot].most_w);
        let held: Vec<_> = kept.iter().map(|&slot| (slot, held_w(slot))).collect();
        let change_w = self.left_w - held.iter().map(|(_, held_w)| held_w).sum::<f64>();
        if change_w.abs() < DEADBAND * self.left_w {
            held.into_iter().for_each(|(slot, held_w)| self.count_on(slot, held_w, held_w));
            self.left_w = 0.0;
            return;
        }
        // The fullest setpoints go first, so a change in the request falls on one module.
        let level = |slot: usize| self.modules[slot].held_w / self.shares[slot].most_w;
        kept.sort_by(|&a, &b| level(b).total_cmp(&level(a)));
        let reserve_w = self.reserve_w();
        for slot in kept {
            let wish_w = self.portion_w(slot, reserve_w);
            self.count_on(slot, wish_w, wish_w);
        }
    }

    /// Lines the idle modules up for [`Dispatcher::offers`], those with the most hours of room first.
    /// If all of them are needed there is nothing to choose, and all are asked.
    pub fn deal(&mut self, survey: &Survey, hours: impl Fn(&ModuleView) -> f64) {
        let free = |&slot: &usize| self.modules[slot].is_free(self.shares[slot]);
        let ranked = |slot: usize| (survey.modules[slot].as_ref().map_or(0.0, &hours), slot);
        let mut free: Vec<_> = (0..self.modules.len()).filter(free).map(ranked).collect();
        if free.iter().map(|&(_, slot)| self.shares[slot].most_w).sum::<f64>() <= self.left_w {
            free.drain(..).for_each(|(_, slot)| self.assign(slot, self.shares[slot].most_w));
        }
        free.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.queue = free.into_iter().map(|(_, slot)| slot).collect();
    }

    /// The modules to choose the next one from; none once the request is covered.
    pub fn offers(&self) -> Vec<Offer> {
        let reserve_w = self.reserve_w();
        let offer = |&slot: &usize| Offer { slot, power_w: self.portion_w(slot, reserve_w) };
        let offers = self.queue.iter().map(offer).filter(|offer| offer.power_w > 0.0);
        offers.take(if self.left_w > 0.0 && self.picks < MAX_PICKS { OFFERS } else { 0 }).collect()
    }

    /// Assigns a power to a module, as a magnitude, and counts on it.
    pub fn assign(&mut self, slot: usize, power_w: f64) {
        self.count_on(slot, power_w, power_w);
        self.modules[slot].chosen_s = self.now_s;
        if let Some(place) = self.queue.iter().position(|&queued| queued == slot) {
            // Those that were passed over go to the back, or a few poor ones would fill every offer.
            self.queue.remove(place);
            self.queue.rotate_left(place);
            self.picks += 1;
        }
    }

    /// The power wished of each module, for the guard to admit. What is left of the request goes
    /// to modules that keep failing their retests, since there is nothing to lose.
    pub fn wishes_w(&self) -> Vec<f64> {
        let spare = |(module, share): (&Allocation, &Share)| {
            let asked = module.wish_w > 0.0
                && module.shortfall.is_some_and(|shortfall| shortfall.failed_retest);
            Share {
                minimum_w: 0.0,
                most_w: if asked { (share.most_w - module.wish_w).max(0.0) } else { 0.0 },
            }
        };
        let spares: Vec<_> = self.modules.iter().zip(&self.shares).map(spare).collect();
        let (mut wishes_w, sign) =
            (split(self.left_w, &spares), Direction::of(self.request_w).sign());
        for (wish_w, module) in wishes_w.iter_mut().zip(&self.modules) {
            *wish_w = (*wish_w + module.wish_w) * sign;
        }
        wishes_w
    }

    /// Takes in the guard's verdicts. A module with no writes left to start it is not counted on.
    pub fn apply_verdicts(&mut self, verdicts: &[Verdict]) {
        for (module, verdict) in self.modules.iter_mut().zip(verdicts) {
            if verdict.refusal == Some(Refusal::Writes) && verdict.setpoint_w == 0.0 {
                module.shortfall.get_or_insert_default();
            }
        }
    }

    fn count_on(&mut self, slot: usize, wish_w: f64, counted_w: f64) {
        let module = &mut self.modules[slot];
        self.left_w += module.counted_w - counted_w;
        (module.wish_w, module.counted_w) = (wish_w, counted_w);
    }

    /// A remainder that any idle module is able to take.
    fn reserve_w(&self) -> f64 {
        let free =
            self.modules.iter().zip(&self.shares).filter(|(module, share)| module.is_free(**share));
        free.map(|(_, share)| share.minimum_w).fold(0.0, f64::max)
    }

    /// As much of what is left as a module can take, without leaving a remainder below `reserve_w`.
    fn portion_w(&self, slot: usize, reserve_w: f64) -> f64 {
        let Share { minimum_w, most_w } = self.shares[slot];
        let portion_w = if self.left_w <= most_w {
            self.left_w
        } else {
            (self.left_w - reserve_w).max(minimum_w).min(most_w)
        };
        if portion_w >= minimum_w { portion_w.max(0.0) } else { 0.0 }
    }
}
