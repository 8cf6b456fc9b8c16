//! One module, simulated or real, as an actor: commands in, readings out.

use std::time::Duration;

use actix::{Actor, ActorFutureExt, AtomicResponse, Context, Handler, Message, Recipient};
use futures_util::FutureExt;
use tokio::time::{Instant, timeout_at};

use super::{Command, Device, DeviceError, Reading};

/// What a module is asked to do.
pub enum Order {
    /// Gives a reading, stamped with this time.
    Read(f64),
    Hold(Command),
    /// Hands the module back to its owner.
    Release,
}

/// What came of an order.
pub struct Answer {
    /// A reading, or nothing for a command.
    pub result: Result<Option<Reading>, DeviceError>,
    /// The device's count of writes after the order, unless it has not answered.
    pub writes: Option<u64>,
}

impl Message for Order {
    type Result = Answer;
}

/// It moves its device into the future of the current order, and takes it back afterwards.
struct ModuleActor<D>(Option<Box<D>>);

impl<D: Unpin + 'static> Actor for ModuleActor<D> {
    type Context = Context<Self>;
}

impl<D: Device + Unpin + 'static> Handler<Order> for ModuleActor<D> {
    type Result = AtomicResponse<Self, Answer>;

    fn handle(&mut self, order: Order, _: &mut Context<Self>) -> Self::Result {
        let mut lent = self.0.take();
        let work = async move {
            let result = match (&mut lent, order) {
                (Some(device), Order::Read(now_s)) => device.read(now_s).await.map(Some),
                (Some(device), Order::Hold(command)) => {
                    device.command(command).await.map(|()| None)
                }
                (Some(device), Order::Release) => device.release().await.map(|()| None),
                (None, _) => Err(busy()),
            };
            let writes = lent.as_deref().map(Device::writes);
            (lent, Answer { result, writes })
        };
        let finish = |(device, answer), actor: &mut Self, _: &mut _| {
            actor.0 = device;
            answer
        };
        AtomicResponse::new(Box::pin(actix::fut::wrap_future(work).map(finish)))
    }
}

fn busy() -> DeviceError {
    DeviceError::Link("the device has not answered in time".into())
}

/// The actors of a site's modules, by position.
pub struct Bank {
    modules: Vec<Recipient<Order>>,
    /// How long a slow module may hold up the others.
    timeout: Duration,
}

impl Bank {
    /// Starts an actor for each device. It must be called on an arbiter.
    pub fn start<D: Device + Unpin + 'static>(devices: Vec<D>, timeout: Duration) -> Self {
        let start = |device| ModuleActor(Some(Box::new(device))).start().recipient();
        Self { modules: devices.into_iter().map(start).collect(), timeout }
    }

    pub fn len(&self) -> usize {
        self.modules.len()
    }

    /// Sends orders concurrently, and collects the answers. An order that has not started by the
    /// timeout is withdrawn, so none runs late and no inbox grows.
    pub async fn order(
        &self,
        orders: impl Iterator<Item = (usize, Order)>,
    ) -> Vec<(usize, Answer)> {
        let sent: Vec<_> =
            orders.map(|(slot, order)| (slot, self.modules[slot].send(order))).collect();
        let (deadline, mut answers) =
            (Instant::now() + self.timeout, Vec::with_capacity(sent.len()));
        for (slot, reply) in sent {
            let mut reply = std::pin::pin!(reply);
            let answer = match reply.as_mut().now_or_never() {
                Some(answer) => answer.ok(),
                None => timeout_at(deadline, reply).await.ok().and_then(Result::ok),
            };
            let late = || Answer { result: Err(busy()), writes: None };
            answers.push((slot, answer.unwrap_or_else(late)));
        }
        answers
    }
}
