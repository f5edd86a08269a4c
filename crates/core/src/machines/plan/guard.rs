//! Which steps end work. What only one stack can know is in its [`stacks::Stack::harm`].

use super::{Nodes, Op, Step};
use crate::machines::{Content, Roster, stacks};
use crate::{Harm, NodeName, Work};

/// `stays` is false on a node that leaves, and on every node in `down`.
pub(super) fn harm(step: &Step, stays: bool, nodes: &Nodes) -> Option<Harm> {
    let state = &nodes[&step.node];
    let head = nodes.get(&NodeName::HEAD).unwrap_or(state).facts.as_ref()?;
    // Members that do not answer have no steps, so their work counts against the head's.
    let members = head.roster.iter().flat_map(|roster| &roster.members).map(|member| member.node);
    let absent = members.filter(|node| step.node == NodeName::HEAD && !nodes.contains_key(node));
    let work_on = |node| stacks::work(head, node, None);
    let work = match &step.op {
        // Only what is known: the workers that an interrupted `down` has cleaned are absent too.
        Op::Stop { end_work: Some(_), .. } => {
            state.work.clone().and(absent.map(work_on).filter(|work| matches!(work, Work::Running(_))).collect())
        }
        Op::Write { file, .. } => match (&file.content, state.observation.files.get(&file.path)) {
            (Content::Text(text), _) if file.path == Roster::PATH => {
                let roster = Roster::parse(text).ok()??;
                absent.filter(|node| roster.member(*node).is_none()).map(work_on).collect()
            }
            (Content::Text(text), Some(found)) if file.ends_work && found.digest != text.digest() => state.work.clone(),
            _ => Work::Idle,
        },
        _ => Work::Idle,
    };
    Harm::ending(&work).or_else(|| stacks::ALL.iter().filter(|_| stays).find_map(|stack| stack.harm(step, head, nodes)))
}
