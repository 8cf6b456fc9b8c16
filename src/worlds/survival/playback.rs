//! Iterations tick by tick, and the page that plays them back.

use serde::Serialize;

use super::iteration::{Iteration, Stage};
use super::terrain::Cell;
use super::{Action, Outcome};

const PAGE: &str = include_str!("playback.html");

#[derive(Serialize)]
pub struct Playback {
    size: usize,
    sight: u32,
    health: u32,
    heights: Vec<f32>,
    ground: Vec<Cell>,
    refuges: Vec<Cell>,
    iterations: Vec<Recording>,
}

#[derive(Serialize)]
struct Recording {
    number: u64,
    outcome: Option<Outcome>,
    score: f64,
    /// Each predator's health and damage.
    predators: Vec<(u32, u32)>,
    sites: Vec<Cell>,
    frames: Vec<Frame>,
}

/// The tick; the agent's cell, health, danger and action; each predator's cell, health and whether
/// it is in sight; and the units at each food site. A tuple keeps the page small.
type Frame = (u32, Cell, u32, u32, &'static str, Vec<(Cell, u32, u8)>, Vec<u32>);

impl Playback {
    pub fn new(stage: &Stage) -> Self {
        Self {
            size: stage.terrain.size,
            sight: stage.settings.sight,
            health: stage.settings.health,
            heights: stage.terrain.heights.iter().map(|&height| height as f32).collect(),
            ground: stage.terrain.ground.clone(),
            refuges: stage.refuges.clone(),
            iterations: Vec::new(),
        }
    }

    pub fn record(&mut self, stage: &Stage, now: &Iteration) {
        let Iteration { metrics, live_predators, sites, .. } = now;
        let unfinished = self.iterations.pop_if(|last| last.outcome.is_none());
        let mut recording = unfinished.unwrap_or_else(|| Recording {
            number: metrics.iteration,
            outcome: None,
            score: 0.0,
            predators: live_predators
                .iter()
                .map(|live_predator| (live_predator.health, live_predator.damage))
                .collect(),
            sites: sites.iter().map(|site| site.cell).collect(),
            frames: Vec::new(),
        });
        (recording.outcome, recording.score) = (metrics.outcome, metrics.score());
        recording.frames.push((
            metrics.ticks,
            now.cell,
            now.health,
            now.danger(stage),
            now.action.map_or("", Action::name),
            live_predators
                .iter()
                .map(|one| (one.cell, one.health, now.in_sight(one).into()))
                .collect(),
            sites.iter().map(|site| site.units).collect(),
        ));
        self.iterations.push(recording);
    }

    /// A page that plays the recording back, and needs no other file and no network.
    pub fn page(&self, title: &str) -> serde_json::Result<String> {
        // With every `<` escaped, no title can close the script element that holds the data.
        let data = serde_json::to_string(&(title, self))?.replace('<', "\\u003c");
        Ok(PAGE.replacen("RECORDING", &data, 1))
    }
}
