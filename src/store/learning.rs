//! A learner's records as bytes: a mark, the format that the layout dates from, and the record.

use serde::Serialize;

use super::backend::Section;
use super::records::{Batch, LEARNING, THRESHOLDS, decode, encode};
use super::{FORMAT, Store, StoreError};
use crate::learning::threshold::{Thresholds, ThresholdsRecord};
use crate::learning::{Format1Knowledge, Knowledge, KnowledgeRecord, Policy};

/// Format 1 has no mark. Its records open with a number, and postcard writes none like this.
const MARK: [u8; 2] = [0x80, 0];
/// The version that is written. A new layout takes the number of the format that brings it in.
const VERSION: u32 = 2;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("is damaged")]
    Damaged,
    #[error("has format {0}, which is newer than this release reads ({FORMAT})")]
    Newer(u32),
}

fn versioned(record: &impl Serialize) -> Vec<u8> {
    encode(&(MARK, VERSION, record))
}

/// The version of a record, and the bytes after it.
fn open(bytes: &[u8]) -> Result<(u32, &[u8]), Unreadable> {
    let Some(rest) = bytes.strip_prefix(&MARK) else { return Ok((1, bytes)) };
    match postcard::take_from_bytes(rest) {
        Ok((VERSION, record)) => Ok((VERSION, record)),
        Ok((version, _)) if version > FORMAT => Err(Unreadable::Newer(version)),
        _ => Err(Unreadable::Damaged),
    }
}

/// What the policy of this name has learnt.
pub(super) fn read_knowledge(bytes: &[u8], policy: &str) -> Result<Knowledge, Unreadable> {
    let knowledge = match open(bytes)? {
        (1, record) => decode(record).and_then(Format1Knowledge::restore),
        (_, record) => decode(record).and_then(KnowledgeRecord::restore),
    };
    knowledge.filter(|it| it.policy().to_string() == policy).ok_or(Unreadable::Damaged)
}

/// Both versions have one layout.
pub(super) fn read_thresholds(bytes: &[u8]) -> Result<Thresholds, Unreadable> {
    decode(open(bytes)?.1).and_then(ThresholdsRecord::restore).ok_or(Unreadable::Damaged)
}

impl Batch {
    /// Each policy has a record of its own, so that trying another destroys nothing. Gives its size.
    pub fn knowledge(&mut self, learner: &str, knowledge: &Knowledge) -> usize {
        let (policy, bytes) = (knowledge.policy().to_string(), versioned(&knowledge.record()));
        let size = bytes.len();
        self.set(learner, Section::Learning, policy.as_bytes(), Some(bytes));
        size
    }

    pub fn thresholds(&mut self, learner: &str, thresholds: &Thresholds) {
        let bytes = versioned(&ThresholdsRecord::of(thresholds));
        self.set(learner, Section::Learning, THRESHOLDS.as_bytes(), Some(bytes));
    }
}

impl Store {
    pub(crate) fn learning(
        &self,
        learner: &str,
        policy: Policy,
    ) -> Result<(Option<Knowledge>, Option<Thresholds>), StoreError> {
        let (policy, items) = (policy.to_string(), self.backend.read(learner, Section::Learning)?);
        let find = |name: &str| items.iter().find(|it| it.0 == name.as_bytes()).map(|it| &it.1[..]);
        let error = |what: &str, why| match why {
            Unreadable::Damaged => self.unreadable(what, learner),
            Unreadable::Newer(format) => StoreError::Newer {
                what: format!("the record of the {what} of `{learner}`"),
                format,
            },
        };
        let knowledge = find(&policy).map(|bytes| read_knowledge(bytes, &policy)).transpose();
        let thresholds = find(THRESHOLDS).map(read_thresholds).transpose();
        Ok((
            knowledge.map_err(|why| error(LEARNING, why))?,
            thresholds.map_err(|why| error(THRESHOLDS, why))?,
        ))
    }
}
