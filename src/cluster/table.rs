//! The lease table: which nodes live, and which of them owns each shard.
//!
//! It is one JetStream record, changed only by compare-and-set, so NATS decides every race. This
//! file has the rules for changing it, and no I/O.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Shard;

/// How long a node may act, from when it began its last renewal.
pub const LEASE: Duration = Duration::from_millis(2_500);
/// How long the others see no renewal before they take over. Clocks may run a little apart.
const SILENCE: Duration = Duration::from_secs(3);
/// After so long without seeing the table, a node cannot tell others' silence from NATS being down.
const MAX_TABLE_AGE: Duration = Duration::from_secs(2);

/// One run of one node.
pub type NodeId = u64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    pub name: String,
    pub programs: u64,
    pub draining: bool,
    pub renewals: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub owner: NodeId,
    pub fence: u64,
    /// Whether its owner is to hand it back.
    pub leaving: bool,
    /// Whether the owner before fell silent.
    pub seized: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    /// In the order in which they joined.
    pub members: Vec<Member>,
    pub leases: BTreeMap<Shard, Lease>,
    last_fence: u64,
}

/// When this node first saw each member's latest renewal. Only its own clock is ever used.
#[derive(Default)]
pub struct Watch {
    seen: HashMap<NodeId, (u64, Instant)>,
    last_look: Option<Instant>,
}

impl Watch {
    /// The members that have fallen silent, in a table asked for at `asked` and in hand by `now`.
    pub fn silent(&mut self, table: &Table, asked: Instant, now: Instant) -> Vec<NodeId> {
        if self.last_look.replace(now).is_some_and(|last| now - last > MAX_TABLE_AGE) {
            self.seen.clear();
        }
        let since = |member: &Member| {
            let same = self.seen.get(&member.id).filter(|seen| seen.0 == member.renewals);
            (member.id, same.copied().unwrap_or((member.renewals, now)))
        };
        self.seen = table.members.iter().map(since).collect();
        let silent = self.seen.iter().filter(|(_, (_, since))| asked >= *since + SILENCE);
        silent.map(|(id, _)| *id).collect()
    }
}

impl Table {
    /// The member whose programs the cluster runs: the oldest that is staying.
    pub fn oldest_member(&self) -> Option<&Member> {
        self.members.iter().find(|member| !member.draining)
    }

    /// Removes these members, and gives the shards that they held.
    pub fn remove(&mut self, gone: &[NodeId]) -> Vec<Shard> {
        self.members.retain(|member| !gone.contains(&member.id));
        let held = self.leases.extract_if(.., |_, lease| gone.contains(&lease.owner));
        held.map(|(shard, _)| shard).collect()
    }

    pub fn renew(&mut self, me: &Member) {
        match self.members.iter_mut().find(|member| member.id == me.id) {
            Some(member) => *member = me.clone(),
            None => self.members.push(me.clone()),
        }
    }

    /// Gives free shards to the nodes with the fewest agents, and marks those that `me` should give
    /// up. New fences are at least `floor`, so that they still rise if the table is ever lost.
    pub fn place(
        &mut self,
        me: &Member,
        sizes: &BTreeMap<Shard, usize>,
        seized: &[Shard],
        floor: u64,
    ) {
        let programs = self.oldest_member().map(|oldest_member| oldest_member.programs);
        let takers = self.members.iter().filter(|it| !it.draining && Some(it.programs) == programs);
        let mut loads: BTreeMap<NodeId, usize> = takers.map(|member| (member.id, 0)).collect();
        if !loads.contains_key(&me.id) {
            let own = self.leases.values_mut().filter(|lease| lease.owner == me.id);
            own.for_each(|lease| lease.leaving = true);
        }
        // Other programs may have other shards.
        if programs != Some(me.programs) {
            return;
        }
        let mut shards: Vec<_> = sizes.iter().map(|(&shard, &size)| (shard, size)).collect();
        shards.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        let (settled, moving): (Vec<_>, Vec<_>) = shards
            .into_iter()
            .partition(|(shard, _)| self.leases.get(shard).is_some_and(|lease| !lease.leaving));
        for (shard, size) in &settled {
            loads.entry(self.leases[shard].owner).and_modify(|load| *load += size);
        }
        let (batteries_released, free): (Vec<_>, Vec<_>) =
            moving.into_iter().partition(|(shard, _)| self.leases.contains_key(shard));
        for (shard, size) in free {
            let Some(owner) = add_to_lightest(&mut loads, size) else { return };
            self.last_fence = floor.max(self.last_fence + 1);
            let (fence, seized) = (self.last_fence, seized.contains(&shard));
            self.leases.insert(shard, Lease { owner, fence, leaving: false, seized });
        }
        for (_, size) in batteries_released {
            add_to_lightest(&mut loads, size);
        }
        for (shard, size) in settled {
            let least = loads.values().copied().min().unwrap_or_default();
            if let Some(lease) = self.leases.get_mut(&shard).filter(|it| it.owner == me.id)
                && let Some(load) = loads.get_mut(&me.id).filter(|load| least + size < **load)
            {
                (lease.leaving, *load) = (true, *load - size);
                add_to_lightest(&mut loads, size);
            }
        }
    }
}

fn add_to_lightest(loads: &mut BTreeMap<NodeId, usize>, size: usize) -> Option<NodeId> {
    let (node, load) = loads.iter_mut().min_by_key(|(_, load)| **load)?;
    *load += size;
    Some(*node)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(id: NodeId, programs: u64) -> Member {
        Member { id, name: id.to_string(), programs, draining: false, renewals: 0 }
    }

    /// Lets the members take turns, and gives how many shards each ends with and how many moved.
    fn settle(table: &mut Table, members: &[Member], shards: Shard) -> (Vec<usize>, usize) {
        let (sizes, mut moves) = ((0..shards).map(|shard| (shard, 1)).collect(), 0);
        for me in members.iter().cycle().take(10 * members.len()) {
            moves += table.leases.extract_if(.., |_, it| it.leaving && it.owner == me.id).count();
            table.renew(me);
            table.place(me, &sizes, &[], 0);
        }
        let held = |me: &Member| table.leases.values().filter(|it| it.owner == me.id).count();
        (members.iter().map(held).collect(), moves)
    }

    #[test]
    fn shards_move_only_to_improve_the_balance() {
        let members = [1, 2, 3].map(|id| member(id, 7));
        assert_eq!(settle(&mut Table::default(), &members, 30), (vec![10, 10, 10], 20));
        assert_eq!(settle(&mut Table::default(), &members, 1), (vec![1, 0, 0], 0));
    }

    #[test]
    fn other_programs_wait_until_the_old_nodes_leave() {
        let (mut table, mut members) = (Table::default(), [member(1, 7), member(2, 8)]);
        assert_eq!(settle(&mut table, &members, 4).0, [4, 0]);
        let before = table.last_fence;
        members[0].draining = true;
        assert_eq!(settle(&mut table, &members, 4).0, [0, 4]);
        assert!(table.leases.values().all(|lease| lease.fence > before));
    }

    #[test]
    fn silence_counts_only_while_the_table_can_be_seen() {
        let (mut table, mut watch, start) = (Table::default(), Watch::default(), Instant::now());
        table.renew(&member(1, 7));
        let silent = [0, 1, 2, 10, 11, 12, 13].map(|second| {
            let now = start + Duration::from_secs(second);
            watch.silent(&table, now, now).len()
        });
        assert_eq!(silent, [0, 0, 0, 0, 0, 0, 1]);
    }
}
