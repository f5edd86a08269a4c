//! A cluster as its login user reaches it: shells, commands, copies and SSH settings. Nothing here changes its set-up.

pub(crate) mod config;
pub(crate) mod copy;
mod meter;
mod sync;
mod transfer;

use std::collections::BTreeSet;
use std::process::Output;

use async_trait::async_trait;
use inspan_core::jobs::command_line;
use inspan_core::{Code, hostlist, join};
use serde::Serialize;
use tokio::process::Command;

pub use self::meter::Moved;
pub use self::sync::rsync_shell;
pub(crate) use self::transfer::Far;
pub use self::transfer::{Tool, Transfer, Way};
use crate::{Error, Result};

/// Without a node, each method means the head.
#[async_trait(?Send)]
pub trait Access {
    /// A login shell or, with `words`, a command, on this process's own input and output. Returns its exit status.
    async fn ssh(&self, node: Option<&str>, words: &[String], terminal: bool) -> Result<u8>;

    /// On the nodes of a list such as `node-[0-3]`, or on all. In the order of the nodes.
    async fn exec(&self, list: Option<&str>, words: &[String]) -> Result<Vec<Ran>>;

    async fn transfer(&self, node: Option<&str>, transfer: &Transfer<'_>) -> Result<Moved>;

    /// The command that runs `words` on a node of a running job, with no terminal.
    async fn beside(&self, job: &str, node: &str, words: &[String]) -> Result<Command>;

    async fn ssh_config(&self) -> Result<String>;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Ran {
    pub node: String,
    /// 255 when the node could not be reached.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub(crate) fn of(node: String, output: &Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let exit_code = output.status.code().unwrap_or(255);
        Self { node, exit_code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

/// One word is a line of shell, as for `ssh`. Several are a program and its arguments, and arrive unchanged.
pub(crate) fn in_login_shell(words: &[String]) -> String {
    format!("exec {}", join(["bash", "-lc", &command_line(words)]))
}

/// Those of `all` that `names` means. `aliases` gives the names of each, its usual one first.
pub(crate) fn select<T>(
    place: &str,
    mut all: Vec<T>,
    names: &[String],
    aliases: impl Fn(&T) -> Vec<String>,
) -> Result<Vec<T>> {
    let known: BTreeSet<String> = all.iter().flat_map(&aliases).collect();
    let unknown = names.iter().map(String::as_str).find(|name| !known.contains(*name));
    if let Some(name) = unknown.or(names.is_empty().then_some("")) {
        let fix =
            format!("its nodes are {}", hostlist::fold(all.iter().filter_map(|node| aliases(node).into_iter().next())));
        return Err(Error::new(Code::UnknownNode, format!("{place} has no node `{name}`"), fix));
    }
    all.retain(|node| aliases(node).iter().any(|alias| names.contains(alias)));
    Ok(all)
}
