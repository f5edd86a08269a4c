//! Shells, commands and copies on an existing Slurm cluster: inside the allocation if there is one, else on the login host.

use std::path::Path;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use inspan_core::hostlist;
use inspan_core::jobs::command_line;
use inspan_core::spec::MAX_NODES;

use super::session::SlurmSession;
use crate::access::{Access, Ran, config, copy, select};
use crate::{Error, Result};

/// sshd allows ten sessions on one connection.
const SESSIONS: usize = 8;

impl SlurmSession {
    /// The words that run `command`, or with none a shell, on a node of the allocation.
    pub fn attach(&self, node: &str, command: &str) -> Result<Vec<String>> {
        let ray = self.ready_ray()?;
        select("the allocation", ray.nodes.iter().collect(), &[node.to_owned()], |held| vec![held.name.clone()])?;
        Ok(["env", &format!("COMMAND={command}"), "bash", &ray.attach_script, node].map(Into::into).into())
    }

    fn refuse_node(&self, node: Option<&str>) -> Result<()> {
        let fix = "leave out --node; the nodes see what is in a shared folder";
        node.map_or(Ok(()), |_| {
            Err(Error::unsupported("on an existing Slurm cluster, copies go to the login host", fix))
        })
    }
}

#[async_trait(?Send)]
impl Access for SlurmSession {
    async fn ssh(&self, node: Option<&str>, words: &[String], terminal: bool) -> Result<u8> {
        let command = command_line(words);
        let words: Vec<String> = match (node, self.live()) {
            (Some(node), _) => self.attach(node, &command)?,
            (None, Some(_)) => self.attach(self.ready_ray()?.nodes.first().map_or("", |head| &head.name), &command)?,
            (None, None) if words.is_empty() => ["sh", "-c", "exec \"${SHELL:-bash}\" -l"].map(Into::into).into(),
            (None, None) => vec!["bash".into(), "-c".into(), command],
        };
        Err(inspan_process::exec(self.store.transport.open().await?.as_user(&words, terminal)).into())
    }

    async fn exec(&self, list: Option<&str>, words: &[String]) -> Result<Vec<Ran>> {
        if self.live().is_none() {
            let cause = "on an existing Slurm cluster, `exec` reaches only the nodes of your own allocation";
            return Err(Error::unsupported(cause, "use `inspan run`, or with `stack: ray` run `inspan up` first"));
        }
        let names = match list {
            Some(list) => hostlist::expand(list, MAX_NODES)?,
            None => self.ready_ray()?.nodes.iter().map(|node| node.name.clone()).collect(),
        };
        let attach = |name: &String| Ok((name.clone(), self.attach(name, &command_line(words))?));
        let commands: Vec<(String, Vec<String>)> = names.iter().map(attach).collect::<Result<_>>()?;
        let opened = &self.store.transport.open().await?;
        let runs = stream::iter(commands).map(async |(name, words)| {
            Ok(Ran::of(name, &inspan_process::run(&mut opened.as_user(&words, false), tokio::io::empty()).await?))
        });
        runs.buffered(SESSIONS).try_collect().await
    }

    async fn upload(&self, source: &str, node: Option<&str>, destination: &str) -> Result<()> {
        self.refuse_node(node)?;
        if self.store.transport.login().is_none() {
            copy::refuse_itself(Path::new(source), &copy::in_home(destination))?;
        }
        let opened = self.store.transport.open().await?;
        copy::upload(|line| opened.command(&format!("cd; {line}"), false), source, self.name(), destination).await
    }

    async fn download(&self, node: Option<&str>, source: &str, destination: &str) -> Result<()> {
        self.refuse_node(node)?;
        if self.store.transport.login().is_none() {
            copy::refuse_itself(&copy::in_home(source), Path::new(destination))?;
        }
        let opened = self.store.transport.open().await?;
        copy::download(|line| opened.command(&format!("cd; {line}"), false), self.name(), source, destination).await
    }

    async fn ssh_config(&self) -> Result<String> {
        let none = || {
            Error::unsupported("this machine is the cluster's login host", "use `inspan ssh` to enter an allocation")
        };
        let (ssh, host) = self.store.transport.login().ok_or_else(none)?;
        Ok(config::entry(ssh, host, self.name()).await?)
    }
}
