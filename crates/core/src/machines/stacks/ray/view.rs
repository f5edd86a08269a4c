//! What Ray's head says about its nodes and jobs, from the head's facts.

use crate::jobs::ray::{self, Answer, RayJob, RayNode};
use crate::machines::facts::Facts;
use crate::{NodeName, Work, counted};

const SILENT: &str = "Ray's dashboard does not answer";

fn nodes(head: &Facts) -> Result<Vec<RayNode>, String> {
    ray::living_nodes(Answer::parse(head.sections.text("ray_nodes")).ok_or(SILENT)?)
}

pub(super) fn trouble(head: &Facts, node: NodeName) -> Option<String> {
    let nodes = match nodes(head) {
        Ok(nodes) => nodes,
        Err(why) => return (node == NodeName::HEAD).then_some(why),
    };
    let member = head.roster.as_ref()?.member(node)?;
    match nodes.iter().find(|own| own.address == member.address.to_string()) {
        None => Some("it is not alive in Ray".to_owned()),
        Some(own) if own.gpus as usize == member.gpus => None,
        Some(own) => Some(format!("Ray has {} there, not {}", counted(own.gpus as usize, "GPU"), member.gpus)),
    }
}

pub(super) fn summary(head: &Facts) -> String {
    let nodes = nodes(head).unwrap_or_default();
    let gpus = nodes.iter().map(|node| node.gpus as usize).sum();
    let version = head.sections.value("ray", "version").unwrap_or_default();
    format!("Ray {version}: {} alive, {}", counted(nodes.len(), "node"), counted(gpus, "GPU"))
}

/// Any job may have tasks on any node, and any actor may call another.
pub(super) fn work(head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
    let answer = |section| Answer::parse(head.sections.text(section));
    let jobs: Option<Vec<RayJob>> = answer("ray_jobs").and_then(|all| all.json().ok());
    let actors = jobs.as_ref().and_then(|jobs| ray::detached_actors(answer("ray_actors")?, jobs));
    let listed = Work::of(ray::unfinished(&jobs.unwrap_or_default()));
    let traces = [Some(head), facts].into_iter().flatten().flat_map(|facts| facts.sections.lines("ray_traces"));
    listed.and(match actors {
        Some(actors) => Work::of(actors),
        None if facts.is_none() && head.sections.has("ray_nodes") => {
            Work::Unknown(format!("{SILENT}, and neither does {node}"))
        }
        None => Work::unheard(SILENT, traces.filter(|title| !ray::is_helper(title.trim_start_matches("ray::")))),
    })
}
