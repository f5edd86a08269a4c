//! What the program does with no machine to talk to: files, usage and local state.

#![allow(clippy::unwrap_used)]

use inspan_test_support::{Run, User, has, repository};

const GOOD: &str = "version: 1\nname: train\ntarget:\n  ssh:\n    hosts:\n      - me@gpu-[1-2]\nstack: slurm\n";

/// With no `ssh` or `podman` to find, touching a host would end with status 1.
fn without_programs(user: &User, args: &[&str]) -> Run {
    Run::of(user.command(args).env("PATH", ""))
}

#[test]
fn a_wrong_file_gets_its_line_cause_and_fix_before_any_host_is_touched() {
    let with = |old: &str, new: &str| GOOD.replace(old, new);
    let bomb: String = (1..12).map(|n| format!("x{n}: &x{n} [{}]\n", format!("*x{},", n - 1).repeat(9))).collect();
    let cases = [
        ("unknown key", with("stack:", "stak:")),
        ("unknown nested key", with("hosts:", "host:")),
        ("duplicate key", format!("{GOOD}name: other\n")),
        ("missing key", with("name: train\n", "")),
        ("host twice", with("[1-2]\n", "[1-2]\n      - root@GPU-2\n")),
        ("huge range", with("[1-2]", "[1-99999999]")),
        ("backward range", with("[1-2]", "[2-1]")),
        ("host like an option", with("me@gpu-[1-2]", "-oProxyCommand=x")),
        ("unfit name", with("train", "My_Cluster")),
        ("unknown stack", with("slurm", "slrum")),
        ("newer version", with("version: 1", "version: 2")),
        ("two targets", with("stack:", "  sandbox: {}\nstack:")),
        ("tab", with("  ssh:", "\tssh:")),
        ("reserved Slurm key", format!("{GOOD}slurm:\n  conf: {{ClusterName: x}}\n")),
        ("bad subnet", format!("{GOOD}network: {{subnet: 10.0.0.0}}\n")),
        ("alias bomb", format!("{GOOD}hardware:\n- nodes: &x0 [a]\n{bomb}")),
        ("too large", format!("{GOOD}#{}\n", "x".repeat(1 << 20))),
        ("empty", String::new()),
    ];
    let user = User::new();
    let mut report = String::new();
    for (case, text) in cases {
        user.write("c.yaml", text);
        let run = without_programs(&user, &["up", "c.yaml", "--yes"]).exits(2).says(&["c.yaml:", "fix: "]);
        let error = &user.inspan(&["validate", "c.yaml", "--json"]).exits(2).json()["errors"][0];
        assert!(error["line"].as_u64().unwrap() >= 1 && error["cause"].is_string(), "{case}: {error}");
        report.push_str(&format!("## {case}\n{}\n", run.stderr));
    }
    insta::assert_snapshot!(report);
    assert!(!user.path("state").exists());
}

#[test]
fn other_spellings_read_like_the_clean_file() {
    let clean = inspan_core::spec::parse("", GOOD.as_bytes()).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{GOOD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings = [
        GOOD.replace('\n', "\r\n"),
        format!("\u{feff}{GOOD}"),
        format!("# mine\n---\n{}", GOOD.replace('\n', " # why\n")),
        GOOD.replace("slurm", "Slurm"),
        GOOD.replace("\n      - me@gpu-[1-2]", " me@gpu-1, me@gpu-2"),
        GOOD.trim_end().to_owned(),
    ];
    for bytes in spellings.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(inspan_core::spec::parse("", &bytes).as_ref(), Ok(&clean), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn every_example_is_valid() {
    let examples: Vec<_> = std::fs::read_dir(repository("examples"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file())
        .collect();
    assert!(examples.len() >= 2);
    for path in examples {
        assert_eq!(User::new().inspan(&["validate", path.to_str().unwrap(), "--json"]).exits(0).json()["valid"], true);
    }
}

#[test]
fn init_writes_a_valid_file_and_never_overwrites_one() {
    let user = User::new();
    user.inspan(&["init"]).ok();
    has(&user.inspan(&["validate", "cluster.yaml"]).ok(), &["3 nodes on sandbox"]);
    let read = |name| std::fs::read_to_string(user.path(name)).unwrap();
    has(&read("cluster.yaml"), &["# yaml-language-server: $schema=./inspan.schema.json\n"]);
    assert_eq!(read("inspan.schema.json"), user.inspan(&["schema"]).ok());
    user.inspan(&["init", "--hosts", "a"]).exits(2).says(&["it exists"]);
    user.inspan(&["init", "own.yaml", "--name", "own", "--hosts", "me@gpu-[01-08]"]).ok();
    has(&user.inspan(&["validate", "own.yaml"]).ok(), &["own, 8 nodes on ssh"]);
    user.inspan(&["init", "bad.yaml", "--hosts", "a,a"]).exits(2).says(&["twice"]);
    assert!(!user.path("bad.yaml").exists());
}

#[test]
fn the_schema_completions_and_manual_describe_the_program() {
    let user = User::new();
    let schema = user.inspan(&["schema"]).exits(0).json();
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(schema["required"], serde_json::json!(["version", "name", "target"]));
    has(&user.inspan(&["completions", "bash"]).ok(), &["ssh-config", "--delete-data"]);
    has(&user.inspan(&["man"]).ok(), &[".TH inspan 1", "diagnose"]);
    user.inspan(&["man", "-o", "man1"]).ok();
    has(&std::fs::read_to_string(user.path("man1/inspan-down.1")).unwrap(), &[r"\-\-delete\-data"]);
}

#[test]
fn bad_usage_ends_with_status_2_and_a_fix() {
    let user = User::new();
    user.write("c.yaml", GOOD);
    user.write("lost.yaml", GOOD.replace("  ssh:\n", "  ssh:\n    config: nowhere\n"));
    let cases: [(&[&str], &str); 8] = [
        (&["up", "c.yaml"], "add --yes"),
        (&["down", "c.yaml"], "add --yes"),
        (&["plan", "missing.yaml"], "inspan init"),
        (&["plan", "lost.yaml"], "target.ssh.config"),
        (&["status", "nobody"], "inspan list"),
        (&["cp", "a", "b"], "NAME:PATH"),
        (&["sandbox", "create", "../up", "--nodes", "1"], "lower-case"),
        (&["sandbox", "create", "box", "--nodes", "0"], "from 1 to"),
    ];
    for (args, fix) in cases {
        without_programs(&user, args).exits(2).says(&[fix]);
    }
}

#[test]
fn a_missing_program_is_named() {
    let user = User::new();
    user.write("c.yaml", GOOD);
    without_programs(&user, &["plan", "c.yaml"]).exits(1).says(&["install the OpenSSH client"]);
    without_programs(&user, &["sandbox", "create", "box", "--nodes", "1"]).exits(1).says(&["install podman"]);
}

#[test]
fn local_state_of_format_1_opens_and_a_damaged_neighbour_does_not_hide_it() {
    let user = User::new();
    let saved = include_str!("fixtures/cluster-format-1.json");
    user.write("state/clusters/train/cluster.json", saved);
    user.write("state/clusters/torn/cluster.json", &saved[..40]);
    user.write("state/clusters/newer/cluster.json", saved.replace("\"format\": 1", "\"format\": 2"));
    let listed = user.inspan(&["list", "--json"]).exits(0).says(&["is damaged", "newer inspan"]).json();
    let expected = r#"{"name":"train","nodes":2,"seen":1798185600,"stack":"slurm","state":"ready","target":"ssh"}"#;
    assert_eq!(listed["clusters"].to_string(), format!("[{expected}]"));
    user.inspan(&["status", "trian"]).exits(2).says(&["did you mean `train`"]);
    let status = without_programs(&user, &["status", "train", "--json"]).exits(1).json();
    assert_eq!((&status["state"], &status["nodes"][1]["address"]), (&"failed".into(), &"10.0.0.12".into()));
}

#[test]
fn a_ray_that_is_too_old_is_refused_but_a_cluster_that_has_one_still_opens() {
    let (user, old) = (User::new(), "stack: ray\nray: {version: 2.43.0}");
    user.write("c.yaml", GOOD.replace("stack: slurm", old));
    for command in ["validate", "plan", "up"] {
        without_programs(&user, &[command, "c.yaml"]).exits(2).says(&["Ray 2.43.0 is too old", "2.44", "fix: "]);
    }
    let saved = include_str!("fixtures/cluster-format-1.json").replace("stack: slurm", &old.replace('\n', "\\n"));
    user.write("state/clusters/train/cluster.json", saved);
    assert_eq!(without_programs(&user, &["status", "train", "--json"]).exits(1).json()["stack"], "ray");
}

#[test]
fn logs_are_diagnosed_from_files_and_standard_input() {
    let user = User::new();
    user.write("good.log", "step 1 loss 2.3\n");
    user.write(
        "bad.log",
        "step 1\r\ngpu-7 kernel: NVRM: Xid (PCI:0000:1b:00): 79, pid=7, GPU has fallen off the bus.\r\n",
    );
    assert_eq!(user.inspan(&["diagnose", "--log", "good.log", "--json"]).exits(0).json()["findings"].to_string(), "[]");
    let first =
        user.inspan(&["diagnose", "--json", "--log", "good.log", "bad.log"]).exits(1).json()["findings"][0].clone();
    assert_eq!((&first["evidence"][0]["file"], &first["evidence"][0]["line"]), (&"bad.log".into(), &2.into()));
    let piped =
        Run::of(user.command(&["diagnose", "--log", "-"]).stdin(std::fs::File::open(user.path("bad.log")).unwrap()));
    has(&piped.exits(1).stdout, &["Root cause", first["fix"].as_str().unwrap().split(' ').next().unwrap()]);
    user.inspan(&["diagnose", "--log", "absent.log"]).exits(2).says(&["cannot be read"]);
}

#[test]
fn a_diagnosis_exits_with_0_unless_the_run_failed() {
    let user = User::new();
    let full = "OSError: [Errno 122] Disk quota exceeded\n";
    let steps: String = (0..30).map(|step| format!("step {step} loss 2.3\n")).collect();
    user.write("outlived.log", [full, &steps].concat());
    user.write("ended.log", full);
    let first = |words: &str, code| {
        let words: Vec<&str> = ["diagnose", "--json", "--log"].into_iter().chain(words.split(' ')).collect();
        let finding = user.inspan(&words).exits(code).json()["findings"][0].clone();
        format!("{} {}", finding["id"].as_str().unwrap(), finding["role"].as_str().unwrap())
    };
    assert_eq!(first("outlived.log", 0), "disk-quota warning");
    assert_eq!(first("ended.log", 1), "disk-quota cause");
    assert_eq!(first("ended.log --exit-code 0", 0), "disk-quota warning");
    assert_eq!(first("outlived.log --exit-code -9", 1), "process-killed general");
}

#[test]
fn a_saved_collective_is_judged_against_the_floor() {
    let log = |bandwidth: f64| {
        let rank =
            |rank| format!("#  Rank {rank} Group 0 Pid 9 on gpu-1 device {rank} [0x1{rank}] NVIDIA H100 80GB HBM3\n");
        let half = format!("9000 {:.2} {bandwidth} 0", bandwidth / 1.75);
        let row = format!("8589934592 2147483648 float sum -1 {half} {half}");
        let ranks: String = (0..8).map(rank).collect();
        format!("{ranks}{row}\n# Out of bounds values : 0 OK\n# Avg bus bandwidth : {bandwidth}\n")
    };
    let user = User::new();
    let judge = |text: String, flags: &[&str]| {
        user.write("run.log", text);
        user.inspan(&[&["check", "--from-log", "run.log", "--json"], flags].concat())
    };
    assert_eq!(judge(log(470.0), &[]).exits(0).json()["results"][0]["measured"], 470.0);
    assert_eq!(judge(log(90.0), &[]).exits(1).json()["verdict"], "fail");
    judge(log(470.0), &["--nodes", "2"]).exits(1);
    assert_eq!(judge("no table".to_owned(), &[]).exits(3).json()["verdict"], "unknown");
    user.write("c.yaml", format!("{GOOD}check: {{floors: {{node: 500}}}}\n"));
    judge(log(470.0), &["c.yaml"]).exits(1);
    user.write("c.yaml", format!("{GOOD}check: {{floors: {{node: 0}}}}\n"));
    judge(log(470.0), &["c.yaml"]).exits(2).says(&["c.yaml:8:"]);
}
