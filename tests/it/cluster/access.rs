//! A node's way to NATS: a `.creds` file, and what it says when the server has gone.

use std::fs;

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use super::rig::{Rig, achieve, held};
use crate::server::eventually;
use crate::support::{conatus, run};

/// A JWT in which `issuer` makes these claims about `subject`.
fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let (issuer_key, subject_key) = (issuer.public_key(), subject.public_key());
    let body = json!({"iat": 1, "iss": issuer_key, "sub": subject_key, "nats": claims});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), body];
    let signed = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

/// The credentials of a new user of this account, with no line break at the end, as when pasted.
fn credentials(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let token = jwt(account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
    format!(
        "-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n\
         -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------",
        user.seed().unwrap()
    )
}

#[test]
#[ignore = "needs nats-server"]
fn a_node_connects_with_its_accounts_credentials_and_not_with_others() {
    let (operator, [system, account]) =
        (KeyPair::new_operator(), [(); 2].map(|()| KeyPair::new_account()));
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1,
        "streams": -1, "consumer": -1});
    let accounts = [(&system, json!({})), (&account, limits)].map(|(key, limits)| {
        let token = jwt(&operator, key, json!({"type": "account", "limits": limits}));
        format!("{}: {token:?}", key.public_key())
    });
    let settings = format!(
        "operator: {:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{ {} }}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        system.public_key(),
        accounts.join(", ")
    );
    let rig = Rig::start(1, &settings);
    rig.deployment("keeper", "+!keep <- +kept.", "");
    let file = rig.folder.path().join("node.creds");
    let access = ["--nats", &rig.addresses[0], "--nats-credentials", "node.creds"];
    for (text, cause) in [
        (credentials(&KeyPair::new_account()), "authorization violation"),
        ("a password".into(), "node.creds: cannot parse user JWT"),
    ] {
        fs::write(&file, text).unwrap();
        let line = "run keeper.toml --listen 127.0.0.1:0 --node a".split(' ');
        let ended = run(conatus().current_dir(&rig.folder).args(line).args(access));
        assert!(ended.status == Some(1) && ended.stderr.contains(cause), "{}", ended.stderr);
    }
    fs::write(&file, format!("\u{feff}{}", credentials(&account).replace('\n', " \r\n"))).unwrap();
    achieve(&rig.node_with("keeper", "a", &access), "keeper", "keep");
}

#[test]
#[ignore = "needs nats-server"]
fn a_node_says_that_nats_has_gone() {
    let mut rig = Rig::start(1, "");
    rig.deployment("keeper", "", "");
    let node = rig.node("keeper", "a");
    eventually("it runs", || held(&node) == 1);
    rig.servers.clear();
    eventually("it says why it is not ready", || {
        let request = ureq::get(format!("http://{}/readyz", node.address));
        let answer = request.config().http_status_as_error(false).build().call().unwrap();
        answer.into_body().read_to_string().unwrap().contains("lost its connection to NATS")
    });
}
