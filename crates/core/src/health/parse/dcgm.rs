//! `dcgmi diag -j`, from before and after version 4.

use serde_json::Value;

use super::short;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub test: String,
    /// `Pass`, `Warn`, `Fail` or `Skip`.
    pub status: String,
    pub warnings: Vec<String>,
    /// Version 4 sums up each test, besides giving a result for each GPU.
    pub is_summary: bool,
}

pub fn parse(text: &str) -> Vec<Outcome> {
    // Messages may come before and after the document.
    let document =
        text.find('{').and_then(|at| serde_json::Deserializer::from_str(&text[at..]).into_iter().next()?.ok());
    let document: Value = document.unwrap_or_default();
    let categories =
        ["DCGM Diagnostic", "DCGM GPU Diagnostic"].iter().flat_map(|key| items(&document[key]["test_categories"]));
    let mut outcomes = Vec::new();
    for test in categories.flat_map(|category| items(&category["tests"])) {
        let results = items(&test["results"]).iter().map(|result| (result, false));
        for (result, is_summary) in results.chain([(&test["test_summary"], true)]) {
            let Some(status) = result["status"].as_str() else { continue };
            let warnings =
                items(&result["warnings"]).iter().filter_map(|entry| entry["warning"].as_str().or(entry.as_str()));
            let name = short(test["name"].as_str().unwrap_or("unnamed test"));
            let warnings = warnings.map(short).collect();
            outcomes.push(Outcome { test: name, status: short(status), warnings, is_summary });
        }
    }
    outcomes
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}
