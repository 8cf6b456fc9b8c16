//! The kinds of world that deployment files can name.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use super::document::Document;
use crate::Diagnostic;
use crate::world::{Panel, WorldSettings};
use crate::worlds::{battery, link, site, survival};

/// The kinds of world that deployment files can name. The default has the built-in ones.
#[derive(Clone)]
#[must_use]
pub struct WorldCatalog {
    pub(crate) kinds: Vec<WorldKind>,
}

/// Reads the section that these keys lead to.
type ReadSettings = fn(&Document<'_>, &[&str]) -> Result<Arc<dyn WorldSettings>, Diagnostic>;

#[derive(Clone)]
pub struct WorldKind {
    pub name: &'static str,
    pub read: ReadSettings,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command prints it"))]
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub panel: Option<Panel>,
}

impl WorldCatalog {
    /// Adds a kind of world, whose section has this name. It replaces any kind of that name.
    pub fn with<S: WorldSettings + DeserializeOwned + JsonSchema>(
        mut self,
        name: &'static str,
    ) -> Self {
        let read: ReadSettings = |document, keys| {
            let mut settings: S = document.deserialize_at(keys)?;
            settings.prepare(document.folder());
            Ok(Arc::new(settings))
        };
        self.kinds.retain(|kind| kind.name != name);
        self.kinds.push(WorldKind { name, read, schema: S::json_schema, panel: S::panel() });
        self
    }
}

impl Default for WorldCatalog {
    fn default() -> Self {
        Self { kinds: Vec::new() }
            .with::<battery::BatterySettings>("battery")
            .with::<survival::SurvivalSettings>("survival")
            .with::<link::LinkSettings>("link")
            .with::<site::SiteSettings>("site")
    }
}
