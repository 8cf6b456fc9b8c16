//! The table of routes, and how each HTTP request becomes a [`Call`].

use actix_web::http::{Method, header};
use actix_web::web::{self, Data, Path, Query};
use actix_web::{FromRequest, HttpRequest, HttpResponse, ResponseError, Route};

use super::call::{AgentCall, Call, Read};
use super::refusal::{Answer, Cause};
use super::request::{Agent, Body, IdempotencyKey};
use super::{Api, agents, events, openapi};

type Methods = Vec<(Method, Route)>;

/// Paths are tried in this order, so the busiest come first.
pub fn table() -> Vec<(&'static str, Methods)> {
    use super::call::AgentCall::{Believe, Feedback, Forget, PostGoal, ResetLearning};
    use super::call::Read::*;
    type Segments = Path<(String, String)>;
    let post_goal = |(Body(goal), IdempotencyKey(key))| PostGoal(goal, key);
    let reset = |path: Segments| ResetLearning(path.into_inner().1);
    let change_world = async |request, Query(target), Body(change)| {
        dispatch(request, Call::ChangeWorld(target, change)).await
    };
    let local = |method: Method, route: Route| vec![(method.clone(), route.method(method))];
    vec![
        (
            "/v1/agents/{name}/goals",
            vec![agent(Method::POST, post_goal), read(|Query(paging)| DeclaredGoals(paging))],
        ),
        (
            "/v1/agents/{name}/beliefs",
            vec![
                read(|Query(paging)| Beliefs(paging)),
                agent(Method::POST, |Body(belief)| Believe(belief)),
                agent(Method::DELETE, |Body(pattern)| Forget(pattern)),
            ],
        ),
        ("/v1/agents/{name}/feedback", vec![agent(Method::POST, |Body(it)| Feedback(it))]),
        ("/v1/agents/{name}/goals/{id}", vec![read(|path: Segments| Goal(path.into_inner().1))]),
        ("/v1/agents/{name}/rules", vec![read(|Query(paging)| Rules(paging))]),
        ("/v1/agents/{name}/plans", vec![read(|()| Plans)]),
        ("/v1/agents/{name}/plans/{plan}/learning", vec![agent(Method::DELETE, reset)]),
        ("/v1/agents/{name}/decisions", vec![read(|()| Decisions)]),
        ("/v1/agents/{name}/history", vec![read(|Query(span)| History(span))]),
        ("/v1/agents/{name}/intentions", vec![read(|Query(paging)| Intentions(paging))]),
        ("/v1/agents/{name}", vec![read(|()| Summary)]),
        ("/v1/agents", local(Method::GET, web::to(agents::list))),
        ("/v1/events", local(Method::GET, web::to(events::stream))),
        ("/v1/world", local(Method::GET, web::to(|request| dispatch(request, Call::WorldStates)))),
        ("/v1/world/changes", local(Method::POST, web::to(change_world))),
        ("/v1/reload", local(Method::POST, web::to(agents::reload))),
        ("/v1/openapi.json", local(Method::GET, web::to(openapi::document))),
        ("/v1", local(Method::GET, web::to(agents::about))),
    ]
}

/// A route that makes a call for the agent in its path, from other parts of the request.
fn agent<Parts: FromRequest + 'static>(
    method: Method,
    call: impl Fn(Parts) -> AgentCall + Clone + 'static,
) -> (Method, Route) {
    let handler = move |request, agent: Path<Agent>, parts| {
        dispatch(request, Call::Agent(agent.into_inner().name, call(parts)))
    };
    (method.clone(), web::method(method).to(handler))
}

fn read<Parts: FromRequest + 'static>(read: fn(Parts) -> Read) -> (Method, Route) {
    agent(Method::GET, move |parts| AgentCall::Read(read(parts)))
}

async fn dispatch(request: HttpRequest, call: Call) -> Answer {
    #[cfg(feature = "cli")]
    if let Some(node) = request.app_data::<Data<super::routing::Node>>()
        && let Some(shard) = call.shard(&node.layout)
    {
        return super::routing::call_owner(node, shard, call).await.map(HttpResponse::from);
    }
    Api::of(&request).perform(call).await.map(HttpResponse::from)
}

pub fn routes(api: &Data<Api>, routes: &mut web::ServiceConfig) {
    let unknown = async || {
        Cause::NotFound.because("there is no such route; /v1/openapi.json has all").error_response()
    };
    let query = web::QueryConfig::default()
        .error_handler(|error, _| Cause::BadRequest.because(error).into());
    routes.app_data(api.clone()).app_data(query).default_service(web::to(unknown));
    for (path, methods) in table() {
        let allowed: Vec<_> = methods.iter().map(|(method, _)| method.as_str()).collect();
        let resource = web::resource(path).default_service(other_method(allowed.join(", ")));
        routes.service(methods.into_iter().fold(resource, |all, (_, route)| all.route(route)));
    }
}

fn other_method(allowed: String) -> Route {
    web::to(move || {
        let refusal = Cause::MethodNotAllowed.because(format!("this route takes {allowed}"));
        let response = actix_web::Responder::customize(refusal.error_response());
        std::future::ready(response.insert_header((header::ALLOW, allowed.clone())))
    })
}
