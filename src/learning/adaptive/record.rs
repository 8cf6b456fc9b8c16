//! The learner as it is stored.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Adaptive, AdaptiveSettings};

impl Serialize for Adaptive {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.settings.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Adaptive {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        AdaptiveSettings::deserialize(from).map(|settings| Self::new(&settings))
    }
}
