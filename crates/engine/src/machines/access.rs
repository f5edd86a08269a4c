//! Shells, commands and copies on machines, each reached by its own `ssh`.

use async_trait::async_trait;
use inspan_core::machines::{Member, Roster};
use inspan_core::spec::{Host, MAX_NODES};
use inspan_core::{Code, NodeName, Problem, State, hostlist};

use super::{Machines, OwnMachines, exec, guest};
use crate::access::{Access, Far, Moved, Ran, Transfer, config, in_login_shell, select};
use crate::ssh::Role;
use crate::{Connection, Error, Result, Ssh, Store, Transport, connections};

pub struct Nodes {
    pub name: String,
    pub target: Machines,
    pub remembered: Vec<Member>,
}

impl Nodes {
    pub async fn of(backend: &OwnMachines<'_>) -> Result<Self> {
        let nodes = Self::unasked(backend).await?;
        guest::remember(backend, &nodes.target).await;
        Ok(nodes)
    }

    /// With no login to any of them.
    pub async fn unasked(backend: &OwnMachines<'_>) -> Result<Self> {
        let name = backend.definition.cluster.name.clone();
        let saved = Store::of(&name)?.load()?.filter(|_| backend.definition.remembered);
        let is_down = saved.as_ref().is_some_and(|saved| saved.state == State::Terminated);
        let target =
            if is_down { None } else { backend.machines().await? }.ok_or_else(|| backend.definition.not_up())?;
        Ok(Self { target, remembered: saved.map(|saved| saved.members).unwrap_or_default(), name })
    }

    /// The head, kept open just long enough for the next command to be quick.
    pub async fn transport(&self) -> Result<Transport> {
        self.transport_as(Role::Login).await
    }

    pub async fn transport_as(&self, role: Role) -> Result<Transport> {
        Ok(Transport::to(self.target.ssh.in_role(role), self.target.head().clone(), "30s").await?)
    }

    /// From the head, since another operator may have resized the cluster; from memory while the head is away.
    pub async fn members(&self) -> Result<Vec<Member>> {
        self.members_through(&self.target.ssh).await
    }

    pub(super) async fn members_through(&self, ssh: &Ssh) -> Result<Vec<Member>> {
        let ask = async {
            let roster = Roster::parse(Connection::read_roster(ssh, self.target.head()).await?.trim())?;
            roster.ok_or_else(|| {
                Problem::new(Code::NotUp, "is not the head of a cluster", "run `inspan up`").on(self.target.head())
            })
        };
        match ask.await {
            Ok(roster) => Ok(self.target.with_own_logins(roster.members)),
            Err(problem) if self.remembered.is_empty() => Err(problem.into()),
            Err(_) => Ok(self.remembered.clone()),
        }
    }

    /// The nodes in a list such as `node-[0-3]`, by their names in the cluster or in the file. All, without a list.
    pub(super) fn select(&self, members: Vec<Member>, list: Option<&str>) -> Result<Vec<Member>> {
        let Some(list) = list else { return Ok(members) };
        let aliases = |member: &Member| vec![member.node.to_string(), member.host.name.clone()];
        select(&format!("the cluster `{}`", self.name), members, &hostlist::expand(list, MAX_NODES)?, aliases)
    }

    /// The head, unless a node is named.
    async fn host(&self, node: Option<&str>) -> Result<Host> {
        if node.is_none_or(|node| NodeName::parse(node) == Some(NodeName::HEAD)) {
            return Ok(self.target.head().clone());
        }
        match &self.select(self.members().await?, node)?[..] {
            [member] => Ok(member.host.clone()),
            _ => Err(Error::usage("--node takes one node", "use `inspan exec -w NODES -- CMD` for several")),
        }
    }
}

#[async_trait(?Send)]
impl Access for Nodes {
    async fn ssh(&self, node: Option<&str>, words: &[String], terminal: bool) -> Result<u8> {
        let (host, ssh) = (self.host(node).await?, &self.target.ssh);
        let options: &[&str] = if terminal { &["RequestTTY=yes"] } else { &["BatchMode=yes", "RequestTTY=no"] };
        let command = match words {
            [] => ssh.command(&host, options),
            _ => ssh.line(&host, options, &in_login_shell(words)),
        };
        Err(inspan_process::exec(command).into())
    }

    async fn exec(&self, list: Option<&str>, words: &[String]) -> Result<Vec<Ran>> {
        exec::run(self, list, &in_login_shell(words)).await
    }

    async fn transfer(&self, node: Option<&str>, transfer: &Transfer<'_>) -> Result<Moved> {
        let host = self.host(node).await?;
        let (ssh, for_jobs) =
            (&self.target.ssh, self.target.ssh.in_role(Role::for_jobs(transfer.definition.cluster.stack)));
        let (reach, reach_jobs) =
            (|line: &str| ssh.unattended(&host, line), |line: &str| for_jobs.unattended(&host, line));
        transfer.through(Far { reach_jobs: Some(&reach_jobs), ..Far::by(&reach) }).await
    }

    async fn beside(&self, _job: &str, node: &str, words: &[String]) -> Result<tokio::process::Command> {
        Ok(self.target.ssh.unattended(&self.host(Some(node)).await?, &format!("exec {}", inspan_core::join(words))))
    }

    /// Each node is `NAME-node-N` and `node-N`, and the head is also `NAME`.
    async fn ssh_config(&self) -> Result<String> {
        let mut text = String::new();
        for group in self.members().await?.chunks(32) {
            let entries = group.iter().map(async |member| {
                let head = if member.node == NodeName::HEAD { format!(" {}", self.name) } else { String::new() };
                let aliases = format!("{}-{node} {node}{head}", self.name, node = member.node);
                config::entry(&self.target.ssh, &member.host, &aliases).await
            });
            text.extend(connections::all(entries).await?);
        }
        Ok(text)
    }
}
