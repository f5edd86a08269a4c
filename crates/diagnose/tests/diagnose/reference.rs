//! Logs that are not the project's own, from the folder that `INSPAN_REFERENCE_DATA` names.

use std::path::PathBuf;
use std::{env, fs};

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::{diagnose, ids};

fn reference_data() -> PathBuf {
    env::var_os("INSPAN_REFERENCE_DATA").expect("this test needs INSPAN_REFERENCE_DATA").into()
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn each_failure_log_gives_its_cause_first() {
    let data = reference_data();
    let index = fs::read_to_string(data.join("failures/index.tsv")).unwrap();
    assert!(index.lines().count() > 1);
    for row in index.lines().skip(1) {
        let [file, cause, _, keywords, ..] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("bad row {row}") };
        let findings = diagnose(fs::read(data.join("failures").join(file)).unwrap());
        if cause == "none" {
            assert_eq!(findings, [], "{file}");
        } else {
            let answer = findings.first().map(|first| format!("{} {}", first.cause, first.fix)).unwrap_or_default();
            let keywords = Regex::builder()
                .syntax(syntax::Config::new().unicode(false).utf8(false).case_insensitive(true))
                .build(keywords)
                .unwrap();
            assert!(keywords.is_match(answer.as_bytes()), "{file} gave {:?}", ids(&findings));
        }
    }
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn kernel_logs_give_their_xids() {
    let data = reference_data();
    for (file, expected) in [
        ("xid-119.txt", &[("xid-119-gsp", 5)][..]),
        ("xid-13-decode-iso.txt", &[("xid-13-kernel-exception", 16), ("xid-43-application-stopped", 1)]),
        ("xid-nvlink5-recovery.txt", &[("xid-nvlink5-fatal", 5), ("xid-154-recovery-action", 4)]),
        ("xid-64-94-sxid.txt", &[("xid-64-remap-failed", 1), ("xid-94-contained-ecc", 1), ("nvswitch-nonfatal", 1)]),
        ("peermem-kmsg.txt", &[]),
    ] {
        let findings = diagnose(fs::read(data.join("outputs/dmesg").join(file)).unwrap());
        let counts: Vec<(&str, u64)> = findings.iter().map(|finding| (finding.id.as_str(), finding.count)).collect();
        assert_eq!(counts, expected, "{file}");
    }
}
