//! Trees on small sets whose answers can be worked out by hand.

use rand::{RngExt, SeedableRng};

use super::table::MAX_FEATURES;
use super::{Example, Options, Table, Tree};
use crate::learning::{PlanId, PlanProfile, Random};
use crate::term::{Term, Variable};

pub(super) const UNPRUNED: Options =
    Options { min_leaf: 1.0, pruning: None, nominal_numbers: false };
pub(super) const MISSING: Term = Term::Variable(Variable::unnamed(0));

/// A world, its class and its weight.
pub(super) type Row = (Vec<Term>, u32, f64);

pub(super) fn fit<const CLASSES: usize>(rows: &[Row], options: Options) -> Tree {
    let mut table = Table::default();
    rows.iter().for_each(|(world, ..)| table.push(world, true));
    let examples = (0..).zip(rows).map(|(row, &(_, class, weight))| Example { row, class, weight });
    Tree::build::<CLASSES>(&table, examples.collect(), &options).0
}

pub(super) fn profile(features: Vec<String>) -> PlanProfile {
    let (name, goal) = ("plan".into(), "goal/0".into());
    PlanProfile {
        id: PlanId(0),
        name,
        goal,
        features,
        arity: 0,
        commit: false,
        ignored: Vec::new(),
    }
}

fn paths(tree: &Tree) -> Vec<String> {
    let leaves = tree.leaves(&profile(vec!["X".into(), "Y".into()]));
    leaves.iter().map(|(tests, _)| tests.join(" and ")).collect()
}

#[test]
fn numbers_are_cut_unless_they_are_nominal() {
    let rows: Vec<Row> = (0..4).map(|x| (vec![(x * 10).into()], (x > 1).into(), 5.0)).collect();
    let tree = fit::<2>(&rows, UNPRUNED);
    assert_eq!(paths(&tree), ["X <= 10", "X > 10"]);
    assert_eq!(tree.probability(&[15.into()], 1), Some(1.0));
    let tree = fit::<2>(&rows, Options { nominal_numbers: true, ..UNPRUNED });
    assert_eq!(paths(&tree), ["X = 0", "X = 10", "X = 20", "X = 30"]);
    assert_eq!(tree.probability(&[15.into()], 1), Some(0.5));
}

#[test]
fn a_path_names_only_its_tightest_bounds() {
    let rows: Vec<Row> = (0..3).map(|x| (vec![x.into()], x as u32, 20.0 - x as f64)).collect();
    assert_eq!(paths(&fit::<3>(&rows, UNPRUNED)), ["X <= 0", "X > 0 and X <= 1", "X > 1"]);
}

#[test]
fn a_missing_value_goes_down_every_branch_in_proportion() {
    let rows =
        [(vec![Term::atom("a")], 0, 6.0), (vec![Term::atom("b")], 1, 2.0), (vec![MISSING], 1, 4.0)];
    let tree = fit::<2>(&rows, UNPRUNED);
    assert_eq!(tree.probability(&[Term::atom("a")], 0), Some(6.0 / 9.0));
    assert_eq!(tree.probability(&[MISSING], 0), Some(0.5));
}

#[test]
fn the_commonest_members_are_kept_when_there_are_too_many() {
    let row = |index: usize| {
        let mut tools =
            vec![Term::from(index), Term::from(index + 5_000), Term::from(index + 9_000)];
        if index % 2 == 1 {
            tools[index % 3] = Term::atom("saw");
        }
        (vec![Term::list(tools)], index as u32 % 2, 1.0)
    };
    let rows: Vec<Row> = (0..4 * MAX_FEATURES).map(row).collect();
    assert_eq!(paths(&fit::<2>(&rows, UNPRUNED)), ["not saw in X", "saw in X"]);
}

#[test]
fn a_tree_of_no_examples_predicts_nothing() {
    assert_eq!(fit::<2>(&[], UNPRUNED).probability(&[], 0), None);
    assert_eq!(fit::<2>(&[(vec![], 0, 1.0)], UNPRUNED).probability(&[], 0), Some(1.0));
}

fn noisy_rows(seed: u64) -> Vec<Row> {
    let mut random = Random::seed_from_u64(seed);
    let row = |_| {
        let (x, y) = (random.random_range(0..40), ["a", "b", "c"][random.random_range(0..3)]);
        let class = (x > 20) ^ random.random_bool(0.15);
        (vec![x.into(), Term::atom(y)], class.into(), random.random_range(1..4).into())
    };
    (0..200).map(row).collect()
}

#[test]
fn a_weight_counts_as_that_many_examples() {
    for seed in 0..20 {
        let rows = noisy_rows(seed);
        let repeat =
            |(world, class, weight): &Row| vec![(world.clone(), *class, 1.0); *weight as usize];
        let repeated: Vec<Row> = rows.iter().flat_map(repeat).collect();
        assert_eq!(fit::<2>(&rows, UNPRUNED), fit::<2>(&repeated, UNPRUNED));
    }
}

#[test]
fn pruning_and_larger_leaves_shed_noise() {
    let size =
        |options| (0..10).map(|seed| fit::<2>(&noisy_rows(seed), options).size()).sum::<usize>();
    assert!(size(Options { pruning: Some(0.05), ..UNPRUNED }) < size(UNPRUNED));
    assert!(size(Options { min_leaf: 20.0, ..UNPRUNED }) < size(UNPRUNED));
}
