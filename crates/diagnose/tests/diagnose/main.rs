//! Tests of the engine through its public interface. All logs here are model-written.

mod advice;
mod bad_input;
mod catalogue;
mod endings;
mod exits;
mod nodes;
mod ranking;
mod reference;
mod report;
mod rewording;
mod runs;
mod saved;
mod timeouts;
mod times;
mod tracebacks;

use inspan_diagnose::{Diagnosis, Finding, Outcome, Source};

/// Diagnoses logs, each with the node that wrote it if there is one.
fn diagnose_all(logs: &[(Option<&str>, &[u8])]) -> Vec<Finding> {
    let mut diagnosis = Diagnosis::new();
    for (index, (node, log)) in logs.iter().enumerate() {
        let source = Source { node: node.map(str::to_string), ..Source::named(format!("log-{index}")) };
        diagnosis.read(source, *log).expect("a log in memory can be read");
    }
    diagnosis.findings()
}

fn diagnose(log: impl AsRef<[u8]>) -> Vec<Finding> {
    diagnose_all(&[(None, log.as_ref())])
}

fn diagnose_job(outcome: Outcome, logs: &[(Source, &str)]) -> Vec<Finding> {
    let mut diagnosis = Diagnosis::of(Some(outcome));
    for (source, log) in logs {
        diagnosis.read(source.clone(), log.as_bytes()).expect("a log in memory can be read");
    }
    diagnosis.findings()
}

fn diagnose_exit(code: i32, log: &str) -> Vec<Finding> {
    diagnose_job(Outcome::of_exit(code), &[(Source::named("job"), log)])
}

/// The ids of those that are more than warnings.
fn failures(findings: &[Finding]) -> Vec<&str> {
    findings.iter().filter(|finding| finding.is_failure()).map(|finding| finding.id.as_str()).collect()
}

fn steps(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|step| format!("step {step} | loss 2.{step}\n")).collect()
}

/// The end of a traceback in the job's own code.
const KEY_ERROR: &str = "[rank5]:   File \"/work/train.py\", line 40, in step\n[rank5]: KeyError: 'label'\n";

fn ids(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.id.as_str()).collect()
}
