//! The deep check from start to end, against scripted nodes.

use inspan_core::health::Verdict::{Fail, Pass, Unknown, Warn};
use inspan_core::health::{Check, Cluster, Launcher, Outputs, Report, Round, Scope, Settings};

use crate::fixtures::*;

const TOOLS: &str = "@@ tools\nperl=yes\nib_write_bw=yes\nib_write_bw_closed=yes\ndcgmi=yes\nmpirun=yes\nnccl_tests=yes\nnccl_tests_mpi=yes\n";
const DCGM: &str =
    r#"{"DCGM Diagnostic": {"test_categories": [{"tests": [{"name": "memory", "results": [{"status": "Pass"}]}]}]}}"#;

pub fn healthy(round: &Round, group: &[String]) -> String {
    let rail = |n| {
        format!(
            "@@ mlx5_{n}:1\n #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n 1048576 9000 0.00 39{n}.00 0.04\n@status 0\n"
        )
    };
    let collective = |all_reduce, bus| format!("@@ collective\n{}@status 0", nccl_log(group, 8, H100, all_reduce, bus));
    match &round.title {
        title if title.contains("programs") => TOOLS.to_owned(),
        title if title.contains("CUDA") => "@@ cuda\nCUDA made a context on each GPU\n@status 0".to_owned(),
        title if title.contains("DCGM") => format!("@@ dcgm\n{DCGM}\n@status 0"),
        title if title.contains("Multiplying") => products(),
        title if title.contains("TCP") => "@@ tcp\nreceived=20.0\n@status 0".to_owned(),
        title if title.contains("RDMA") => {
            format!(
                "@@ rails\n{}{}",
                (0..8).map(|n| format!("mlx5_{n}:1\n")).collect::<String>(),
                (0..8).map(rail).collect::<String>()
            )
        }
        title if title.contains("within") => collective(true, 480.0),
        title if title.contains("between") => collective(false, 360.0),
        _ => collective(true, 470.0),
    }
}

/// The report and the rounds. `damage` gets a round's title, a group, and what its nodes would print if healthy.
fn run(nodes: usize, damage: impl Fn(&str, &[String], String) -> String) -> (Report, Vec<Round>) {
    run_on(cluster(nodes), |_, _| (), damage)
}

fn run_on(
    cluster: Cluster,
    hardware: impl Fn(usize, &mut Probe),
    damage: impl Fn(&str, &[String], String) -> String,
) -> (Report, Vec<Round>) {
    let cluster = Cluster { launcher: Some(Launcher::Mpirun), ..cluster };
    let mut check = Check::deep(cluster.clone(), Settings::default()).expect("the cluster is valid");
    check.record(&outputs(&cluster, hardware), ELAPSED);
    let mut rounds = Vec::new();
    while let Some(round) = check.next_round() {
        let named =
            |group: &String| group.split(',').filter_map(|entry| Some(entry.split_once('=')?.0.to_owned())).collect();
        let mut groups: Vec<Vec<String>> =
            round.script.args.iter().filter(|arg| arg.starts_with("node-")).map(named).collect();
        if groups.is_empty() {
            groups = round.nodes.iter().map(|node| vec![node.clone()]).collect();
        }
        assert_eq!(groups.concat(), round.nodes);
        let mut said = Outputs::new();
        for group in &groups {
            let text = damage(&round.title, group, healthy(&round, group));
            said.insert(group[0].clone(), Ok(text.clone()));
            // Only the first node of a collective prints.
            said.extend(
                group[1..]
                    .iter()
                    .map(|node| (node.clone(), Ok(if group.len() > 2 { String::new() } else { text.clone() }))),
            );
        }
        check.record(&said, ELAPSED);
        rounds.push(round);
    }
    (check.finish(), rounds)
}

/// In rounds with this title, whatever `node-2` takes part in prints `new` for `old`.
fn with_fault(nodes: usize, title: &str, old: &str, new: &str) -> (Report, Vec<Round>) {
    run(
        nodes,
        |round, group, text| {
            if round.contains(title) && group.contains(&name(2)) { text.replace(old, new) } else { text }
        },
    )
}

#[test]
fn a_healthy_cluster_passes_against_floors_from_its_hardware() {
    let (report, rounds) = run(4, |_, _, text| text);
    assert_passes(&report);
    let figures = |check| (result(&report, check).measured.unwrap(), result(&report, check).expected.unwrap());
    assert_eq!(figures("rdma-bandwidth"), (390.0, 390.0 * 0.85));
    assert_eq!(figures("collective-node"), (480.0, 408.0));
    assert_eq!(figures("collective-cluster"), (470.0, 300.0));
    assert_eq!((rounds.len(), report.pairs.len(), report.series.len()), (14, 6 + 6 + 4, 4 + 1));
}

#[test]
fn each_fault_names_its_node_and_the_rest_are_still_tested() {
    let fallback = "@@ collective\nnode-2:1:1 [0] NCCL INFO Using network Socket";
    for (title, old, new, check, words) in [
        ("TCP", "20.0", "0.9", "tcp", "0.900 Gb/s"),
        ("TCP", "received=20.0\n@status 0", "no connection\n@status 1", "tcp", "no connection"),
        ("RDMA", "395.00", "190.00", "rdma-bandwidth", "190 Gb/s on mlx5_5:1"),
        ("RDMA", "@status 0", "@status 124", "rdma-bandwidth", "did not end"),
        ("CUDA", "made a context on each GPU\n@status 0", "makes no context on GPU 3\n@status 1", "cuda", "GPU 3"),
        ("DCGM", "Pass", "Fail", "dcgm", "memory: Fail"),
        ("Multiplying", "15:00.0 done 600", "15:00.0 done 480", "matmul", "GPU 5 (0000:15:00.0): 480 TFLOPS"),
        ("Multiplying", "17:00.0 done", "17:00.0 faulty wrong", "matmul", "GPU 7 (0000:17:00.0): wrong"),
        ("within", "480.00", "370.00", "collective-node", "85% of what peers reach"),
        ("within", "0 OK", "1 FAILED", "collective-node", "wrong"),
        ("within", "#  Rank  7", "#", "collective-node", "7 of 8 ranks"),
        ("within", "# Out of", "#", "collective-node", "incomplete"),
        ("between", "360.00", "200.00", "collective-pair", "200 GB/s"),
        ("between", "@@ collective", fallback, "collective-pair", "sockets"),
        ("between", "@status 0", "@status 124", "collective-pair", "did not end"),
        ("programs", "@@ tools", "", "tools", "stopped answering"),
    ] {
        let (report, rounds) = with_fault(5, title, old, new);
        assert_names(&report, check, Fail, words);
        assert_eq!(result(&report, "collective-cluster").verdict, Pass);
        assert_eq!(rounds.last().unwrap().nodes, [0, 1, 3, 4].map(name));
    }
}

#[test]
fn a_bad_link_is_named_once_and_makes_no_suspect() {
    let link = [name(0), name(3)];
    let (report, _) = run(
        4,
        |_, group, text| if group == link { text.replace("20.0", "1.0").replace("360.00", "9.00") } else { text },
    );
    let links: Vec<_> = report.failures(Scope::Link).map(|finding| (finding.check, &finding.nodes[..])).collect();
    assert_eq!((report.suspects.len(), links), (0, vec![("tcp", &link[..])]), "{report}");
}

#[test]
fn a_slow_cluster_of_fast_pairs_fails_without_a_suspect() {
    let (report, _) = with_fault(4, "across", "470.00", "200.00");
    assert_eq!((report.verdict, report.suspects.len(), result(&report, "collective-cluster").verdict), (Fail, 0, Fail));
}

#[test]
fn a_program_that_cannot_start_is_unknown_with_the_reason_on_one_node_or_all() {
    let too_old = "# nThread 1\nnode-2: Test CUDA failure common.cu:9 'CUDA driver version is insufficient'\n@status 2";
    for (title, check, section, said, words) in [
        (
            "within",
            "collective-node",
            "collective",
            "error while loading shared libraries: libnccl.so.2\n@status 127",
            "libnccl",
        ),
        ("within", "collective-node", "collective", too_old, "insufficient"),
        ("between", "collective-pair", "collective", "srun: error: no pmix\n@status 1", "no pmix"),
        (
            "RDMA",
            "rdma-bandwidth",
            "mlx5_0:1",
            "error while loading shared libraries: libefa.so.1\n@status 127",
            "libefa",
        ),
        ("Multiplying", "matmul", "matmul", "CUDA cannot be loaded\n@status 1", "cannot be loaded"),
        ("CUDA", "cuda", "cuda", "CUDA does not start, with error 803\n@status 3", "803"),
    ] {
        for everywhere in [false, true] {
            let (report, _) =
                run(4, |round, group, text| match round.contains(title) && (everywhere || group.contains(&name(2))) {
                    true => format!("{}\n@@ {section}\n{said}", text.replace(&format!("@@ {section}"), "@@ other")),
                    false => text,
                });
            assert_eq!((report.verdict, report.suspects.len()), (Unknown, 0), "{report}");
            assert!(result(&report, check).detail.contains(words), "{report}");
        }
    }
}

/// Racks of 18 and 6, whose nodes are listed in no order. `speed` gets a group, and whether it is in one rack.
fn in_two_racks(speed: impl Fn(&[String], bool) -> f64) -> Report {
    let rack = |node: &String| node.trim_start_matches("node-").parse::<usize>().expect("a number") * 7 % 24 / 18;
    let mut cluster = cluster(24);
    cluster.nodes.iter_mut().for_each(|node| node.gpus = Some(4));
    let hardware = |node, probe: &mut Probe| {
        let ports: String =
            (0..4).map(|n| port(&format!("mlx5_{n}"), "ACTIVE", "LinkUp", "400", "InfiniBand")).collect();
        crate::gpus::gb200(probe.set("gpus", &query(4), 0).set("rdma", &ports, 0));
        probe.edit_all("gpus", "9f00aa01", &format!("9f00aa1{}", rack(&name(node))));
    };
    let collective = |title: &str, group: &[String], text| {
        if !title.starts_with("Running all") {
            return text;
        }
        let bus = speed(group, group.iter().all(|node| rack(node) == rack(&group[0])));
        format!("@@ collective\n{}@status 0", nccl_log(group, 4, "NVIDIA GB200", title.contains("reduce"), bus))
    };
    run_on(cluster, hardware, collective).0
}

#[test]
fn pairs_are_compared_within_and_across_racks_apart() {
    let healthy = |is_one_rack| if is_one_rack { 650.0 } else { 197.0 };
    let report = in_two_racks(|_, is_one_rack| healthy(is_one_rack));
    assert_passes(&report);
    assert_eq!(result(&report, "collective-cluster").nodes.len(), 24);
    assert_eq!(result(&report, "collective-domain").expected, Some(600.0));

    // The small rack's traffic takes the network.
    let report = in_two_racks(|group, is_one_rack| healthy(is_one_rack && group.len() != 6));
    let slow = result(&report, "collective-domain");
    assert_eq!((slow.verdict, slow.nodes.len(), report.suspects.len()), (Fail, 6, 0), "{report}");
    let report = in_two_racks(|group, is_one_rack| match group.len() == 2 && group.contains(&name(2)) {
        true => 100.0,
        false => healthy(is_one_rack),
    });
    assert_eq!(report.suspects, [name(2)], "{report}");
}

#[test]
fn of_two_nodes_both_are_suspects() {
    let (report, rounds) = run(2, |_, _, text| text.replace("received=20.0", "received=0.1"));
    assert_eq!(report.suspects, [name(0), name(1)]);
    assert!(!rounds.iter().any(|round| round.title.contains("across")), "they would only wait for each other");
}

#[test]
fn without_a_test_program_the_verdict_is_unknown_and_says_what_to_do() {
    let (report, _) = run(4, |_, _, text| text.replace("nccl_tests", "other"));
    assert_eq!(report.verdict, Unknown);
    assert!(result(&report, "collective-pair").detail.contains("--install-probe"));
}

#[test]
fn the_probe_stands_in_where_nccl_tests_cannot_cross_nodes() {
    let (report, rounds) = run(2, |_, _, text| text.replace("nccl_tests_mpi", "torch_nccl"));
    let uses_torch =
        |title| rounds.iter().find(|round| round.title.contains(title)).unwrap().script.args.contains(&"nccl".into());
    assert_eq!((report.verdict, uses_torch("within"), uses_torch("between")), (Pass, false, true));
}

#[test]
fn dcgm_only_warns_about_settings_and_is_unknown_when_it_cannot_run() {
    let persistence = r#""Fail", "warnings": [{"warning": "Persistence Mode: it is off"}]"#;
    assert_names(&with_fault(4, "DCGM", "\"Pass\"", persistence).0, "dcgm", Warn, "Persistence");
    let version_3 = DCGM.replace("memory", "Environmental Variables").replace("Pass", "Fail");
    assert_names(&with_fault(4, "DCGM", DCGM, &version_3).0, "dcgm", Warn, "Environmental");
    assert_names(&with_fault(4, "DCGM", DCGM, "no host engine").0, "dcgm", Unknown, "no host engine");
}

#[test]
fn at_512_nodes_the_rounds_are_as_few_and_every_command_fits_in_one_argument() {
    let (report, rounds) = with_fault(512, "RDMA", "395.00", "190.00");
    assert_eq!(report.suspects, [name(2)]);
    assert_eq!(rounds.len(), with_fault(8, "RDMA", "395.00", "190.00").1.len());
    assert!(rounds.iter().all(|round| round.script.command_line().len() < 128 * 1024));
    assert!(report.to_string().lines().count() < 40, "{report}");
}

/// What `node-0` prints in the round with this title, given its perftest's help and one more address.
#[cfg(target_os = "linux")]
fn printed(title: &str, help: &str, address: &str) -> String {
    let round = run(2, |_, _, text| text).1.into_iter().find(|round| round.title.contains(title)).expect("that round");
    let folder = tempfile::tempdir().expect("a folder");
    let addresses = format!("|-- 10.0.0.1\n/32 host LOCAL\n|-- {address}\n/32 host LOCAL\n");
    let port = [("state", "4: ACTIVE"), ("link_layer", "InfiniBand"), ("rate", "400 Gb/sec (4X NDR)")];
    let port = port.map(|(name, text)| (format!("rdma/mlx5_0/ports/1/{name}"), text));
    std::fs::create_dir_all(folder.path().join("rdma/mlx5_0/ports/1")).expect("a folder");
    for (name, text) in port.into_iter().chain([("help".into(), help), ("addresses".into(), &*addresses)]) {
        std::fs::write(folder.path().join(name), text).expect("a file");
    }
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/health/fixtures/ib_write_bw.sh");
    std::os::unix::fs::symlink(stand_in, folder.path().join("ib_write_bw")).expect("a link");
    let line = round.script.command_line().replace("/sys/class/infiniband", "rdma");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &line.replace("/proc/net/fib_trie", "addresses")]).current_dir(&folder);
    shell.env("INSPAN_NODE", "node-0").env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()));
    String::from_utf8_lossy(&shell.output().expect("sh runs").stdout).into_owned()
}

#[test]
#[cfg(target_os = "linux")]
fn ib_write_bw_never_listens_on_a_public_address() {
    let (old, new, public) = ("--source_ip", "--bind_source_ip", "203.0.113.7");
    let may_run = |help, address| printed("programs", help, address).contains("ib_write_bw_closed=yes");
    assert_eq!([may_run(new, public), may_run(old, "172.17.0.1"), may_run(old, public)], [true, true, false]);
    assert!(printed("RDMA", new, public).contains("--report_gbits --bind_source_ip=10."));
    assert!(printed("RDMA", old, public).contains("--report_gbits\n"));
    let report = with_fault(4, "programs", "ib_write_bw_closed", "other").0;
    assert_names(&report, "rdma-bandwidth", Unknown, "public address");
}
