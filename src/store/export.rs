//! A whole store as JSON, to back it up, move it or read it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::backend::Section;
use super::episodes::EpisodeRecord;
use super::learning::{Unreadable, read_knowledge, read_thresholds};
use super::records::{Batch, PostedGoal, THRESHOLDS, decode, encode};
use super::{FORMAT, GoalStatus, Store, StoreError};
use crate::agent::{BeliefChange, Failure};
use crate::term::{Symbol, Term};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Export {
    format: u32,
    #[serde(default, deserialize_with = "distinct")]
    agents: BTreeMap<String, Agent>,
    #[serde(default)]
    worlds: BTreeMap<String, Bytes>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Agent {
    /// By predicate. `null` is the place of one of the program's rules among the facts.
    #[serde(deserialize_with = "distinct")]
    beliefs: BTreeMap<String, Vec<Option<Text>>>,
    goals: Vec<Goal>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    open_episodes: Vec<OpenEpisode>,
    /// By policy, and under `thresholds`.
    learning: BTreeMap<String, Learning>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Goal {
    id: String,
    posted_seconds: u64,
    goal: Text,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct OpenEpisode {
    /// For people to read; an import ignores it. It is `null` if the record is damaged.
    id: Option<String>,
    state: Bytes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Achieved(Text),
    Failed(#[serde(with = "FailureFields")] Failure),
    Interrupted,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Failure")]
struct FailureFields {
    error: Symbol,
    message: Cow<'static, str>,
    informative: bool,
    #[serde(default)]
    excused: bool,
    #[serde(default)]
    in_doubt: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Learning {
    /// For people to read; an import ignores it.
    #[serde(default)]
    rules: Vec<String>,
    state: Bytes,
}

/// A term as AgentSpeak text, with its bytes if the text would read back as something else: there
/// is no way to write NaN, for one.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected AgentSpeak text, or an object with `text` and `exact`")]
enum Text {
    Plain(String),
    Exact { text: String, exact: Bytes },
}

impl Text {
    fn of(term: &Term) -> Self {
        let (text, exact) = (term.to_string(), encode(term));
        if text.parse::<Term>().is_ok_and(|read| encode(&read) == exact) {
            Self::Plain(text)
        } else {
            Self::Exact { text, exact: Bytes(exact) }
        }
    }

    fn literal(&self) -> Result<Term, String> {
        let term: Term = match self {
            Self::Plain(text) => text.parse().map_err(|error| format!("{error}"))?,
            Self::Exact { text, exact } => decode(&exact.0)
                .filter(|term: &Term| term.functor().is_some())
                .ok_or_else(|| format!("the bytes of `{text}` are damaged"))?,
        };
        term.functor().ok_or_else(|| format!("`{}` is not a literal", term.brief()))?;
        Ok(term)
    }
}

/// Bytes, written in hexadecimal.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Bytes(Vec<u8>);

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        hex::encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::decode(text).map(Self).map_err(|_| "expected bytes in hexadecimal")
    }
}

/// Refuses a key that an edit has left in twice. serde would silently keep only the second.
fn distinct<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    struct Distinct<T>(BTreeMap<String, T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Distinct<T> {
        type Value = BTreeMap<String, T>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                if self.0.contains_key(&key) {
                    return Err(A::Error::custom(format!("`{key}` is listed twice")));
                }
                self.0.insert(key, map.next_value()?);
            }
            Ok(self.0)
        }
    }
    deserializer.deserialize_map(Distinct(BTreeMap::new()))
}

/// What a learner's record says, in words.
fn rules(item: &str, state: &[u8]) -> Result<Vec<String>, Unreadable> {
    if item == THRESHOLDS {
        return Ok(read_thresholds(state)?.reports().iter().map(ToString::to_string).collect());
    }
    Ok(read_knowledge(state, item)?.learner().rules().iter().map(ToString::to_string).collect())
}

impl Agent {
    fn write(self, name: &str, batch: &mut Batch) -> Result<(), String> {
        let mut seen = HashSet::new();
        for (predicate, facts) in self.beliefs {
            batch.belief(name, &predicate, BeliefChange::Claim);
            for (rank, fact) in (0..).zip(facts) {
                let fact = fact.as_ref().map(Text::literal).transpose()?;
                if let Some(bare) = fact.as_ref().map(|fact| fact.with_annotations(Term::Nil))
                    && !seen.insert(encode(&bare))
                {
                    return Err(format!("`{}` is listed twice", bare.brief()));
                }
                batch.belief(name, &predicate, BeliefChange::Put(rank, fact));
            }
        }
        for (number, OpenEpisode { state, .. }) in (0..).zip(self.open_episodes) {
            let episode = EpisodeRecord::decode(&state.0).ok_or_else(|| {
                format!(
                    "open episode {} is damaged; delete its entry to import the rest",
                    number + 1
                )
            })?;
            batch.episode(name, number, Some(&episode));
        }
        for (sequence, Goal { id, posted_seconds, goal, outcome }) in (0..).zip(self.goals) {
            let status = match outcome {
                Outcome::Achieved(goal) => GoalStatus::Achieved(goal.literal()?),
                Outcome::Failed(failure) => GoalStatus::Failed(failure),
                Outcome::Interrupted => GoalStatus::Interrupted,
            };
            let goal = goal.literal()?;
            batch.goal(name, &id, Some(&PostedGoal { sequence, posted_seconds, goal, status }));
        }
        for (item, Learning { state, .. }) in self.learning {
            rules(&item, &state.0).map_err(|why| {
                format!("the learning `{item}` {why}; delete its entry to import the rest")
            })?;
            batch.set(name, Section::Learning, item.as_bytes(), Some(state.0));
        }
        Ok(())
    }
}

impl Store {
    /// Writes all that it holds as JSON. Learning that cannot be read is written raw, with a warning.
    pub fn export(&self, mut out: impl Write) -> Result<(), StoreError> {
        let mut export =
            Export { format: FORMAT, agents: BTreeMap::new(), worlds: BTreeMap::new() };
        for owner in self.backend.owners()? {
            for (_, state) in self.backend.read(&owner, Section::World)? {
                export.worlds.insert(owner.clone(), Bytes(state));
            }
            let agent = self.agent(&owner)?;
            let has_work = !(agent.goals.is_empty() && agent.open_episodes.is_empty());
            if has_work || !(agent.beliefs.is_empty() && agent.learning.is_empty()) {
                export.agents.insert(owner, agent);
            }
        }
        let written = serde_json::to_writer_pretty(&mut out, &export).map_err(std::io::Error::from);
        let written = written.and_then(|()| writeln!(out)).and_then(|()| out.flush());
        written.map_err(|error| StoreError::Invalid(format!("cannot write the export: {error}")))
    }

    fn agent(&self, name: &str) -> Result<Agent, StoreError> {
        let mut agent = Agent::default();
        for shelf in self.beliefs(name)? {
            let facts = shelf.entries.iter().map(|(_, fact)| fact.as_ref().map(Text::of));
            agent.beliefs.insert(shelf.predicate, facts.collect());
        }
        for (_, state) in self.backend.read(name, Section::Episodes)? {
            let id = EpisodeRecord::decode(&state).map(|episode| episode.id.to_string());
            agent.open_episodes.push(OpenEpisode { id, state: Bytes(state) });
        }
        for (id, PostedGoal { posted_seconds, goal, status, .. }) in self.goals(name)? {
            let outcome = match status {
                GoalStatus::Achieved(goal) => Outcome::Achieved(Text::of(&goal)),
                GoalStatus::Failed(failure) => Outcome::Failed(failure),
                GoalStatus::Running | GoalStatus::Interrupted => Outcome::Interrupted,
            };
            agent.goals.push(Goal { id, posted_seconds, goal: Text::of(&goal), outcome });
        }
        for (item, state) in self.backend.read(name, Section::Learning)? {
            let item = String::from_utf8_lossy(&item).into_owned();
            let rules = rules(&item, &state).unwrap_or_else(|why| {
                tracing::warn!(
                    learner = name,
                    record = item,
                    "this learning {why}, and is exported as raw hex; \
                     delete its entry to import the rest"
                );
                Vec::new()
            });
            agent.learning.insert(item, Learning { rules, state: Bytes(state) });
        }
        Ok(agent)
    }

    /// Fills an empty store from an export: with all of it, or on an error with none.
    pub fn import(&self, json: &str) -> Result<(), StoreError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let invalid =
            |why: String| StoreError::Invalid(format!("this is not a valid export: {why}"));
        let malformed = |error: serde_json::Error| invalid(error.to_string());
        let json = json.trim_start_matches('\u{feff}');
        let Header { format } = serde_json::from_str(json).map_err(malformed)?;
        if format > FORMAT {
            return Err(StoreError::Newer { what: "the export".into(), format });
        }
        if !self.backend.owners()?.is_empty() {
            return Err(StoreError::NotEmpty(self.backend.place().to_owned()));
        }
        let Export { agents, worlds, .. } = serde_json::from_str(json).map_err(malformed)?;
        let mut batch = Batch::default();
        for (name, agent) in agents {
            agent.write(&name, &mut batch).map_err(|why| invalid(format!("in `{name}`, {why}")))?;
        }
        for (name, state) in worlds {
            batch.set(&name, Section::World, &[], Some(state.0));
        }
        self.backend.commit(&batch.0.into_iter().collect())
    }
}
