//! The quick check, the periodic script, `--restarts` and the proof of `up`, over the same recordings.

use inspan_core::health::parse::smi;
use inspan_core::health::{Settings, Verdict, fault_script, gpu_proof};
use inspan_test_support::profile::{Hardware, Tree};
use inspan_test_support::{has, reference_data, wait_until};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{periodic, quick, result};

const JUDGES: [&str; 4] = ["check", "periodic", "restarts", "up"];

/// What each of [`JUDGES`] holds against the GPUs; nothing if they pass.
fn verdicts(tree: &Tree, gpus: u32, settings: &Settings) -> [String; 4] {
    let report = quick(tree, gpus, settings);
    let failures =
        report.results.iter().filter(|found| found.verdict == Verdict::Fail && found.check.starts_with("gpu-"));
    let failing =
        |run: inspan_test_support::Run| if run.code == 0 { String::new() } else { format!("{}.", run.stdout) };
    let restarts = failing(tree.run(&fault_script(gpus, settings), &["86400".into()]));
    let proof = gpu_proof(gpus, settings, 0);
    let up = failing(tree.run(&proof.body, &proof.args));
    [failures.map(|found| found.detail.as_str()).collect(), periodic(tree, gpus, settings), restarts, up]
}

#[track_caller]
fn all_pass(tree: &Tree, gpus: u32) {
    assert_eq!(verdicts(tree, gpus, &Settings::default()), [""; 4]);
}

#[track_caller]
fn all_name(tree: &Tree, gpus: u32, words: &str) {
    for (judge, said) in JUDGES.iter().zip(verdicts(tree, gpus, &Settings::default())) {
        assert!(said.contains(words), "{judge} says {said:?}, not {words:?}");
    }
}

#[test]
fn no_healthy_machine_fails() {
    for hardware in [Hardware::h100(), Hardware::b200(), Hardware::gb200(0), Hardware::efa(), Hardware::pcie()] {
        all_pass(&Tree::of(&hardware), hardware.gpus);
    }
}

#[test]
fn a_fault_that_a_gpu_reports_is_named_by_all() {
    for (field, old, new, words) in [
        ("GPU Recovery Action", "None", "Drain and Reset", "GPU 0 asks for recovery: Drain and Reset"),
        ("Reset Required", "No", "Yes", "GPU 0 asks for recovery: Reset Required"),
        ("SRAM Uncorrectable Parity", "0", "2", "GPU 0 has 2 uncorrectable ECC errors"),
        ("SRAM Threshold Exceeded", "No", "Yes", "beyond repair"),
        ("Unrepairable Memory", "No", "Yes", "beyond repair"),
        ("Uncorrectable Error", "3", "513", "has remapped 513 rows"),
        ("Pending", "No", "Yes", "row remapping pending"),
        ("Remapping Failure Occurred", "No", "Yes", "failed to remap"),
        ("Pending Page Blacklist", "N/A", "Yes", "page retirement pending"),
        ("State", "Completed", "In Progress", "has not joined the NVLink fabric (In Progress)"),
        ("Status", "Success", "Insufficient Resources", "fabric (Insufficient Resources)"),
        ("Summary", "N/A", "Unhealthy", "fabric unhealthy"),
        ("Current", "16x", "8x", "GPU 0 has 8 of 16 PCIe lanes"),
    ] {
        let tree = Tree::of(&Hardware::h100());
        tree.set_field(field, old, new);
        all_name(&tree, 8, words);
    }
}

#[test]
fn so_are_lost_gpus_links_and_switches() {
    type Damage = fn(&Tree);
    let cases: [(Damage, &str); 4] = [
        (|tree| tree.put("recordings/lost", "3\n"), "answers for 7 of 8"),
        (|tree| tree.edit("recordings/nvlink", "26.562 GB/s", "<inactive>"), "GPU 0 has 17 of 18 NVLinks up"),
        (
            |tree| {
                tree.put("recordings/query", "Failed to initialize NVML: Driver/library version mismatch\n");
                tree.put("recordings/status", "18\n");
            },
            "answers",
        ),
        // Before Hopper, a GPU does not tell of its fabric.
        (
            |tree| tree.put("recordings/query", &tree.read("recordings/query").replace(": Completed", ": N/A")),
            "Fabric Manager does not run",
        ),
    ];
    for (damage, words) in cases {
        let tree = Tree::of(&Hardware::h100());
        damage(&tree);
        all_name(&tree, 8, words);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 8, ..ProptestConfig::with_cases(32) })]

    /// The quick check reads the rules in Rust, and the other three in one awk program.
    #[test]
    fn both_readers_of_the_rules_agree_on_odd_values(
        edits in prop::collection::vec((any::<Index>(), "N/A|Yes|No|0|7|600|8x|Unknown Error|Not Supported|Reset|Unhealthy"), 1..8),
    ) {
        let tree = Tree::of(&Hardware::h100());
        let mut lines: Vec<String> = tree.read("recordings/query").lines().map(str::to_owned).collect();
        for (place, value) in edits {
            let line = place.get_mut(&mut lines[6..]);
            if let Some((name, _)) = line.split_once(" : ").filter(|(name, _)| !name.contains("Product Name")) {
                *line = format!("{name} : {value}");
            }
        }
        tree.put("recordings/query", &lines.join("\n"));
        let said = verdicts(&tree, 8, &Settings::default());
        prop_assert!(said.iter().all(|one| one.is_empty() == said[0].is_empty()), "{said:?}");
    }
}

#[test]
fn xids_count_alike() {
    let with = |line: &str| {
        let tree = Tree::of(&Hardware::b200());
        tree.put("recordings/dmesg", &format!("{line}\n"));
        tree
    };
    let xid = |rest: &str| format!("[199000.100000] NVRM: Xid (PCI:0000:1a:00): {rest}");
    let action = "154, GPU recovery action changed from";
    for (line, words) in [
        (xid("79, pid=1, GPU has fallen off the bus."), "Xid 79"),
        (xid("149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 01"), "Xid 149"),
        (xid(&format!("{action} 0x0 (None) to 0x4 (Drain and Reset)")), "Xid 154"),
        ("[199000.100000] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 3".into(), "SXid 20034"),
    ] {
        all_name(&with(&line), 8, words);
    }
    for line in [
        xid("13, Graphics Exception"),
        xid("145, RLW_REMAP Nonfatal XC0 i0 Link 01"),
        xid(&format!("{action} 0x1 (GPU Reset Required) to 0x0 (None)")),
        xid("79, pid=1").replace("199000", "    90"),
        "[199000.100000] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 79, Non-fatal, Link 3".into(),
    ] {
        all_pass(&with(&line), 8);
    }
}

#[test]
fn a_user_who_may_not_run_dmesg_reads_the_journal() {
    let tree = Tree::of(&Hardware::h100());
    tree.program("bin/dmesg", "#!/bin/sh\nexit 1");
    tree.program("bin/journalctl", "#!/bin/sh\necho '[199000.1] gpu-0 kernel: NVRM: Xid (PCI:0000:1a:00): 79, pid=1'");
    all_name(&tree, 8, "Xid 79");
}

#[test]
fn a_cluster_can_go_on_without_a_lost_gpu_or_with_a_fault_that_it_accepts() {
    let tree = Tree::of(&Hardware::h100());
    tree.put("recordings/lost", "4\n");
    tree.put("recordings/dmesg", "[199000.1] NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.\n");
    // A job may have been using that one.
    assert_eq!(verdicts(&tree, 7, &Settings::default()), ["", "", "Xid 79\n.", ""]);

    let (tree, mut settings) = (Tree::of(&Hardware::h100()), Settings::default());
    tree.set_field("Current", "16x", "8x");
    settings.thresholds.only_warn = vec!["gpu-pcie".into()];
    assert_eq!(verdicts(&tree, 8, &settings), [""; 4]);
}

#[test]
fn two_gpus_of_a_board_that_came_without_its_switches_are_not_broken() {
    all_pass(&Tree::of(&Hardware { gpus: 2, nvlinks: 0, switches: 0, ..Hardware::h100() }), 2);
}

#[test]
fn an_nvidia_smi_that_cannot_start_blames_no_node_and_proves_nothing() {
    let tree = Tree::of(&Hardware::h100());
    tree.program("bin/nvidia-smi", "#!/bin/sh\nexit 127");
    let [check, periodic, restarts, up] = verdicts(&tree, 8, &Settings::default());
    assert_eq!([check, periodic, restarts], [""; 3]);
    has(&up, &["no NVIDIA driver answers"]);
    assert_eq!(result(&quick(&tree, 8, &Settings::default()), "gpu-driver").unwrap().verdict, Verdict::Unknown);
}

/// Slurm gives its program 60 seconds, so the script waits for only 20.
#[test]
fn a_slow_answer_drains_no_healthy_node_and_hides_no_fault() {
    let (tree, settings) = (Tree::of(&Hardware::h100()), Settings::default());
    let gate = tree.path("gate").display().to_string();
    let slow = format!("#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.1; done\n{}", tree.read("bin/nvidia-smi"));
    tree.program("bin/nvidia-smi", &slow);
    tree.program(
        "bin/timeout",
        "#!/bin/sh\n[ \"$1\" != 20 ] || { shift; set -- 0.3 \"$@\"; }\nexec /usr/bin/timeout \"$@\"",
    );
    let answer_late = || {
        tree.put("gate", "");
        wait_until("it has answered", || tree.path("run/inspan-health/answer").exists());
        std::fs::remove_file(&gate).unwrap();
    };
    assert_eq!([periodic(&tree, 8, &settings), periodic(&tree, 8, &settings)], [""; 2]);
    answer_late();
    assert_eq!(periodic(&tree, 8, &settings), "");
    tree.set_field("Pending", "No", "Yes");
    answer_late();
    assert_eq!(periodic(&tree, 8, &settings), "GPU 0 has a row remapping pending");
    tree.put("gate", "");
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn real_recordings_are_judged_alike() {
    let read = |name: &str| std::fs::read_to_string(reference_data().join("outputs").join(name)).unwrap();
    let with = |file: &str, text: &str| {
        let tree = Tree::of(&Hardware { switches: 0, ..Hardware::h100() });
        tree.put(&format!("recordings/{file}"), text);
        tree
    };
    for name in ["h100-8-driver535", "h200", "h100-mig", "rtx4090-8-unknown-error"] {
        let text = read(&format!("nvidia-smi/q-{name}.txt"));
        all_pass(&with("query", &text), smi::parse(&text).gpus.len() as u32);
    }
    for (field, old, new) in [("State", "Completed", "In Progress"), ("GPU Recovery Action", "None", "Drain and Reset")]
    {
        let tree = with("query", &read("nvidia-smi/q-h200.txt"));
        tree.set_field(field, old, new);
        all_name(&tree, 1, new);
    }
    for name in ["is-lost", "unknown-error"] {
        let tree = with("query", &read(&format!("nvidia-smi/lost-gpu-{name}.txt")));
        tree.put("recordings/status", "15\n");
        all_name(&tree, 8, "answers");
    }
    let tree = with("nvlink", &read("nvidia-smi/nvlink-a100-8.txt"));
    tree.put("recordings/query", &tree.read("recordings/query").replace("H100 80GB HBM3", "A100-SXM4-80GB"));
    all_pass(&tree, 8);
    tree.put("recordings/nvlink", &read("nvidia-smi/nvlink-a100-all-inactive.txt"));
    all_name(&tree, 8, "GPU 0 has 0 of 12 NVLinks up");
    ["xid-13-decode-iso", "peermem-kmsg"]
        .into_iter()
        .for_each(|name| all_pass(&with("dmesg", &read(&format!("dmesg/{name}.txt"))), 8));
    for (name, words) in [("xid-119", "Xid 119"), ("xid-64-94-sxid", "Xid 64"), ("xid-nvlink5-recovery", "Xid 1")] {
        all_name(&with("dmesg", &read(&format!("dmesg/{name}.txt"))), 8, words);
    }
}
