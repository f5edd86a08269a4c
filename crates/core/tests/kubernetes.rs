//! What is changed and deleted on Kubernetes, and how a cluster there is judged.
#![cfg(test)]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use inspan_core::jobs::queue::SlurmNode;
use inspan_core::kubernetes::blueprint::{self, Blueprint, Group};
use inspan_core::kubernetes::job;
use inspan_core::kubernetes::nodes::Node;
use inspan_core::kubernetes::plan::{self, is_litter};
use inspan_core::kubernetes::planner::{DryRun, KubePlan, Teardown};
use inspan_core::kubernetes::pod::TEMPLATE;
use inspan_core::kubernetes::preflight::Discovery;
use inspan_core::kubernetes::record::{Entry, Record};
use inspan_core::kubernetes::status::{Observed, count_gpus};
use inspan_core::objects::item::{Item, Kind, Object, Reference};
use inspan_core::spec::kubernetes::Settings;
use inspan_core::{Action, Change, Harm, State, Work, spec};
use serde_json::{Value, json};

fn object(kind: &str, name: &str) -> Object {
    Object::new(&Reference::new("v1", kind, if kind == "Namespace" { "" } else { "demo" }, name), json!({}))
}

fn entry(kind: &str, name: &str) -> Entry {
    Entry::of(&object(kind, name).into()).unwrap()
}

/// In the order of `up`, but with an operator that a later one added.
fn entries() -> Vec<Entry> {
    let operator = Entry {
        addon: Some("kuberay".into()),
        serves: vec![Kind::new("v1", "RayCluster")],
        ..entry("Deployment", "kuberay")
    };
    let claim = Entry { data: Some("the files".into()), ..entry("Claim", "shared") };
    vec![entry("Namespace", "demo"), claim, entry("RayCluster", "demo"), operator]
}

fn resources(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| change.resource.as_str()).collect()
}

fn down(users: &[&str], delete_data: bool, work: &Work) -> Teardown {
    let users: Vec<Value> = users.iter().map(|name| object("RayCluster", name).body).collect();
    Teardown::new("demo", "demo", plan::removal(&entries(), &users, delete_data), Vec::new(), work)
}

#[test]
fn down_removes_the_stack_then_data_then_operators_then_the_namespace() {
    let changes = down(&["demo"], true, &Work::Idle).preview.changes;
    assert_eq!(resources(&changes), ["raycluster:demo", "claim:shared", "deployment:kuberay", "namespace:demo"]);
    let harms: Vec<_> = changes.into_iter().map(|change| change.harm).collect();
    assert_eq!(harms, [None, Some(Harm::DeletesData("the files".into())), None, None]);
}

#[test]
fn data_and_an_operator_that_others_use_stay_and_keep_the_namespace() {
    let plan = down(&["demo"], false, &Work::Idle);
    assert_eq!(resources(&plan.preview.changes), ["raycluster:demo", "deployment:kuberay"]);
    assert!(plan.namespace.is_none() && plan.preview.warnings[0].contains("--delete-data"));
    let plan = down(&["demo", "theirs"], true, &Work::Idle);
    assert_eq!(resources(&plan.preview.changes), ["raycluster:demo", "claim:shared"]);
    assert_eq!(plan.preview.warnings, ["kuberay stays, since raycluster:theirs uses it"]);
}

#[test]
fn down_is_harm_while_work_runs_or_is_unknown() {
    let harm = |work| down(&[], false, &work).preview.changes.remove(0).harm;
    assert_eq!(harm(Work::of(["7".to_owned()])), Some(Harm::EndsWork(vec!["7".into()])));
    assert_eq!(harm(Work::Unknown("why".into())), Some(Harm::MayEndWork("why".into())));
}

#[test]
fn only_what_kubernetes_leaves_by_itself_is_litter() {
    let litter = [("Lease", "a"), ("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")];
    assert!(litter.iter().all(|(kind, name)| is_litter(&object(kind, name).body)));
    let theirs = [("Pod", "a"), ("ServiceAccount", "a"), ("ConfigMap", "a"), ("Secret", "default")];
    assert!(!theirs.iter().any(|(kind, name)| is_litter(&object(kind, name).body)));
}

#[test]
fn only_the_certificates_of_slinky_are_litter() {
    let of = |certificate: &str| {
        let mut secret = object("Secret", "a").body;
        secret["metadata"]["annotations"] = json!({ "cert-manager.io/certificate-name": certificate });
        is_litter(&secret)
    };
    assert_eq!([of("slurm-operator-webhook-ca"), of("website")], [true, false]);
}

#[test]
fn a_job_has_rdma_only_if_enough_nodes_do() {
    let node = |has: &str| {
        let metadata = json!({ "name": "a", "labels": { inspan_core::machines::stacks::k3s::RDMA: has } });
        Node::read(&json!({ "metadata": metadata, "status": { "allocatable": { "nvidia.com/gpu": "8" } } }), &[])
    };
    let (with, without) = (node("true"), node(""));
    let has = |count, gpus| job::with_rdma(&Settings::new("a", 3), &[&with, &with, &without], count, gpus).is_some();
    assert_eq!([has(2, 8), has(3, 8), has(1, 8), has(2, 0)], [true, false, false, false]);
}

#[test]
fn pods_end_when_they_are_too_many_stale_or_dropped() {
    let group = |count, stamp: &str| Group {
        works: true,
        stamp: Some(stamp.into()),
        ..Group::of_any("worker", "a=b".into(), count)
    };
    let pods = vec![json!({ "metadata": { "labels": { "a": "b" }, "annotations": { TEMPLATE: "old" } } }); 2];
    let ends = |new: &[Group]| plan::ends_pods(&[group(2, "old")], new, &pods);
    assert!(!ends(&[group(2, "old")]) && !ends(&[group(3, "old")]));
    assert!(ends(&[group(1, "old")]) && ends(&[group(2, "new")]) && ends(&[]));
}

#[test]
fn what_is_not_ours_is_borrowed_or_refused() {
    let tried = |kind, owner| DryRun::of_existing(&object(kind, "a").owned_by(owner).body, "demo");
    assert_eq!((tried("Secret", "demo"), tried("Namespace", "other")), (None, Some(DryRun::Borrowed)));
    assert!(matches!(tried("Secret", "other"), Some(DryRun::Refused(_))));
}

#[test]
fn up_prunes_first_and_needs_someone_to_bring_a_missing_kind() {
    let tried = |kind, dry_run: fn(Change) -> DryRun| {
        let object = object(kind, "demo");
        (Item::from(object.clone()), dry_run(plan::change(&object.reference(), Action::Create, "")))
    };
    let new =
        |tried| KubePlan::new("demo", &Settings::new("demo", 1), Blueprint::default(), &Discovery::default(), tried);
    assert!(new(vec![tried("RayCluster", DryRun::Early)]).1[0].cause.contains("does not know the kind"));

    let kinds = tried("CustomResourceDefinition", DryRun::Differs);
    let (mut plan, problems) =
        new(vec![tried("Namespace", |_| DryRun::Same), kinds, tried("RayCluster", DryRun::Early)]);
    let mut record = Record::new("ray");
    record.entries = vec![entry("Namespace", "demo"), entry("Secret", "dropped"), entry("RayCluster", "demo")];
    plan.prune(plan::removal(&plan.unwanted(&record), &[], false));
    plan.end_pods("demo", &Work::Unknown("why".into()));
    assert_eq!(
        resources(&plan.preview.changes),
        ["secret:dropped", "customresourcedefinition:demo", "raycluster:demo", "pods:demo"]
    );
    assert!(problems.is_empty() && plan.preview.changes[3].harm.is_some());
}

#[test]
fn a_cluster_is_ready_only_if_up_ended_well_and_its_nodes_are() {
    let cluster =
        inspan_core::spec::parse("", b"{version: 1, name: demo, target: {kubernetes: {}}, stack: none}").unwrap();
    let node =
        json!({ "metadata": { "name": "gpu-0" }, "status": { "conditions": [{ "type": "Ready", "status": "True" }] } });
    let observed = |wanted| Observed::of_nodes(&Settings::new("demo", wanted), &[Node::read(&node, &[])]);
    let judge = |observed: Observed, state| {
        let mut record = Record::new("none");
        record.state = state;
        observed.judge(&cluster, "demo", &record).state
    };
    for state in [State::Ready, State::Installing, State::Degraded] {
        assert_eq!(judge(observed(1), state), state);
        assert_eq!(judge(observed(2), state), State::Degraded);
    }
    assert_eq!(judge(Observed { is_starting: true, ..observed(1) }, State::Ready), State::Degraded);
    for (in_slurm, expected) in
        [("gpu-0|all|idle||", State::Ready), ("gpu-0|all|down||", State::Degraded), ("", State::Degraded)]
    {
        let mut observed = observed(1);
        observed.compare(&SlurmNode::parse(in_slurm));
        assert_eq!(judge(observed, State::Ready), expected, "{in_slurm}");
    }
}

#[test]
fn a_pod_gives_up_only_on_a_peer_that_has_an_address_and_never_started() {
    let folder = tempfile::tempdir().unwrap();
    let getent = folder.path().join("getent");
    std::fs::write(&getent, include_str!("fixtures/getent.sh")).unwrap();
    std::fs::set_permissions(&getent, PermissionsExt::from_mode(0o755)).unwrap();
    let passes = |all: u32, started: u32| {
        let mut probe = Command::new("sh");
        probe.args(["-c", include_str!("../src/kubernetes/job/peers.sh"), "inspan", "job", "3"]).arg(folder.path());
        probe.env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()));
        probe.env("ALL", all.to_string()).env("STARTED", started.to_string()).output().unwrap().status.success()
    };
    assert!(!passes(3, 2));
    assert!(passes(2, 2), "a peer that waits for a node, or has finished, has no address");
    assert!(passes(0, 0) && passes(3, 0), "DNS may fail");
    assert!(passes(3, 3) && passes(3, 2), "once all have started it never fails");
}

#[test]
fn gpus_that_are_unhealthy_are_not_taken_for_none() {
    let node =
        |allocatable| Node::read(&json!({"metadata": {"name": "a"}, "status": {"allocatable": allocatable}}), &[]);
    let refusal = |allocatable| job::check_gpus_answer(&[&node(allocatable)]).err().map(|problem| problem.fix);
    assert_eq!([refusal(json!({"cpu": "8"})), refusal(json!({"nvidia.com/gpu": "8"}))], [None, None]);
    assert!(refusal(json!({"nvidia.com/gpu": "0"})).unwrap().contains("--gpus-per-node 0"));
}

#[test]
fn a_job_tells_when_it_came_and_ended() {
    let done = json!({"type": "Complete", "status": "True", "lastTransitionTime": "1970-01-01T00:10:00Z"});
    let object = json!({"metadata": {"creationTimestamp": "1970-01-01T00:01:00Z"}, "status": {"conditions": [done]}});
    let job = job::judge(&object, &Default::default());
    assert_eq!((job.submitted, job.ended), (Some(60), Some(600)));
}

#[test]
fn nfs_is_mounted_without_setuid_or_devices() {
    let file =
        "version: 1\nname: a\ntarget: {kubernetes: {nodes: 1, volume: {nfs: '10.0.0.9:/a', mount_options: vers=3}}}";
    let cluster = spec::parse("", file.as_bytes()).unwrap();
    let spec::Target::Kubernetes(target) = &cluster.target else { unreachable!() };
    let items = blueprint::desired_objects(&cluster, &target.settings, &Default::default()).items;
    let options = items.iter().find_map(|item| match item {
        Item::Object(object) => object.body["spec"].get("mountOptions"),
        _ => None,
    });
    assert_eq!(options, Some(&json!(["nosuid", "nodev", "vers=3"])));
}

#[test]
fn a_cordoned_or_lost_node_has_gpus_but_none_free() {
    let node = |name: &str, ready: &str, is_cordoned: bool| {
        let status =
            json!({ "allocatable": { "nvidia.com/gpu": "8" }, "conditions": [{ "type": "Ready", "status": ready }] });
        let container = json!({ "resources": { "limits": { "nvidia.com/gpu": "3" } } });
        let pod = json!({ "spec": { "nodeName": "a", "containers": [container] } });
        Node::read(
            &json!({ "metadata": { "name": name }, "spec": { "unschedulable": is_cordoned }, "status": status }),
            &[&pod],
        )
    };
    let all = [node("a", "True", false), node("b", "True", true), node("c", "Unknown", false)];
    let counts = [true, false].map(|knows_pods| count_gpus(&Settings::new("demo", 1), &all, knows_pods));
    assert_eq!(counts.map(|count| (count.total, count.free)), [(24, Some(5)), (24, None)]);
}
