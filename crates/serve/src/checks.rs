//! The latest quick and the latest deep check of a cluster, whoever ran them, and the checks of some nodes since.

use inspan_core::Problem;
use inspan_core::health::Report;
use inspan_core::record::FORMAT;
use inspan_engine::{Store, now};
use serde::Deserialize;
use serde_json::json;

use crate::model::Check;

pub fn keep_check(cluster: &str, deep: bool, report: &Report) -> Result<(), Problem> {
    let store = Store::of(cluster)?;
    // A check hides only those whose every finding it would have made again.
    let covers = |node: &str| report.only.is_empty() || report.only.iter().any(|own| own == node);
    let mut partial = kept_partial(&store)?;
    partial.retain(|earlier| (earlier.deep && !deep) || !earlier.nodes("only").all(covers));
    if report.only.is_empty() {
        // Apart, so that a quick check does not cost the charts.
        let file = if deep { Store::DEEP_CHECK } else { Store::QUICK_CHECK };
        store.write(file, &json!({ "format": FORMAT, "deep": deep, "time": now(), "report": report }))?;
    } else {
        partial.insert(0, Check { deep, time: now(), report: json!(report) });
    }
    store.write(Store::PARTIAL_CHECKS, &json!({ "format": FORMAT, "checks": partial }))
}

/// Of the whole cluster, the newest first.
pub fn kept(store: &Store) -> Result<Vec<Check>, Problem> {
    let found = [store.read(Store::DEEP_CHECK)?, store.read(Store::QUICK_CHECK)?];
    let mut checks: Vec<Check> = found.into_iter().flatten().collect();
    checks.sort_by_key(|check| std::cmp::Reverse(check.time));
    Ok(checks)
}

/// Of the nodes named with `-w`, the newest first.
pub fn kept_partial(store: &Store) -> Result<Vec<Check>, Problem> {
    #[derive(Deserialize)]
    struct Stored {
        checks: Vec<Check>,
    }
    Ok(store.read(Store::PARTIAL_CHECKS)?.map_or_else(Vec::new, |stored: Stored| stored.checks))
}

impl Check {
    /// One of its report's lists of nodes.
    pub fn nodes(&self, list: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.report[list].as_array().into_iter().flatten().filter_map(|node| node.as_str())
    }
}
