//! The real gcloud against the mock of Google Cloud. The program's own tests take whole clusters through it.

mod preflight;
mod script;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use inspan_core::gke::{Plan, Problems};
use inspan_core::spec::gke::Settings;
use inspan_core::{Billed, Event};
use inspan_gke::{Cloud, Gcloud};
use inspan_gke_mock::{MockCloud, Request, Sdk};

fn mock() -> MockCloud {
    let cache = std::env::var_os("INSPAN_TEST_CACHE").map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    MockCloud::start(&Sdk::install(cache.join("gcloud-cache")))
}

fn search_path(mock: &MockCloud) -> std::ffi::OsString {
    mock.search_path(&"/usr/bin:/bin".into())
}

/// A new one each time, as for a new run of the program.
fn cloud<'a>(mock: &MockCloud, settings: &'a Settings) -> Cloud<'a> {
    let mut gcloud = Gcloud::on_path(search_path(mock));
    gcloud.pace.backoff.0 = Duration::from_millis(100);
    gcloud.pace.timeout = Duration::from_secs(600);
    Cloud::new(settings, gcloud)
}

/// The outcome, and the text of each event.
async fn apply(cloud: &Cloud<'_>, plan: &Plan) -> (Result<Vec<Billed>, Problems>, Vec<String>) {
    let said = RefCell::new(Vec::new());
    let outcome = cloud.apply(plan, &|event| said.borrow_mut().push(text(event))).await;
    (outcome, said.into_inner())
}

fn text(event: Event) -> String {
    match event {
        Event::Stage { text } | Event::Warning { text } => text,
        Event::Finished { resource, .. } => format!("finished {resource}"),
        Event::Failed { resource, .. } => format!("failed {resource}"),
        Event::Skipped { resource, .. } => format!("skipped {resource}"),
        other => format!("{other:?}"),
    }
}

fn summaries(requests: &[Request]) -> Vec<String> {
    requests.iter().map(Request::summary).collect()
}
