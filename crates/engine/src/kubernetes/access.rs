//! Shells, commands and copies in a cluster's pods. The shared volume is in reach even while none of them runs.

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use inspan_core::jobs::command_line;
use inspan_core::kubernetes::SHARED;
use inspan_core::kubernetes::health::{PodSnapshot, node_name};
use inspan_core::objects::{name, text};
use inspan_core::spec::MAX_NODES;
use inspan_core::{StackName, hostlist, join};
use serde_json::Value;
use tokio::process::Command;

use super::exec::{AT_ONCE, PodExec};
use super::session::KubeSession;
use crate::access::{Access, Far, Moved, Ran, Transfer, select};
use crate::{Error, Result};

pub struct Pods {
    pub session: KubeSession,
    /// `None` keeps to the helper.
    pub snapshot: Option<PodSnapshot>,
}

impl Pods {
    fn login_pod(&self) -> Option<PodExec> {
        self.session.login_pod_in(self.snapshot.as_ref()?)
    }

    /// The pods that work, by their own names or their nodes'. All, without a list.
    fn select(&self, list: Option<&str>) -> Result<Vec<(String, PodExec)>> {
        let record = self.session.live().filter(|record| !record.groups.is_empty());
        let (record, snapshot) = record.zip(self.snapshot.as_ref()).ok_or_else(|| self.session.no_login_pod())?;
        let mut pods = snapshot.workers(&record.groups);
        if let Some(list) = list {
            let aliases = |(pod, _): &(&Value, _)| {
                [node_name(pod), name(pod), text(&pod["spec"]["nodeName"])].map(String::from).into()
            };
            pods = select(
                &format!("the cluster `{}`", self.session.name()),
                pods,
                &hostlist::expand(list, MAX_NODES)?,
                aliases,
            )?;
        }
        if pods.is_empty() {
            return Err(self.session.no_login_pod().into());
        }
        let reach = |(pod, container)| (node_name(pod).to_owned(), PodExec::to(&self.session.api, pod, container));
        Ok(pods.into_iter().map(reach).collect())
    }

    fn one(&self, node: &str) -> Result<PodExec> {
        match <[_; 1]>::try_from(self.select(Some(node))?) {
            Ok([(_, exec)]) => Ok(exec),
            Err(_) => Err(Error::usage("--node takes one node", "use `inspan exec -w NODES -- CMD` for several")),
        }
    }
}

#[async_trait(?Send)]
impl Access for Pods {
    async fn ssh(&self, node: Option<&str>, words: &[String], terminal: bool) -> Result<u8> {
        // Not a login shell, which would drop the path that the image has set.
        let line = command_line(words);
        let term = format!("TERM={}", std::env::var("TERM").unwrap_or_else(|_| "xterm".to_owned()));
        let words = ["env", &term, "bash", "-c", &line];
        let words = &words[if terminal { 0 } else { 2 }..if line.is_empty() { 3 } else { 5 }];
        let attach = async |exec: PodExec| Ok(exec.attach(words, terminal).await?);
        match node {
            Some(node) => attach(self.one(node)?).await,
            None if self.snapshot.is_none() => self.session.with_helper(attach).await,
            None => attach(self.login_pod().ok_or_else(|| self.session.no_login_pod())?).await,
        }
    }

    async fn exec(&self, list: Option<&str>, words: &[String]) -> Result<Vec<Ran>> {
        let line = command_line(words);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let runs = stream::iter(self.select(list)?).map(async |(node, exec)| {
            match exec.output(&["bash", "-c", &line], tokio::io::empty()).await {
                Ok(ended) => {
                    Ran { node, exit_code: ended.code.into(), stdout: text(&ended.stdout), stderr: text(&ended.stderr) }
                }
                Err(problem) => Ran { node, exit_code: 255, stdout: String::new(), stderr: problem.cause },
            }
        });
        Ok(runs.buffered(AT_ONCE).collect().await)
    }

    /// A relative path starts in the shared volume, where there is one.
    async fn transfer(&self, node: Option<&str>, transfer: &Transfer<'_>) -> Result<Moved> {
        let (start, path) = (self.session.settings.volume.is_some().then_some(SHARED), transfer.remote);
        let is_shared = !path.starts_with('/') || format!("{path}/").starts_with(&format!("{SHARED}/"));
        let work = async |exec: PodExec| transfer.through(Far { start, ..Far::by(&|line| exec.command(line)) }).await;
        match (node, self.login_pod()) {
            (Some(node), _) => work(self.one(node)?).await,
            (None, Some(login_pod)) => work(login_pod).await,
            (None, None) if start.is_some() && is_shared => self.session.with_helper(work).await,
            (None, None) => Err(self.session.no_login_pod().into()),
        }
    }

    async fn beside(&self, _job: &str, node: &str, words: &[String]) -> Result<Command> {
        let pod = match self.session.stack() {
            // Every driver runs on the head.
            StackName::Ray => self.login_pod().ok_or_else(|| self.session.no_login_pod())?,
            _ => self.one(node)?,
        };
        Ok(pod.command(&format!("exec {}", join(words))))
    }

    async fn ssh_config(&self) -> Result<String> {
        Err(Error::unsupported("pods are not reached by SSH", "use `inspan ssh`, or `inspan kubeconfig` for kubectl"))
    }
}
