//! Finding a cluster in the user's kubeconfig, which is only ever read.

use std::path::{Path, PathBuf};

use inspan_core::objects::to_yaml;
use inspan_core::{Code, Problem, nearest};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::at;
use crate::{Error, Result, Store, local};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Source {
    /// `None` means `KUBECONFIG`, or else `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Source {
    pub(super) fn or_context(self, context: Option<String>) -> Self {
        Self { context: self.context.or(context), ..self }
    }
}

/// The file's contents, with the chosen context as its current one.
pub(super) fn read(source: &Source) -> Result<Kubeconfig> {
    let read = source.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let mut config = read.map_err(|error| {
        // A parser's complaint quotes the file, and so may quote a key.
        let why = match error {
            KubeconfigError::Parse(_) => "it is not one".to_owned(),
            other => other.to_string(),
        };
        let fix = "set `target.kubernetes.kubeconfig`, or KUBECONFIG";
        Error::usage(format!("the kubeconfig cannot be read: {why}"), fix)
    })?;
    let wanted = source.context.clone().or(config.current_context.clone()).unwrap_or_default();
    let names: Vec<&str> = config.contexts.iter().map(|context| context.name.as_str()).collect();
    if !names.contains(&wanted.as_str()) {
        let fix = match nearest(&wanted, names.iter().copied()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("set `target.kubernetes.context` to one of these: {}", names.join(", ")),
        };
        let which = if wanted.is_empty() { "current context".to_owned() } else { format!("context `{wanted}`") };
        return Err(Error::usage(format!("the kubeconfig has no {which}"), fix));
    }
    config.current_context = Some(wanted);
    Ok(config)
}

pub(super) async fn settings(config: Kubeconfig) -> Result<kube::Config, Problem> {
    let settings = kube::Config::from_custom_kubeconfig(config, &KubeConfigOptions::default()).await;
    settings.map_err(|error| {
        let cause = format!("the kubeconfig cannot be used: {error}");
        Problem::new(Code::Unreadable, cause, "check it with `kubectl get nodes`")
    })
}

/// Only the cluster's own context, with its namespace.
pub(super) fn excerpt(source: &Source, namespace: &str) -> Result<String> {
    let mut config = read(source)?;
    config.contexts.retain(|context| Some(&context.name) == config.current_context.as_ref());
    if let Some(context) = config.contexts.first_mut().and_then(|named| named.context.as_mut()) {
        context.namespace = Some(namespace.to_owned());
        config.clusters.retain(|cluster| cluster.name == context.cluster);
        config.auth_infos.retain(|user| Some(&user.name) == context.user.as_ref());
    }
    Ok(to_yaml(&json!(config)))
}

/// Writes it where only this user can read it: to `path`, or else beside the cluster's local state.
pub fn save(cluster: &str, text: &str, path: Option<&Path>) -> Result<PathBuf> {
    let path = match path {
        Some(path) => std::path::absolute(path).map_err(at(path))?,
        None => Store::of(cluster)?.path("kubeconfig.yaml"),
    };
    let first = |text: &str| text.lines().next().map(str::to_owned);
    let text = format!("# Written by inspan, for the cluster {cluster}.\n{text}");
    // The file might be the user's only kubeconfig, with other clusters in it.
    if std::fs::read(&path).is_ok_and(|old| !old.is_empty() && first(&String::from_utf8_lossy(&old)) != first(&text)) {
        return Err(Error::usage(format!("{} exists, and is not this cluster's", path.display()), "choose another -o"));
    }
    local::write_whole(&path, text.as_bytes())?;
    Ok(path)
}
