//! The interface to whatever holds a store's bytes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::StoreError;

/// The kinds of record. Their numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Section {
    Beliefs = 0,
    Goals = 1,
    Learning = 2,
    World = 3,
    Episodes = 4,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// An agent, a group that shares a learner, or the name that an environment chose.
    pub owner: String,
    pub section: Section,
    pub item: Vec<u8>,
}

/// The new value of each key, or `None` to remove it.
pub type Writes = BTreeMap<Key, Option<Vec<u8>>>;

/// Items with their values, in the order of the items.
pub type Records = Vec<(Vec<u8>, Vec<u8>)>;

pub trait Backend: Send + Sync + 'static {
    /// Where it is, for messages.
    fn place(&self) -> &str;

    /// Everyone who has a record, in order.
    fn owners(&self) -> Result<Vec<String>, StoreError>;

    fn read(&self, owner: &str, section: Section) -> Result<Records, StoreError>;

    /// Makes all of these durable, or none. After an error it is called again, and should recover.
    fn commit(&self, writes: &Writes) -> Result<(), StoreError>;

    /// Lets another process have the store. All later calls fail.
    fn close(&self);
}
