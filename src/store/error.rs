//! Why state cannot be read or kept.

use super::FORMAT;

/// Why a [`Store`](super::Store) did not do what was asked. What it held before is still there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another process has this store open.
    #[error("the store in {0} is in use by another process")]
    InUse(String),
    /// There is no room to write to this store.
    #[error("cannot write to the store in {0}: the disk is full")]
    Full(String),
    /// What is stored is not what was written.
    #[error("the store in {place} is damaged: {reason}; restore a backup, or move it aside")]
    Damaged {
        /// Where the store is.
        place: String,
        /// What is wrong.
        reason: String,
    },
    /// A later release wrote it.
    #[error("{what} has format {format}, which is newer than this release reads ({FORMAT})")]
    Newer {
        /// The store or the export.
        what: String,
        /// Its format.
        format: u32,
    },
    /// The disk reported an error.
    #[error("cannot use the store in {place}: {reason}")]
    Unavailable {
        /// Where the store is.
        place: String,
        /// The error.
        reason: String,
    },
    /// Writes are coming faster than the disk takes them. Nothing was done.
    #[error("the store is behind with its writes")]
    Behind,
    /// An import would have overwritten something.
    #[error("the store in {0} already holds state; import into an empty folder")]
    NotEmpty(String),
    /// A value cannot be stored, or an export cannot be read or written.
    #[error("{0}")]
    Invalid(String),
}
