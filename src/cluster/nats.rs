//! The connection to NATS, a deployment's two streams, and the few things that are done to them.

use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::context::PublishError;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{Config, RawMessageError, RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{Client, ConnectOptions, Event, ServerAddr};

use super::{NatsError, Settings};
use crate::Error;
use crate::runtime::read_text;

/// The most that is put in one NATS message, leaving room for headers in the default megabyte.
pub const MAX_PART_BYTES: usize = 768 << 10;
/// How long NATS has to answer. It leaves time for a second try within a lease.
pub const NATS_DEADLINE: Duration = Duration::from_secs(1);
/// Servers that have just started take some seconds to choose their leaders.
const SETUP_TRIES: usize = 20;
/// The copies of each stream, on servers that form a cluster.
const REPLICAS: usize = 3;
/// One worker can renew the lease while the other is busy with a large record.
const WORKERS: usize = 2;
/// A user's JWT, with long lists of permissions, and its seed.
const MAX_CREDENTIALS_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Nats {
    pub client: Client,
    jetstream: Context,
    pub leases: Stream,
    pub state: Stream,
    pub name: String,
    pub tasks: tokio::runtime::Handle,
}

impl Nats {
    /// The connection lasts as long as the threads that come with it.
    pub fn connect(
        settings: &Settings,
        together: bool,
    ) -> Result<(Self, tokio::runtime::Runtime), Error> {
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        let threads =
            threads.worker_threads(WORKERS).thread_name("conatus-nats").enable_all().build();
        let threads = threads.map_err(|error| Error::Start(error.to_string()))?;
        let nats = threads.block_on(Self::open(settings, together));
        Ok((nats.map_err(|error| Error::Start(format!("NATS: {error}")))?, threads))
    }

    async fn open(settings: &Settings, together: bool) -> Result<Self, NatsError> {
        let servers = settings.servers.iter().map(|server| server.parse());
        let servers: Vec<ServerAddr> = servers.collect::<Result<_, _>>()?;
        let client = options(settings, &servers)?.connect(&servers[..]).await;
        let hosts = servers.iter().map(|it| format!("{}:{}", it.host(), it.port()));
        let hosts = hosts.collect::<Vec<_>>().join(", ");
        let client = client.map_err(|error| format!("cannot connect to {hosts}: {error}"))?;
        if client.max_payload() <= MAX_PART_BYTES {
            return Err("the server's `max_payload` must be at least its default, 1 MB".into());
        }
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(NATS_DEADLINE);
        let (name, format) = (&settings.name, format_of(together));
        let config = |kind: &str, kept| Config {
            name: format!("conatus_{kind}_{name}"),
            description: Some(format.into()),
            subjects: vec![format!("conatus.{name}.{kind}.*")],
            max_messages_per_subject: kept,
            num_replicas: if client.server_info().cluster.is_some() { REPLICAS } else { 1 },
            ..Config::default()
        };
        let leases = stream(&jetstream, config("leases", 1)).await?;
        let state = stream(&jetstream, config("state", -1)).await?;
        let found = state.cached_info().config.description.as_deref().unwrap_or_default();
        if found != format {
            return Err(format!(
                "the cluster `{name}` has {found}, but this deployment has {format}; export its \
                 state, and import that under another --cluster name"
            )
            .into());
        }
        let tasks = tokio::runtime::Handle::current();
        Ok(Self { client, jetstream, leases, state, name: name.clone(), tasks })
    }

    /// What to say while no server can be reached.
    pub fn outage(&self) -> Option<&'static str> {
        (self.client.connection_state() != State::Connected)
            .then_some("this node has lost its connection to NATS")
    }

    /// In an outage every call just times out, which does not say why.
    pub fn explain(&self, error: &NatsError) -> String {
        self.outage().map_or_else(|| format!("NATS: {error}"), Into::into)
    }

    pub fn subject(&self, kind: &str, item: impl std::fmt::Display) -> String {
        format!("conatus.{}.{kind}.{item}", self.name)
    }

    /// Appends to a subject and gives the new sequence number, unless its last is no longer `last`.
    pub async fn append(
        &self,
        subject: &str,
        last: u64,
        bytes: Vec<u8>,
    ) -> Result<Option<u64>, NatsError> {
        let message =
            PublishMessage::build().payload(bytes.into()).expected_last_subject_sequence(last);
        match self.jetstream.send_publish(subject.to_owned(), message).await?.await {
            Ok(acknowledgement) => Ok(Some(acknowledgement.sequence)),
            Err(error) if is_conflict(&error) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// A replicated stream has a second code, for when the append that won is still being replicated.
fn is_conflict(error: &PublishError) -> bool {
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref());
    matches!(
        cause.map(jetstream::Error::error_code),
        Some(
            ErrorCode::STREAM_WRONG_LAST_SEQUENCE | ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT
        )
    )
}

/// The server tells of a missing permission only in this way, and the call just times out.
async fn log(event: Event) {
    match event {
        Event::Connected => tracing::info!("connected to NATS"),
        Event::Disconnected => tracing::warn!("the connection to NATS is lost; reconnecting"),
        Event::ServerError(_) | Event::SlowConsumer(_) => tracing::warn!("NATS: {event}"),
        _ => tracing::debug!("NATS: {event}"),
    }
}

/// The message that a stream's leader was asked for, if there is one.
pub fn found(
    answer: Result<StreamMessage, RawMessageError>,
) -> Result<Option<StreamMessage>, NatsError> {
    match answer {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// It is stored with the streams, and changes with any encoding that has no version of its own.
fn format_of(together: bool) -> &'static str {
    if together { "format 1 with its agents together" } else { "format 1 with its agents spread" }
}

fn options(settings: &Settings, servers: &[ServerAddr]) -> Result<ConnectOptions, NatsError> {
    let mut options = ConnectOptions::new()
        .name(format!("conatus {}", settings.name))
        .event_callback(log)
        .ping_interval(NATS_DEADLINE)
        .request_timeout(Some(NATS_DEADLINE))
        .reconnect_delay_callback(|tries| {
            NATS_DEADLINE.min(Duration::from_millis(20) * tries as u32)
        });
    // The client leaves out what a URL says about the user.
    match servers.first().map(|server| (server.username(), server.password())) {
        Some((Some(user), Some(word))) => {
            options = options.user_and_password(user.into(), word.into())
        }
        Some((Some(token), None)) => options = options.token(token.into()),
        _ => {}
    }
    if let Some(file) = &settings.credentials {
        let unreadable = |error| format!("cannot read {}: {error}", file.display());
        // The client wants a line break at the end and no spaces, which a pasted file may not have.
        let text = read_text(file, MAX_CREDENTIALS_BYTES)?;
        let text: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
        options = options.credentials(&text).map_err(unreadable)?;
    }
    if let Some(file) = &settings.authority {
        options = options.add_root_certificates(file.clone()).require_tls(true);
    }
    if let Some((certificate, key)) = settings.identity.clone() {
        options = options.add_client_certificate(certificate, key).require_tls(true);
    }
    Ok(options)
}

async fn stream(jetstream: &Context, config: Config) -> Result<Stream, NatsError> {
    let mut tries = 1;
    loop {
        let next = tokio::time::sleep(NATS_DEADLINE);
        match jetstream.get_or_create_stream(config.clone()).await {
            Ok(stream) => return Ok(stream),
            Err(error) if tries == SETUP_TRIES => {
                return Err(format!("no stream {}: {error}; is JetStream on?", config.name).into());
            }
            Err(error) => tracing::info!("waiting for JetStream: {error}"),
        }
        next.await;
        tries += 1;
    }
}
