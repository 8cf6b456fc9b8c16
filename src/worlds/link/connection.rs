//! The agents' end of the connection. It has a thread of its own, so that busy agents cannot make it
//! miss a deadline.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::protocol::{
    self, MAX_OPEN_REQUESTS, Message, Reader, Report, VERSION, Writer, literal, quote,
};
use super::{Batch, Link};
use crate::{AgentHandle, Error, Failure, Term};

/// The pause before connecting again doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How many messages of percepts may wait for one result.
const MAX_HELD: usize = 64;

/// A connection ends only with a reason.
type Ended = Result<Infallible, String>;
/// Dropped to let the agents start.
type Starter = Option<std::sync::mpsc::Sender<()>>;

impl Link {
    /// Returns when the first try is over, so that agents start with their world's percepts.
    pub(super) fn start(&self) -> Result<(), Error> {
        let cannot = |error: std::io::Error| Error::Start(error.to_string());
        let (link, (starter, started)) = (self.clone(), std::sync::mpsc::channel());
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().map_err(cannot)?;
        let run = move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = link.0.world.stopped() => {}
                    _ = link.stay_connected(Some(starter)) => {}
                }
            })
        };
        std::thread::Builder::new().name("conatus-link".into()).spawn(run).map_err(cannot)?;
        let _ = started.recv_timeout(self.0.deadline);
        Ok(())
    }

    async fn stay_connected(&self, mut starter: Starter) {
        let mut pause = FIRST_PAUSE;
        loop {
            let since = Instant::now();
            let Err(why) = self.connect(&mut starter).await;
            if self.0.world.is_stopped() {
                // A world that has come to its end hangs up, and that is no loss.
                return;
            }
            starter = None;
            let was_up = self.go_down(why);
            if was_up && since.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Fails the open actions, and says whether the link was up.
    fn go_down(&self, why: String) -> bool {
        let mut state = self.state();
        let was_up = state.outbox.take().is_some();
        self.0.up.set(0);
        self.0.losses.inc_by(was_up.into());
        state.deliver_percepts();
        state.open.clear();
        if state.trouble.as_ref() != Some(&why) {
            tracing::warn!(
                "the link to {} is down, and will be tried again: {why}",
                self.0.settings.address
            );
        }
        state.trouble = Some(why);
        was_up
    }

    async fn connect(&self, starter: &mut Starter) -> Ended {
        let deadline = self.0.deadline;
        let socket = timeout(deadline, TcpStream::connect(&self.0.settings.address)).await;
        let socket = socket.map_err(|_| format!("no connection within {deadline:?}"))?;
        let (mut reader, mut writer) =
            protocol::split(socket.map_err(|error| error.to_string())?, deadline);
        let Err(why) = self.exchange_messages(&mut reader, &mut writer, starter).await;
        writer.close(&why);
        Err(why)
    }

    async fn exchange_messages(
        &self,
        reader: &mut Reader,
        writer: &mut Writer,
        starter: &mut Starter,
    ) -> Ended {
        let greeting = timeout(self.0.deadline, self.greet(reader, writer)).await;
        let takes_cancel =
            greeting.map_err(|_| format!("no welcome within {:?}", self.0.deadline))??;
        // Room for the actions, their cancellations, and the results of the world's goals.
        let (outbox, lines) = mpsc::channel(3 * MAX_OPEN_REQUESTS);
        {
            let mut state = self.state();
            state.deliver_percepts();
            (state.outbox, state.trouble) = (Some(outbox.clone()), None);
            state.takes_cancel = takes_cancel;
        }
        self.0.up.set(1);
        self.0.came_up.notify_waiters();
        tracing::info!("linked to the world at {}", self.0.settings.address);
        *starter = None;
        // Reading never waits for writing, or two sides that both have much to say would jam.
        tokio::select! {
            ended = self.read(reader, outbox) => ended,
            ended = self.write(writer, lines) => ended,
        }
    }

    /// Says whether the world understands `cancel`.
    async fn greet(&self, reader: &mut Reader, writer: &mut Writer) -> Result<bool, String> {
        let agents = self.0.world.agents().iter().map(|agent| agent.name().into()).collect();
        let token = self.0.token.as_ref().map(|token| token.reveal());
        let fence = self.0.world.fence();
        writer.send(&Message::Hello { protocol: VERSION, agents, token, fence }).await?;
        loop {
            match reader.next().await? {
                Message::Welcome { cancel } => return Ok(cancel),
                message => self.perceive(message)?,
            }
        }
    }

    async fn write(&self, writer: &mut Writer, mut lines: mpsc::Receiver<Vec<u8>>) -> Ended {
        let period = self.0.deadline / 2;
        let mut heartbeat = tokio::time::interval_at(Instant::now() + period, period);
        heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(line) = lines.recv() => writer.write(&line).await?,
                _ = heartbeat.tick() => writer.send(&Message::Ping).await?,
            }
        }
    }

    async fn read(&self, reader: &mut Reader, outbox: mpsc::Sender<Vec<u8>>) -> Ended {
        let mut goals = FuturesUnordered::new();
        let answer = |report| {
            let line = Message::Result(report).line()?;
            outbox.try_send(line).map_err(|_| "the other side does not read".to_owned())
        };
        loop {
            let message = tokio::select! {
                biased;
                Some(report) = goals.next() => { answer(report)?; continue }
                // A world with one thread cannot answer a ping in the middle of an action.
                message = reader.within(2 * self.0.deadline) => message?,
            };
            match message {
                Message::Result(report) => self.conclude(report)?,
                Message::Goal { id, .. } if goals.len() >= MAX_OPEN_REQUESTS => {
                    let why = format!("{MAX_OPEN_REQUESTS} goals are under way");
                    answer(Report::new(id, Err(Failure::unavailable(why))))?;
                }
                Message::Goal { id, agent, goal } => {
                    self.state().deliver_percepts();
                    goals.push(achieve(id, self.agent(&agent)?, literal(&goal)?));
                }
                Message::Pong => {}
                Message::Stop => self.0.world.stop(),
                message => self.perceive(message)?,
            }
        }
    }

    fn agent(&self, name: &str) -> Result<AgentHandle, String> {
        self.0.world.agent(name).map_err(|error| quote(&error.to_string()))
    }

    fn perceive(&self, message: Message) -> Result<(), String> {
        let Message::Percepts { agent, percepts, replace, more } = message else {
            return Err(message.objection());
        };
        let ground = |text: &String| match literal(text)? {
            percept if percept.is_ground() => Ok(percept),
            _ => Err(format!("the percept `{}` has a variable", quote(text))),
        };
        let percepts = percepts.iter().map(ground).collect::<Result<_, String>>()?;
        let agents = match agent {
            Some(name) => vec![self.agent(&name)?],
            None => self.0.world.agents(),
        };
        let mut state = self.state();
        state.held.push(Batch { agents, percepts, replace });
        if !more || state.open.is_empty() || state.held.len() >= MAX_HELD {
            state.deliver_percepts();
        }
        Ok(())
    }

    fn conclude(&self, report: Report) -> Result<(), String> {
        let mut state = self.state();
        match state.open.remove(&report.id) {
            Some((action, caller)) => _ = caller.send(report.outcome(action)?),
            // It came after its deadline.
            None => state.deliver_percepts(),
        }
        Ok(())
    }
}

fn achieve(id: u64, agent: AgentHandle, goal: Term) -> BoxFuture<'static, Report> {
    let failure = |error| match error {
        Error::Failed(failure) => failure,
        Error::Interrupted | Error::Stopped => Failure::in_doubt(error.to_string()),
        error => Failure::unavailable(error.to_string()),
    };
    async move { Report::new(id, agent.achieve(goal).await.map_err(failure)) }.boxed()
}
