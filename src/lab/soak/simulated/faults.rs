//! How each kind of fault is injected in simulated time.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::worlds::ActionFault;
use super::{End, Run};
use crate::lab::soak::FaultKind;
use crate::lab::soak::report::Invariant;
use crate::world::{WorldFault, WorldFaultKind};
use crate::{DiskFault, Fault};

/// Long enough to pass the deadline that an agent gives its learner.
const LONGEST_DELAY_MS: u64 = 1_500;

impl Run {
    /// Injects one fault. It may be the end of this run.
    pub(super) async fn inject(&mut self, kind: FaultKind) -> Option<End> {
        self.state.report.inject(kind);
        let random = &mut self.state.random;
        let delay = Duration::from_millis(random.random_range(1..=LONGEST_DELAY_MS));
        let choice = random.random_range(0..3);
        match kind {
            FaultKind::Change => self.inject_into_world(WorldFaultKind::Change).await,
            FaultKind::FalseReading => self.inject_into_world(WorldFaultKind::FalseReading).await,
            FaultKind::SlowReply => self.actions.lock().arm(ActionFault::Slow(delay)),
            FaultKind::LostReply => self.actions.lock().arm(ActionFault::Lost),
            FaultKind::Panic if choice == 0 => self.actions.lock().arm(ActionFault::Panic),
            FaultKind::Panic => {
                self.injected_panics += 1;
                self.inject_into_agent(if choice == 1 {
                    Fault::AgentPanic
                } else {
                    Fault::LearnerPanic
                });
            }
            FaultKind::Stall if choice == 0 => self.inject_into_agent(Fault::LearnerStall(delay)),
            FaultKind::Stall => self.inject_into_agent(Fault::AgentStall(delay)),
            FaultKind::Flood => self.flood(),
            FaultKind::DiskError => {
                let faults = [DiskFault::Full, DiskFault::SyncFails, DiskFault::Broken];
                self.state.disk.set_fault(faults.choose(random).copied());
            }
            FaultKind::Restart => return Some(End::Drain),
            FaultKind::Crash => return Some(End::Crash),
        }
        None
    }

    fn inject_into_agent(&mut self, fault: Fault) {
        let name = self.anyone();
        // The program may have killed the agent.
        if let Ok(agent) = self.agents.agent(&name) {
            self.state.client.inject(&agent, fault);
        }
    }

    /// A fault of this kind from each world that has one, with the world's index.
    pub(super) fn world_faults(&mut self, kind: WorldFaultKind) -> Vec<(usize, WorldFault)> {
        let (worlds, random) = (self.worlds.iter().enumerate(), &mut self.state.random);
        worlds.filter_map(|(index, it)| Some((index, it.running.fault(kind, random)?))).collect()
    }

    async fn inject_into_world(&mut self, kind: WorldFaultKind) {
        let faults = self.world_faults(kind);
        let Some((world, fault)) = faults.choose(&mut self.state.random) else { return };
        self.change_world(*world, fault.change.clone()).await;
        if let Some(repair) = fault.repair.clone().map(|repair| (*world, repair)) {
            self.state.repairs.retain(|earlier| *earlier != repair);
            self.state.repairs.push(repair);
        }
    }

    pub(super) async fn change_world(&mut self, world: usize, change: serde_json::Value) {
        let making = self.worlds[world].running.inject(change.clone());
        if let Some(Err(why)) = self.within_deadline("the world does not answer", making).await {
            self.state.report.violate(Invariant::World, format!("it refused {change}: {why}"));
        }
    }
}
