//! What survives a restart: beliefs, learning, open episodes, posted goals, and the state of simulated worlds.
//!
//! A [`Backend`] holds plain bytes under keys that start with their owner's name, so that one agent
//! can be read, and moved, without the others. `records` says what the bytes mean, and all writes
//! go through one [`Writer`]. `docs/storage.md` describes the format.

mod backend;
mod database;
mod disk;
mod episodes;
mod error;
mod export;
mod learning;
mod records;
mod writer;

use std::path::Path;

pub(crate) use backend::Backend;
pub use disk::{Disk, DiskFault};
pub(crate) use episodes::{EpisodeRecord, TraceRecord};
pub use error::StoreError;
pub use records::GoalStatus;
pub(crate) use records::{Batch, PostedGoal, decode, encode};
pub(crate) use writer::{Observer, Writer};
#[cfg(feature = "cli")]
pub(crate) use {backend::Key, backend::Records, backend::Section, backend::Writes};

use self::database::Database;

/// The version of the stored format. It goes up with any change to a key or to a stored type.
const FORMAT: u32 = 2;

/// The state of a deployment, to give to [`Builder::store`](crate::Builder::store).
pub struct Store {
    backend: Box<dyn Backend>,
}

impl Store {
    /// Opens the store in a folder, or makes one there. No one else can use it until it is dropped.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        Database::in_folder(folder.as_ref()).map(Self::new)
    }

    /// Whether a folder holds a store.
    pub fn exists(folder: impl AsRef<Path>) -> bool {
        folder.as_ref().join(database::FILE).exists()
    }

    /// Opens the store on a simulated disk, or makes one there.
    pub fn on_disk(disk: &Disk) -> Result<Self, StoreError> {
        Database::on_disk(disk).map(Self::new)
    }

    pub(crate) fn new(backend: impl Backend) -> Self {
        Self { backend: Box::new(backend) }
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the store in {}", self.backend.place())
    }
}
