//! A sensor and a plain action: an agent keeps a simulated greenhouse near 20 degrees.
//!
//! `cargo run --example greenhouse`

use std::sync::{Arc, Mutex};
use std::time::Duration;

use conatus::{Error, Program, Runtime};

const PLANS: &str = r#"
    +temperature(T) : T < 19 & not heating <- +heating; heater(true); .print("heating at ", T).
    +temperature(T) : T > 21 & heating <- -heating; heater(false); .print("resting at ", T).
    !close.
    +!close <- .wait(3 * 60 * 60 * 1000); .stopMAS.
"#;

fn main() -> Result<(), Error> {
    let greenhouse = Arc::new(Mutex::new((20.0, false)));
    let switched = greenhouse.clone();
    let runtime = Runtime::builder()
        .agent("gardener", &Program::parse(PLANS)?)
        .action("heater", move |on: bool| switched.lock().unwrap().1 = on)
        .sensor("temperature", Duration::from_secs(300), move || {
            let (degrees, heating) = &mut *greenhouse.lock().unwrap();
            *degrees += if *heating { 0.75 } else { -0.5 };
            *degrees
        })
        // Virtual time, so three hours pass at once.
        .repeatable(1)
        .start()?;
    runtime.wait();
    Ok(())
}
