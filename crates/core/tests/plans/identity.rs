//! What is a person's stays theirs, and a node keeps the GPUs that it should have.

use inspan_core::machines::fleet::Roster;
use inspan_core::machines::plan::Op;
use inspan_core::machines::stacks;

use super::{H100, SANDBOX, VM, first_plan, fleet, has, shown};

fn with(sections: &str) -> String {
    format!("{VM}\n{sections}\n")
}

/// Each user's id, or why there is none.
fn ids(head: &str, worker: &str, settings: &str) -> String {
    let fleet = fleet(&[with(head), with(worker)], settings).unwrap();
    if let Err(problem) = stacks::desired(&fleet) {
        return format!("{}; {}", problem.cause, problem.fix);
    }
    let steps = first_plan(&fleet).steps.into_iter().filter(|step| step.node.0 == 0);
    let accounts = steps.filter(|step| step.resource.starts_with("command:user:")).map(|step| match step.op {
        Op::Apply(script) => script.args[..2].join("="),
        op => panic!("{op:?}"),
    });
    accounts.collect::<Vec<_>>().join(" ")
}

const ANNA_AND_CLEO: &str = "slurm: {users: [{name: anna}, {name: cleo}]}";

#[test]
fn an_id_stays_with_its_name_whatever_tells_of_it() {
    assert_eq!(ids("", "", ANNA_AND_CLEO), "anna=2000 cleo=2001");
    let evidence = ["user_ids\ncleo", "shared_user_ids\ncleo", "homes\n/home/cleo", "homes\n/shared/home/cleo"];
    for found in evidence.map(|start| format!("@@ {start}=2000")) {
        for (head, worker) in [(&*found, ""), ("", &*found)] {
            assert_eq!(ids(head, worker, ANNA_AND_CLEO), "anna=2001 cleo=2000", "{found}");
            assert_eq!(ids(head, worker, "slurm: {users: [{name: frank}]}"), "frank=2001", "{found}");
            has(&ids(head, worker, "slurm: {users: [{name: frank, uid: 2000}]}"), &["cleo", "leave `uid` out"]);
            has(&ids(head, worker, "slurm: {users: [{name: cleo, uid: 2005}]}"), &["2000", "leave `uid` out"]);
        }
    }
    assert_eq!(ids("@@ taken_ids\n2000\n2002", "", ANNA_AND_CLEO), "anna=2001 cleo=2003");
}

#[test]
fn other_folders_of_a_user_are_no_rivals() {
    let homes = "@@ homes\n/home/cleo.old=2000\n/home/cleo=2000";
    assert_eq!(ids(homes, "", ANNA_AND_CLEO), "anna=2001 cleo=2000");
}

#[test]
fn no_id_is_new_while_files_cannot_be_seen() {
    has(&ids("", "@@ owners_unknown", ANNA_AND_CLEO), &["does not answer on node-1"]);
    assert_eq!(ids("@@ owners_unknown\n@@ accounts\nanna=2004\ncleo=2000", "", ANNA_AND_CLEO), "anna=2004 cleo=2000");
    let outside = format!("shared: 10.0.0.9:/team\n{ANNA_AND_CLEO}");
    assert_eq!(ids("", "", &outside), "");
    has(&shown(&[VM], &outside), &["new users are added once /shared is mounted"]);
}

#[test]
fn a_new_controller_counts_on_and_a_running_one_keeps_its_setting() {
    let first = |head: &str, worker: &str| {
        let text = shown(&[with(&format!("@@ job_ids\n{head}")), with(&format!("@@ job_ids\n{worker}"))], "");
        text.lines().find_map(|line| Some(line.split_once("FirstJobId=")?.1.to_owned()))
    };
    assert_eq!([first("", ""), first("first=1", "41")], [None, None]);
    let counted = [first("9\n41", ""), first("9", "41"), first("first=42", "90"), first("41\n99999999", "")];
    assert_eq!(counted.map(Option::unwrap), ["42"; 4]);
}

#[test]
fn gpus_that_do_not_answer_change_no_file() {
    for (healthy, stack) in
        [(H100, "stack: slurm"), (SANDBOX, "stack: slurm"), (H100, "stack: ray"), (H100, "stack: none")]
    {
        let hung = healthy.replace("(UUID:", "") + "@@ gpu_driver\nnvidia-smi ended with status 124\n";
        let desired = |worker: &str| stacks::desired(&fleet(&[healthy, worker], stack).unwrap()).unwrap();
        assert!(desired(&hung) == desired(healthy), "{stack}");
        assert!(desired(&hung.replace("/dev/nvidia", "")) == desired(healthy) || healthy == SANDBOX, "{stack}");
    }
}

#[test]
fn a_gpu_that_fell_off_the_bus_is_still_expected() {
    let roster = Roster::of(&fleet(&[H100], "").unwrap()).to_json();
    let member = r#"{"format":1,"cluster":"train","cluster_id":"1","node":"node-0"}"#;
    let none: String =
        H100.split_inclusive('\n').filter(|line| !line.contains("pci") && !line.contains("UUID")).collect();
    let gpus = |journal: &str, settings| {
        let facts = format!("{none}@@ roster\n{roster}\n@@ journal\n{journal}\n");
        fleet(&[facts], settings).unwrap().head().shape.gpus.len()
    };
    assert_eq!([gpus(member, ""), gpus(member, "hardware: [{gpus: 0}]"), gpus("", "")], [8, 0, 0]);
}

#[test]
fn a_node_joins_its_scheduler_and_is_logged_in_to_only_when_it_can_be() {
    let waits = |settings, node: u32, resource: &str, other: u32, awaited: &str| {
        let plan = first_plan(&fleet(&[H100, H100], settings).unwrap());
        let at =
            |node, id: &str| plan.steps.iter().position(|step| step.node.0 == node && step.resource == id).unwrap();
        plan.steps[at(node, resource)].needs.contains(&at(other, awaited))
    };
    assert!(waits("", 1, "unit:slurmd.service", 1, "proof:gpus"));
    assert!(waits("stack: ray", 1, "unit:inspan-ray.service", 1, "proof:gpus"));
    assert!(waits(ANNA_AND_CLEO, 0, "proof:ssh", 1, "file:/etc/ssh/sshd_config.d/inspan-users.conf"));
}
