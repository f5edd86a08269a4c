//! Looks at what a cluster has. What this user may not see is unknown, and no error.

use inspan_core::kubernetes::Node;
use inspan_core::kubernetes::monitoring::{self, Operator};
use inspan_core::kubernetes::plan::{Installed, is_ours};
use inspan_core::kubernetes::preflight::{self, Discovery, Permission};
use inspan_core::objects::{Item, Kind, Object, Reference};
use inspan_core::spec::kubernetes::{Pull, Volume};
use inspan_core::{Code, Problem, StackName};
use serde_json::{Value, json};

use super::api::{Answer, Api, if_allowed};
use super::session::{KubeSession, core};

/// As if they ran nothing.
pub async fn empty_nodes(api: &Api) -> Answer<Option<Vec<Node>>> {
    let nodes = if_allowed(api.list(&core("Node"), "", "", "").await)?;
    Ok(nodes.map(|nodes| nodes.iter().map(|node| Node::read(node, &[])).collect()))
}

impl KubeSession {
    async fn everywhere(&self, api_version: &str, kind: &str, fields: &str) -> Answer<Option<Vec<Value>>> {
        if_allowed(self.api.list(&Kind::new(api_version, kind), "", "", fields).await)
    }

    pub async fn discover(&self) -> Answer<Discovery> {
        let (version, nodes, pods, storage_classes, runtime_classes) = tokio::try_join!(
            self.api.call(self.api.client.apiserver_version()),
            self.everywhere("v1", "Node", ""),
            self.everywhere("v1", "Pod", "status.phase!=Succeeded,status.phase!=Failed"),
            self.everywhere("storage.k8s.io/v1", "StorageClass", ""),
            self.everywhere("node.k8s.io/v1", "RuntimeClass", ""),
        )?;
        // A job can wait for others' pods to end, and a cluster cannot.
        let counts = |pod: &&Value| {
            self.definition.cluster.stack != StackName::None
                && !(is_ours(pod, self.name()) && pod["metadata"]["namespace"] == self.namespace())
        };
        let others: Vec<&Value> = pods.iter().flatten().filter(counts).collect();
        let passing = self.settings.fabric.mtu.as_ref().and_then(|mtu| mtu.startup_taint.as_deref());
        let read = |node: &Value| {
            let mut node = Node::read(node, &others);
            passing.inspect(|key| node.forget_taint(key));
            node
        };
        Ok(Discovery {
            // Clouds write it as in "34+".
            minor_version: version.minor.trim_end_matches('+').parse().ok(),
            nodes: nodes.map(|nodes| nodes.iter().map(read).collect()),
            storage_classes,
            runtime_classes,
        })
    }

    pub async fn installed(&self, items: &[Item]) -> Answer<Installed> {
        let mut installed = Installed::default();
        let kinds: Vec<&Kind> = items.iter().filter_map(Item::addon).filter_map(|addon| addon.kinds.first()).collect();
        for kind in &kinds {
            installed.served.extend(self.api.serves(kind).await?.then(|| (*kind).clone()));
        }
        if !kinds.is_empty() {
            let found = tokio::try_join!(
                self.everywhere("apps/v1", "Deployment", ""),
                self.everywhere("apps/v1", "DaemonSet", "")
            )?;
            installed.programs = found.0.zip(found.1).map(|(deployments, sets)| [deployments, sets].concat());
        }
        Ok(installed)
    }

    pub async fn prometheus_operator(&self) -> Answer<Operator> {
        let rule = monitoring::rule_reference(self.name(), self.namespace());
        if !self.api.serves(&rule.kind).await? {
            return Ok(Operator::default());
        }
        let namespace = Object::namespace(self.namespace()).reference();
        Ok(Operator {
            is_there: true,
            servers: self.everywhere(&rule.kind.api_version, "Prometheus", "").await?,
            namespace: if_allowed(self.api.get(&namespace).await)?.flatten(),
            rule: if_allowed(self.api.get(&rule).await)?.flatten(),
        })
    }

    /// The claim and the pull secret that the file names, if the namespace lacks them.
    pub async fn lacking(&self) -> Answer<Vec<Problem>> {
        let mut named = Vec::new();
        if let Some(Volume::Existing(name)) = &self.settings.volume {
            named.push(("PersistentVolumeClaim", "claim", name, "volume.claim"));
        }
        if let Some(Pull::Existing(name)) = &self.settings.pull {
            named.push(("Secret", "Secret", name, "pull_secret"));
        }
        let mut problems = Vec::new();
        for (kind, word, name, setting) in named {
            let reference = Reference::new("v1", kind, self.namespace(), name);
            let is_supplied = |item: &Item| matches!(item, Item::Object(object) if object.reference() == reference);
            if !self.settings.extras.iter().any(is_supplied)
                && if_allowed(self.api.get(&reference).await)? == Some(None)
            {
                let cause = format!("the namespace {} has no {word} `{name}`", self.namespace());
                problems.push(Problem::preflight(cause, format!("make it first, or correct `{setting}`")));
            }
        }
        Ok(problems)
    }

    pub async fn denied(&self, to_change: &[&Item]) -> Answer<Option<Problem>> {
        let mut denied = Vec::new();
        for Permission { verb, group, resource: path, in_namespace } in preflight::permissions(to_change) {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            let namespace = if in_namespace { self.namespace() } else { "" };
            let attributes = json!({ "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace });
            if !self.api.may(attributes).await? {
                denied.push(if in_namespace {
                    format!("{verb} {path} in {namespace}")
                } else {
                    format!("{verb} {path}")
                });
            }
        }
        let addons: std::collections::BTreeSet<&str> =
            to_change.iter().filter_map(|item| Some(item.addon()?.name.as_str())).collect();
        let names = Vec::from_iter(addons).join(", ");
        let or = if names.is_empty() { names } else { format!(", or to install {names}") };
        let fix = format!("ask the cluster's administrator for those permissions{or}");
        Ok((!denied.is_empty())
            .then(|| Problem::new(Code::Denied, format!("this user may not {}", denied.join(", ")), fix)))
    }
}
