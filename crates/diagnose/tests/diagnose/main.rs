//! Tests of the engine through its public interface. All logs here are model-written.

mod bad_input;
mod catalogue;
mod nodes;
mod ranking;
mod reference;
mod report;
mod saved;

use inspan_diagnose::{Diagnosis, Finding, Source};

/// Diagnoses logs, each with the node that wrote it if there is one.
fn diagnose_all(logs: &[(Option<&str>, &[u8])]) -> Vec<Finding> {
    let mut diagnosis = Diagnosis::new();
    for (index, (node, log)) in logs.iter().enumerate() {
        let source = Source { name: format!("log-{index}"), node: node.map(str::to_string) };
        diagnosis.read(source, *log).expect("a log in memory can be read");
    }
    diagnosis.findings()
}

fn diagnose(log: impl AsRef<[u8]>) -> Vec<Finding> {
    diagnose_all(&[(None, log.as_ref())])
}

fn ids(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.id.as_str()).collect()
}
