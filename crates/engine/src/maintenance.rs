//! `drain`, `undrain` and `reboot`.

use futures_util::future::join_all;
use inspan_core::health::reasons;
use inspan_core::spec::MAX_NODES;
use inspan_core::{Code, NodeName, StackName, hostlist};

pub use crate::machines::maintenance::{Reboot, Rebooted};
use crate::{Definition, Error, Reporter, Result};

/// sshd starts to drop connections when ten have not yet logged in.
const AT_ONCE: usize = 8;

/// Returns the nodes. A reboot that one of them waits for still happens, and leaves it drained.
pub async fn drain(definition: &Definition, list: &str, text: &str, reporter: &dyn Reporter) -> Result<Vec<String>> {
    let (reason, backend) = (reasons::by_hand(text)?, definition.backend());
    let (nodes, scheduler) = (backend.nodes_in(list).await?, backend.scheduler().await?);
    let out = scheduler.drained().await?;
    if definition.cluster.stack == StackName::Ray && nodes.contains(&NodeName::HEAD.to_string()) {
        reporter.warn("Ray would end with its head, so that stays in Ray; `run` takes no job until `undrain`");
    }
    let after_reboot = reasons::rebooting(Some(&reason));
    let is_rebooting = |node: &str| out.get(node).is_some_and(|now| reasons::is_reboot(now));
    each(&nodes, async |node| {
        scheduler.drain(node, Some(if is_rebooting(node) { &after_reboot } else { &reason })).await
    })
    .await?;
    Ok(nodes)
}

/// Returns the nodes. A reboot that has not begun is called off.
pub async fn undrain(definition: &Definition, list: &str) -> Result<Vec<String>> {
    let backend = definition.backend();
    let (nodes, scheduler) = (backend.nodes_in(list).await?, backend.scheduler().await?);
    // Refuses where nodes cannot be drained.
    scheduler.drained().await?;
    each(&nodes, async |node| scheduler.resume(node).await).await?;
    Ok(nodes)
}

/// The nodes of a cluster that is not ours, whose scheduler is left to know them.
pub(crate) fn named(list: &str) -> Result<Vec<String>> {
    let names = hostlist::expand(list, MAX_NODES)?;
    // Slurm would take that for every node.
    if names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case("all")) {
        return Err(Error::new(Code::UnknownNode, format!("`{list}` names no node"), "name them, as in gpu-[0-3]"));
    }
    Ok(names)
}

/// Goes on after a failure, so that all problems are told together.
pub(crate) async fn each<T>(nodes: &[T], change: impl AsyncFn(&T) -> Result<()>) -> Result<()> {
    let mut problems = Vec::new();
    for group in nodes.chunks(AT_ONCE) {
        let errors =
            join_all(group.iter().map(async |node| change(node).await)).await.into_iter().filter_map(Result::err);
        problems.extend(errors.flat_map(|error| error.problems().to_vec()));
    }
    Error::unless_empty(problems)
}
