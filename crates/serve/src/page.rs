//! The page's files, which are part of the program, and the report that is made from the same ones.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::Suggestions;
use inspan_core::health::Report;
use serde_json::json;
use sha2::{Digest, Sha256};

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

/// Each script comes after those that it imports.
const SHARED: &[(&str, &str)] =
    embedded!["base.css", "charts.css", "dom.js", "bandwidth.js", "heatmap.js", "findings.js"];
const PAGE_ONLY: &[(&str, &str)] = embedded![
    "page.css",
    "nodes.css",
    "usage.css",
    "icon.svg",
    "api.js",
    "main.js",
    "overview.js",
    "cluster.js",
    "nodes.js",
    "progress.js",
    "queue.js",
    "log.js",
    "checks.js",
    "history.js",
    "usage.js",
    "connect.js",
    "actions.js",
    "dialog.js",
    "refusal.js",
    "jobs.js",
    "screen.js"
];
const REPORT_ONLY: &[(&str, &str)] = embedded!["report.js"];

pub fn router() -> Router {
    let index = get(async || axum::response::Html(include_str!("../page/index.html")));
    SHARED.iter().chain(PAGE_ONLY).fold(Router::new().route("/", index), |router, &(name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        router.route(&format!("/page/{name}"), get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}

/// One file that loads nothing. Where scripts are off, as in a mail program, it shows the report as text.
pub fn report_page(subject: &str, report: &Report, suggestions: &Suggestions) -> String {
    let (style, script) = (joined(".css"), joined(".js"));
    let digest = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let mut data = json!({ "subject": subject, "time": inspan_engine::now(), "report": report });
    suggestions.complete_json(&mut data);
    // In one pass, so that no text of the report is taken for a placeholder.
    let pieces = include_str!("../page/report.html").split("@@").map(|piece| match piece {
        "title" => escaped(subject),
        "style_digest" => digest(&style),
        "script_digest" => digest(&script),
        "style" => style.clone(),
        "script" => script.clone(),
        "data" => data.to_string().replace('<', "\\u003c"),
        "text" => escaped(&suggestions.complete(&report.to_string())),
        markup => markup.to_owned(),
    });
    pieces.collect()
}

/// Modules become one when their imports, each of one line, are dropped.
fn joined(ending: &str) -> String {
    let files = SHARED.iter().chain(REPORT_ONLY).filter(|(name, _)| name.ends_with(ending));
    let lines = files.flat_map(|(_, text)| text.lines()).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line, "\n"]).collect()
}
