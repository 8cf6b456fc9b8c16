//! One simulated module, as an actor: commands in, readings out.

use actix::{Actor, Addr, Context, Handler, Message, MessageResult};
use serde::{Deserialize, Serialize};

use super::settings::{Change, Kind};
use crate::{Failure, Fault, Supervisor, World};

/// A module's true state. Its controller sees only the charge.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Module {
    pub charge: u32,
    /// The capacity on its label.
    pub rated: u32,
    /// The capacity that it has, or will have once it has discharged `fades_after` times.
    pub capacity: u32,
    pub fades_after: u64,
    pub discharges: u64,
    pub dead: bool,
}

impl Module {
    pub fn new(rated: u32) -> Self {
        Self { charge: 0, rated, capacity: rated, fades_after: 0, discharges: 0, dead: false }
    }

    /// Starts the actor of the module with this index, on the current arbiter.
    pub fn start(self, world: &World, index: usize) -> Addr<ModuleActor> {
        let supervisor = Supervisor::new(world, "module", format!("module {}", index + 1));
        ModuleActor { module: self, supervisor }.start()
    }

    /// Whether it is sure to take a charge, now or once it has faded.
    pub fn has_room(&self) -> bool {
        !self.dead && self.charge < self.capacity
    }

    /// Runs for one period at a rate of -1, 0 or 1, and gives the rate that it delivered.
    fn operate(&mut self, rate: i32) -> i32 {
        let capacity = if self.discharges < self.fades_after { self.rated } else { self.capacity };
        let able = !self.dead && if rate > 0 { self.charge < capacity } else { self.charge > 0 };
        let delivered = if able { rate } else { 0 };
        self.charge = self.charge.saturating_add_signed(delivered);
        self.discharges += u64::from(delivered < 0);
        delivered
    }

    fn apply(&mut self, change: &Change) {
        match change.change {
            Kind::Fade => {
                self.capacity = change.capacity.unwrap_or(self.rated);
                self.fades_after = change.after_discharges.unwrap_or(0);
            }
            Kind::Dead => (self.dead, self.charge) = (true, 0),
            Kind::Repair => self.dead = false,
            Kind::Replace => *self = Self::new(self.rated),
            Kind::Panic => Fault::panic(),
            Kind::TotalFailure | Kind::Noise => {}
        }
    }
}

pub struct ModuleActor {
    module: Module,
    supervisor: Supervisor,
}

impl Actor for ModuleActor {
    type Context = Context<Self>;
}

pub enum Command {
    Operate(i32),
    Apply(Change),
}

pub struct Reading {
    pub delivered: i32,
    pub state: Module,
}

impl Message for Command {
    type Result = Result<Reading, Failure>;
}

impl Handler<Command> for ModuleActor {
    type Result = MessageResult<Command>;

    fn handle(&mut self, command: Command, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.supervisor.run(&mut self.module, |module| {
            let delivered = match command {
                Command::Operate(rate) => module.operate(rate),
                Command::Apply(change) => {
                    module.apply(&change);
                    0
                }
            };
            Reading { delivered, state: *module }
        }))
    }
}
