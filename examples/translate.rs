//! An agent that learns which translation service to trust for which language, and notices when one
//! of them stops working.
//!
//! `cargo run --example translate`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use conatus::{Error, Program, Runtime};

const PLANS: &str = r#"
    service(quick). service(thorough). service(local).

    @ask[learn]
    +!translate(Language, Text, Result) : service(Service) <- call(Service, Language, Text, Result).
"#;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let outage = Arc::new(AtomicBool::new(false));
    let down = outage.clone();
    let runtime = Runtime::builder()
        .agent("translator", &Program::parse(PLANS)?)
        .async_action("call", move |service: String, language: String, text: String| {
            let works = match service.as_str() {
                "quick" => language == "french" && !down.load(Ordering::Relaxed),
                "thorough" => language != "french" || down.load(Ordering::Relaxed),
                _ => false,
            };
            async move {
                tokio::time::sleep(Duration::from_millis(1)).await;
                if works { Ok(format!("{text}, by {service}")) } else { Err("no answer") }
            }
        })
        .start()?;

    let translator = runtime.agent("translator")?;
    for request in 0..400 {
        outage.store(request >= 200, Ordering::Relaxed);
        let language = ["french", "welsh"][request % 2];
        let done = translator.achieve(format!("translate({language}, \"hello\", Result)")).await?;
        if request % 200 >= 198 {
            println!("request {request}: {done}");
        }
    }
    translator.rules().await?.iter().for_each(|rule| println!("{rule}"));
    Ok(())
}
