//! One command on many machines. Logging in to those that are remembered starts while the head says who belongs.

use std::process::Output;

use futures_util::future::join_all;
use inspan_core::machines::Member;
use inspan_core::{NodeName, Problem};
use tokio::io::AsyncWriteExt;
use tokio::sync::SetOnce;

use super::access::Nodes;
use crate::Result;
use crate::access::Ran;
use crate::ssh::{Ssh, without_sharing_notes};

pub async fn run(nodes: &Nodes, list: Option<&str>, line: &str) -> Result<Vec<Ran>> {
    let ssh = &nodes.target.ssh.keeping(&nodes.name, &nodes.target.hosts).await?;
    let mut guessed = nodes.select(nodes.remembered.clone(), list).unwrap_or_default();
    // The head's turn comes after its answer, on the same connection.
    guessed.retain(|member| member.node != NodeName::HEAD);
    let is_among =
        |members: &[Member], one: &Member| members.iter().any(|other| other.node == one.node && other.host == one.host);

    let chosen = SetOnce::<Vec<Member>>::new();
    let late = async {
        let members = nodes.members_through(ssh).await.and_then(|members| nodes.select(members, list));
        let _first_and_only = chosen.set(members.as_ref().cloned().unwrap_or_default());
        let members = members?;
        let others = members.iter().filter(|member| !is_among(&guessed, member));
        Result::<_>::Ok(join_all(others.map(|member| on(ssh, member, line, async { true }))).await)
    };
    let early = guessed.iter().map(|member| on(ssh, member, line, async { is_among(chosen.wait().await, member) }));
    let (late, early) = tokio::join!(late, join_all(early));

    let mut results: Vec<Ran> =
        late?.into_iter().chain(early).filter_map(Result::transpose).collect::<Result<_, _>>()?;
    results.sort_by_key(|ran| NodeName::parse(&ran.node));
    Ok(results)
}

/// Logs in at once, but runs `line` only if `runs`.
async fn on(ssh: &Ssh, member: &Member, line: &str, runs: impl Future<Output = bool>) -> Result<Option<Ran>, Problem> {
    let mut command = ssh.unattended(&member.host, &format!("read -r _ && {line} </dev/null"));
    let work = async {
        let (mut process, mut input, output) = inspan_process::pipe(&mut command)?;
        if !runs.await {
            return Ok(None);
        }
        // If the login failed, its status says so.
        let _ = input.write_all(b"\n").await;
        (process.child.stdin, process.child.stdout) = (Some(input), Some(output));
        process.wait().await.map(Some)
    };
    let ran = |output: Output| {
        let ran = Ran::of(member.node.to_string(), &output);
        Ran { stderr: without_sharing_notes(&ran.stderr), ..ran }
    };
    Ok(ssh.paced(work).await?.map(ran))
}
