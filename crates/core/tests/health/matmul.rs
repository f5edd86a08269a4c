//! The matrix product and the burn-in, against scripted nodes.

use std::time::Duration;

use inspan_core::health::Verdict::{Fail, Pass, Unknown};
use inspan_core::health::{Check, Report, Round, Scope, Settings, time_limit};

use crate::deep::healthy;
use crate::fixtures::*;

const GPU_3: &str = "13:00.0 done 600.000 120901";

/// Of four nodes. `damage` gets a round's title, a node, and what it would print if healthy.
fn run(settings: Settings, damage: impl Fn(&str, usize, String) -> String) -> (Report, Vec<Round>) {
    let (cluster, mut rounds) = (cluster(4), Vec::new());
    let mut check = Check::deep(cluster.clone(), settings).expect("the settings are valid");
    while let Some(round) = check.next_round() {
        let said = |node: usize| match &round.title {
            title if title.contains("Checking") => Probe::healthy(&cluster, node).text(),
            title if title.contains("Burning") => format!("{}\n@@ gpus\n{}\n@status 0", products(), query(8)),
            _ => healthy(&round, &[name(node)]),
        };
        let nodes = (0..4).filter(|node| round.nodes.contains(&name(*node)));
        check.record(&nodes.map(|node| (name(node), Ok(damage(&round.title, node, said(node))))).collect(), ELAPSED);
        rounds.push(round);
    }
    (check.finish(), rounds)
}

/// In rounds with this title, `node-2` prints `new` for `old`.
fn with_fault(settings: Settings, title: &str, old: &str, new: &str) -> (Report, Vec<Round>) {
    run(settings, |round, node, text| if round.contains(title) && node == 2 { text.replace(old, new) } else { text })
}

fn burning(seconds: u64) -> Settings {
    Settings { burn_in: Some(Duration::from_secs(seconds)), ..Settings::default() }
}

fn titled<'a>(rounds: &'a [Round], title: &str) -> Vec<&'a Round> {
    rounds.iter().filter(|round| round.title.contains(title)).collect()
}

#[test]
fn a_slow_gpu_is_retested_and_a_wrong_value_is_never_forgiven() {
    let once = |new: &'static str| {
        let is_first = |title: &str, node| title == "Multiplying matrices" && node == 2;
        run(
            Settings::default(),
            |title, node, text| if is_first(title, node) { text.replace(GPU_3, new) } else { text },
        )
    };
    let (report, rounds) = once("13:00.0 done 400 120901");
    assert_eq!((result(&report, "matmul").verdict, result(&report, "matmul").nodes.len()), (Pass, 4), "{report}");
    assert_eq!(titled(&rounds, "matrices, retesting")[0].nodes, [name(2)]);
    assert_eq!(once("13:00.0 faulty computed 1 wrongly").0.suspects, [name(2)]);
}

#[test]
fn peers_have_the_same_model_and_library_and_the_share_is_a_setting() {
    let verdict = |(report, _): (Report, _)| result(&report, "matmul").verdict;
    let slower = |settings, new| verdict(with_fault(settings, "Multiplying", "600.000 120901", new));
    let mut lenient = Settings::default();
    lenient.floors.matmul_share = 0.5;
    assert_eq!([slower(Settings::default(), "511 120901"), slower(Settings::default(), "509 120901")], [Pass, Fail]);
    assert_eq!([slower(lenient, "301 120901"), slower(Settings::default(), "301 110000")], [Pass, Pass]);
    let other = |_: &str, node, text: String| match node {
        2 => text.replace(H100, "NVIDIA A100").replace("600.000", "250"),
        _ => text,
    };
    assert_eq!(verdict(run(Settings::default(), other)), Pass);
}

#[test]
fn a_gpu_that_was_not_tried_is_unknown_and_a_fault_of_all_has_no_suspect() {
    for (new, words) in
        [("13:00.0 unstarted no memory", "no memory"), ("", "7 of 8 GPUs"), ("13:00.0 done nan 1", "7 of 8")]
    {
        let report = with_fault(Settings::default(), "Multiplying", GPU_3, new).0;
        let found = result(&report, "matmul");
        assert_eq!((found.verdict, &found.nodes, report.suspects.len()), (Unknown, &vec![name(2)], 0), "{report}");
        has_words(&report, "matmul", words);
    }
    let report = run(Settings::default(), |_, _, text| text.replace("done 600.000", "faulty wrong")).0;
    assert_eq!((result(&report, "matmul").scope, report.verdict, report.suspects.len()), (Scope::Cluster, Fail, 0));

    let mut without = Settings::default();
    without.deep.matmul_seconds = 0;
    assert!(titled(&run(without, |_, _, text| text).1, "Multiplying").is_empty());
}

#[track_caller]
fn has_words(report: &Report, check: &str, words: &str) {
    assert!(report.results.iter().any(|found| found.check == check && found.detail.contains(words)), "{report}");
}

#[test]
fn a_burn_in_lasts_as_long_as_was_asked_in_short_rounds_within_the_time_limit() {
    for seconds in [1, 181, 3600] {
        let (report, rounds) = run(burning(seconds), |_, _, text| text);
        let lengths: Vec<u64> =
            titled(&rounds, "Burning").iter().map(|round| round.script.args[0].parse().unwrap()).collect();
        assert_eq!((lengths.iter().sum::<u64>(), lengths.iter().all(|length| *length <= 180)), (seconds, true));
        for check in ["burn-in", "after-burn-in"] {
            assert_eq!((result(&report, check).verdict, result(&report, check).nodes.len()), (Pass, 4), "{report}");
        }
        assert!(
            time_limit(&burning(seconds), true) > time_limit(&Settings::default(), true) + Duration::from_secs(seconds)
        );
    }
}

#[test]
fn the_worst_round_counts_and_a_faulty_node_gets_no_more_load() {
    for (new, words, last) in
        [("13:00.0 done 400 120901", "GPU 3 (0000:13:00.0): 400 TFLOPS", 4), ("13:00.0 faulty wrong", "wrong", 3)]
    {
        let (report, rounds) = with_fault(burning(540), "round 2 ", GPU_3, new);
        assert_eq!((&report.suspects, titled(&rounds, "round 3 ")[0].nodes.len()), (&vec![name(2)], last), "{report}");
        assert_eq!(rounds.last().unwrap().nodes.len(), 4);
        has_words(&report, "burn-in", words);
    }
    let report = with_fault(burning(540), "round 2 ", "@@ matmul", "").0;
    assert_eq!((result(&report, "burn-in").verdict, report.suspects.len()), (Unknown, 0), "{report}");
}

#[test]
fn what_the_load_brought_out_is_named_and_what_was_known_is_not_repeated() {
    let xid = "@@ kernel_log\n[199999.1] NVRM: Xid (PCI:0000:10:00): 79, pid=1\n";
    for (old, new, check, words) in [
        ("@@ kernel_log\n", xid, "gpu-xid", "after the load: Xid 79"),
        ("DRAM Uncorrectable : 0", "DRAM Uncorrectable : 2", "gpu-ecc", "after the load: GPU 0"),
        ("boot=2", "boot=new", "after-burn-in", "rebooted"),
        ("@@ end", "", "probe", "after the load"),
    ] {
        let report = with_fault(burning(60), "again", old, new).0;
        assert_eq!(report.suspects, [name(2)], "{report}");
        has_words(&report, check, words);
    }
    let hot = |title| with_fault(burning(60), title, "Slowdown : Not Active", "Slowdown : Active").0;
    has_words(&hot("Burning"), "gpu-throttle", "under load: GPU 0");
    assert_eq!(hot("").to_string().matches("gpu-throttle").count(), 1);
}
