//! Which Kubernetes cluster a saved name means. Contexts are often named alike, so its server tells.

use std::path::Path;

use inspan_core::spec::Target;
use inspan_core::{Code, digest};

use super::{OnKubernetes, Source, kubeconfig};
use crate::{Definition, Error, Result, Store, local};

/// The files in a cluster's local state that have the context and the server of its last `up`.
const CONTEXT: &str = "context";
const SERVER: &str = "server";
pub const ELSEWHERE: &str = "with another target, context or namespace";

/// With its authority, since tunnels give many clusters one address.
async fn server(source: &Source) -> Result<String> {
    let settings = kubeconfig::settings(kubeconfig::read(source)?).await?;
    Ok(format!("{} {}", settings.cluster_url, digest::of(settings.root_cert.unwrap_or_default().concat())))
}

/// `source` has its context filled in, and `state` is the folder of the local state.
pub async fn remember(source: &Source, state: &Path) -> Result<()> {
    local::write_whole(&state.join(CONTEXT), source.context.as_deref().unwrap_or_default().as_bytes())?;
    Ok(local::write_whole(&state.join(SERVER), server(source).await?.as_bytes())?)
}

impl OnKubernetes<'_> {
    /// How this file reaches the cluster of `earlier`. `None` if it means another.
    pub(super) async fn way_to(&self, earlier: &Definition, state: &Path) -> Result<Option<Source>> {
        let then = match (&earlier.cluster.target, &self.definition.cluster.target) {
            (Target::Kubernetes(then), Target::Kubernetes(_)) => OnKubernetes::existing(earlier, then),
            (then, now) => return Ok((then.kind() == now.kind()).then(|| self.source.clone())),
        };
        if then.settings.namespace != self.settings.namespace {
            return Ok(None);
        }
        let saved = |file| std::fs::read_to_string(state.join(file)).ok();
        let then = then.source.or_context(saved(CONTEXT));
        // `kubectl config use-context` must not move a cluster.
        let now = self.source.clone().or_context(then.context.clone());
        // Older state names no server. If its kubeconfig has gone too, only the context is left to go by.
        let Some(wanted) = saved(SERVER).or(server(&then).await.ok()) else {
            return Ok((now.context == then.context).then_some(now));
        };
        if server(&now).await.is_ok_and(|found| found == wanted) {
            return Ok(Some(now));
        }
        Ok((server(&self.source).await? == wanted).then(|| self.source.clone()))
    }

    /// The source to use. A bare name never leads to a namesake in another cluster.
    pub(super) async fn pinned_source(&self, store: &Store) -> Result<Source> {
        let is_named = self.definition.remembered;
        let Some(saved) = store.load_live()? else {
            let context = std::fs::read_to_string(store.path(CONTEXT)).ok();
            return Ok(self.source.clone().or_context(context.filter(|_| is_named)));
        };
        let way = self.way_to(&saved.definition()?, &store.path("")).await?;
        way.or_else(|| (!is_named).then(|| self.source.clone())).ok_or_else(|| self.moved(store))
    }

    fn moved(&self, store: &Store) -> Error {
        let (name, server) = (&self.definition.cluster.name, store.path(SERVER));
        let fix = format!("choose another name, or run `inspan down {name}` with its kubeconfig first");
        let fix = format!("{fix}; if only its server has changed, delete {}", server.display());
        Error::new(Code::NameTaken, format!("a cluster called `{name}` is up, {ELSEWHERE}"), fix)
    }
}
