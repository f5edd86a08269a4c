//! What the API server says about its nodes and pods, from the head's facts.

use crate::machines::facts::Facts;
use crate::{NodeName, Work, counted};

const SILENT: &str = "Kubernetes' API server does not answer";

/// Each node's name, whether it is ready, and its allocatable GPUs.
fn nodes(head: &Facts) -> impl Iterator<Item = (&str, bool, usize)> {
    head.sections.rows("k3s_nodes").map(|[name, ready, gpus]| (name, ready == "True", gpus.parse().unwrap_or_default()))
}

pub(super) fn trouble(head: &Facts, node: NodeName) -> Option<String> {
    if !head.sections.has("k3s_nodes") {
        return (node == NodeName::HEAD).then(|| SILENT.to_owned());
    }
    let expected = head.roster.as_ref()?.member(node)?.gpus;
    match nodes(head).find(|(name, ..)| *name == node.to_string()) {
        None => Some("it has not joined Kubernetes".to_owned()),
        Some((_, false, _)) => Some("it is not ready in Kubernetes".to_owned()),
        Some((.., gpus)) if gpus < expected => {
            Some(format!("pods can have {} there, not {expected}", counted(gpus, "GPU")))
        }
        Some(_) => None,
    }
}

pub(super) fn summary(head: &Facts) -> String {
    let (count, gpus) = (nodes(head).count(), nodes(head).map(|(.., gpus)| gpus).sum());
    let version = head.sections.value("k3s", "version").unwrap_or_default();
    format!("k3s {version}: {} ready, {} allocatable", counted(count, "node"), counted(gpus, "GPU"))
}

/// The users' pods there, and on the head those that wait for a node. A DaemonSet's pod loses nothing with its node.
pub(super) fn work(head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
    let is_there = |place| NodeName::parse(place).map_or(place.is_empty() && node == NodeName::HEAD, |own| own == node);
    let pods = head.sections.rows("k3s_pods").filter(|[place, owner, _]| is_there(place) && *owner != "DaemonSet");
    match facts {
        _ if head.sections.has("k3s_pods_failed") => Work::Unknown("`kubectl get pods` failed".to_owned()),
        _ if head.sections.has("k3s_pods") => Work::of(pods.map(|[.., pod]| pod.to_owned())),
        Some(facts) => Work::unheard(SILENT, facts.sections.lines("k3s_traces")),
        None if head.sections.has("k3s_server") => Work::Unknown(format!("{SILENT}, and neither does {node}")),
        None => Work::Idle,
    }
}
