//! Which series are a cluster's, and the templates that ask for them.

use serde_json::{Value, json};

use crate::objects::{from_mapping, merge};
use crate::spec::monitoring::Settings;
use crate::template::render;
use crate::{Code, Problem};

pub(crate) struct Scope<'a> {
    pub cluster: &'a str,
    /// On Kubernetes, where one Prometheus serves several clusters.
    pub namespace: Option<&'a str>,
}

/// What `render` writes for machines, as pairs of a path and a text.
pub fn files(cluster: &str, settings: &Settings) -> Result<[(&'static str, String); 2], Problem> {
    Ok([("rules.yaml", super::rules(settings)?), ("dashboard.json", Scope { cluster, namespace: None }.dashboard()?)])
}

impl Scope<'_> {
    /// On every series and alert that the cluster's rules make.
    pub fn labels(&self) -> Value {
        self.namespace.map_or(json!({}), |namespace| json!({ "inspan_cluster": self.cluster, "namespace": namespace }))
    }

    /// A template gets `own`, a selector's braces, and `also`, which goes last inside other braces. `copied` comes before
    /// node exporter's names. Its double square brackets become the braces of Prometheus's and Grafana's own templates.
    pub fn fill(&self, template: &str, mut values: Value) -> Result<String, Problem> {
        let Self { cluster, namespace } = self;
        let matchers = namespace.map(|namespace| format!(r#"inspan_cluster="{cluster}", namespace="{namespace}""#));
        let [own, also, copied] =
            matchers.map(|all| [format!("{{{all}}}"), format!(", {all}"), "inspan:".to_owned()]).unwrap_or_default();
        merge(&mut values, &json!({ "cluster": cluster, "own": own, "also": also, "copied": copied }));
        values["on_kubernetes"] = json!(namespace.is_some());
        Ok(render(template, values)?.replace("[[", "{{").replace("]]", "}}"))
    }

    pub fn read(filled: &str) -> Result<Value, Problem> {
        from_mapping(filled)
            .ok_or_else(|| Problem::new(Code::LocalFailure, "a template gave no YAML", "report this as a bug"))
    }
}
