//! The step, if any, that brings one resource to its desired state.

use super::{NodeState, Op, Step};
use crate::machines::{Block, Content, File, Kind, Packages, Resource, Unit};
use crate::record::{Claim, Entry, Undo};
use crate::secret::Fingerprints;
use crate::{Action, Diff, Problem, block, digest};

/// The steps of one node. A unit comes after its inputs in `desired`.
pub(super) fn steps(state: &NodeState, desired: &[&Resource], secrets: &Fingerprints) -> Result<Vec<Step>, Problem> {
    let mut steps: Vec<Step> = Vec::new();
    for resource in desired {
        let step = match &resource.kind {
            Kind::Packages(packages) => install(resource, packages, state),
            Kind::File(file) => write(resource, file, content_digest(file, secrets), state),
            Kind::Block(block) => edit(resource, block, state).map_err(|problem| problem.on(&block.path))?,
            Kind::Unit(unit) => {
                let inputs = desired.iter().filter(|input| unit.inputs.contains(&input.id));
                let digests = inputs.filter_map(|input| match &input.kind {
                    Kind::File(file) => Some(content_digest(file, secrets)),
                    _ => None,
                });
                let rewritten = steps.iter().any(|step| unit.inputs.contains(&step.resource));
                start(resource, unit, digest::of(digests.collect::<String>()), rewritten, state)
            }
            Kind::Command(command) => (!state.observation.satisfied.contains(&resource.id)).then(|| {
                let (script, artifacts) = (command.script.clone(), command.artifacts.clone());
                let undo = Undo::Command { script: script.clone() };
                let op = if artifacts.is_empty() { Op::Apply(script) } else { Op::Provision { script, artifacts } };
                claiming(resource, op, undo, state).shown_as(Action::Run, &command.summary)
            }),
            Kind::Proof(script) => Some(Step::new(resource.node, &resource.id, Op::Prove(script.clone()))),
        };
        steps.extend(step);
    }
    Ok(steps)
}

fn content_digest(file: &File, secrets: &Fingerprints) -> String {
    match &file.content {
        Content::Text(text) => text.digest().to_owned(),
        Content::Secret(secret) => secrets.digests.get(&secret.label()).cloned().unwrap_or_default(),
    }
}

fn is_claimed(resource: &Resource, state: &NodeState) -> bool {
    state.record.as_ref().is_some_and(|record| record.claim(&resource.id).is_some())
}

fn claiming(resource: &Resource, op: Op, undo: Undo, state: &NodeState) -> Step {
    let claim = (!is_claimed(resource, state)).then(|| Claim { id: resource.id.clone(), undo, before: String::new() });
    Step { claim, ..Step::new(resource.node, &resource.id, op) }
}

fn install(resource: &Resource, packages: &Packages, state: &NodeState) -> Option<Step> {
    let missing =
        |names: &[String]| names.iter().filter(|name| !state.observation.installed.contains(*name)).cloned().collect();
    let packages = Packages { names: missing(&packages.names), extra: missing(&packages.extra) };
    let detail = packages.names.join(" ");
    (!detail.is_empty())
        .then(|| Step::new(resource.node, &resource.id, Op::Install(packages)).shown_as(Action::Install, detail))
}

fn write(resource: &Resource, file: &File, digest: String, state: &NodeState) -> Option<Step> {
    let found = state.observation.files.get(&file.path);
    let secret = matches!(file.content, Content::Secret(_));
    // The whole text of a new script would bury the settings that are worth reading.
    let is_program = file.mode & 0o100 != 0;
    let keep_copy = !secret && state.was_edited(&file.path) && found.is_some_and(|found| found.digest != digest);
    let (action, detail) = match found {
        None if is_program => (Action::Create, "a script".to_owned()),
        None => (Action::Create, if secret { "a secret".to_owned() } else { String::new() }),
        Some(_) if keep_copy => {
            (Action::Update, "was edited on the node; a copy goes to /var/backups/inspan".to_owned())
        }
        Some(found) if found.digest != digest => {
            (Action::Update, if secret { "a secret".to_owned() } else { String::new() })
        }
        Some(found) if found.mode != file.mode || found.owner != file.owner => {
            (Action::Update, format!("from {} {:o} to {} {:o}", found.owner, found.mode, file.owner, file.mode))
        }
        Some(_) if is_claimed(resource, state) && state.applied(&resource.id) != Some(&digest) => {
            (Action::Update, "finish an interrupted change".to_owned())
        }
        Some(_) => return None,
    };
    let diff = match (&file.content, found) {
        (Content::Text(text), None) => (!is_program).then(|| Diff::of_file(b"", text)),
        (Content::Text(text), Some(found)) => found.content.as_ref().map(|old| Diff::of_file(old, text)),
        (Content::Secret(_), _) => None,
    };
    let undo = Undo::File { path: file.path.clone(), owner: file.owner.clone(), reload: file.reload.clone() };
    let step = claiming(resource, Op::Write { file: file.clone(), keep_copy }, undo, state);
    let receipt = Some(Entry::Applied { id: resource.id.clone(), digest });
    Some(Step { receipt, ..step }.shown_as(action, detail).with_diff(diff))
}

fn edit(resource: &Resource, block: &Block, state: &NodeState) -> Result<Option<Step>, Problem> {
    let found = state.observation.files.get(&block.path);
    let old = found.and_then(|found| found.content.as_deref()).unwrap_or_default();
    let new = block::insert(old, &block.lines, &block.displaced)?;
    if new == old {
        return Ok(None);
    }
    let diff = Diff::of_block(old, &new);
    let (path, owner) = (block.path.clone(), block.owner.clone());
    let undo = Undo::Block { path: path.clone(), owner: owner.clone() };
    let expected = found.map(|found| found.digest.clone());
    let op = Op::Edit { path, owner, mode: block.mode, expected, content: Some(new), before: String::new() };
    let action = if found.is_some() { Action::Update } else { Action::Create };
    Ok(Some(claiming(resource, op, undo, state).shown_as(action, "").with_diff(Some(diff))))
}

fn start(resource: &Resource, unit: &Unit, digest: String, rewritten: bool, state: &NodeState) -> Option<Step> {
    let found = state.observation.units.get(&unit.name).copied().unwrap_or_default();
    let stale = rewritten || (!unit.inputs.is_empty() && state.applied(&resource.id) != Some(&digest));
    let (action, detail) = match (found.active, stale, found.enabled) {
        (false, ..) => (Action::Start, ""),
        (true, true, _) => (Action::Restart, "its configuration changed"),
        (true, false, false) => (Action::Update, "start it at boot"),
        (true, false, true) => return None,
    };
    let undo = Undo::Unit { name: unit.name.clone(), end_work: unit.end_work.clone() };
    let step = claiming(resource, Op::Start { unit: unit.name.clone(), restart: stale }, undo, state);
    Some(Step { receipt: Some(Entry::Applied { id: resource.id.clone(), digest }), ..step }.shown_as(action, detail))
}
