//! One Modbus TCP connection: deadlines, reconnection, discovery, and the only place that writes.

use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_modbus::client::{Client, Context, tcp};
use tokio_modbus::{ExceptionCode, Request, Response, Slave};

use super::points::Registers;
use crate::worlds::is_host_and_port;
use crate::worlds::site::{DeviceError, SettingError, within};

/// Where a SunSpec map may start, likeliest first.
const BASES: [u16; 3] = [40_000, 0, 50_000];
/// "SunS".
const MARKER: [u16; 2] = [0x5375, 0x6E53];
/// The id after this one marks the end of the map.
const LAST_MODEL_ID: u16 = 0xFFFE;
/// The protocol's limit. Every point in use lies within this many registers of its model's start.
const MAX_READ: u16 = 125;
/// Real maps have a few dozen models; a longer one is noise.
const MAX_MODELS: usize = 128;
/// The wait before connecting again doubles between these, to spare a device that is starting up.
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

pub(super) fn default_unit() -> u8 {
    1
}

pub(super) fn default_deadline_s() -> f64 {
    2.0
}

#[derive(Clone, Copy, Debug)]
struct Model {
    id: u16,
    /// The address of its id.
    address: u16,
    length: u16,
}

pub(super) struct Link {
    address: String,
    unit: u8,
    deadline: Duration,
    live: bool,
    connection: Option<Context>,
    /// Empty until a connection's discovery is complete.
    models: Vec<Model>,
    retry: Option<(Instant, DeviceError)>,
    backoff: Duration,
    /// How many writes have been sent.
    pub writes: u64,
}

impl Link {
    pub fn new(address: &str, unit: u8, deadline_s: f64, live: bool) -> Result<Self, SettingError> {
        within("deadline_s", deadline_s, 0.01, 60.0)?;
        if !is_host_and_port(address) {
            return Err(SettingError(format!(
                "`address` is {address:?}, but must be a host and port, such as \"inverter:502\""
            )));
        }
        let deadline = Duration::from_secs_f64(deadline_s);
        Ok(Self {
            address: address.into(),
            unit,
            deadline,
            live,
            connection: None,
            models: Vec::new(),
            retry: None,
            backoff: FIRST_RETRY,
            writes: 0,
        })
    }

    /// The ids of the models found on this connection.
    #[cfg(feature = "cli")]
    pub fn model_ids(&self) -> Vec<u16> {
        self.models.iter().map(|model| model.id).collect()
    }

    /// Reads those of the models that the device has, connecting first if need be.
    pub async fn read(&mut self, wanted: &[u16]) -> Result<Registers, DeviceError> {
        self.connect().await?;
        let mut registers = Registers::default();
        for &id in wanted {
            let Some(model) = self.find(id) else { continue };
            let words =
                self.read_words(model.address, model.length.saturating_add(2).min(MAX_READ)).await;
            // The header is read along with the body, so a map that has moved is never misread.
            match words {
                Ok(mut words) if words.starts_with(&[id, model.length]) => {
                    registers.0.push((id, words.split_off(2)))
                }
                other => {
                    self.models.clear();
                    return Err(other
                        .err()
                        .unwrap_or_else(|| self.link_error("the register map has changed")));
                }
            }
        }
        Ok(registers)
    }

    pub fn require_live(&self) -> Result<(), DeviceError> {
        if self.live { Ok(()) } else { Err(DeviceError::Shadow) }
    }

    /// Writes into a model that was just read on this connection.
    pub async fn write(
        &mut self,
        model: u16,
        offset: u16,
        words: &[u16],
    ) -> Result<(), DeviceError> {
        self.require_live()?;
        let address = self.find(model).and_then(|model| model.address.checked_add(2 + offset));
        let address = address.ok_or_else(|| self.link_error("the register map has changed"))?;
        self.writes += 1;
        match self.call(Request::WriteMultipleRegisters(address, words.into())).await? {
            Response::WriteMultipleRegisters(at, count)
                if (at, usize::from(count)) == (address, words.len()) =>
            {
                Ok(())
            }
            _ => Err(self.disconnect("the reply does not match the write")),
        }
    }

    fn find(&self, id: u16) -> Option<Model> {
        self.models.iter().copied().find(|model| model.id == id)
    }

    async fn connect(&mut self) -> Result<(), DeviceError> {
        if self.connection.is_some() && !self.models.is_empty() {
            return Ok(());
        }
        if let Some((_, error)) = self.retry.as_ref().filter(|(at, _)| Instant::now() < *at) {
            return Err(error.clone());
        }
        let result = self.open().await;
        self.retry = result.clone().err().map(|error| (Instant::now() + self.backoff, error));
        self.backoff =
            if result.is_ok() { FIRST_RETRY } else { LONGEST_RETRY.min(self.backoff * 2) };
        result
    }

    /// Each new connection discovers afresh: the device may have been updated or replaced meanwhile.
    async fn open(&mut self) -> Result<(), DeviceError> {
        (self.connection, self.models) = (None, Vec::new());
        let stream = timeout(self.deadline, TcpStream::connect(&self.address)).await;
        let stream = stream.map_err(|_| self.link_error("no connection within the deadline"))?;
        let stream = stream
            .and_then(|stream| stream.set_nodelay(true).map(|()| stream))
            .map_err(|error| self.link_error(error))?;
        self.connection = Some(tcp::attach_slave(stream, Slave(self.unit)));
        for base in BASES {
            if self.read_pair(base).await? == Some(MARKER) {
                self.models = self.walk(base + 2).await?;
                return Ok(());
            }
        }
        Err(DeviceError::Unsupported(format!(
            "{} has no SunSpec map at any of {BASES:?}; is `unit` right?",
            self.address
        )))
    }

    async fn walk(&mut self, mut address: u16) -> Result<Vec<Model>, DeviceError> {
        let mut models = Vec::new();
        // A map without an end marker ends in zeros, or in a refusal to read further.
        while let Some([id @ 1..=LAST_MODEL_ID, length]) = self.read_pair(address).await? {
            models.push(Model { id, address, length });
            match address.checked_add(length).and_then(|end| end.checked_add(2)) {
                Some(next) if models.len() < MAX_MODELS => address = next,
                _ => break,
            }
        }
        Ok(models)
    }

    async fn read_pair(&mut self, address: u16) -> Result<Option<[u16; 2]>, DeviceError> {
        match self.read_words(address, 2).await {
            Err(DeviceError::Refused(_)) => Ok(None),
            other => Ok(other?.try_into().ok()),
        }
    }

    async fn read_words(&mut self, address: u16, count: u16) -> Result<Vec<u16>, DeviceError> {
        match self.call(Request::ReadHoldingRegisters(address, count)).await? {
            Response::ReadHoldingRegisters(words) if words.len() == usize::from(count) => Ok(words),
            _ => Err(self.disconnect("the reply does not match the read")),
        }
    }

    /// The connection is put back only after a timely reply. A late one would be taken for the
    /// answer to the next request, so a timeout, or dropping this future, closes it.
    async fn call(&mut self, request: Request<'_>) -> Result<Response, DeviceError> {
        use ExceptionCode::{
            Acknowledge, GatewayPathUnavailable, GatewayTargetDevice, ServerDeviceBusy,
        };
        let mut connection =
            self.connection.take().ok_or_else(|| self.link_error("not connected"))?;
        let reply = timeout(self.deadline, connection.call(request)).await;
        let reply = reply
            .map_err(|_| self.link_error("no reply within the deadline"))?
            .map_err(|error| self.link_error(error))?;
        self.connection = Some(connection);
        reply.map_err(|code| match code {
            Acknowledge | ServerDeviceBusy | GatewayPathUnavailable | GatewayTargetDevice => {
                self.link_error(code)
            }
            _ => DeviceError::Refused(format!("{}: {code}", self.address)),
        })
    }

    fn disconnect(&mut self, why: &str) -> DeviceError {
        self.connection = None;
        self.link_error(why)
    }

    fn link_error(&self, why: impl std::fmt::Display) -> DeviceError {
        DeviceError::Link(format!("{}: {why}", self.address))
    }
}
