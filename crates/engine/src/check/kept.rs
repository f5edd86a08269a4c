//! What this machine remembers of a cluster's checks, whoever ran them: the latest quick and the latest deep one, those
//! of some nodes since, and what stands against each node.

use inspan_core::health::{FailedCheck, Report, marks};
use inspan_core::record::FORMAT;
use inspan_core::{Host, NodeStatus, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Definition, Store, now};

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub deep: bool,
    pub time: i64,
    pub report: Value,
}

#[derive(Serialize, Deserialize)]
struct Mark {
    node: String,
    /// So that a new machine under an old node's name does not inherit the mark.
    host: Option<Host>,
    #[serde(flatten)]
    fault: FailedCheck,
}

/// Does nothing for a file that is not that of the cluster which this machine knows under its name.
pub fn keep(definition: &Definition, deep: bool, report: &Report) -> Result<(), Problem> {
    let store = definition.store()?;
    let Some(saved) = store.load()?.filter(|saved| definition.remembered || saved.is_of(definition)) else {
        return Ok(());
    };
    // A check hides only those whose every finding it would have made again.
    let covers = |node: &str| report.only.is_empty() || report.only.iter().any(|own| own == node);
    let mut partial = partial(&store)?;
    partial.retain(|earlier| (earlier.deep && !deep) || !earlier.nodes("only").all(covers));
    if report.only.is_empty() {
        // Apart, so that a quick check does not cost the charts.
        let file = if deep { Store::DEEP_CHECK } else { Store::QUICK_CHECK };
        store.write(file, &json!({ "format": FORMAT, "deep": deep, "time": now(), "report": report }))?;
    } else {
        partial.insert(0, Check { deep, time: now(), report: json!(report) });
    }
    store.write(Store::PARTIAL_CHECKS, &json!({ "format": FORMAT, "checks": partial }))?;

    let host = |node: &str| saved.members.iter().find(|own| own.node.to_string() == node).map(|own| own.host.clone());
    let earlier = stored_marks(&store)?.into_iter().filter(|mark| mark.host == host(&mark.node));
    let marks = marks::renew(earlier.map(|mark| (mark.node, mark.fault)).collect(), report, deep, now());
    let marks: Vec<Mark> = marks.into_iter().map(|(node, fault)| Mark { host: host(&node), node, fault }).collect();
    store.write(Store::FAILED_CHECKS, &json!({ "format": FORMAT, "marks": marks }))
}

/// Of the whole cluster, the newest first.
pub fn whole(store: &Store) -> Result<Vec<Check>, Problem> {
    let found = [store.read(Store::DEEP_CHECK)?, store.read(Store::QUICK_CHECK)?];
    let mut checks: Vec<Check> = found.into_iter().flatten().collect();
    checks.sort_by_key(|check| std::cmp::Reverse(check.time));
    Ok(checks)
}

/// Of the nodes named with `-w`, the newest first.
pub fn partial(store: &Store) -> Result<Vec<Check>, Problem> {
    #[derive(Deserialize)]
    struct Stored {
        checks: Vec<Check>,
    }
    Ok(store.read(Store::PARTIAL_CHECKS)?.map_or_else(Vec::new, |stored: Stored| stored.checks))
}

/// Gives each node its failed checks. A damaged file must not hide the cluster's state; the next check complains of it.
pub fn mark(store: &Store, nodes: &mut [NodeStatus]) {
    let marks = stored_marks(store).unwrap_or_default();
    for node in nodes {
        let own = marks.iter().filter(|mark| mark.node == node.name && (mark.host.is_none() || mark.host == node.host));
        node.failed_checks = own.map(|mark| mark.fault.clone()).collect();
    }
}

fn stored_marks(store: &Store) -> Result<Vec<Mark>, Problem> {
    #[derive(Deserialize)]
    struct Stored {
        marks: Vec<Mark>,
    }
    Ok(store.read(Store::FAILED_CHECKS)?.map_or_else(Vec::new, |stored: Stored| stored.marks))
}

impl Check {
    /// One of its report's lists of nodes.
    pub fn nodes(&self, list: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.report[list].as_array().into_iter().flatten().filter_map(|node| node.as_str())
    }
}
