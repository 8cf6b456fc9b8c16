//! The limits of one journal, and of all together.

use futures_executor::block_on;

use super::*;
use crate::agent::{Congestion, Input, Undelivered};
use crate::learning::Trace;
use crate::runtime::Remote;
use crate::term::Symbol;
use crate::{Disk, Group, Program, Runtime, Store};

#[test]
fn the_oldest_ended_goals_give_way_to_age_and_count() {
    let owner = Inbox::new("agent".into(), 0, Arc::default());
    let (mut journal, mut batch) =
        (Journal::new(JournalBudget::one_of(1), owner), Batch::default());
    let mut post = |journal: &mut Journal, key: String, now| {
        assert!(journal.make_room("agent", now, &mut batch));
        let reply = tokio::sync::oneshot::channel().0;
        journal.begin(Some(key.into()), Term::atom("goal"), now, reply).0
    };
    post(&mut journal, "running".into(), Duration::ZERO);
    for number in 0..MAX_GOALS {
        let id = post(&mut journal, number.to_string(), Duration::ZERO);
        journal.end(id, GoalStatus::Interrupted);
    }
    assert_eq!(journal.entries.len(), MAX_GOALS);
    assert!(journal.knows("running") && !journal.knows("0") && journal.knows("1"));

    post(&mut journal, "late".into(), 2 * MAX_AGE);
    assert_eq!((journal.entries.len(), journal.running()), (2, 2));
}

/// Leaves its runtime 4 KiB of the node's room.
struct OneOfManyShards;

#[rustfmt::skip]
impl Remote for OneOfManyShards {
    fn shards(&self) -> usize { 1 << 16 }
    fn is_here(&self, _: &Symbol) -> bool { true }
    fn everyone(&self) -> Option<&[Symbol]> { None }
    fn fence(&self) -> u64 { 0 }
    fn may_act(&self) -> bool { true }
    fn send(&self, _: &Symbol, _: Input) -> Result<Congestion, Undelivered> { unreachable!() }
    fn teach(&self, _: &Symbol, _: &Trace) {}
}

#[test]
fn the_oldest_goals_of_any_agent_give_way_when_the_node_is_full() {
    let (disk, program) = (Disk::default(), Program::parse("+!job.").unwrap());
    for is_restart in [false, true] {
        let builder = Runtime::builder().group(Group::new("agent", &program).count(40));
        let builder =
            builder.store(Store::on_disk(&disk).unwrap()).remote(Arc::new(OneOfManyShards));
        let runtime = builder.repeatable(1).start().unwrap();
        for agent in runtime.agents().iter().filter(|_| !is_restart) {
            block_on(agent.post("job", Some("key"))).unwrap();
            block_on(agent.outcome("key")).unwrap();
        }
        let agents = runtime.agents();
        let known: Vec<_> = agents.iter().map(|it| block_on(it.status("key")).is_ok()).collect();
        let count = known.iter().filter(|&&is_known| is_known).count();
        assert!(known.is_sorted() && (10..=16).contains(&count), "{known:?}");
    }
}
