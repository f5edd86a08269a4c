//! The latest quick and the latest deep check of a cluster, whoever ran them.

use inspan_core::Problem;
use inspan_core::health::Report;
use inspan_core::record::FORMAT;
use inspan_engine::{Store, now};
use serde_json::json;

use crate::model::Check;

/// Apart, so that a quick check does not cost the charts.
fn file(deep: bool) -> &'static str {
    if deep { "check-deep.json" } else { "check-quick.json" }
}

pub fn keep_check(cluster: &str, deep: bool, report: &Report) -> Result<(), Problem> {
    Store::of(cluster)?.write(file(deep), &json!({ "format": FORMAT, "deep": deep, "time": now(), "report": report }))
}

/// The newest first.
pub fn kept(store: &Store) -> Result<Vec<Check>, Problem> {
    let mut checks: Vec<Check> = [store.read(file(true))?, store.read(file(false))?].into_iter().flatten().collect();
    checks.sort_by_key(|check| std::cmp::Reverse(check.time));
    Ok(checks)
}

/// For a new cluster under an old name.
pub fn forget(store: &Store) {
    for deep in [true, false] {
        let _usually_absent = std::fs::remove_file(store.path(file(deep)));
    }
}
