//! Which Slurm a cluster gets, and when it may go to another.

use inspan_core::NodeName;
use inspan_core::bundle::{self, Manifest};
use inspan_core::machines::plan::Schedule;
use inspan_core::spec::slurm::Release;
use inspan_core::spec::{self, Os};

use crate::{GB200, H100, first_plan, fleet, has, shown};

/// The head of a cluster that has run. `slurm` is what the probe says of it.
fn running(facts: &str, slurm: &str) -> String {
    let claim =
        |id| format!(r#"{{"entry":"claim","id":"{id}","undo":{{"kind":"command","script":{{"body":"","args":[]}}}}}}"#);
    let links = if slurm.contains("built=") { claim("command:slurm-programs") } else { String::new() };
    let member = r#"{"format":1,"cluster":"train","cluster_id":"c","node":"node-0"}"#;
    let installed = r#"{"entry":"installing","requested":["slurmd"],"added":["slurmd"]}"#;
    let journal = format!("@@ journal\n{member}\n{}\n{links}\n{installed}\n", claim("file:/etc/slurm/slurm.conf"));
    facts.replace("@@ journal\n", &journal).replace("@@ slurm\n", &format!("@@ slurm\n{slurm}\n"))
}

fn built(facts: &str, settings: &str) -> Option<String> {
    Some(shown(&[facts], settings).split_once("install Slurm ")?.1.split(',').next()?.to_owned())
}

#[test]
fn a_new_cluster_whose_distribution_cannot_confine_gets_a_built_one() {
    let text = shown(&[H100], "");
    has(&text, &["install Slurm 25.11.8", "CgroupPlugin=cgroup/v2", "ConstrainDevices=yes", "MpiDefault=pmix"]);
    assert!(!text.contains("warning") && !text.contains("slurm-client"), "{text}");
    for facts in [GB200.to_owned(), H100.replace("cgroup_v2=yes", ""), H100.replace("cgroups_writable=yes", "")] {
        assert_eq!(built(&facts, ""), None);
    }
    assert_eq!(built(GB200, "slurm: {version: 26.05.5}").unwrap(), "26.05.5");
}

#[test]
fn a_cluster_keeps_its_release_until_the_file_changes() {
    assert_eq!(built(&running(H100, "version=slurm-wlm 21.08.5"), ""), None);
    assert_eq!(built(&running(H100, "version=slurm 24.11.7\nbuilt=24.11.7"), "").unwrap(), "24.11.7");
    // The database outlives `down`.
    let with_database = |more: &str| H100.replace("@@ slurm\n", &format!("@@ slurm\ndatabase=yes\n{more}"));
    assert_eq!(built(&with_database(""), "slurm: {accounting: true}"), None);
    assert_eq!(built(&with_database("database_of=23.02.7\n"), "slurm: {accounting: true}").unwrap(), "23.02.7");
    assert_eq!(built(&with_database(""), "").unwrap(), "25.11.8");
}

#[test]
fn a_jump_that_slurm_forbids_is_refused_with_the_step_between() {
    let refusal = |slurm, version| {
        let problem = fleet(&[running(H100, slurm)], &format!("slurm: {{version: {version}}}")).unwrap_err();
        format!("{}; {}", problem.cause, problem.fix)
    };
    has(&refusal("version=slurm-wlm 21.08.5", "25.11.8"), &["25.11 cannot read", "of 21.08", "version: 23.02.7"]);
    has(&refusal("version=slurm 23.11.4", "25.11.8"), &["version: 25.05.9"]);
    has(&refusal("version=slurm 25.11.8\nbuilt=25.11.8", "25.05.9"), &["remove `slurm.version`"]);
    has(&refusal("version=slurm 25.11.8\nbuilt=25.11.8", "distribution"), &["cannot go back"]);
    let releases = [(21, 8), (22, 5), (23, 2), (23, 11), (24, 5), (24, 11), (25, 5), (25, 11), (26, 5)]
        .map(|(y, m)| Release(y, m));
    let oldest_read = releases.map(|to| releases.iter().find(|from| to.follows(**from)).unwrap().to_string());
    assert_eq!(oldest_read[2..], ["21.08", "22.05", "23.02", "23.02", "23.11", "24.05", "24.11"]);
}

#[test]
fn an_upgrade_goes_from_the_database_to_the_workers_and_keeps_the_old_programs() {
    let head = running(GB200, "version=slurm-wlm 23.11.4");
    let plan = first_plan(&fleet(&[&head, GB200], "slurm: {version: 25.05.9, accounting: true}").unwrap());
    let (mut schedule, mut order) = (Schedule::new(&plan), Vec::new());
    // The worker goes first wherever it can.
    while let Some(next) = [1, 0].into_iter().find_map(|node| schedule.batch(NodeName(node)).first().copied()) {
        schedule.succeed(next);
        order.push(format!("{} {}", plan.steps[next].node.0, plan.steps[next].resource));
    }
    let steps =
        ["0 command:slurm-package", "0 command:slurm-programs", "0 unit:slurmdbd.service", "0 unit:slurmctld.service"];
    let steps =
        steps.into_iter().chain(["1 command:slurm-programs", "1 file:/etc/slurm/slurm.conf", "1 unit:slurmd.service"]);
    assert!(steps.map(|step| order.iter().position(|done| done == step).unwrap()).is_sorted(), "{order:#?}");
    let install = plan.changes().into_iter().find(|change| change.resource == "packages").unwrap();
    has(&install.detail, &["slurmd"]);
}

#[test]
fn a_bundle_holds_the_build_and_an_older_one_its_distributions_slurm() {
    let file = "version: 1\nname: train\ntarget: {ssh: {hosts: a}}\nstack: slurm";
    let cluster = spec::parse("", file.as_bytes()).unwrap();
    let (packages, artifacts) = bundle::needs(&cluster, Os::Ubuntu2204, "x86_64").unwrap();
    let labels = Vec::from_iter(artifacts.iter().map(|artifact| artifact.label()));
    assert_eq!(
        labels,
        ["py-spy 0.4.4 for x86_64", "uv 0.13.15 for x86_64", "Slurm 25.11.8 for ubuntu-22.04 on x86_64"]
    );
    assert!(packages.contains("libpmix2") && packages.contains("python3") && !packages.contains("slurmd"));
    let mut fleet = fleet(&[H100], "").unwrap();
    fleet.cluster.slurm.bundled = Manifest { packages: ["slurmd".into()].into(), ..Manifest::default() }.slurm();
    assert!(first_plan(&fleet).steps.iter().all(|step| step.resource != "command:slurm-package"));
}

#[test]
fn a_version_is_written_whole() {
    for (settings, words) in
        [("version: 25.11", "25.11.8"), ("version: 20.11.9", "all three"), ("sha256: abc", "slurm.version")]
    {
        let file =
            format!("version: 1\nname: train\ntarget: {{ssh: {{hosts: a}}}}\nstack: slurm\nslurm: {{{settings}}}");
        has(&spec::parse("", file.as_bytes()).unwrap_err().to_string(), &[words]);
    }
}

#[test]
fn a_bundle_from_before_rsync_is_not_asked_for_it() {
    let mut cluster = spec::parse("", b"version: 1\nname: lab\ntarget: {ssh: {hosts: a}}").unwrap();
    let needs_rsync =
        |cluster: &spec::Cluster| bundle::needs(cluster, Os::Debian12, "x86_64").unwrap().0.contains("rsync");
    assert!(needs_rsync(&cluster));
    cluster.not_bundled = Manifest::default().lacks();
    assert!(!needs_rsync(&cluster));
}
