//! The world's side of the link: any environment, served to agents in another process.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};

use crate::agent::{Input, Percepts};
use crate::language::Predicate;
use crate::runtime::{self, Canceller, Request};
use crate::term::Symbol;
use crate::world::Token;
use crate::worlds::link::protocol::{
    self, MAX_OPEN_REQUESTS, Message, Reader, Report, VERSION, Writer,
};
use crate::worlds::link::token::token_for;
use crate::{Error, Failure, Term, World};

/// How long a caller has to say hello, and to take what is written to it.
const DEADLINE: Duration = Duration::from_secs(5);
/// Further callers wait in the system's queue until one of these has said hello, or run out of time.
const MAX_GREETINGS: usize = 64;
/// A failure to accept, such as for lack of descriptors, would come again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A socket that is ready to serve a world.
pub struct Server {
    listener: std::net::TcpListener,
    token: Option<Token>,
    pub address: SocketAddr,
}

impl Server {
    pub fn bind(listen: SocketAddr, token_file: Option<&Path>) -> Result<Self, Error> {
        let token = token_for(&listen.to_string(), token_file)?;
        let bind = || {
            let listener = std::net::TcpListener::bind(listen)?;
            listener.set_nonblocking(true)?;
            Ok(Self { address: listener.local_addr()?, listener, token })
        };
        bind().map_err(|why: std::io::Error| {
            Error::Start(format!("cannot listen on {listen}: {why}"))
        })
    }

    /// Serves the runtime's environments. Its agents only stand in for the real ones. The receiver
    /// closes when those have been told that the world has stopped.
    pub fn serve(self, world: &World) -> Result<oneshot::Receiver<()>, Error> {
        let listener = TcpListener::from_std(self.listener);
        let listener = listener.map_err(|error| Error::Start(error.to_string()))?;
        let relayed = world.relay();
        let names = world.agents().into_iter().map(|agent| Symbol::new(agent.name()));
        let session = Session {
            world: world.clone(),
            token: self.token,
            percepts: names.map(|name| (name, Vec::new())).collect(),
            relayed,
            peer: None,
            connections: 0,
            fence: 0,
            actions: FuturesUnordered::new(),
            unsent_goals: VecDeque::new(),
        };
        let (serving, ended) = oneshot::channel();
        world.spawn(session.run(listener).map(|()| drop(serving)));
        Ok(ended)
    }
}

/// The world's end of a goal that it has posted.
type Caller = oneshot::Sender<Result<Term, Error>>;
type Greeting = (Reader, Writer, Result<Message, String>);

struct Session {
    world: World,
    token: Option<Token>,
    /// What each agent perceives now, for the next connection.
    percepts: IndexMap<Symbol, Vec<Term>>,
    relayed: mpsc::UnboundedReceiver<(Symbol, runtime::Message)>,
    peer: Option<Peer>,
    /// The number of the latest connection. A result goes only to the one that asked.
    connections: u64,
    fence: u64,
    actions: FuturesUnordered<BoxFuture<'static, (u64, Report)>>,
    /// The world's goals that wait for a connection.
    unsent_goals: VecDeque<(Symbol, Term, Caller)>,
}

struct Peer {
    reader: Reader,
    writer: Writer,
    /// What is to be written, all at once.
    outgoing: Vec<Message>,
    last_id: u64,
    goals: BTreeMap<u64, (Term, Caller)>,
    /// For its actions that are under way.
    cancellers: BTreeMap<u64, Canceller>,
}

async fn greeting(socket: TcpStream) -> Greeting {
    let (mut reader, writer) = protocol::split(socket, DEADLINE);
    let hello = reader.within(DEADLINE).await;
    (reader, writer, hello)
}

impl Session {
    async fn run(mut self, listener: TcpListener) {
        let world = self.world.clone();
        let (mut greetings, mut stopped) = (FuturesUnordered::new(), Box::pin(world.stopped()));
        loop {
            let peer = &mut self.peer;
            let incoming = async { Some(peer.as_mut()?.reader.next().await) };
            // Actions come first, so that one that ends at once is sent together with its percepts.
            tokio::select! {
                biased;
                Some((connection, report)) = self.actions.next() => self.report(connection, report),
                Some(relayed) = self.relayed.recv() => self.pass_on(relayed),
                _ = &mut stopped => break,
                Some(greeted) = greetings.next() => self.admit(greeted),
                accepted = listener.accept(), if greetings.len() < MAX_GREETINGS => match accepted {
                    Ok((socket, _)) => greetings.push(greeting(socket)),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
                Some(message) = incoming => {
                    if let Err(why) = message.and_then(|message| self.handle(message)) {
                        self.disconnect(&why);
                    }
                }
            }
            if let Err(why) = self.flush().await {
                self.disconnect(&why);
            }
        }
        self.say(Message::Stop);
        let _ = self.flush().await;
    }

    fn say(&mut self, message: Message) {
        if let Some(peer) = &mut self.peer {
            peer.outgoing.push(message);
        }
    }

    async fn flush(&mut self) -> Result<(), String> {
        let Some(peer) = &mut self.peer else { return Ok(()) };
        while peer.goals.len() < MAX_OPEN_REQUESTS
            && let Some((agent, goal, caller)) = self.unsent_goals.pop_front()
        {
            peer.last_id += 1;
            let (id, agent) = (peer.last_id, agent.as_str().into());
            peer.outgoing.push(Message::Goal { id, agent, goal: goal.to_string() });
            peer.goals.insert(id, (goal, caller));
        }
        let lines = peer.outgoing.drain(..).map(|message| message.line());
        let lines = lines.collect::<Result<Vec<_>, _>>()?.concat();
        if lines.is_empty() { Ok(()) } else { peer.writer.write(&lines).await }
    }

    fn disconnect(&mut self, why: &str) {
        let Some(peer) = self.peer.take() else { return };
        tracing::info!("the link is down: {why}");
        peer.writer.close(why);
        for (_, caller) in peer.goals.into_values() {
            let _ = caller.send(Err(Failure::in_doubt("the link was lost during the goal").into()));
        }
    }

    /// A caller that is let in takes the place of the last, which may have died unnoticed.
    fn admit(&mut self, (reader, writer, hello): Greeting) {
        match hello.and_then(|hello| self.check(hello)) {
            Ok(fence) => self.fence = fence,
            Err(why) => {
                tracing::warn!("a caller was refused: {why}");
                return writer.close(&why);
            }
        }
        self.disconnect("another caller has taken over");
        tracing::info!("the agents are linked");
        let current =
            self.percepts.iter().map(|(agent, it)| Message::percepts(agent, it, true, false));
        let outgoing = current.chain([Message::Welcome { cancel: true }]).collect();
        let (goals, cancellers) = Default::default();
        self.peer = Some(Peer { reader, writer, outgoing, last_id: 0, goals, cancellers });
        self.connections += 1;
    }

    /// The caller's fence, if it may come in.
    fn check(&self, hello: Message) -> Result<u64, String> {
        let Message::Hello { protocol, agents, token, fence } = hello else {
            return Err(hello.objection());
        };
        let agents: FxHashSet<&str> = agents.iter().map(String::as_str).collect();
        let missing = self.percepts.keys().find(|name| !agents.contains(name.as_str()));
        if self.token.as_ref().is_some_and(|own| !own.matches(&token.unwrap_or_default())) {
            Err("the token is missing or wrong".into())
        } else if protocol != VERSION {
            Err(format!("this world speaks protocol {VERSION}, not {protocol}"))
        } else if fence < self.fence {
            Err(format!("the fence {fence} is lower than {}", self.fence))
        } else {
            missing.map_or(Ok(fence), |it| Err(format!("this world needs an agent called `{it}`")))
        }
    }

    fn handle(&mut self, message: Message) -> Result<(), String> {
        match message {
            Message::Action { id, agent, action, key, .. } => {
                self.act(id, &agent, protocol::action(&action)?, &key);
            }
            Message::Cancel { id } => {
                let canceller = self.peer.as_mut().and_then(|peer| peer.cancellers.remove(&id));
                canceller.into_iter().for_each(Canceller::cancel);
            }
            Message::Result(report) => {
                let open = self.peer.as_mut().and_then(|peer| peer.goals.remove(&report.id));
                if let Some((goal, caller)) = open {
                    let _ = caller.send(report.outcome(goal)?.map_err(Error::Failed));
                }
            }
            Message::Ping => self.say(Message::Pong),
            message => return Err(message.objection()),
        }
        Ok(())
    }

    fn act(&mut self, id: u64, agent: &str, action: Term, key: &str) {
        let call = match self.actions.len() {
            ..MAX_OPEN_REQUESTS => self.world.call(agent, action).map(|call| call.with_key(key)),
            _ => Err(Failure::unavailable(format!("{MAX_OPEN_REQUESTS} actions are under way"))),
        };
        if let (Some(peer), Ok(call)) = (&mut self.peer, &call) {
            peer.cancellers.insert(id, call.canceller());
        }
        let (connection, acting) = (self.connections, async move { call?.perform().await });
        self.actions.push(acting.map(move |it| (connection, Report::new(id, it))).boxed());
    }

    fn report(&mut self, connection: u64, report: Report) {
        while let Ok(relayed) = self.relayed.try_recv() {
            self.pass_on(relayed);
        }
        let Some(peer) = self.peer.as_mut().filter(|_| connection == self.connections) else {
            return;
        };
        let canceller = peer.cancellers.remove(&report.id);
        canceller.into_iter().filter(|_| report.in_doubt).for_each(Canceller::cancel);
        for message in &mut peer.outgoing {
            if let Message::Percepts { more, .. } = message {
                *more = true;
            }
        }
        self.say(Message::Result(report));
    }

    fn pass_on(&mut self, (agent, relayed): (Symbol, runtime::Message)) {
        match relayed {
            runtime::Message::Input(Input::Percepts(percepts)) => {
                let Percepts { current: percepts, replace_all: replace, .. } = percepts;
                let message = Message::percepts(&agent, &percepts, replace, false);
                let updated: FxHashSet<_> = percepts.iter().map(Predicate::of).collect();
                let current = self.percepts.entry(agent).or_default();
                current.retain(|old| !replace && !updated.contains(&Predicate::of(old)));
                current.extend(percepts);
                self.say(message);
            }
            runtime::Message::Request(Request::Achieve(goal, caller)) => {
                if self.unsent_goals.len() < MAX_OPEN_REQUESTS {
                    return self.unsent_goals.push_back((agent, goal, caller));
                }
                let failure = Failure::unavailable("too many goals wait for the link");
                let _ = caller.send(Err(failure.into()));
            }
            // The link carries nothing else, so whoever waits for an answer gets an error.
            _ => {}
        }
    }
}
