//! The rule and the dashboard for a Prometheus operator, on a real API server.

use inspan_test_support::bed::{fixture, gpu_node, names, tools};
use inspan_test_support::{Cluster, FILE, Run, has};
use inspan_testbed::LightBed;
use serde_json::json;

const PROMETHEUS: &str = "{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: main, namespace: default}, \
    spec: {ruleNamespaceSelector: {}, ruleSelector: {matchLabels: {release: kps}}}}";

#[test]
#[ignore = "run by scripts/test --all"]
fn an_operator_that_is_there_gets_the_rule_and_the_dashboard() {
    let bed = LightBed::start(&tools());
    bed.add_nodes([gpu_node("gpu-0", 8)]);
    let cluster = Cluster::at(&bed, "train");
    let dashboards = || bed.get(&["configmaps", "-A", "-l", "grafana_dashboard"]);
    let release =
        || bed.get(&["prometheusrule", "inspan-train", "-n", "train"])["metadata"]["labels"]["release"].take();
    cluster.describe("", "monitoring: {}");
    cluster.up(&[]).exits(0).says(&["no Prometheus operator"]);
    installed_from_files(&bed).exits(0).says(&["no Prometheus operator"]);
    assert_eq!(names(&dashboards()), [""; 0]);

    bed.load_crds(fixture("prometheus-operator.yaml"));
    cluster.plan().exits(0).says(&["runs no Prometheus"]);
    bed.apply(PROMETHEUS);
    assert_eq!(
        cluster.changes(),
        ["train create prometheusrule:inspan-train", "train create configmap:inspan-train.dashboard"]
    );
    assert!(!cluster.up(&[]).exits(0).stderr.contains("warning"));
    assert_eq!((release(), names(&dashboards())), (json!("kps"), vec!["inspan-train.dashboard"]));
    assert_eq!(cluster.changes(), [""; 0]);

    let rules = json!([{ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] }]);
    let member = Cluster::at(&bed, "train");
    let place = format!("kubeconfig: {:?}", bed.limited_kubeconfig("member", Some("train"), rules));
    member.describe(&place, "monitoring: {idle_minutes: 7}");
    has(&member.plan().ok(), &["update  prometheusrule:inspan-train", ">= 7 * 60"]);
    member.up(&[]).exits(0).says(&["monitoring.rule_labels"]);
    assert_eq!(release(), "kps", "one who may not see Prometheus keeps what was found");

    cluster.describe("", "");
    assert_eq!(
        cluster.changes(),
        ["train remove configmap:inspan-train.dashboard", "train remove prometheusrule:inspan-train"]
    );
    cluster.describe("", "monitoring: {rule_labels: {release: other}}");
    cluster.up(&[]).exits(0).says(&["no Prometheus takes the alerts"]);
    assert_eq!(release(), "other");
    cluster.down(&[]).exits(0);
    assert_eq!((names(&bed.get(&["prometheusrules", "-A"])), names(&dashboards())), (vec![], vec![]));

    installed_from_files(&bed).exits(0);
    assert_eq!(names(&bed.get(&["prometheusrules", "-A"])), ["inspan-files"]);
    assert_eq!(names(&dashboards()), ["inspan-files.dashboard"]);
}

fn installed_from_files(bed: &LightBed) -> Run {
    let cluster = Cluster::at(bed, "files");
    cluster.describe("", "monitoring: {}");
    cluster.user.inspan(&["render", FILE, "-o", "out"]).ok();
    let mut script = std::process::Command::new(cluster.user.path("out/install.sh"));
    Run::of(script.env_clear().env("HOME", bed.folder()).envs(bed.environment()))
}
