//! What a site keeps across a restart. The guard starts afresh, under the limits as they now are.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::control::Site;
use super::dispatch::Dispatcher;
use super::plant::Plant;
use crate::{Error, World};

const NAME: &str = "site";

/// Which site a state belongs to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The settings that a simulated plant was made from; empty for a real site.
    pub recipe: Arc<str>,
    /// The seed of the plant and of its generated profile.
    pub seed: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Saved {
    pub origin: Origin,
    pub plant: Option<Plant>,
    pub target_w: Option<f64>,
    pub dispatcher: Dispatcher,
}

impl Saved {
    /// The state saved for this recipe, or else that of a new site.
    pub fn load(world: &World, recipe: &str) -> Result<Self, Error> {
        match world.load::<Self>(NAME)? {
            Some(saved) if *saved.origin.recipe == *recipe => return Ok(saved),
            Some(_) => {
                tracing::info!("the site's simulation has changed, so the site starts afresh")
            }
            None => {}
        }
        Ok(Self {
            origin: Origin { recipe: recipe.into(), seed: world.seed("plant") },
            ..Self::default()
        })
    }
}

impl Site {
    pub(super) fn save(&self) {
        self.0.world.save(NAME, || {
            let state = self.lock();
            Saved {
                origin: self.0.origin.clone(),
                plant: self.0.plant.as_ref().map(|plant| plant.lock().clone()),
                target_w: state.target_w,
                dispatcher: state.dispatcher.clone(),
            }
        });
    }
}
