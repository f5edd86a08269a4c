//! The alerts and the dashboard, for a Prometheus operator that the cluster has.

use serde_json::{Map, Value, json};

use super::plan::is_ours;
use super::{Blueprint, storage};
use crate::monitoring::Scope;
use crate::objects::{Item, Kind, Object, Reference, entries, labels, list, merge, name, text};
use crate::spec::kubernetes::Settings;
use crate::{Choice, Cluster, Problem, StackName};

pub const NO_OPERATOR: &str = "the cluster has no Prometheus operator, so `monitoring` does nothing; install kube-prometheus-stack, then run `up` again";

/// What the cluster shows of it. Each part is `None` where there is none, or this user may not look.
#[derive(Debug, Default)]
pub struct Operator {
    pub is_there: bool,
    /// Every Prometheus.
    pub servers: Option<Vec<Value>>,
    pub namespace: Option<Value>,
    /// The cluster's own, from an earlier `up`.
    pub rule: Option<Value>,
}

type Labels = Map<String, Value>;

pub fn rule_kind() -> Kind {
    Kind::new("monitoring.coreos.com/v1", "PrometheusRule")
}

pub fn rule_reference(cluster: &str, namespace: &str) -> Reference {
    Reference { kind: rule_kind(), namespace: namespace.to_owned(), name: format!("inspan-{cluster}") }
}

pub fn add(
    blueprint: &mut Blueprint,
    cluster: &Cluster,
    settings: &Settings,
    operator: &Operator,
) -> Result<(), Problem> {
    let Some(monitoring) = &cluster.monitoring else { return Ok(()) };
    if !operator.is_there {
        blueprint.warnings.push(NO_OPERATOR.to_owned());
        return Ok(());
    }
    let (labels, warning) = operator.choose(&cluster.name, &settings.namespace, &json!(monitoring.rule_labels));
    blueprint.warnings.extend(warning);
    blueprint.items.extend(objects(cluster, settings, &labels)?.into_iter().map(Item::from));
    Ok(())
}

/// The rule has `selected` beneath the file's labels.
pub(super) fn objects(cluster: &Cluster, settings: &Settings, selected: &Labels) -> Result<Vec<Object>, Problem> {
    let Some(monitoring) = &cluster.monitoring else { return Ok(Vec::new()) };
    let (name, namespace) = (&cluster.name, &settings.namespace);
    let scope = Scope { cluster: name, namespace: Some(namespace) };
    // By default kube-state-metrics has no labels of pods, so they are known by their owners and names.
    let (owners, scheduler) = match cluster.stack {
        StackName::Slurm => (format!("{name}-slurm-(controller|worker-.+)"), format!("{name}-slurm-controller-[0-9]+")),
        _ => (name.clone(), format!("{name}-head(-[a-z0-9]+)?")),
    };
    let limits = &cluster.check.thresholds;
    let values = json!({
        "namespace": namespace, "stack": cluster.stack.word(), "owners": owners, "scheduler": scheduler,
        "claim": storage::claim_name(name, settings), "xids": limits.xid_fail, "ecc_uncorrectable": limits.ecc_uncorrectable,
    });
    let series = Scope::read(&scope.fill(include_str!("templates/series.yaml.j2"), values)?)?;
    let mut spec = Scope::read(&scope.alerts(monitoring, cluster.stack != StackName::None)?)?;
    // One group, since its rules are evaluated in order.
    let mut rules = [list(&series["rules"]), list(&spec["groups"][0]["rules"])].concat();
    rules.iter_mut().for_each(|rule| merge(&mut rule["labels"], &scope.labels()));
    spec["groups"][0]["rules"] = json!(rules);

    let mut rule = json!({ "metadata": { "labels": selected }, "spec": spec });
    merge(&mut rule["metadata"]["labels"], &json!(monitoring.rule_labels));
    let dashboard = json!({
        "metadata": { "labels": { "grafana_dashboard": "1" } },
        // Grafana's sidecar puts those of all namespaces in one folder.
        "data": { format!("inspan.{namespace}.{name}.json"): scope.dashboard()? },
    });
    let config_map = Reference::new("v1", "ConfigMap", namespace, &format!("inspan-{name}.dashboard"));
    let objects = [Object::new(&rule_reference(name, namespace), rule), Object::new(&config_map, dashboard)];
    Ok(objects.map(|object| object.owned_by(name)).into())
}

impl Operator {
    /// The labels with which some Prometheus takes the rule, and a warning if none is known to.
    fn choose(&self, cluster: &str, namespace: &str, written: &Value) -> (Labels, Option<String>) {
        let Some(servers) = &self.servers else {
            // One who may not look must not undo what another found.
            let earlier = self.rule.as_ref().filter(|rule| is_ours(rule, cluster) && entries(written).next().is_none());
            let warning = "this user may not list Prometheus objects, so the rule may lack the labels that they select; \
                           set them in `monitoring.rule_labels`, as in {release: kube-prometheus-stack}";
            let labels = earlier.and_then(|rule| rule["metadata"]["labels"].as_object()).cloned().unwrap_or_default();
            return (labels, entries(written).next().is_none().then(|| warning.to_owned()));
        };
        let mut of_namespace = self.namespace.as_ref().map_or(labels(cluster), |it| it["metadata"]["labels"].clone());
        of_namespace["kubernetes.io/metadata.name"] = json!(namespace);
        let looks_here = |server: &&Value| match &server["spec"]["ruleNamespaceSelector"] {
            Value::Null => server["metadata"]["namespace"] == namespace,
            selector => selects(selector, &of_namespace),
        };
        let lacking = |server: &Value| {
            let (selector, mut fixed) = (&server["spec"]["ruleSelector"], written.clone());
            merge(&mut fixed, &labels(cluster));
            let mut more = wanted(selector);
            more.retain(|key, _| fixed[key].is_null());
            merge(&mut fixed, &json!(more));
            (!selector.is_null() && selects(selector, &fixed)).then_some(more)
        };
        // The file's labels choose among several.
        if let Some(more) = servers.iter().filter(looks_here).filter_map(lacking).min_by_key(Map::len) {
            return (more, None);
        }
        let warning = match servers.first() {
            None => "the operator runs no Prometheus yet, so nothing reads the alerts; run `up` again once it does"
                .to_owned(),
            Some(server) => format!(
                "no Prometheus takes the alerts from the namespace {namespace}; see `ruleNamespaceSelector` and \
                 `ruleSelector` in `kubectl get prometheus {} --namespace {} -o yaml`",
                name(server),
                text(&server["metadata"]["namespace"]),
            ),
        };
        // The namespace may get its label later.
        (servers.iter().find_map(lacking).unwrap_or_default(), Some(warning))
    }
}

/// The fewest labels that a selector asks for.
fn wanted(selector: &Value) -> Labels {
    let of_term = |term: &Value| {
        let value = match text(&term["operator"]) {
            "In" => term["values"].get(0)?.clone(),
            "Exists" => json!("inspan"),
            _ => return None,
        };
        Some((text(&term["key"]).to_owned(), value))
    };
    let stated = entries(&selector["matchLabels"]).map(|(key, value)| (key.clone(), value.clone()));
    list(&selector["matchExpressions"]).iter().filter_map(of_term).chain(stated).collect()
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |term: &Value| {
        let value = &labels[text(&term["key"])];
        match text(&term["operator"]) {
            "In" => list(&term["values"]).contains(value),
            "NotIn" => !list(&term["values"]).contains(value),
            "Exists" => !value.is_null(),
            "DoesNotExist" => value.is_null(),
            _ => false,
        }
    };
    entries(&selector["matchLabels"]).all(|(key, value)| labels[key] == *value)
        && list(&selector["matchExpressions"]).iter().all(holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The labels that are added, and whether there is a warning.
    fn chosen(specs: &[Value], written: Value) -> (Value, bool) {
        let server = |spec| json!({ "metadata": { "name": "main", "namespace": "monitoring" }, "spec": spec });
        let operator = Operator { servers: Some(specs.iter().map(server).collect()), ..Operator::default() };
        let (labels, warning) = operator.choose("train", "team", &written);
        (json!(labels), warning.is_some())
    }

    fn anywhere(selector: Value) -> Value {
        json!({ "ruleNamespaceSelector": {}, "ruleSelector": selector })
    }

    fn of_release(release: &str) -> Value {
        anywhere(json!({ "matchLabels": { "release": release } }))
    }

    #[test]
    fn the_rule_gets_the_labels_that_a_prometheus_selects() {
        assert_eq!(chosen(&[anywhere(json!({}))], json!({})), (json!({}), false));
        assert_eq!(chosen(&[anywhere(Value::Null), of_release("a")], json!({})), (json!({ "release": "a" }), false));
        assert_eq!(chosen(&[of_release("a"), of_release("b")], json!({ "release": "b" })), (json!({}), false));
        let terms = json!({ "matchExpressions": [
            { "key": "role", "operator": "In", "values": ["alerts", "rules"] },
            { "key": "team", "operator": "Exists" },
            { "key": "tier", "operator": "NotIn", "values": ["test"] },
            { "key": "off", "operator": "DoesNotExist" },
        ] });
        let terms = [anywhere(terms)];
        assert_eq!(chosen(&terms, json!({})), (json!({ "role": "alerts", "team": "inspan" }), false));
        assert_eq!(chosen(&terms, json!({ "role": "rules", "team": "ml" })), (json!({}), false));
        for refused in [json!({ "role": "other" }), json!({ "tier": "test" }), json!({ "off": "" })] {
            assert!(chosen(&terms, refused).1);
        }
    }

    #[test]
    fn a_rule_that_no_prometheus_would_take_gets_a_warning() {
        let from = |namespaces: Value| {
            chosen(&[json!({ "ruleNamespaceSelector": namespaces, "ruleSelector": {} })], json!({})).1
        };
        assert!(from(Value::Null) && from(json!({ "matchLabels": { "monitored": "true" } })));
        assert!(!from(json!({ "matchLabels": { "kubernetes.io/metadata.name": "team" } })));
        assert!(chosen(&[], json!({})).1 && chosen(&[anywhere(Value::Null)], json!({})).1);
        assert!(chosen(&[anywhere(json!({ "matchLabels": { "app.kubernetes.io/managed-by": "Helm" } }))], json!({})).1);
    }
}
