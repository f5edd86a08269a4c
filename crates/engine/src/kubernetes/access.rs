//! Shells, commands and copies in a cluster's pods. The shared volume is in reach even while none of them runs.

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use inspan_core::hostlist;
use inspan_core::jobs::command_line;
use inspan_core::kubernetes::SHARED;
use inspan_core::kubernetes::health::{Scene, node_name};
use inspan_core::objects::json::name;
use inspan_core::spec::MAX_NODES;
use serde_json::Value;

use super::link::Link;
use super::site::Site;
use crate::access::{Access, Ran, copy};
use crate::error::{Error, Result};

/// Each is a connection to the API server, which others use too.
const AT_ONCE: usize = 32;

pub struct Pods {
    site: Site,
    /// `None` keeps to the helper.
    scene: Option<Scene>,
}

impl Pods {
    pub async fn of(site: Site) -> Result<Self> {
        Ok(Self { scene: Some(site.scene().await?), site })
    }

    pub fn none(site: Site) -> Self {
        Self { site, scene: None }
    }

    fn entrance(&self) -> Option<Link> {
        self.site.entrance_in(self.scene.as_ref()?)
    }

    /// The pods that work, by their own names or their nodes'. All, without a list.
    fn select(&self, list: Option<&str>) -> Result<Vec<(String, Link)>> {
        let record = self.site.live().filter(|record| !record.groups.is_empty());
        let (record, scene) = record.zip(self.scene.as_ref()).ok_or_else(|| self.site.no_entrance())?;
        let groups = record.groups.iter().filter(|group| group.works);
        let mut pods: Vec<(&Value, &str)> = groups
            .flat_map(|group| scene.members(group).into_iter().map(|pod| (pod, group.container.as_str())))
            .collect();
        if let Some(list) = list {
            let names = hostlist::expand(list, MAX_NODES).map_err(Error::Usage)?;
            let is = |pod: &Value, own: &String| {
                node_name(pod) == own || name(pod) == own || pod["spec"]["nodeName"] == *own
            };
            let unknown = names.iter().find(|own| !pods.iter().any(|(pod, _)| is(pod, own)));
            if let Some(own) = unknown.map(String::as_str).or(names.is_empty().then_some("")) {
                let fix = format!("its nodes are {}", hostlist::fold(pods.iter().map(|(pod, _)| node_name(pod))));
                return Err(Error::usage(format!("the cluster `{}` has no node `{own}`", self.site.name()), fix));
            }
            pods.retain(|(pod, _)| names.iter().any(|own| is(pod, own)));
        }
        if pods.is_empty() {
            return Err(self.site.no_entrance().into());
        }
        Ok(pods
            .into_iter()
            .map(|(pod, container)| (node_name(pod).to_owned(), Link::to(&self.site.api, pod, container)))
            .collect())
    }

    fn one(&self, node: &str) -> Result<Link> {
        match <[_; 1]>::try_from(self.select(Some(node))?) {
            Ok([(_, link)]) => Ok(link),
            Err(_) => Err(Error::usage("--node takes one node", "use `inspan exec -w` for several")),
        }
    }

    /// A relative path starts in the shared volume, where there is one.
    async fn copy(
        &self,
        node: Option<&str>,
        path: &str,
        work: impl AsyncFnOnce(Link, String) -> Result<()>,
    ) -> Result<()> {
        let has_volume = self.site.settings.volume.is_some();
        let path = if has_volume && !path.starts_with('/') {
            format!("{SHARED}/{}", path.trim_start_matches('~'))
        } else {
            path.to_owned()
        };
        let is_shared = has_volume && format!("{path}/").starts_with(&format!("{SHARED}/"));
        match (node, self.entrance()) {
            (Some(node), _) => work(self.one(node)?, path).await,
            (None, Some(entrance)) => work(entrance, path).await,
            (None, None) if is_shared => self.site.with_helper(async |link| work(link, path).await).await,
            (None, None) => Err(self.site.no_entrance().into()),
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
        let attach = async |link: Link| Ok(link.attach(words, terminal).await?);
        match node {
            Some(node) => attach(self.one(node)?).await,
            None if self.scene.is_none() => self.site.with_helper(attach).await,
            None => attach(self.entrance().ok_or_else(|| self.site.no_entrance())?).await,
        }
    }

    async fn exec(&self, list: Option<&str>, words: &[String]) -> Result<Vec<Ran>> {
        let line = command_line(words);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let runs = stream::iter(self.select(list)?).map(async |(node, link)| {
            match link.output(&["bash", "-c", &line], tokio::io::empty()).await {
                Ok(ended) => {
                    Ran { node, exit_code: ended.code.into(), stdout: text(&ended.stdout), stderr: text(&ended.stderr) }
                }
                Err(problem) => Ran { node, exit_code: 255, stdout: String::new(), stderr: problem.cause },
            }
        });
        Ok(runs.buffered(AT_ONCE).collect().await)
    }

    async fn upload(&self, source: &str, node: Option<&str>, destination: &str) -> Result<()> {
        let name = self.site.name();
        self.copy(node, destination, async |link, path| {
            copy::upload(|line| link.command(line), source, name, &path).await
        })
        .await
    }

    async fn download(&self, node: Option<&str>, source: &str, destination: &str) -> Result<()> {
        let name = self.site.name();
        self.copy(node, source, async |link, path| {
            copy::download(|line| link.command(line), name, &path, destination).await
        })
        .await
    }

    async fn ssh_config(&self) -> Result<String> {
        Err(Error::usage("pods are not reached by SSH", "use `inspan ssh`, or `inspan kubeconfig` for kubectl"))
    }
}
