//! A disk in memory that can fill up, break and lose power, for tests and soaks.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use rand::{RngExt, SeedableRng};
use redb::{BackendError, StorageBackend};

use crate::learning::Random;

/// What can be wrong with a [`Disk`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskFault {
    /// Writes fail for lack of space.
    Full,
    /// Writes seem to work, but cannot be made durable.
    SyncFails,
    /// Reads and writes all fail.
    Broken,
}

#[derive(Default)]
struct DiskState {
    bytes: Vec<u8>,
    /// For each write since the last sync: where it went, and what it replaced.
    unsynced: Vec<(usize, Vec<u8>)>,
    fault: Option<DiskFault>,
    /// The one mount that may use it.
    mounted: Weak<()>,
}

/// A simulated disk, for [`Store::on_disk`](super::Store::on_disk). Clones are the same disk.
#[derive(Clone, Default)]
pub struct Disk(Arc<Mutex<DiskState>>);

impl Disk {
    /// Starts a fault, or with `None` clears it.
    pub fn set_fault(&self, fault: Option<DiskFault>) {
        self.state().fault = fault;
    }

    /// Cuts the power. The seed picks which of the writes that were not synced are lost.
    ///
    /// The store that was open can do nothing more, and another may be opened at once.
    pub fn crash(&self, seed: u64) {
        let (mut state, mut random) = (self.state(), Random::seed_from_u64(seed));
        state.mounted = Weak::new();
        for (offset, before) in std::mem::take(&mut state.unsynced).into_iter().rev() {
            let written = state.bytes.get_mut(offset..offset + before.len());
            if let Some(written) = written.filter(|_| random.random()) {
                written.copy_from_slice(&before);
            }
        }
    }

    /// How many bytes it holds.
    pub fn size(&self) -> usize {
        self.state().bytes.len()
    }

    pub(super) fn copy(&self, other: &Disk) {
        self.state().bytes.clone_from(&other.state().bytes);
    }

    /// `None` if it is in use.
    pub(super) fn mount(&self) -> Option<Mount> {
        let (mut state, token) = (self.state(), Arc::new(()));
        (state.mounted.strong_count() == 0).then(|| {
            state.mounted = Arc::downgrade(&token);
            Mount { disk: self.clone(), token }
        })
    }

    fn state(&self) -> MutexGuard<'_, DiskState> {
        self.0.lock()
    }
}

impl std::fmt::Debug for Disk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a simulated disk")
    }
}

/// One store's use of a disk, until it crashes.
#[derive(Clone, Debug)]
pub(super) struct Mount {
    disk: Disk,
    token: Arc<()>,
}

impl Mount {
    /// The disk, for an operation that fails under the fault `blocked_by`.
    fn access(&self, blocked_by: DiskFault) -> io::Result<MutexGuard<'_, DiskState>> {
        let state = self.disk.state();
        if state.mounted.as_ptr() != Arc::as_ptr(&self.token) {
            return Err(io::Error::other("the power is off"));
        }
        match state.fault.filter(|&fault| fault == blocked_by || fault == DiskFault::Broken) {
            None => Ok(state),
            Some(DiskFault::Full) => Err(ErrorKind::StorageFull.into()),
            Some(_) => Err(io::Error::other("an injected disk error")),
        }
    }
}

impl DiskState {
    fn span(&mut self, offset: u64, length: usize) -> io::Result<&mut [u8]> {
        let rest = self.bytes.get_mut(offset as usize..);
        rest.and_then(|rest| rest.get_mut(..length)).ok_or(ErrorKind::UnexpectedEof.into())
    }
}

impl StorageBackend for Mount {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.access(DiskFault::Broken)?.bytes.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        out.copy_from_slice(self.access(DiskFault::Broken)?.span(offset, out.len())?);
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.access(DiskFault::Full)?.bytes.resize(length as usize, 0);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.access(DiskFault::SyncFails)?.unsynced.clear();
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let (mut state, mut swapped) = (self.access(DiskFault::Full)?, data.to_vec());
        state.span(offset, data.len())?.swap_with_slice(&mut swapped);
        state.unsynced.push((offset as usize, swapped));
        Ok(())
    }
}
