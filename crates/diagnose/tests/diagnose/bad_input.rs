//! The form of a log changes no result, and nothing crashes the engine.

use std::io::{self, Read};
use std::sync::LazyLock;

use inspan_diagnose::{Diagnosis, Finding, Source};
use proptest::prelude::*;

use crate::{catalogue, diagnose, ids};

const XID: &str = "Mar  1 10:00:00 gpu-3 kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid=9, GPU has fallen off the bus.\n";

static SAMPLES: LazyLock<Vec<String>> =
    LazyLock::new(|| catalogue::entries().into_iter().flat_map(|(_, entry)| entry.samples).collect());

fn read(input: impl Read) -> (io::Result<()>, Vec<Finding>) {
    let mut diagnosis = Diagnosis::new();
    let outcome = diagnosis.read(Source::named("log-0"), input);
    (outcome, diagnosis.findings())
}

fn each_line(log: &str, change: impl Fn(&str) -> Vec<u8>) -> Vec<u8> {
    log.lines().flat_map(|line| [change(line), b"\n".to_vec()].concat()).collect()
}

fn logs() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(SAMPLES.as_slice()), 1..6).prop_map(|lines| lines.join("\n"))
}

#[test]
fn prefixes_change_no_entrys_result() {
    let prefixes = [
        "  7: ",
        "[rank12]: ",
        "[default3]:",
        "[1,4]<stderr>:",
        "(Worker pid=8, ip=10.0.0.1) ",
        "gpu-9: ",
        "2026-03-01T10:00:00.1Z ",
    ];
    let (mut prefixes, mut changed) = (prefixes.iter().cycle(), Vec::new());
    // A prefix of one rank would contradict the samples of several.
    for sample in SAMPLES.iter().filter(|sample| sample.matches("[Rank ").count() < 2) {
        let plain = diagnose(sample);
        // All of them for every sample would take minutes.
        for prefix in prefixes.by_ref().take(2) {
            let prefixed = diagnose(each_line(sample, |line| format!("{prefix}{line}").into()));
            if ids(&prefixed) != ids(&plain) {
                changed.push(format!("{:?} became {:?} for: {prefix}{sample}", ids(&plain), ids(&prefixed)));
            }
        }
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}

#[test]
fn masking_hides_nothing_of_a_known_failure() {
    for sample in SAMPLES.iter() {
        assert_eq!(&inspan_core::redact::redact(sample), sample);
    }
}

#[test]
fn an_error_is_found_inside_an_enormous_line() {
    let bar = || io::repeat(b'#').take(8 << 20);
    let (_, findings) =
        read(b"gpu-3: ".chain(bar()).chain(&b" CUDA out of memory. "[..]).chain(bar()).chain(&b"\nKeyError: 1"[..]));
    assert_eq!(ids(&findings), ["cuda-out-of-memory", "bare-exception"]);
    assert_eq!((&findings[0].nodes[..], findings[0].count), (&["gpu-3".to_string()][..], 1));
    let quoted = &findings[0].evidence[0].text;
    assert!(quoted.len() < 1000 && quoted.contains("CUDA out of memory"), "{quoted}");
    assert_eq!(findings[1].evidence[0].line, 2);
}

#[test]
fn a_message_is_found_once_wherever_a_long_line_is_cut() {
    let message = " NVRM: Xid (PCI:0000:3b:00): 119, pid=9 ";
    for edge in [15 * 1024, 16 * 1024] {
        for offset in edge - message.len()..=edge {
            let findings = diagnose(["#".repeat(offset), message.into(), "#".repeat(3000)].concat());
            assert_eq!((ids(&findings), findings[0].count), (vec!["xid-119-gsp"], 1), "at {offset}");
        }
    }
}

#[test]
fn an_excused_message_does_not_hide_a_later_one_in_its_line() {
    let line = ["CUDA out of memory, retrying ", &"#".repeat(2000), " CUDA out of memory."].concat();
    assert_eq!(ids(&diagnose(line)), ["cuda-out-of-memory"]);
}

#[test]
fn empty_and_tiny_logs_are_healthy() {
    for log in [&b""[..], b"\x1f", b"\n", b"\x1b", b"\0\0\0"] {
        assert_eq!(diagnose(log), []);
    }
}

#[test]
fn a_storm_is_counted_in_full_and_hides_nothing() {
    let storm: String = (0..60_000).map(|host| format!("gpu-{host}: OSError: Stale file handle\n")).collect();
    let findings = diagnose(storm + XID);
    assert_eq!(ids(&findings), ["xid-79-off-the-bus", "nfs-stale-handle"]);
    assert_eq!((findings[1].count, findings[1].nodes.len(), findings[1].evidence.len()), (60_000, 4096, 5));
}

proptest! {
    #[test]
    fn crlf_changes_nothing(log in logs()) {
        let plain = diagnose(&log);
        prop_assert_eq!(&diagnose(log.replace('\n', "\r\n")), &plain);
    }

    #[test]
    fn colour_codes_anywhere_change_nothing(log in logs(), places in prop::collection::vec(any::<prop::sample::Index>(), 1..20)) {
        let mut places: Vec<usize> = places.iter().map(|place| place.index(log.len() + 1)).collect();
        places.sort_unstable();
        let mut coloured = log.clone().into_bytes();
        for place in places.into_iter().rev() {
            coloured.splice(place..place, *b"\x1b[1;38;5;196m");
        }
        prop_assert_eq!(diagnose(coloured), diagnose(log));
    }

    #[test]
    fn progress_bars_change_nothing(log in logs()) {
        let barred = each_line(&log, |line| format!("\r 10%|#  | 1/9\r 20%|## | 2/9\r{line}").into());
        prop_assert_eq!(diagnose(barred), diagnose(log));
    }

    #[test]
    fn invalid_utf8_changes_nothing(log in logs(), junk in prop::collection::vec(prop::sample::select(&b"\x80\xbf\xc0\xfe\xff"[..]), 1..9), place: prop::sample::Index) {
        let damaged = each_line(&log, |line| {
            // Inside a character, a continuation byte would make another valid one.
            let (before, after) = line.as_bytes().split_at(line.floor_char_boundary(place.index(line.len() + 1)));
            [&junk, before, &junk, after, &junk].concat()
        });
        prop_assert_eq!(diagnose(damaged), diagnose(log));
    }

    #[test]
    fn any_bytes_give_printable_evidence(log in logs(), noise in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..30)) {
        let mut bytes = log.into_bytes();
        for (place, byte) in noise {
            bytes.insert(place.index(bytes.len()), byte);
        }
        let lines = bytes.split(|byte| *byte == b'\n').count() as u64;
        for evidence in read(&bytes[..]).1.iter().flat_map(|finding| &finding.evidence) {
            prop_assert!((1..=lines).contains(&evidence.line));
            prop_assert!(!evidence.text.chars().any(char::is_control));
        }
    }
}
