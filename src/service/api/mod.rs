//! The HTTP API under `/v1`: a file for each subject, and here the table of routes.

mod beliefs;
mod goals;
mod guard;
mod learning;
mod literal;
mod refusal;
mod request;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, header};
use actix_web::middleware::Next;
use actix_web::{HttpRequest, ResponseError, Route, web};

pub use self::guard::Guard;
use self::refusal::Cause;
use crate::World;

/// What the routes share.
pub struct Api {
    guard: Guard,
    agents: World,
}

impl Api {
    pub fn new(guard: Guard, agents: World) -> web::Data<Self> {
        web::Data::new(Self { guard, agents })
    }

    fn of(request: &HttpRequest) -> &Self {
        request.app_data::<web::Data<Self>>().expect("`routes` gives every request the API")
    }
}

/// Paths are tried in this order, so the busiest come first.
fn table() -> Vec<(&'static str, Vec<(Method, Route)>)> {
    macro_rules! methods {
        ($($method:ident $handler:path),+) => {
            vec![$((Method::$method, web::method(Method::$method).to($handler))),+]
        };
    }
    vec![
        ("/v1/agents/{name}/goals", methods![POST goals::post]),
        (
            "/v1/agents/{name}/beliefs",
            methods![GET beliefs::list, POST beliefs::add, DELETE beliefs::remove],
        ),
        ("/v1/agents/{name}/rules", methods![GET learning::rules]),
    ]
}

pub fn routes(api: &web::Data<Api>, routes: &mut web::ServiceConfig) {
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

/// Stands before every route, those of the probes too.
pub async fn protect(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let mut response = match Api::of(request.request()).guard.admit(request.head()) {
        Ok(()) => next.call(request).await?,
        Err(refusal) => request.into_response(refusal.error_response()),
    };
    let no_sniffing = header::HeaderValue::from_static("nosniff");
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, no_sniffing);
    Ok(response)
}
