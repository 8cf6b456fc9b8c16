//! Which agents move together. It follows from the deployment alone, so all nodes agree on it.

use std::collections::{BTreeMap, HashMap};

use crate::learning::stable_hash;
use crate::store::encode;
use crate::term::Symbol;
use crate::{Group, Policy};

/// Each costs two threads, and no more nodes than this can have agents. Stored state depends on it.
pub const SHARDS: Shard = 32;

pub type Shard = u8;

pub struct Layout {
    /// Whether there is only shard 0.
    pub together: bool,
    pub names: Vec<Symbol>,
    homes: HashMap<Symbol, Shard>,
    /// How many agents each shard in use has.
    pub sizes: BTreeMap<Shard, usize>,
    /// For each group that shares a learner, one member in each shard that has any.
    pub learners: HashMap<Symbol, BTreeMap<Shard, Symbol>>,
    /// A digest of the agents, their programs and their policy.
    pub programs: u64,
}

impl Layout {
    pub fn new(groups: &[Group], policy: Policy, together: bool) -> Self {
        let contents: Vec<_> =
            groups.iter().map(|it| (it.membership(), it.program.contents())).collect();
        let programs =
            stable_hash(&encode(&(contents, policy.to_string())).escape_ascii().to_string());
        let mut layout = Self {
            together,
            names: Vec::new(),
            homes: HashMap::new(),
            sizes: BTreeMap::new(),
            learners: HashMap::new(),
            programs,
        };
        for group in groups {
            for name in group.names() {
                let shard = layout.shard_for(name.as_str());
                *layout.sizes.entry(shard).or_default() += 1;
                if group.shares_learner {
                    let members = layout.learners.entry(group.name.as_str().into()).or_default();
                    members.entry(shard).or_insert_with(|| name.clone());
                }
                layout.homes.insert(name.clone(), shard);
                layout.names.push(name);
            }
        }
        layout
    }

    /// The shard of this agent, if there is such an agent.
    pub fn home(&self, agent: &Symbol) -> Option<Shard> {
        self.homes.get(agent).copied()
    }

    /// Where anything of this name is kept. A group is dealt out by its numbers, and so evenly.
    pub fn shard_for(&self, name: &str) -> Shard {
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let number = name[stem.len()..].parse().unwrap_or(0);
        let place = stable_hash(stem).wrapping_add(number) % u64::from(SHARDS);
        if self.together { 0 } else { place as Shard }
    }
}
