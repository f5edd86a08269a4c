//! Decides where `/shared` comes from, without ever hiding files that are already there.

use super::{Node, list_where};
use crate::Problem;
use crate::machines::file_id;
use crate::spec::{Cluster, SharedMode};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shared {
    /// A folder on the head, exported to the other nodes.
    Nfs,
    /// Every node has it mounted already.
    Existing,
    /// Every node mounts this `SERVER:/PATH`.
    Outside(String),
    Off,
    Impossible(String),
}

impl Shared {
    pub const MOUNT_UNIT: &str = "/etc/systemd/system/shared.mount";

    pub(super) fn decide(cluster: &Cluster, nodes: &[Node]) -> Result<Self, Problem> {
        let mode = cluster.shared;
        let ours = |node: &Node| node.facts.owns(&file_id(Self::MOUNT_UNIT));
        let has_mount = |node: &Node| node.facts.sections.value("shared", "mount").is_some();
        let mounted = |node: &Node| has_mount(node) && !ours(node);
        let has_files = |node: &Node| !ours(node) && node.facts.sections.flag("shared", "has_files");
        if let Some(export) = &cluster.shared_from {
            if let Some(list) = list_where(nodes, |node| mounted(node) || has_files(node)) {
                let cause = format!("/shared on {list} is a mount already or holds files, which {export} would hide");
                return Err(Problem::preflight(cause, "unmount it or move them away first"));
            }
            let refusal =
                |list| Problem::preflight(format!("{list} cannot mount NFS"), "use machines, or write `shared: none`");
            let unable = list_where(nodes, |node| node.facts.is("container") || !node.facts.is("nfs_client"));
            return unable.map_or_else(|| Ok(Self::Outside(export.clone())), |list| Err(refusal(list)));
        }
        let unmounted = list_where(nodes, |node| !mounted(node));
        match (mode, &unmounted) {
            (SharedMode::None, _) => return Ok(Self::Off),
            (SharedMode::Auto | SharedMode::Existing, None) => return Ok(Self::Existing),
            (SharedMode::Existing, Some(list)) => {
                let fix = "mount it there, or remove `shared: existing`";
                return Err(Problem::preflight(format!("/shared is not mounted on {list}"), fix));
            }
            (SharedMode::Auto | SharedMode::Nfs, _) => {}
        }
        if let Some(list) = list_where(nodes, |node| !node.is_head() && mounted(node)) {
            let cause = format!("/shared is already a mount on {list}, so it cannot come from the head");
            let fix = "mount the same storage on every node, unmount it there, or write `shared: none`";
            return Err(Problem::preflight(cause, fix));
        }
        let lacks_nfs = |node: &Node| {
            node.facts.is("container") || !node.facts.is(if node.is_head() { "nfs_server" } else { "nfs_client" })
        };
        if let Some(list) = list_where(nodes, lacks_nfs).filter(|_| nodes.len() > 1) {
            let reason = format!("{list} cannot use NFS (a container, or a kernel without the module)");
            let fix = "mount shared storage at /shared yourself, or write `shared: none`";
            return match mode {
                SharedMode::Auto => Ok(Self::Impossible(reason)),
                _ => Err(Problem::preflight(reason, fix)),
            };
        }
        let earlier = nodes.first().and_then(|head| Some((head, head.facts.roster.as_ref()?.member(head.name)?)));
        if let Some((head, earlier)) = earlier.filter(|(head, earlier)| head.address != earlier.address)
            && let Some(list) = list_where(nodes, |node| ours(node) && has_mount(node))
        {
            let (from, to) = (earlier.address, head.address);
            let cause = format!("the head would move from {from} to {to}, and /shared would hang on {list}");
            return Err(Problem::preflight(cause, "run `inspan down` first; what is in /shared stays"));
        }
        let Some(list) = list_where(nodes, |node| !node.is_head() && has_files(node)) else { return Ok(Self::Nfs) };
        let cause = format!("/shared on {list} holds files, which a mount would hide");
        Err(Problem::preflight(cause, "move them away, or write `shared: none`"))
    }

    pub fn exists(&self) -> bool {
        matches!(self, Self::Nfs | Self::Existing | Self::Outside(_))
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Self::Nfs => "NFS from the head",
            Self::Outside(_) => "NFS from an outside server",
            Self::Existing => "already mounted",
            Self::Off | Self::Impossible(_) => "none",
        }
    }
}
