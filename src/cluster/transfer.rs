//! Moving a deployment's state out of a cluster, and into one.

use std::collections::BTreeMap;

use super::layout::SHARDS;
use super::log::{Contents, Log, replay};
use super::nats::Nats;
use super::{Layout, NatsError, Settings, Shard, mail};
use crate::store::Writes;
use crate::term::Symbol;
use crate::{Error, Store, StoreError};

fn unavailable(error: NatsError) -> Error {
    StoreError::Unavailable { place: "NATS".into(), reason: error.to_string() }.into()
}

/// All that a cluster has stored, in memory. Of a shared learner's copies, it has one.
pub fn gather(settings: &Settings, layout: &Layout) -> Result<Store, Error> {
    let ((nats, threads), all) = (Nats::connect(settings, layout.together)?, Contents::default());
    if nats.state.cached_info().state.messages == 0 {
        return Err(Error::Refused(format!("the cluster `{}` holds no state", settings.name)));
    }
    for shard in 0..SHARDS {
        let mut records =
            threads.block_on(replay(&nats, shard, 0)).map_err(unavailable)?.0.contents();
        records.retain(|key, _| key.owner != mail::OWNER);
        all.apply(records);
    }
    Ok(Store::new(all))
}

/// Fills a cluster that has never run from an export.
pub fn scatter(settings: &Settings, layout: &Layout, json: &str) -> Result<(), Error> {
    let (all, mut shards) = (Contents::default(), BTreeMap::<Shard, Writes>::new());
    Store::new(all.clone()).import(json)?;
    for (key, value) in all.contents() {
        let homes = match layout.learners.get(&Symbol::new(&key.owner)) {
            Some(members) => members.keys().copied().collect(),
            None => vec![layout.shard_for(&key.owner)],
        };
        for shard in homes {
            shards.entry(shard).or_default().insert(key.clone(), value.clone());
        }
    }
    let (nats, threads) = Nats::connect(settings, layout.together)?;
    if nats.state.cached_info().state.messages > 0 {
        return Err(Error::Refused(format!(
            "the cluster `{}` already holds state; import under a new --cluster name",
            settings.name
        )));
    }
    // Any node's fence is above 0, so one that starts meanwhile makes this fail.
    let fill = async |(shard, writes)| Log::claim(&nats, shard, 0).await?.write(writes).await;
    shards.into_iter().try_for_each(|shard| threads.block_on(fill(shard))).map_err(unavailable)
}
