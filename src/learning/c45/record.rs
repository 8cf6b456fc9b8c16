//! A tree as it is stored, in versions 1 and 2.

use serde::{Deserialize, Serialize};

use super::features::{Feature, Part};
use super::tree::{Node, Split, Tree};
use crate::learning::record::count;
use crate::term::Term;

/// No tree is grown so deep, and reading one recurses.
const MAX_DEPTH: usize = 256;

/// The nodes, breadth first: the value that leads to each, its weight of each class, and its split.
#[derive(Serialize, Deserialize)]
pub struct TreeRecord(Vec<(Term, Vec<f64>, Option<SplitRecord>)>);

#[derive(Serialize, Deserialize)]
struct SplitRecord {
    variable: usize,
    part: PartRecord,
    ordered: bool,
    /// The first of its branches, and the node after its last.
    branches: (usize, usize),
}

#[derive(Serialize, Deserialize)]
enum PartRecord {
    Whole,
    Item(usize),
    Member(Term),
}

impl TreeRecord {
    pub fn of(tree: &Tree) -> Self {
        let split = |Split { feature, ordered, branches }: &Split| SplitRecord {
            variable: feature.variable,
            part: match &feature.part {
                Part::Whole => PartRecord::Whole,
                Part::Item(index) => PartRecord::Item(*index),
                Part::Member(term) => PartRecord::Member(term.clone()),
            },
            ordered: *ordered,
            branches: (branches.start, branches.end),
        };
        let node = |it: &Node| (it.level.clone(), it.counts.to_vec(), it.split.as_ref().map(split));
        Self(tree.nodes.iter().map(node).collect())
    }

    pub fn restore(self) -> Option<Tree> {
        // The depth of each node that has a parent so far, and of the root.
        let (size, mut depths, mut nodes) = (self.0.len(), vec![0], Vec::new());
        for (level, counts, stored) in self.0 {
            let depth = *depths.get(nodes.len()).filter(|&&depth| depth < MAX_DEPTH)?;
            counts.iter().all(|weight| (0.0..1e18).contains(weight)).then_some(())?;
            let mut split = None;
            if let Some(SplitRecord { variable, part, ordered, branches: (start, end) }) = stored {
                (start == depths.len() && (start..=size).contains(&end)).then_some(())?;
                depths.resize(end, depth + 1);
                let part = match part {
                    PartRecord::Whole => Part::Whole,
                    PartRecord::Item(index) => count(index as u64).map(|_| Part::Item(index))?,
                    PartRecord::Member(term) => Part::Member(term),
                };
                split = Some(Split {
                    feature: Feature { variable, part },
                    ordered,
                    branches: start..end,
                });
            }
            nodes.push(Node { level, counts: counts.into(), split });
        }
        Some(Tree { nodes })
    }
}
