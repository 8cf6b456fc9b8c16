//! Hills on a square grid: slopes that are too steep to walk, and ridges that hide what is behind.

use std::sync::OnceLock;

use rand::RngExt;

use super::Settings;
use crate::world::Random;

/// A cell's index, row by row.
pub(super) type Cell = usize;

/// The width in cells and the share of the relief of each layer of hills.
const LAYERS: [(f64, f64); 2] = [(8.0, 0.75), (3.5, 0.25)];
/// How far above the ground creatures see from, and are seen.
const EYE_HEIGHT: f64 = 0.7;
const UNREACHABLE: u16 = u16::MAX;

pub(super) struct Terrain {
    pub size: usize,
    pub heights: Vec<f64>,
    /// The largest region that can be walked, where everything is placed.
    pub ground: Vec<Cell>,
    neighbours: Vec<Vec<Cell>>,
    /// For each destination that has been asked for, the steps to it from every cell.
    routes: Vec<OnceLock<Box<[u16]>>>,
}

impl Terrain {
    pub fn generate(settings: &Settings, random: &mut Random) -> Self {
        let size = settings.size as usize;
        let mut heights = vec![0.0; size * size];
        for (width, share) in LAYERS {
            let knots: Vec<f64> = (0..size * size).map(|_| random.random()).collect();
            for (cell, height) in heights.iter_mut().enumerate() {
                let (x, y) = ((cell % size) as f64 / width, (cell / size) as f64 / width);
                let corner = y as usize * size + x as usize;
                let row = |first: usize| blend(knots[first], knots[first + 1], x.fract());
                *height +=
                    settings.relief * share * blend(row(corner), row(corner + size), y.fract());
            }
        }
        Self::new(size, heights, settings.climb)
    }

    fn new(size: usize, heights: Vec<f64>, climb: f64) -> Self {
        let around = |at: usize| at.saturating_sub(1)..(at + 2).min(size);
        let neighbours = (0..heights.len())
            .map(|cell| {
                around(cell / size)
                    .flat_map(|y| around(cell % size).map(move |x| y * size + x))
                    .filter(|&next| next != cell && (heights[next] - heights[cell]).abs() <= climb)
                    .collect()
            })
            .collect();
        let routes = vec![OnceLock::new(); heights.len()];
        let mut terrain = Self { size, heights, ground: Vec::new(), neighbours, routes };
        let mut steps = vec![UNREACHABLE; size * size];
        for cell in 0..size * size {
            if steps[cell] == UNREACHABLE {
                let region = terrain.flood(cell, &mut steps);
                if region.len() > terrain.ground.len() {
                    terrain.ground = region;
                }
            }
        }
        terrain
    }

    /// Fills in the steps from `origin`, and returns the cells that it reaches.
    fn flood(&self, origin: Cell, steps: &mut [u16]) -> Vec<Cell> {
        steps[origin] = 0;
        let (mut reached, mut done) = (vec![origin], 0);
        while let Some(&cell) = reached.get(done) {
            for &next in &self.neighbours[cell] {
                if steps[next] == UNREACHABLE {
                    steps[next] = steps[cell] + 1;
                    reached.push(next);
                }
            }
            done += 1;
        }
        reached
    }

    /// The length of the shortest walk.
    pub fn steps(&self, from: Cell, to: Cell) -> u32 {
        let route = self.routes[to].get_or_init(|| {
            let mut steps = vec![UNREACHABLE; self.heights.len()];
            self.flood(to, &mut steps);
            steps.into()
        });
        route[from].into()
    }

    /// The next cell on the shortest walk, and of those the straightest.
    pub fn towards(&self, from: Cell, to: Cell) -> Cell {
        self.towards_avoiding(from, to, |_| false)
    }

    /// The same, among the cells that are not to be avoided, if there are any.
    pub fn towards_avoiding(&self, from: Cell, to: Cell, avoid: impl Fn(Cell) -> bool) -> Cell {
        let cost =
            |&cell: &Cell| (avoid(cell), self.steps(cell, to), self.squared_distance(cell, to));
        self.neighbours[from].iter().copied().chain([from]).min_by_key(cost).unwrap_or(from)
    }

    pub fn neighbours(&self, cell: Cell) -> &[Cell] {
        &self.neighbours[cell]
    }

    /// Whether one cell is the other, or a single step from it.
    pub fn touches(&self, one: Cell, other: Cell) -> bool {
        one == other || self.neighbours[one].contains(&other)
    }

    fn offset(&self, from: Cell, to: Cell) -> (i32, i32) {
        let (size, from, to) = (self.size as i32, from as i32, to as i32);
        (to % size - from % size, to / size - from / size)
    }

    pub fn squared_distance(&self, from: Cell, to: Cell) -> u32 {
        let (across, down) = self.offset(from, to);
        (across * across + down * down).unsigned_abs()
    }

    /// Whether `to` is within `range` and no ground rises above the line of sight.
    pub fn sees(&self, from: Cell, to: Cell, range: u32) -> bool {
        if self.squared_distance(from, to) > range * range {
            return false;
        }
        // Always tracing from the lower index makes sight mutual, whatever the rounding.
        let (from, to) = (from.min(to), from.max(to));
        let (across, down) = self.offset(from, to);
        let length = across.abs().max(down.abs());
        (1..length).all(|step| {
            let part = f64::from(step) / f64::from(length);
            let along = |span: i32| (f64::from(span) * part).round() as isize;
            let cell = from.wrapping_add_signed(along(down) * self.size as isize + along(across));
            let line = self.heights[from] + (self.heights[to] - self.heights[from]) * part;
            self.heights[cell] <= line + EYE_HEIGHT
        })
    }
}

fn blend(from: f64, to: f64, part: f64) -> f64 {
    from + (to - from) * part * part * (3.0 - 2.0 * part)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    /// Five by five, with a wall down the middle that leaves a gap in the last row.
    fn walled() -> Terrain {
        let heights = (0..25).map(|cell| if cell % 5 == 2 && cell < 20 { 3.0 } else { 0.0 });
        Terrain::new(5, heights.collect(), 1.0)
    }

    #[test]
    fn a_cliff_must_be_walked_around() {
        let terrain = walled();
        assert_eq!(terrain.ground.len(), 21);
        assert_eq!(terrain.steps(1, 3), 8);
        assert_eq!(terrain.towards(1, 3), 6);
        assert!(!terrain.touches(1, 2));
    }

    #[test]
    fn sight_ends_at_a_ridge_and_at_its_range() {
        let terrain = walled();
        assert!(!terrain.sees(0, 4, 9));
        assert!(terrain.sees(20, 24, 4));
        assert!(!terrain.sees(20, 24, 3));
    }

    #[test]
    fn default_maps_block_many_steps_and_views_but_leave_room() {
        let (mut steps, mut views, mut room) = (0.0, 0.0, 0.0);
        for seed in 0..10 {
            let terrain = Terrain::generate(&Settings::default(), &mut Random::seed_from_u64(seed));
            let cells = 0..terrain.heights.len();
            let blocked = |range: u32, open: &dyn Fn(Cell, Cell) -> bool| {
                let pairs =
                    cells.clone().step_by(9).flat_map(|a| cells.clone().map(move |b| (a, b)));
                let near =
                    pairs.filter(|&(a, b)| (1..=range).contains(&terrain.squared_distance(a, b)));
                near.clone().filter(|&(a, b)| !open(a, b)).count() as f64 / near.count() as f64
            };
            steps += blocked(2, &|a, b| terrain.touches(a, b)) / 10.0;
            views += blocked(49, &|a, b| terrain.sees(a, b, 7)) / 10.0;
            room += terrain.ground.len() as f64 / cells.len() as f64 / 10.0;
        }
        assert!(steps > 0.05 && views > 0.1 && room > 0.9, "{steps}, {views}, {room}");
    }
}
