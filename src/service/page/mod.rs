//! The page at `/`: one HTML document with its style and script, which asks the API for the rest.
//!
//! A new panel is a script that calls `panel(…)`, and a line in [`SCRIPT`].

use actix_web::HttpResponse;
use actix_web::http::header;
use rand::TryRng;

const DOCUMENT: &str = include_str!("index.html");
const STYLE: &str = include_str!("style.css");
/// Panels appear in this order.
const SCRIPT: &str = concat!(
    include_str!("core.js"),
    include_str!("chart.js"),
    include_str!("battery.js"),
    include_str!("site.js"),
    include_str!("world.js"),
    include_str!("learning.js"),
    include_str!("mind.js"),
);

/// Nothing runs but the script with this response's nonce, that can put no text where it would be
/// read as markup, and no other site can frame the page to have its buttons pressed.
pub async fn show() -> HttpResponse {
    let mut nonce = [0; 16];
    if let Err(error) = rand::rngs::SysRng.try_fill_bytes(&mut nonce) {
        return HttpResponse::ServiceUnavailable().body(error.to_string());
    }
    let nonce = format!("{:032x}", u128::from_le_bytes(nonce));
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; \
         connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'"
    );
    let embedded = format!(
        "<style nonce=\"{nonce}\">\n{STYLE}</style>\n\
         <script type=\"module\" nonce=\"{nonce}\">\n{SCRIPT}</script>"
    );
    HttpResponse::Ok()
        .content_type(header::ContentType::html())
        .insert_header((header::CONTENT_SECURITY_POLICY, policy))
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .body(DOCUMENT.replace("<!-- style and script -->", &embedded))
}
