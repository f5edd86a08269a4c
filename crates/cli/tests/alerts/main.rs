//! The rules and the dashboard that `render` writes, and what Prometheus's own `promtool` makes of them.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use inspan_core::objects::{entries, from_mapping, list, text, to_yaml};
use inspan_test_support::{Run, User, has, repository, scratch};
use inspan_testbed::Tools;
use serde_json::{Value, json};

const MONITORING: &str = "monitoring: {idle_minutes: 5}";

fn render(user: &User, file: &str) -> Run {
    user.write("c.yaml", format!("version: 1\n{file}\n"));
    user.inspan(&["render", "c.yaml", "-o", "."])
}

fn read(user: &User, path: &str) -> Value {
    from_mapping(&std::fs::read_to_string(user.path(path)).unwrap()).unwrap()
}

/// Leaves `rules.yaml`, and gives the dashboard.
fn on_machines(user: &User) -> Value {
    let written = render(user, &format!("name: lab\ntarget: {{ssh: {{hosts: [a.invalid]}}}}\n{MONITORING}")).ok();
    assert_eq!(written, "./rules.yaml\n./dashboard.json\n");
    serde_json::from_slice(&std::fs::read(user.path("dashboard.json")).unwrap()).unwrap()
}

/// Leaves the rules as `NAMESPACE-NAME.yaml`, and gives the dashboard.
fn on_kubernetes(user: &User, namespace: &str, name: &str, stack: &str) -> Value {
    let file =
        format!("name: {name}\ntarget: {{kubernetes: {{namespace: {namespace}}}}}\nstack: {stack}\n{MONITORING}");
    let written = render(user, &file).ok();
    let object = |kind: &str| read(user, written.lines().find(|path| path.contains(kind)).unwrap());
    user.write(&format!("{namespace}-{name}.yaml"), to_yaml(&object("prometheusrule")["spec"]));
    serde_json::from_str(text(entries(&object("configmap")["data"]).next().unwrap().1)).unwrap()
}

fn promtool(user: &User, tests: &str) {
    user.write("tests.yaml", tests);
    let mut command = Command::new(Tools::promtool(scratch("testbed")));
    has(&Run::of(command.args(["test", "rules"]).arg(user.path("tests.yaml"))).ok(), &["SUCCESS"]);
}

#[test]
fn machines_are_rendered_only_with_monitoring_or_slurm() {
    let user = User::new();
    let both = render(&user, &format!("name: lab\ntarget: {{sandbox: {{}}}}\nstack: slurm\n{MONITORING}"));
    assert_eq!(both.ok(), "./ray.sub\n./rules.yaml\n./dashboard.json\n");
    render(&user, "name: lab\ntarget: {sandbox: {}}\nstack: ray").exits(2).says(&["`monitoring`"]);
    let labelled = "name: lab\ntarget: {sandbox: {}}\nmonitoring: {rule_labels: {release: a}}";
    render(&user, labelled).exits(2).says(&["c.yaml:4:", "Prometheus operator"]);

    assert_eq!(on_machines(&user)["templating"]["list"][0]["type"], "datasource");
    let rules = read(&user, "rules.yaml");
    let alerts: Vec<&Value> =
        list(&rules["groups"][0]["rules"]).iter().filter(|rule| rule["alert"].is_string()).collect();
    let page = std::fs::read_to_string(inspan_test_support::repository("docs/alerts.md")).unwrap();
    assert_eq!(alerts.len(), 9);
    for alert in alerts {
        has(&page, &[&format!("| `{}` | {} |", text(&alert["alert"]), text(&alert["labels"]["severity"]))]);
        assert!(
            alert["annotations"]["summary"].is_string() && text(&alert["annotations"]["fix"]).starts_with("inspan ")
        );
    }
}

#[test]
fn a_rendered_rule_has_the_files_labels_and_no_heartbeat() {
    let (user, file) = (User::new(), "name: lab\ntarget: {kubernetes: {}}");
    assert!(!render(&user, file).ok().contains("prometheusrule"));
    render(&user, &format!("{file}\nmonitoring: {{rule_labels: {{release: a b}}}}")).exits(2).says(&["not the value"]);
    render(&user, &format!("{file}\nmonitoring: {{rule_labels: {{release: kps}}}}")).ok();
    let rule = read(&user, "02-prometheusrule-inspan-lab.yaml");
    assert_eq!(rule["metadata"]["labels"]["release"], "kps");
    assert!(!rule.to_string().contains("Heartbeat"));
    assert_eq!(read(&user, "03-configmap-inspan-lab.dashboard.yaml")["metadata"]["labels"]["grafana_dashboard"], "1");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn each_alert_fires_once_and_ends_on_machines() {
    let user = User::new();
    on_machines(&user);
    promtool(&user, include_str!("machines.yaml"));
}

#[test]
#[ignore = "run by scripts/test --all"]
fn clusters_that_share_a_prometheus_each_get_their_own_alerts() {
    let user = User::new();
    for (namespace, name, stack) in
        [("team", "jobs", "none"), ("team", "ray", "ray"), ("team", "slurm", "slurm"), ("other", "jobs", "none")]
    {
        on_kubernetes(&user, namespace, name, stack);
    }
    promtool(&user, include_str!("kubernetes.yaml"));
}

#[test]
#[ignore = "run by scripts/test --all"]
fn every_query_of_the_dashboard_finds_something() {
    let (user, series) = (User::new(), from_mapping(include_str!("dashboard.yaml")).unwrap());
    let with_node =
        serde_json::from_str(&series["both"].to_string().replace("{instance", r#"{node=\"n\", instance"#)).unwrap();
    for (dashboard, rules, input) in [
        (on_machines(&user), "rules.yaml", [&series["machines"], &with_node]),
        (on_kubernetes(&user, "team", "jobs", "none"), "team-jobs.yaml", [&series["kubernetes"], &series["both"]]),
    ] {
        let drawn = list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"]));
        let offered = list(&dashboard["templating"]["list"])
            .iter()
            .filter_map(|variable| Some(text(&variable["query"]).strip_prefix("label_values(")?.rsplit_once(',')?.0));
        let finds = |query: &str| {
            // As Grafana fills them in.
            let values =
                [("$node", ".*"), ("$user", ".*"), ("$job", ".*"), ("$__range", "1h"), ("$__rate_interval", "1m")];
            let query = values.iter().fold(query.to_owned(), |query, (name, value)| query.replace(name, value));
            json!({ "expr": format!("group({query})"), "eval_time": "10m", "exp_samples": [{ "labels": "{}", "value": 1 }] })
        };
        let queries: Vec<Value> = drawn.map(|target| text(&target["expr"])).chain(offered).map(finds).collect();
        assert!(queries.len() > 30, "{queries:?}");
        let test = json!({ "interval": "15s", "input_series": input.map(list).concat(), "promql_expr_test": queries });
        promtool(&user, &json!({ "rule_files": [rules], "evaluation_interval": "15s", "tests": [test] }).to_string());
    }
}

#[test]
fn the_heads_collector_counts_gpu_time_and_diagnoses() {
    let user = User::new();
    user.write("table.json", inspan_diagnose::known_failures());
    let mut python = Command::new("python3");
    python.args(["-B", "-c", include_str!("collector.py")]).arg(user.path("table.json"));
    let modules = repository("crates/core/src/machines/stacks/monitoring/collector");
    Run::of(python.env("PYTHONPATH", modules)).exits(0).says(&["Ran 8 tests"]);
}
