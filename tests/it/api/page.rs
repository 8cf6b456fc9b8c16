//! The page at `/`.

use serde_json::json;

use super::Node;
use super::browser::Browser;
use super::safety::{TOKEN, with_token};
use crate::server::{Service, eventually};
use crate::support::{kiln, project};

fn open(node: &Node) -> Browser {
    Browser::open(&format!("http://{}/", node.service.address))
}

#[test]
fn only_its_own_script_may_run() {
    let node = Node::shop("");
    let [first, second] = [(); 2].map(|()| node.send("GET /", &[], ""));
    let nonce = first.head.split("script-src 'nonce-").nth(1).unwrap().split('\'').next().unwrap();
    assert!(first.body.contains(&format!(r#"<script type="module" nonce="{nonce}">"#)));
    assert!(!second.head.contains(nonce));
    assert!(
        first.head.contains("default-src 'none'") && first.head.contains("frame-ancestors 'none'")
    );
}

#[test]
#[ignore = "needs chromium"]
fn a_newcomer_breaks_a_module_and_watches_it_relearn() {
    let node = Node::battery(200);
    let mut browser = open(&node);
    browser.await_text(".tree", "set_discharge");
    browser.click("[aria-label='Break module 2']");
    browser.await_text(".module", "dead");
    assert_eq!(node.get("/v1/world")["battery"]["modules"][1]["dead"], true);
    browser.await_text(".chart text", "module 2 dies");
    // One failure may be enough to steer round the module, and then it is only suspected.
    browser.await_text("[aria-label='What it has learnt']", " fail");
    browser.await_text(".option.chosen", "execute");
    let points = "document.querySelector('polyline.good').points.length > 2";
    eventually("there is a curve", || browser.evaluate(points) == true);

    browser.click("[aria-label='Mend module 2']");
    browser.await_text(".chart text", "module 2 is repaired");
    browser.click("[aria-label^='Episode']");
    browser.await_text("#pause", "Resume");
    assert_eq!(browser.complaints, [""; 0]);

    browser.click("#pause");
    drop(node);
    browser.await_text("#trouble", "does not answer");
}

#[test]
#[ignore = "needs chromium"]
fn any_agent_can_be_shown_and_its_text_stays_text() {
    let node = Node::shop("[[agents]]\nname = 'van'\nprogram = 'shop.asl'\ncount = 1000");
    let markup = "<img src=x onerror=alert(1)></script>";
    node.post("/v1/agents/van999/beliefs", json!({ "belief": format!("supplier({markup:?})") }))
        .expect(200);
    node.post("/v1/agents/van999/goals", json!({ "goal": format!("order({markup:?})") }))
        .expect(200);
    let mut browser = open(&node);
    browser.await_text("#about", "1,001 agents");
    browser.await_text("main", "No goal has ended");
    browser.enter("#agent", "van999");
    browser.await_text("[aria-label='Beliefs']", markup);
    browser.await_text("[aria-label='Last decisions']", markup);
    browser.await_text(".legend", "the whole group van");
    assert_eq!(browser.evaluate("document.images.length"), 0);
    assert_eq!(browser.evaluate("document.body.innerText.includes('Battery')"), false);
    assert_eq!(browser.complaints, [""; 0]);

    browser.enter("#agent", "nobody");
    browser.await_text("#trouble", "no agent called `nobody`");
}

#[test]
#[ignore = "needs chromium"]
fn it_asks_for_the_token() {
    let node = with_token();
    let mut browser = open(&node);
    browser.enter("#token", "wrong");
    browser.await_text("#trouble", "not the token");
    browser.enter("#token", TOKEN);
    browser.await_text("[aria-label='Beliefs']", "supplier(good)");
}

#[test]
#[ignore = "needs chromium"]
fn a_page_of_another_origin_cannot_drive_it() {
    let (node, other) = (Node::shop(""), Node::shop(""));
    let mut browser = Browser::open(&format!("http://{}/healthz", other.service.address));
    browser.await_text("body", "ok");
    for target in [&node, &other] {
        let sent = browser.evaluate(&format!(
            "fetch('http://{}/v1/agents/shop/beliefs',
                {{ method: 'POST', mode: 'no-cors', body: new Blob(['{{\"belief\": \"added\"}}']) }})
                .then(() => 'answered')",
            target.service.address
        ));
        assert_eq!(sent, "answered");
    }
    assert!(other.believes("added") && !node.believes("added"));
}

#[test]
#[ignore = "needs chromium"]
fn each_world_of_a_users_own_has_its_panel() {
    let folder = project("examples/kiln");
    let service = Service::start_with(kiln(), &folder, "kiln.toml".as_ref(), &["--no-data"]);
    let mut browser = Browser::open(&format!("http://{}/", service.address));
    browser.await_text("[aria-label='Kiln: south']", "broken");
    browser.click("[aria-label='Kiln: north'] [aria-label='Break shelf 3']");
    browser.await_text("[aria-label='Kiln: north']", "broken");
    let worlds: serde_json::Value = serde_json::from_str(&service.get("/v1/world")).unwrap();
    assert_eq!(
        [&worlds["north"]["broken"], &worlds["south"]["broken"]],
        [&json!([3]), &json!([2])]
    );
}
