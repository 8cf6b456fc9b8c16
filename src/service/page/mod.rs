//! The page at `/`: one HTML document with its style and script, which asks the API for the rest.

use actix_web::HttpResponse;
use actix_web::http::header;
use actix_web::web::Data;
use rand::TryRng;

use super::WorldCatalog;
use crate::world::Panel;

const DOCUMENT: &str = include_str!("index.html");
const STYLE: &str = include_str!("style.css");
/// Panels appear in this order.
const SCRIPT: &str = concat!(
    include_str!("core.js"),
    include_str!("chart.js"),
    include_str!("world.js"),
    include_str!("learning.js"),
    include_str!("mind.js"),
);

/// The page is shown without a token, so it has the panels of all kinds of world, and does not tell
/// which of them the deployment has.
pub struct Page {
    style: String,
    script: String,
}

impl Page {
    pub fn new(catalog: &WorldCatalog) -> Self {
        let mut page = Self { style: STYLE.into(), script: SCRIPT.into() };
        for kind in &catalog.kinds {
            let Some(Panel { title, script, style }) = kind.panel else { continue };
            let [name, title] = [kind.name, title].map(serde_json::Value::from);
            page.style += style;
            page.script +=
                &format!("worldKind({name}, {title}, () => {{\n{script}\nreturn draw;\n}});\n");
        }
        page
    }
}

/// Nothing runs but the script with this response's nonce, that can put no text where it would be
/// read as markup, and no other site can frame the page to have its buttons pressed.
pub async fn show(page: Data<Page>) -> HttpResponse {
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
    let Page { style, script } = &**page;
    let embedded = format!(
        "<style nonce=\"{nonce}\">\n{style}</style>\n\
         <script type=\"module\" nonce=\"{nonce}\">\n{script}</script>"
    );
    HttpResponse::Ok()
        .content_type(header::ContentType::html())
        .insert_header((header::CONTENT_SECURITY_POLICY, policy))
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .body(DOCUMENT.replace("<!-- style and script -->", &embedded))
}
