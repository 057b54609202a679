//! The console's and the portal's files. They hold no data, so they are served without a token.

use axum::{
    Router,
    http::header,
    response::Redirect,
    routing::{MethodRouter, get},
};

/// Trusted Types without a policy make the browser refuse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embed {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("console/", $path)))),*] };
}

const ASSETS: &[(&str, &str)] = embed![
    "console/dead-letters.js",
    "console/destination.js",
    "console/destinations.js",
    "console/landscape.js",
    "console/main.js",
    "console/overview.js",
    "console/relay.js",
    "console/resync.js",
    "console/schemas.js",
    "console/tail.js",
    "console/topics.js",
    "console/trace.js",
    "lib/actions.js",
    "lib/api.js",
    "lib/chart.js",
    "lib/dom.js",
    "lib/format.js",
    "lib/icons.js",
    "lib/json.js",
    "lib/letters.js",
    "lib/replay.js",
    "lib/shell.js",
    "lib/sign-in.js",
    "lib/timeline.js",
    "lib/widgets.js",
    "portal/contract.js",
    "portal/deliveries.js",
    "portal/main.js",
    "portal/own.js",
    "style/base.css",
    "style/figures.css",
    "style/icon.svg",
    "style/shell.css",
    "style/widgets.css",
];

pub fn router() -> Router {
    let pages = Router::new()
        .route("/", file("html", include_str!("console/console/index.html")))
        .route("/portal", file("html", include_str!("console/portal/index.html")))
        .route("/portal/", get(Redirect::permanent("../portal")));
    ASSETS
        .iter()
        .fold(pages, |router, (path, text)| router.route(&format!("/assets/{path}"), file(path, text)))
}

fn file(name: &str, text: &'static str) -> MethodRouter {
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // An upgrade must never mix old modules with new ones.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    get((headers, text))
}
