//! Twenty sites on three nodes, learning together and alone.

use super::rig::{Rig, achieve, await_balance, numbers};
use crate::server::eventually;

const SITES: usize = 20;
const PERIODS: usize = 5;
/// A site sees its name and its firmware. It does not see which modes work, or that it is miswired.
const PROGRAM: &str = "
    works(_, M) :- miswired & M == 4.
    works(1, M) :- not miswired & M <= 2.
    works(2, M) :- not miswired & M >= 7.
    +!miswire <- +miswired.
    +!run(Firmware, Periods, Failures) : .my_name(Site) <-
        -+tries(0);
        for (.range(_, 1, Periods)) { !period(Site, Firmware) };
        ?tries(Tries); Failures = Tries - Periods.
    @mode[learn] +!period(Site, Firmware) : .range(Mode, 1, 8) <- !count; ?works(Firmware, Mode).
    +!count : tries(Tries) <- -+tries(Tries + 1).";

/// The failures as each site in turn gets faulty firmware; then the others' beside a miswired one.
fn failures(name: &str, sharing: bool) -> (usize, usize) {
    let rig = Rig::start(1, "");
    rig.deployment(name, PROGRAM, &format!("count = {SITES}\nshare_learner = {sharing}"));
    let nodes = ["a", "b", "c"].map(|node| rig.node(name, node));
    await_balance(&nodes, SITES);
    let run = |site: usize, firmware: usize, periods: usize| {
        let goal = format!("run({firmware}, {periods}, _)");
        let failures = numbers(&achieve(&nodes[site % 3], &format!("{name}{site}"), &goal))[2];
        let is_sent =
            |node: &crate::server::Service| node.metric("conatus_cluster_mail_waiting") == 0.0;
        eventually("the others have heard", || !sharing || nodes.iter().all(is_sent));
        failures
    };
    (1..=SITES).for_each(|site| _ = run(site, 1, PERIODS));
    let common = (1..=SITES).map(|site| run(site, 2, PERIODS)).sum();
    achieve(&nodes[0], &format!("{name}1"), "miswire");
    assert!(run(1, 2, 4 * PERIODS) > 0);
    (common, (2..=SITES).map(|site| run(site, 2, PERIODS)).sum())
}

#[test]
#[ignore = "needs nats-server"]
fn sites_that_share_a_learner_fail_far_less_and_one_does_not_mislead_the_rest() {
    let (alone, together) = (failures("alone", false), failures("fleet", true));
    println!(
        "failures at the common fault, and beside one site's: {alone:?} alone, {together:?} together"
    );
    assert!(4 * together.0 <= alone.0);
    // A misled site would fail at least once, so this leaves room for a stray try and no more.
    assert!(together.1 <= alone.1 + SITES / 4);
}
