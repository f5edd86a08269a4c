//! Shells, commands and copies on an existing Slurm cluster: inside the allocation if there is one, else on the login host.

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use inspan_core::hostlist;
use inspan_core::jobs::command_line;
use inspan_core::jobs::record::Kind;
use inspan_core::spec::MAX_NODES;
use tokio::process::Command;

use super::session::SlurmSession;
use crate::access::{Access, Far, Moved, Ran, Transfer, config, select};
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

    /// Slurm's id of the job itself or, for one of Ray's, of the allocation that it runs in.
    async fn slurm_job(&self, id: &str) -> Result<String> {
        if id.starts_with(|first: char| first.is_ascii_digit()) {
            return Ok(id.to_owned());
        }
        let own = self.store.index_of(id).await?.records.pop().filter(|record| record.kind != Kind::Ray);
        let id = own.map(|record| record.scheduler_id).or_else(|| Some(self.live()?.slurm_id.clone()));
        id.ok_or_else(|| self.definition.not_up().into())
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
            return Err(Error::unsupported(
                cause,
                "use `inspan run -- CMD`, or with `stack: ray` run `inspan up` first",
            ));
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

    async fn transfer(&self, node: Option<&str>, transfer: &Transfer<'_>) -> Result<Moved> {
        if node.is_some() {
            let fix = "leave out --node; the nodes see what is in a shared folder";
            return Err(Error::unsupported("on an existing Slurm cluster, copies go to the login host", fix));
        }
        let opened = self.store.transport.open().await?;
        let reach = |line: &str| opened.command(&format!("cd; {line}"), false);
        transfer.through(Far { is_this_machine: self.store.transport.login().is_none(), ..Far::by(&reach) }).await
    }

    async fn beside(&self, job: &str, node: &str, words: &[String]) -> Result<Command> {
        let job = self.slurm_job(job).await?;
        let start = ["bash", "-c", include_str!("scripts/beside.sh"), "inspan", &job, node];
        let words: Vec<&str> = start.into_iter().chain(words.iter().map(String::as_str)).collect();
        Ok(self.store.transport.open().await?.as_user(&words, false))
    }

    async fn ssh_config(&self) -> Result<String> {
        let none = || {
            Error::unsupported("this machine is the cluster's login host", "use `inspan ssh` to enter an allocation")
        };
        let (ssh, host) = self.store.transport.login().ok_or_else(none)?;
        Ok(config::entry(ssh, host, self.name()).await?)
    }
}
