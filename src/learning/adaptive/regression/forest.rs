//! Extremely randomised trees, shared by all options. They only find the rows that are similar to a
//! new one.
//!
//! A tree keeps its tests until it is grown afresh, and new rows only join its leaves. So a
//! published model can share the trees with the learner, and pass over the rows that came after it.

use std::sync::Arc;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::draw;
use crate::learning::adaptive::code::Code;
use crate::learning::adaptive::window::{SAMPLE_SIZE, Window};

pub const TREES: usize = 16;
/// A node with more rows than this is split, unless all have the same option and target.
const LEAF_ROWS: usize = 7;
/// How many random tests compete for each split.
const TESTS: usize = 9;
/// How many columns of recent large splits are remembered. Up to half of all tests are on those.
const MAX_USEFUL: usize = 256;
/// The end of a leaf's list of rows.
const NO_ROW: u16 = u16::MAX;

/// Whether a column has this category, or at least this number.
#[derive(Clone, Copy, Default)]
struct Test {
    column: u32,
    value: Code,
}

impl Test {
    #[inline]
    fn side(self, code: Code) -> usize {
        usize::from((code == self.value) | (self.value.is_number() & (code > self.value)))
    }
}

#[derive(Default)]
struct Node {
    value: Code,
    column: u32,
    /// The first of its two children, or 0 in a leaf.
    children: u16,
    /// In a leaf, its newest row.
    newest: AtomicU16,
}

pub struct Tree {
    nodes: Vec<Node>,
    /// The number of its oldest row. Within the tree, rows are counted from that one.
    first: usize,
    /// For each row that it has room for, the one before it in its leaf.
    previous: Box<[AtomicU16]>,
}

impl Tree {
    /// The numbers of a leaf's rows, newest first.
    #[inline]
    pub fn rows(&self, leaf: usize) -> impl Iterator<Item = usize> {
        let mut next = self.nodes[leaf].newest.load(Acquire);
        std::iter::from_fn(move || {
            let row = usize::from(next);
            next = self.previous.get(row)?.load(Relaxed);
            Some(self.first + row)
        })
    }

    /// Adds the next row to a leaf, if there is room.
    pub fn insert(&self, leaf: usize, number: usize) -> bool {
        let (newest, row) = (&self.nodes[leaf].newest, number - self.first);
        let Some(previous) = self.previous.get(row) else { return false };
        previous.store(newest.load(Relaxed), Relaxed);
        newest.store(row as u16, Release);
        true
    }
}

/// The leaf that a row falls into in each tree. All trees are descended in step, so that their
/// reads from memory overlap.
pub fn leaves(trees: &[Arc<Tree>], row: &[Code]) -> [usize; TREES] {
    let (mut places, mut moved) = ([0; TREES], true);
    while std::mem::take(&mut moved) {
        for (place, tree) in places.iter_mut().zip(trees) {
            let Node { value, column, children, .. } = tree.nodes[*place];
            let child = usize::from(children) + Test { column, value }.side(row[column as usize]);
            *place = std::hint::select_unpredictable(children == 0, *place, child);
            moved |= children != 0;
        }
    }
    places
}

/// A row, as a tree that is being grown sees it.
#[derive(Clone, Copy)]
pub struct Example {
    /// Its place among the tree's rows, and in the window.
    pub row: u16,
    pub place: u16,
    pub arm: u8,
    pub target: f32,
}

/// What it takes to grow a tree.
pub struct Grower<'a> {
    pub window: &'a Window,
    /// The columns that may be tested.
    pub columns: &'a [usize],
    pub useful: &'a mut Vec<usize>,
    pub arms: usize,
    /// The state of its random stream.
    pub random: &'a mut u64,
}

impl Grower<'_> {
    /// A tree over the rows that are numbered from `first` on. It has room for about as many again:
    /// the amount is random, so that the trees do not all fill up at once.
    pub fn grow(&mut self, first: usize, mut examples: Vec<Example>) -> Tree {
        let rows = examples.len();
        let room = rows + rows / 2 + draw(self.random, rows + 1);
        let previous = (0..room).map(|_| AtomicU16::new(NO_ROW)).collect();
        let leaf = || Node { newest: AtomicU16::new(NO_ROW), ..Node::default() };
        let mut tree = Tree { nodes: Vec::with_capacity(1 + rows / 2), first, previous };
        tree.nodes.push(leaf());
        let (mut leaves, mut open) = (vec![0; rows], vec![(0, &mut examples[..])]);
        while let Some((index, examples)) = open.pop() {
            let Some(test) = self.best_test(examples) else {
                examples.iter().for_each(|it| leaves[usize::from(it.row)] = index);
                continue;
            };
            let (codes, mut below) = (&self.window.columns[test.column as usize], 0);
            for next in 0..examples.len() {
                let side = test.side(codes[usize::from(examples[next].place)]);
                examples.swap(below, next);
                below += 1 - side;
            }
            let (children, (low, high)) = (tree.nodes.len(), examples.split_at_mut(below));
            let Test { column, value } = test;
            tree.nodes[index] = Node { value, column, children: children as u16, ..leaf() };
            tree.nodes.extend([leaf(), leaf()]);
            open.extend([(children, low), (children + 1, high)]);
        }
        leaves.into_iter().zip(first..).for_each(|(leaf, number)| _ = tree.insert(leaf, number));
        tree
    }

    fn best_test(&mut self, examples: &[Example]) -> Option<Test> {
        let label = |it: &Example| (it.arm, it.target);
        if examples.len() <= LEAF_ROWS || examples.iter().all(|it| label(it) == label(&examples[0]))
        {
            return None;
        }
        let mean = examples.iter().map(|it| it.target).sum::<f32>() / examples.len() as f32;
        let mut best: Option<(f32, Test)> = None;
        for _ in 0..TESTS.min(examples.len() / 2 + 1) {
            let Some(test) = self.draw_test(examples) else { continue };
            let gain = self.gain(examples, mean, test);
            best = best.filter(|best| best.0 >= gain).or(Some((gain, test)));
        }
        let (_, test) = best?;
        if examples.len() >= SAMPLE_SIZE / 2 {
            match self.useful.get_mut(draw(self.random, MAX_USEFUL)) {
                Some(column) => *column = test.column as usize,
                None => self.useful.push(test.column as usize),
            }
        }
        Some(test)
    }

    /// A test that parts two rows picked at random. A cut lies anywhere between their numbers.
    fn draw_test(&mut self, examples: &[Example]) -> Option<Test> {
        let known = self.useful.get(draw(self.random, 2 * MAX_USEFUL));
        let column = *known.or_else(|| self.columns.get(draw(self.random, self.columns.len())))?;
        let codes = &self.window.columns[column];
        let mut value = || codes[usize::from(examples[draw(self.random, examples.len())].place)];
        let one = value();
        let other = std::iter::repeat_with(value).take(LEAF_ROWS).find(|&other| other != one)?;
        let (low, high) = (one.min(other), one.max(other));
        let cut = low.as_number().zip(high.as_number()).map(|(low, high)| {
            let share = draw(self.random, 1 << 16) as f64 / f64::from(1 << 16);
            Code::number(low * share + high * (1.0 - share))
        });
        let own = if one.is_number() { high } else { one };
        let value = cut.filter(|&cut| low < cut && cut <= high).unwrap_or(own);
        Some(Test { column: column as u32, value })
    }

    /// How much of the targets' variance a test explains, for each option and for all together.
    fn gain(&self, examples: &[Example], mean: f32, test: Test) -> f32 {
        let codes = &self.window.columns[test.column as usize];
        let (mut sums, mut counts) = ([[0.0; 2]; super::MAX_ARMS], [0, 0]);
        for example in examples.iter().step_by(examples.len().div_ceil(SAMPLE_SIZE)) {
            let side = test.side(codes[usize::from(example.place)]);
            sums[usize::from(example.arm)][side] += example.target - mean;
            counts = [counts[0] + 1 - side, counts[1] + side];
        }
        let explained = |side: usize| {
            let add = |(own, total): (f32, f32), sum: &[f32; 2]| {
                (own + sum[side] * sum[side], total + sum[side])
            };
            let (own, total) = sums[..self.arms].iter().fold((0.0, 0.0), add);
            (own + total * total / 2.0) / counts[side].max(1) as f32
        };
        explained(0) + explained(1)
    }
}
