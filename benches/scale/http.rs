//! The jobs that are requests to a service with its store. Only the service is measured.

use std::process::Command;

use ureq::http::Request;

use crate::support::Service;
use crate::{Input, Job, Result, Usage, forget_own_peak, job};

const SHOP: &str = "
    +!fill(Count) <- for (.range(I, 1, Count)) { +stock(I, shelf(I mod 50)) }.
    @order[learn] +!order(Load) : .range(Supplier, 0, 2) <- Supplier == Load mod 3.";

const PAGE: usize = 500;

pub fn jobs() -> Vec<Job> {
    vec![
        job("Goals that learn", 2_000, |input| {
            each(input, Client::start(input, SHOP, "")?, |it, number| {
                it.achieve("shop", &format!("order({number})"))
            })
        }),
        job("Goals with an idempotency key", 200, |input| {
            each(input, Client::start(input, SHOP, "")?, |client, number| {
                let request =
                    client.to("POST", "/v1/agents/shop/goals").header("Idempotency-Key", number);
                client.send(request, r#"{"goal": "order(1)"}"#, "achieved")
            })
        }),
        job("Agents, each given a goal", 1_000, |input| {
            let client = Client::start(input, SHOP, &input.expand("count = $N"))?;
            each(input, client, |it, number| it.achieve(&format!("shop{}", number + 1), "fill(1)"))
        }),
        job("Beliefs that no plan names, added and removed", 200, |input| {
            let client = Client::start(input, SHOP, "")?;
            input
                .scrambled()
                .try_for_each(|it| client.change("POST", &format!("note({it}, new)"), "note"))?;
            each(input, client, |it, number| {
                it.change("DELETE", &format!("note({number}, _)"), ":1")
            })
        }),
        job("Beliefs, stored and listed", 20_000, |input| {
            let client = stocked(input)?;
            client.get("/v1/agents/shop/beliefs", "stock(")?;
            client.stop()
        }),
        job("Beliefs, stored and listed in pages", 20_000, |input| {
            stocked(input)?.page_through("/v1/agents/shop/beliefs", input.size, "stock(")
        }),
        job("Agents, listed in pages", 5_000, |input| {
            let client = Client::start(input, SHOP, &input.expand("count = $N"))?;
            client.page_through("/v1/agents", input.size, "shop")
        }),
        job("Plans that learn, listed, scraped and reloaded", 200, |input| {
            let program = "!pick#. @pick#[learn] +!pick# : .range(K, 0, 2) <- K == 1.\n\
                           @pick_often[learn] +!often.";
            let client = Client::start(input, &input.expand(program), "")?;
            // A rule needs several outcomes.
            (0..10).try_for_each(|_| client.achieve("shop", "often"))?;
            let paths = ["/v1/agents/shop/plans", "/v1/agents/shop/rules", "/metrics"];
            paths.iter().try_for_each(|path| client.get(path, "pick"))?;
            client.send(client.to("POST", "/v1/reload"), "", "")?;
            client.stop()
        }),
        job("Stored beliefs, at a restart", 50_000, |input| {
            stocked(input)?.stop()?;
            let client = Client::start(input, SHOP, "")?;
            client.get("/v1/agents/shop", &format!(r#""beliefs":{}"#, input.size))?;
            client.stop()
        }),
        job("Stored agents that learn, at a restart", 500, |input| {
            let start = || Client::start(input, SHOP, &input.expand("count = $N"));
            let order =
                |it: &Client, number: u64| it.achieve(&format!("shop{}", number + 1), "order(1)");
            each(input, start()?, order)?;
            each(input, start()?, order)
        }),
    ]
}

/// Makes a call for each number, and stops the service.
fn each(input: &Input, client: Client, call: fn(&Client, u64) -> Result) -> Result<Usage> {
    input.scrambled().try_for_each(|number| call(&client, number))?;
    client.stop()
}

/// A service whose agent has as many beliefs as the size.
pub fn stocked(input: &Input) -> Result<Client> {
    let client = Client::start(input, SHOP, "")?;
    client.achieve("shop", &format!("fill({})", input.size))?;
    Ok(client)
}

/// A service, and one connection to it.
pub struct Client {
    service: Service,
    connection: ureq::Agent,
}

impl Client {
    fn start(input: &Input, program: &str, settings: &str) -> Result<Self> {
        forget_own_peak()?;
        let connection = ureq::Agent::config_builder().proxy(None).build().into();
        Ok(Self { service: Service::start(input.folder, program, settings), connection })
    }

    fn to(&self, method: &str, path: &str) -> ureq::http::request::Builder {
        Request::builder().method(method).uri(format!("http://{}{path}", self.service.address))
    }

    fn send(&self, request: ureq::http::request::Builder, body: &str, expected: &str) -> Result {
        let request = request.header("Content-Type", "application/json").body(body)?;
        let answer = self.connection.run(request)?.body_mut().with_config().read_to_string()?;
        if answer.contains(expected) {
            Ok(())
        } else {
            Err(format!("it answered {answer:.300}").into())
        }
    }

    fn get(&self, path: &str, expected: &str) -> Result {
        self.send(self.to("GET", path), "", expected)
    }

    fn achieve(&self, agent: &str, goal: &str) -> Result {
        let request = self.to("POST", &format!("/v1/agents/{agent}/goals"));
        self.send(request, &format!(r#"{{"goal": "{goal}"}}"#), "achieved")
    }

    fn change(&self, method: &str, belief: &str, expected: &str) -> Result {
        let request = self.to(method, "/v1/agents/shop/beliefs");
        self.send(request, &format!(r#"{{"belief": "{belief}"}}"#), expected)
    }

    fn page_through(self, path: &str, total: u64, expected: &str) -> Result<Usage> {
        for offset in (0..total).step_by(PAGE) {
            self.get(&format!("{path}?offset={offset}&limit={PAGE}"), expected)?;
        }
        self.stop()
    }

    /// Stops the service as an operator would, so that it saves all.
    pub fn stop(self) -> Result<Usage> {
        let Self { mut service, connection } = self;
        drop(connection);
        let process = service.process.take().ok_or("it has stopped already")?;
        Command::new("sh").arg("-c").arg(format!("kill {}", process.id())).status()?;
        Usage::of(process)
    }
}
