//! The real program of the matrix product, on stand-ins for CUDA and cuBLAS that really multiply.

use std::time::Duration;

use inspan_core::health::Verdict::{Fail, Pass, Unknown, Warn};
use inspan_core::health::{Check, Report, Round, Settings, Verdict};
use inspan_test_support::profile::{Hardware, Tree};
use inspan_test_support::{Run, User, has, needs_program};

use crate::{cluster, result, run};

const TOOLKIT: &str = "usr/local/cuda-12.8/lib64";

fn with_cuda() -> Tree {
    needs_program("python3");
    let tree = Tree::of(&Hardware::pcie());
    tree.fit_cuda(TOOLKIT);
    tree
}

/// `before` is told of each round.
fn deep(tree: &Tree, mut settings: Settings, before: impl Fn(&Round)) -> Report {
    // More than either input's period.
    (settings.deep.matmul_size, settings.deep.matmul_seconds) = (72, 1);
    let mut check = Check::deep(cluster(1, 2), settings).unwrap();
    while let Some(round) = check.next_round() {
        before(&round);
        check.record(&run(tree, &round), Duration::from_secs(1));
    }
    check.finish()
}

#[track_caller]
fn finds(report: &Report, check: &str, verdict: Verdict, words: &str) {
    let found = report.results.iter().rfind(|finding| finding.check == check).unwrap_or_else(|| panic!("{report}"));
    assert_eq!((found.verdict, found.simulated), (verdict, false), "{report}");
    has(&found.detail, &[words]);
}

#[test]
#[ignore = "run by scripts/test"]
fn one_wrong_value_in_one_product_names_its_gpu() {
    let tree = with_cuda();
    tree.put("recordings/matmul", "1 miscompute");
    let report = deep(&tree, Settings::default(), |_| ());
    finds(&report, "matmul", Fail, "GPU 1 (0000:2A:00.0): computed 1 of 5184 values wrongly");
    assert!(!result(&report, "matmul").unwrap().detail.contains("GPU 0"), "{report}");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn each_way_of_going_wrong_gets_its_verdict() {
    let tree = with_cuda();
    for (fault, verdict, words) in [
        ("1 none", Pass, "median 600 TFLOPS; the floor is 510"),
        ("0 slow", Fail, "GPU 0 (0000:1A:00.0): 300 TFLOPS; the floor is 510"),
        ("1 crash", Fail, "GPU 1 (0000:2A:00.0): cuEventSynchronize gave error 719"),
        ("1 hang", Fail, "GPU 1 (0000:2A:00.0): did not finish in time"),
        ("1 full", Unknown, "cublasCreate_v2 gave error"),
    ] {
        tree.put("recordings/matmul", fault);
        let mut settings = Settings::default();
        settings.deep.patience_seconds = 4;
        finds(&deep(&tree, settings, |_| ()), "matmul", verdict, words);
    }
}

#[test]
#[ignore = "run by scripts/test --all"]
fn cublas_is_found_in_the_probe_and_its_lack_is_unknown() {
    let (tree, wheel) = (with_cuda(), "opt/inspan/probe/lib/python3.12/site-packages/nvidia/cublas/lib");
    std::fs::rename(tree.path(TOOLKIT), tree.path("away")).unwrap();
    let report = deep(&tree, Settings::default(), |_| ());
    finds(&report, "matmul", Unknown, "cuBLAS is not installed");
    has(result(&report, "matmul").unwrap().fix.as_ref().unwrap(), &["--install-probe"]);

    std::fs::create_dir_all(tree.path(wheel)).unwrap();
    std::fs::rename(tree.path("away"), tree.path(wheel)).unwrap();
    finds(&deep(&tree, Settings::default(), |_| ()), "matmul", Pass, "every value is right");
    std::fs::remove_file(tree.path(wheel).join("libcublas.so.12")).unwrap();
    finds(&deep(&tree, Settings::default(), |_| ()), "matmul", Unknown, "libcublas.so.13: cublasCreate_v2");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_burn_in_sees_heat_while_it_lasts_and_an_xid_after() {
    let tree = with_cuda();
    let cool = tree.read("recordings/query");
    let settings = Settings { burn_in: Some(Duration::from_secs(2)), ..Settings::default() };
    let report = deep(&tree, settings, |round| match round.title.starts_with("Burning") {
        true => {
            tree.set_field("HW Slowdown", "Not Active", "Active");
            tree.put("recordings/dmesg", "[199999.1] NVRM: Xid (PCI:0000:1a:00): 48, pid=1\n");
        }
        false => tree.put("recordings/query", &cool),
    });
    finds(&report, "burn-in", Pass, "2 s of load");
    finds(&report, "gpu-throttle", Warn, "under load: GPU 0 is in HW Slowdown");
    finds(&report, "gpu-xid", Fail, "after the load: Xid 48");
}

#[test]
fn a_burn_in_of_this_machine_is_deep_and_needs_a_time() {
    let (user, tree) = (User::new(), Tree::of(&Hardware::pcie()));
    tree.program("bin/python3", "#!/bin/sh\nexit 127");
    let check = |flags: &[&str]| Run::of(tree.prepare(&mut user.command(&[&["check"], flags].concat())));
    has(&check(&["--local", "--burn-in", "2h"]).stdout, &["python3 is not installed", "no GPU was put under load"]);
    check(&["--local", "--burn-in", "30"]).exits(2).says(&["with its unit"]);
    check(&["--from-log", "-", "--burn-in", "1m"]).exits(2).says(&["--from-log"]);
}
