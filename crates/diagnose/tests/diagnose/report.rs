//! The JSON and the text of findings.

use inspan_diagnose::render;
use serde_json::json;

use crate::{diagnose, steps};

const LOG: &str = "\
[rank0]: Watchdog caught collective operation timeout
[rank1]: Watchdog caught collective operation timeout
gpu-3: OSError: [Errno 122] Disk quota exceeded
";

#[test]
fn json_has_the_fixed_fields() {
    let finding = diagnose(LOG).remove(0);
    let expected = json!({
        "id": "disk-quota",
        "cause": finding.cause,
        "details": [],
        "candidates": finding.candidates.iter().map(|one| json!({"cause": one.cause, "check": one.check})).collect::<Vec<_>>(),
        "fix": finding.fix,
        "nodes": ["gpu-3"],
        "evidence": [{"file": "log-0", "line": 3, "text": "gpu-3: OSError: [Errno 122] Disk quota exceeded"}],
        "fault": "user",
        "role": "cause",
        "confidence": "high",
        "recognised": true,
        "outlived": false,
        "count": 1,
    });
    assert_eq!(serde_json::to_value(&finding).unwrap(), expected);
}

#[test]
fn text_gives_the_cause_in_full_and_echoes_in_brief() {
    let expected = "\
Root cause (disk-quota, a fault in the job)
  The user's or the project's disk quota, of space or of files, is used up.
  Nodes: gpu-3
  Fix: Delete files.
  log-0:3: gpu-3: OSError: [Errno 122] Disk quota exceeded

Likely consequences:
  nccl-watchdog-timeout at log-0:1 (2 lines)
";
    let mut findings = diagnose(LOG);
    (findings[0].fix, findings[0].candidates) = ("Delete files.".into(), Vec::new());
    assert_eq!(render(&findings), expected);
}

#[test]
fn text_claims_no_root_cause_that_it_has_not_found() {
    assert_eq!(render(&[]), "No failure found.\n");
    assert!(render(&diagnose("Watchdog caught collective operation timeout")).starts_with("Symptom ("));
    assert!(render(&diagnose("FATAL: no widget")).starts_with("Error (unrecognised)\n  Not recognised"));
}

#[test]
fn text_lists_the_causes_of_a_message_that_has_several() {
    let text = render(&diagnose("srun: error: gpu-3: task 3: Killed"));
    assert!(text.starts_with("Likely cause (process-killed)"), "{text}");
    assert!(text.contains("\n  Candidate 2: The scheduler") && text.contains("\n    Check: `dmesg"), "{text}");
}

#[test]
fn text_gives_no_advice_on_what_a_run_outlived() {
    let text = render(&diagnose(format!("OSError: [Errno 122] Disk quota exceeded\n{}", steps(0..30))));
    assert_eq!(text, "No failure found.\n\nThe run went on after:\n  disk-quota at log-0:1\n");
}

#[test]
fn text_shortens_a_long_list_of_nodes() {
    assert!(render(&diagnose("error: Nodes gpu-[1-100] not responding")).contains("gpu-12 and 88 more\n"));
}
