//! Actions that may have been done: what is tried after them, and what is sent again.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use conatus::{ActionId, Builder, Error, Failure, Program, Runtime};
use tokio::time::sleep;

use crate::support::printed_by;

const BANKS: &str = "bank(a). bank(b). bank(c).";
const REPORT: &str = r#"
    -!pay[error(E), in_doubt] <- .print(E, " in doubt").
    -!pay[error(E)] <- .print(E).
"#;

/// What a bank does with one request.
#[derive(Clone, Copy)]
enum Reply {
    Pays,
    Declines(&'static str),
    IsDown,
    Hangs,
    Panics,
    Breaks(ErrorKind),
}

type Requests = Arc<Mutex<Vec<(String, ActionId)>>>;

/// Adds the action `transfer(Bank)`, which gives these replies in turn, and then the last for ever.
fn with_banks(agents: Builder, replies: &[Reply]) -> (Builder, Requests) {
    let (requests, replies) = (Requests::default(), replies.to_vec());
    let seen = requests.clone();
    let transfer = move |bank: String| {
        let mut seen = seen.lock().unwrap();
        let reply = replies[seen.len().min(replies.len() - 1)];
        seen.push((bank, ActionId::current().unwrap()));
        async move {
            sleep(Duration::from_millis(10)).await;
            let error: Box<dyn std::error::Error> = match reply {
                Reply::Pays => return Ok(()),
                Reply::Declines(why) => Failure::new("declined").with_error(why).into(),
                Reply::IsDown => Failure::unavailable("it is down").into(),
                Reply::Hangs => std::future::pending().await,
                Reply::Panics => std::panic::resume_unwind(Box::new("a bug")),
                Reply::Breaks(kind) => std::io::Error::from(kind).into(),
            };
            Err(error)
        }
    };
    (agents.async_action("transfer", transfer), requests)
}

fn banks_of(requests: &Requests) -> String {
    requests.lock().unwrap().iter().map(|(bank, _)| bank.as_str()).collect()
}

fn payer(plans: &str) -> Builder {
    let program = Program::parse(&format!("{BANKS} !pay. {plans} {REPORT}")).unwrap();
    Runtime::builder().agent("payer", &program)
}

/// The banks that were asked, and what the agents printed.
fn run(agents: Builder, replies: &[Reply]) -> (String, String) {
    let (agents, requests) = with_banks(agents, replies);
    let printed = printed_by(agents).join("; ");
    (banks_of(&requests), printed)
}

fn expected(banks: &str, printed: &str) -> (String, String) {
    (banks.into(), printed.into())
}

const PAY: &str = "@[retry] +!pay : bank(B) <- transfer(B).";

#[test]
fn an_action_that_may_have_been_done_commits() {
    for reply in [
        Reply::Hangs,
        Reply::Panics,
        Reply::Breaks(ErrorKind::TimedOut),
        Reply::Breaks(ErrorKind::ConnectionReset),
    ] {
        assert_eq!(run(payer(PAY), &[reply]), expected("a", "unavailable in doubt"));
        let (banks, _) = run(payer(&PAY.replace("retry", "learn")), &[reply]);
        assert_eq!(banks.len(), 1);
    }
}

#[test]
fn an_action_that_was_certainly_not_done_leads_to_another_option() {
    let replies = [Reply::IsDown, Reply::Breaks(ErrorKind::ConnectionRefused), Reply::IsDown];
    assert_eq!(run(payer(PAY), &replies), expected("abc", "unavailable"));
}

#[test]
fn doubt_commits_the_goals_above_even_when_it_is_handled() {
    let plans = "@[retry] +!pay : bank(B) <- !send(B); false. +!send(B) <- transfer(B).";
    let (banks, _) = run(payer(&format!("{plans} -!send(_).")), &[Reply::Hangs]);
    assert_eq!(banks, "a");
    let rethrown = run(payer(&format!("{plans} -!send(_) <- .fail.")), &[Reply::Hangs]);
    assert_eq!(rethrown, expected("a", "ia_failed in doubt"));
    let nested = format!("{plans} -!send(_) <- !look; .fail. +!look <- .fail. -!look.");
    assert_eq!(run(payer(&nested), &[Reply::Hangs]), expected("a", "ia_failed in doubt"));
}

#[test]
fn a_plan_can_fail_in_doubt() {
    let plans = "@[retry] +!pay : bank(B) <- transfer(B); .fail(error(pending), in_doubt).";
    assert_eq!(run(payer(plans), &[Reply::Pays]), expected("a", "pending in doubt"));
}

#[test]
fn doubt_is_kept_when_a_suspended_goal_is_ended() {
    let plans = "@[retry] +!pay : bank(B) <- !!cancel; !send(B). +!send(B) <- transfer(B).
        +!cancel <- .wait(5); .suspend(pay); .wait(50); .fail_goal(send(_)).";
    assert_eq!(run(payer(plans), &[Reply::Panics]), expected("a", "fail_goal in doubt"));
}

#[test]
fn a_dropped_delegate_fails_a_branch_and_does_not_drop_its_plan() {
    let worker = Program::parse("+!send(B) <- transfer(B); .drop_intention.").unwrap();
    for (plan, printed) in [
        ("<- .delegate(worker, send(B)) |&| .wait(1)", "dropped in doubt"),
        ("<- .delegate(worker, send(B)) ||| .fail", "dropped in doubt"),
        ("<: paid <- .delegate(worker, send(B))", "dropped in doubt"),
    ] {
        let agents = payer(&format!("@[retry] +!pay : bank(B) {plan}.")).agent("worker", &worker);
        assert_eq!(run(agents, &[Reply::Pays]), expected("a", printed), "{plan}");
    }
    let plans = "@[retry] +!pay : bank(B) <- transfer(B) |&| .wait(1).";
    assert_eq!(run(payer(plans), &[Reply::Declines("dropped")]), expected("abc", "dropped"));
}

#[test]
fn doubt_does_not_hold_back_a_later_goal() {
    let plans = "+!pay <- !send; !send. @[retry] +!send : bank(B) <- transfer(B). -!send.";
    let replies = [Reply::Hangs, Reply::IsDown, Reply::Pays];
    assert_eq!(run(payer(plans), &replies), expected("aab", ""));
}

#[test]
fn an_action_that_is_cut_off_is_in_doubt() {
    for (body, printed) in [
        ("!send(B)[hard_deadline(50)]", "deadline_reached in doubt"),
        ("!!cancel; !send(B)", "fail_goal in doubt"),
        ("transfer(B) |&| (.wait(50); .fail)", "ia_failed in doubt"),
        ("transfer(B) ||| .wait(50); .fail", "ia_failed"),
    ] {
        let plans = format!(
            "@[retry] +!pay : bank(B) <- {body}. +!send(B) <- transfer(B).
             +!cancel <- .wait(50); .fail_goal(send(_))."
        );
        assert_eq!(run(payer(&plans), &[Reply::Hangs]), expected("a", printed), "{body}");
        let (banks, printed) = run(payer(&plans).read_only("transfer"), &[Reply::Hangs]);
        assert!(banks == "abc" && !printed.contains("doubt"), "{body}: {banks}, {printed}");
    }
}

#[test]
fn a_declared_goal_tries_no_other_plan_after_doubt() {
    let plans = "{ goal(pay, achieve) } +!pay : bank(B) <- transfer(B).";
    assert_eq!(run(payer(plans), &[Reply::IsDown, Reply::Hangs]).0, "ab");
}

/// Runs the declared goal `settle` for `pay`. After ten minutes the agent comes to believe `late`.
fn declared(options: &str, plans: &str) -> Builder {
    payer(&format!(
        "{{ goal(settle, {options}) }} +!pay <- !!clock; !settle; .print(done). {plans}
         +!clock <- .wait(600000); .print(late); +late."
    ))
}

const SETTLE: &str = "+!settle <- transfer(a).";

#[test]
fn a_goal_that_is_to_be_done_once_does_not_recur_after_doubt() {
    for plans in [
        SETTLE,
        "+!settle <- transfer(a) |&| .wait(1).",
        "+!settle <- !send; .fail. +!send <- transfer(a). -!send.",
        "+!settle <- transfer(a) ||| .wait(50); .fail.",
    ] {
        let replies = [Reply::IsDown, Reply::Hangs];
        let replies = &replies[usize::from(plans.contains("|||"))..];
        let outcome = |options| run(declared(options, plans), replies);
        let banks = "a".repeat(replies.len());
        let (asked, printed) = outcome("achieve, recur(100)");
        assert!(
            asked == banks && printed.ends_with("in doubt; late"),
            "{plans}: {asked}, {printed}"
        );
        for options in ["achieve, recur(100), target(late)", "query, recur(100), target(late)"] {
            assert_eq!(outcome(options), expected(&banks, "late; done"), "{plans}");
        }
        let dropped = outcome("achieve, recur(100), target(paid), drop(late)");
        assert_eq!(dropped, expected(&banks, "late; goal_dropped in doubt"), "{plans}");
    }
}

#[test]
fn a_standing_goal_recurs_after_doubt() {
    for options in ["perform", "achieve, repeat, target(paid)", "maintain, maintain(paid)"] {
        let agents = declared(&format!("{options}, recur(400000), drop(late)"), SETTLE);
        assert_eq!(run(agents, &[Reply::Hangs]).0, "aa", "{options}");
    }
}

#[test]
fn an_interrupted_goal_waits_for_the_outcome_of_its_work() {
    let worker = Program::parse("+!send <- transfer(a).").unwrap();
    let interruptions = [
        (", context(not busy)", "!pause. +!pause <- .wait(2); +busy; .wait(2); -busy."),
        (
            "",
            "{ goal(rest, perform, inhibits(settle)) } !pause. +!pause <- .wait(2); !rest. +!rest <- .wait(2).",
        ),
    ];
    for (context, interruption) in interruptions {
        for body in ["transfer(a)", "transfer(a) |&| .wait(1)", ".delegate(worker, send, 1000)"] {
            let agents = |options: &str| {
                declared(
                    &format!("{options}{context}"),
                    &format!("{interruption} +!settle <- {body}."),
                )
                .agent("worker", &worker)
            };
            let failed = expected("a", "unavailable in doubt; late");
            assert_eq!(run(agents("achieve"), &[Reply::Hangs]), failed, "{body}");
            assert_eq!(run(agents("perform"), &[Reply::Panics]), failed, "{body}");
            assert_eq!(run(agents("achieve").idempotent("transfer"), &[Reply::Hangs]).1, failed.1);
            let waited = run(agents("achieve, target(late)"), &[Reply::Hangs]);
            assert_eq!(waited, expected("a", "late; done"), "{body}");
            let known = run(agents("achieve"), &[Reply::IsDown, Reply::Pays]);
            assert_eq!(known, expected("aa", "done; late"), "{body}");
        }
        let agents = declared(&format!("achieve{context}"), &format!("{interruption} {SETTLE}"));
        let read = run(agents.read_only("transfer"), &[Reply::Hangs, Reply::Pays]);
        assert_eq!(read, expected("aa", "done; late"));
    }
}

#[test]
fn a_delegated_goal_that_may_have_been_done_commits() {
    for (worker, printed) in [
        ("+!send(B) <- transfer(B).", "delegate_timeout in doubt"),
        (
            "+!send(B) <- !try(B)[hard_deadline(9)]. +!try(B) <- transfer(B).",
            "deadline_reached in doubt",
        ),
        (
            "+!send(B) <- !!quit; transfer(B). +!quit <- .wait(50); .drop_all_intentions.",
            "dropped in doubt",
        ),
        ("+!send(B) <- transfer(B) ||| .wait(5); .drop_intention.", "dropped in doubt"),
        (
            "+!send(B) <- !!quit; transfer(B). +!quit <- .wait(50); .kill_agent(worker).",
            "dropped in doubt",
        ),
    ] {
        let agents = payer("@[retry] +!pay : bank(B) <- .delegate(worker, send(B), 1000).")
            .agent("worker", &Program::parse(worker).unwrap());
        assert_eq!(run(agents, &[Reply::Hangs]), expected("a", printed), "{worker}");
    }
}

#[tokio::test]
async fn a_reload_of_the_delegate_leaves_its_goal_in_doubt() {
    let boss = format!("{BANKS} @[learn] +!pay : bank(B) <- .delegate(worker, send(B)).");
    let worker = Program::parse("+!send(B) <- transfer(B); .wait(60000).").unwrap();
    let agents = Runtime::builder().agent("boss", &Program::parse(&boss).unwrap());
    let (agents, requests) = with_banks(agents.agent("worker", &worker), &[Reply::Pays]);
    let runtime = agents.start().unwrap();
    let reload = async {
        while banks_of(&requests).is_empty() {
            sleep(Duration::from_millis(1)).await;
        }
        runtime.reload("worker", &worker, Duration::ZERO).await.unwrap();
    };
    let boss = runtime.agent("boss").unwrap();
    let (outcome, ()) = tokio::join!(boss.achieve("pay"), reload);
    assert!(matches!(outcome, Err(Error::Failed(Failure { in_doubt: true, .. }))), "{outcome:?}");
    assert_eq!(banks_of(&requests).len(), 1);
}

#[test]
fn a_read_only_action_is_never_in_doubt() {
    let replies = [Reply::Hangs, Reply::Panics];
    assert_eq!(run(payer(PAY).read_only("transfer"), &replies), expected("abc", "unavailable"));
}

#[test]
fn an_idempotent_action_is_sent_again_under_its_id_until_it_is_known() {
    let replies = [Reply::Hangs, Reply::IsDown, Reply::Declines("no"), Reply::Panics, Reply::Pays];
    let (agents, requests) = with_banks(payer(PAY).idempotent("transfer"), &replies);
    assert_eq!(printed_by(agents), [""; 0]);
    assert_eq!(banks_of(&requests), "aaabb");
    let ids: Vec<_> = requests.lock().unwrap().iter().map(|(_, id)| id.to_string()).collect();
    assert!(ids[0] == ids[1] && ids[1] == ids[2] && ids[2] != ids[3] && ids[3] == ids[4]);
}

#[test]
fn an_idempotent_action_that_gets_no_answer_stays_in_doubt() {
    let agents = payer(PAY).idempotent("transfer");
    let never_again = expected(&"a".repeat(10), "unavailable in doubt");
    assert_eq!(run(agents, &[Reply::Hangs, Reply::IsDown]), never_again);
}

#[test]
fn an_idempotent_action_is_not_sent_again_once_its_goal_has_ended() {
    let plans = "+!pay <- !send[hard_deadline(50)]. +!send <- transfer(a).";
    let agents = payer(plans).idempotent("transfer");
    assert_eq!(run(agents, &[Reply::Panics]), expected("a", "deadline_reached in doubt"));
}

#[tokio::test]
async fn an_action_id_is_not_used_again_after_a_restart_with_the_same_seed() {
    let mut ids = Vec::new();
    for _ in 0..2 {
        let program = Program::parse("+!pay <- transfer(a).").unwrap();
        let agents = Runtime::builder().agent("payer", &program).seed(1);
        let (agents, requests) = with_banks(agents, &[Reply::Pays]);
        agents.start().unwrap().agent("payer").unwrap().achieve("pay").await.unwrap();
        ids.push(requests.lock().unwrap()[0].1.to_string());
    }
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn retry_on_lets_only_its_errors_lead_to_another_option() {
    let replies = [Reply::Declines("soft"), Reply::Declines("stolen card"), Reply::Pays];
    for marks in ["", "retry, ", "learn, "] {
        let plans = |errors| {
            format!("@[{marks}{errors}] +!pay : bank(B) <- transfer(B). +!pay <- .print(cash).")
        };
        let (banks, printed) = run(payer(&plans("retry_on(soft, unavailable)")), &replies);
        assert!(banks.len() == 2 && printed.contains("stolen card"), "{banks}: {printed}");
        let both = plans(r#"retry_on(soft), retry_on("stolen card")"#);
        assert_eq!(run(payer(&both), &replies).0.len(), 3);
        assert_eq!(run(payer(&plans("retry_on(unavailable)")), &[Reply::Hangs]).0.len(), 1);
    }
}

#[test]
fn a_mistaken_retry_on_is_reported() {
    for marks in ["retry_on", "retry_on(Error)", "retry_on([soft])", "retry_on(error(soft))"] {
        let error = Program::parse(&format!("@[{marks}] +!pay.")).map(drop).unwrap_err();
        assert!(error.to_string().contains("takes the names of errors"), "{marks}: {error}");
    }
    for (plan, warning) in [
        ("@[commit, retry_on(soft)] +!pay.", "never retried"),
        ("@[learn, retryon(soft)] +!pay.", "did you mean `retry_on`"),
        ("+!pay[retry_on(soft)].", "has no effect here"),
        ("+!pay. -!pay[indoubt].", "did you mean `in_doubt`"),
    ] {
        let warnings = format!("{:?}", Program::parse(plan).unwrap().warnings());
        assert!(warnings.contains(warning), "{plan}: {warnings}");
    }
}
