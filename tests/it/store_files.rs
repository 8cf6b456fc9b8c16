//! The store as files: its format, what it refuses to open, and export and import.

use std::fs;
use std::path::Path;

use conatus::{Error, Policy, Runtime, Store, StoreError, Term};
use futures_executor::block_on;
use tempfile::{TempDir, tempdir};

use crate::storage::{LEARNER, agent_with, beliefs, plans_known, train};
use crate::support::project;

fn start(folder: &Path, policy: Policy) -> Runtime {
    let threshold = "{ threshold(t, between(0, 9), initial(1), step(2)) } +!raise <- .reward(1).";
    agent_with(&format!("{threshold} {LEARNER}"))
        .policy(policy)
        .seed(1)
        .store(Store::open(folder).unwrap())
        .start()
        .unwrap()
}

/// A store with something of every kind in it.
fn filled() -> TempDir {
    let folder = tempdir().unwrap();
    for policy in [Policy::Paper, Policy::default()] {
        let runtime = start(folder.path(), policy);
        let agent = runtime.agent("agent").unwrap();
        train(&agent);
        block_on(agent.achieve("raise")).unwrap();
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(Term::from);
        block_on(agent.forget("odd(_, _, _)")).unwrap();
        block_on(agent.believe(Term::structure("odd", odd))).unwrap();
        block_on(agent.believe("~said(\"a \\\"b\\\"\", [1, 0.1])[source(bob)]")).unwrap();
        for goal in ["one", "no_plan"] {
            let id = block_on(agent.post(goal, Some(goal))).unwrap();
            drop(block_on(agent.outcome(&id)));
        }
        runtime.save("dial", || (7_u8, f64::NAN));
    }
    folder
}

fn assert_filled(folder: &Path) {
    for policy in [Policy::Paper, Policy::default()] {
        let runtime = start(folder, policy);
        let agent = runtime.agent("agent").unwrap();
        runtime.wait();
        let mut held = beliefs(&agent);
        held.sort();
        assert_eq!(held[0], "odd(NaN,Infinity,-Infinity)");
        assert_eq!(held[4], "threshold(t,5)[source(percept)]");
        assert_eq!(held[5], "~said(\"a \\\"b\\\"\",[1,0.1])[source(bob)]");
        assert_eq!(plans_known(&agent), ["one", "two"]);
        assert_eq!(block_on(agent.outcome("one")).unwrap().to_string(), "one");
        assert!(matches!(block_on(agent.outcome("no_plan")), Err(Error::Failed(_))));
        let (number, nan): (u8, f64) = runtime.load("dial").unwrap().unwrap();
        assert!(number == 7 && nan.is_nan());
    }
}

fn export(folder: &Path) -> String {
    let mut json = Vec::new();
    Store::open(folder).unwrap().export(&mut json).unwrap();
    String::from_utf8(json).unwrap()
}

/// Release 0.1.0 wrote the file, as [`filled`] does.
#[test]
fn a_store_in_format_1_is_still_read() {
    let (fixture, copy) = (project("tests/fixtures/format-1.redb"), tempdir().unwrap());
    fs::copy(fixture, copy.path().join("state.redb")).unwrap();
    assert_filled(copy.path());
}

#[test]
fn an_export_imports_to_the_same_state_but_never_over_another() {
    let (json, copy) = (export(filled().path()), tempdir().unwrap());
    let store = Store::open(copy.path()).unwrap();
    for (wrong, message) in [
        (json[..json.len() / 2].to_owned(), "EOF"),
        (json.replace("\"format\": 2", "\"format\": 3"), "newer"),
        (json.replace("~said(", "~said(("), "in `agent`"),
    ] {
        let error = store.import(&wrong).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    store.import(&format!("\u{feff}{}", json.replace('\n', "\r\n"))).unwrap();
    assert!(matches!(store.import(&json), Err(StoreError::NotEmpty(_))));
    drop(store);
    assert_eq!(export(copy.path()), json);
    assert_filled(copy.path());
}

#[test]
fn learning_that_cannot_be_read_is_still_exported() {
    let folder = filled();
    let database = redb::Database::open(folder.path().join("state.redb")).unwrap();
    let records = redb::TableDefinition::<(&str, u8, &[u8]), &[u8]>::new("records");
    let edit = database.begin_write().unwrap();
    let key = ("agent", 2, &b"adaptive"[..]);
    edit.open_table(records).unwrap().insert(key, &[0xde, 0xad][..]).unwrap();
    edit.commit().unwrap();
    drop(database);
    let started = agent_with(LEARNER).store(Store::open(folder.path()).unwrap()).start();
    let error = started.map(drop).unwrap_err().to_string();
    assert!(error.contains("`conatus export` still works"), "{error}");

    let mut json: serde_json::Value = serde_json::from_str(&export(folder.path())).unwrap();
    let copy = Store::on_disk(&conatus::Disk::default()).unwrap();
    assert!(copy.import(&json.to_string()).unwrap_err().to_string().contains("delete its entry"));
    let learning = json["agents"]["agent"]["learning"].as_object_mut().unwrap();
    assert_eq!(learning.remove("adaptive").unwrap()["state"], "dead");
    copy.import(&json.to_string()).unwrap();
}

#[test]
fn a_store_in_use_is_refused_until_its_runtime_is_dropped() {
    let folder = tempdir().unwrap();
    let runtime = start(folder.path(), Policy::Paper);
    let _lingering = runtime.agent("agent").unwrap();
    assert!(matches!(Store::open(folder.path()), Err(StoreError::InUse(_))));
    drop(runtime);
    Store::open(folder.path()).unwrap();
}

#[test]
fn a_damaged_store_is_refused_and_left_as_it_is() {
    let folder = filled();
    let path = folder.path().join("state.redb");
    let sound = fs::read(&path).unwrap();
    let mut flipped = sound.clone();
    (0..sound.len()).filter(|&at| sound[at..].starts_with(b"said")).for_each(|at| flipped[at] ^= 1);
    for damaged in [flipped, sound[..sound.len() / 2].to_vec(), vec![7; 9_000], Vec::new()] {
        fs::write(&path, &damaged).unwrap();
        let error = Store::open(folder.path()).unwrap_err();
        assert!(matches!(error, StoreError::Damaged { .. }), "{error}");
        assert!(fs::read(&path).unwrap() == damaged);
    }
}

#[test]
fn a_newer_store_is_refused_and_left_as_it_is() {
    let folder = filled();
    let path = folder.path().join("state.redb");
    let database = redb::Database::open(&path).unwrap();
    let (edit, meta) = (database.begin_write().unwrap(), redb::TableDefinition::new("meta"));
    edit.open_table::<&str, u32>(meta).unwrap().insert("format", 3).unwrap();
    edit.commit().unwrap();
    drop(database);
    let newer = fs::read(&path).unwrap();
    assert!(matches!(Store::open(folder.path()), Err(StoreError::Newer { format: 3, .. })));
    assert!(fs::read(&path).unwrap() == newer);
}
