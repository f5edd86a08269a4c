//! A small pod that holds the shared volume for as long as one command needs it.

use inspan_core::kubernetes::storage::{self, HELPER};
use inspan_core::kubernetes::{Group, SHARED};
use inspan_core::objects::Reference;
use inspan_core::{Code, Problem};

use super::exec::PodExec;
use super::session::KubeSession;
use super::watch;
use crate::access::copy;
use crate::{Error, Result, local};

impl KubeSession {
    pub async fn with_helper<T>(&self, work: impl AsyncFnOnce(PodExec) -> Result<T>) -> Result<T> {
        let none =
            || Error::unsupported(format!("the cluster `{}` has no shared volume", self.name()), "give it a `volume`");
        let claim = storage::claim_name(self.name(), &self.settings).ok_or_else(none)?;
        if self.api.get(&Reference::new("v1", "PersistentVolumeClaim", self.namespace(), &claim)).await?.is_none() {
            let cause = format!("the namespace {} has no claim `{claim}`", self.namespace());
            return Err(Error::new(Code::NotUp, cause, "run `inspan up`"));
        }
        let name = format!("{}-volume-{}", self.name(), local::random_hex(3)?);
        let pod = self.api.apply(&storage::helper(self.name(), &self.settings, &name).body, false).await?;
        let groups = [Group::of_any(&name, format!("{HELPER}={name}"), 1)];
        let look = async || {
            let snapshot = watch::snapshot(&self.api, self.namespace(), &groups[0].selector).await?;
            let health = snapshot.judge(&groups);
            Ok(Some((snapshot, health)))
        };
        let exec = PodExec::to(&self.api, &pod, "helper");
        let all = async {
            let ready = watch::until_ready(&self.api, self.namespace(), &name, None, look).await;
            ready.map_err(|problem| {
                Problem::new(Code::PodFailed, problem.cause, "fix that; `helper_image` names the pod's image")
            })?;
            work(exec.clone()).await
        };
        let result = tokio::select! {
            result = all => result,
            _ = tokio::signal::ctrl_c() => Err(Error::new(Code::Cancelled, "it was interrupted", "run the command again")),
        };
        if result.is_err() {
            // Deleting the pod kills at once, which would cut a copy short. A pod that never ran has none.
            let settle = ["sh", "-c", copy::SETTLE, "inspan", SHARED];
            tokio::select! {
                _ = exec.output(&settle, tokio::io::empty()) => {}
                _ = tokio::signal::ctrl_c() => {}
            }
        }
        let removed = self.api.delete(&pod).await;
        result.and_then(|value| Ok(removed.map(|()| value)?))
    }
}
