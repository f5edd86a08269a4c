//! `plan`, `bundle`, `up`, `list`, `status` and `down`.

use std::path::{Path, PathBuf};

use inspan_core::health::FailedCheck;
use inspan_core::machines::stacks;
use inspan_core::spec::{Cluster, Os, StackName, Target};
use inspan_core::{Choice, Code, NodeStatus, State, Status, duration, group, hostlist, tail};
use inspan_engine::{Consent, Definition, Error, Listed, Result};
use serde_json::json;

use crate::inputs::Inputs;
use crate::output::{Format, indented, table, tell};
use crate::terminal::Terminal;
use crate::{PROBLEM, arguments};

pub async fn plan(path: &Path, skip_unreachable: bool, format: Format) -> Result<u8> {
    let consent = Consent { skip_unreachable, ..Consent::default() };
    let preview = Definition::read(path)?.backend().plan(consent, &Terminal::new(false)).await?;
    preview.warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    format.show(&preview, || preview.describe(true));
    Ok(0)
}

pub async fn bundle(path: &Path, output: &Path, os: Option<Os>, arch: Option<&str>, format: Format) -> Result<u8> {
    let definition = Definition::read(path)?;
    Inputs::of(&definition, path).spare(output, "-o")?;
    let sandbox_os = if let Target::Sandbox(sandbox) = &definition.cluster.target { Some(sandbox.os) } else { None };
    let unknown =
        || Error::usage("a bundle is for one system", format!("add --os, with one of {}", Os::words().join(", ")));
    let os = os.or(sandbox_os).ok_or_else(unknown)?;
    let arch = if matches!(arch.unwrap_or(std::env::consts::ARCH), "aarch64" | "arm64") { "aarch64" } else { "x86_64" };
    let sha256 = inspan_engine::make_bundle(&definition, os, arch, output, &Terminal::new(false)).await?;
    let result = json!({ "file": output, "os": os.word(), "arch": arch, "sha256": sha256 });
    format.show(&result, || format!("{sha256}  {}\n", output.display()));
    Ok(0)
}

pub async fn up(path: &Path, bundle: Option<PathBuf>, flags: &arguments::Consent, format: Format) -> Result<u8> {
    let definition = Definition { bundle, ..Definition::read(path)? };
    if definition.bundle.is_some() && !definition.cluster.target.is_machines() {
        return Err(Error::unsupported("a bundle is for machines that inspan sets up", "leave out --bundle"));
    }
    let status = definition.backend().up(consent(flags)?, &Terminal::new(flags.yes)).await?;
    let code = show(&status, format);
    super::diagnose::explain_status(&definition.cluster, &status);
    if status.state == State::Ready {
        tell(format_args!(
            "\nTry next:\n{}",
            indented(&next_steps(&definition.cluster, &status).join("\n")).trim_end()
        ));
    } else if status.state == State::Degraded {
        tell("\nThe nodes stay up. Once the cause is fixed, `inspan up` carries on from here.");
    }
    Ok(code)
}

fn next_steps(cluster: &Cluster, status: &Status) -> Vec<String> {
    let name = &cluster.name;
    let gpus: Vec<usize> = status.nodes.iter().map(|node| node.gpus).collect();
    let has_stack = cluster.target.is_machines() || cluster.stack != StackName::None;
    let examples = if has_stack { stacks::get(cluster.stack).examples(&gpus) } else { Vec::new() };
    let mut steps: Vec<String> = examples.iter().map(|line| format!("inspan ssh {name} -- {line}")).collect();
    let image = if cluster.runs_images() { " --image IMAGE" } else { "" };
    steps.push(format!("inspan run {name}{image} --workdir . -- python train.py"));
    steps.extend(
        matches!(cluster.stack, StackName::Ray | StackName::Kubernetes).then(|| format!("inspan tunnel {name}")),
    );
    steps.extend((has_stack || !cluster.target.is_kubernetes()).then(|| format!("inspan ssh {name}")));
    steps.push(format!("inspan down {name}"));
    steps
}

pub async fn status(name: &str, format: Format) -> Result<u8> {
    Ok(show(&Definition::find(name)?.backend().status().await?, format))
}

pub async fn down(name: &str, flags: &arguments::Consent, format: Format) -> Result<u8> {
    let status = Definition::find(name)?.backend().down(consent(flags)?, &Terminal::new(flags.yes)).await?;
    show(&status, format);
    Ok(0)
}

pub fn list(all: bool, format: Format) -> Result<u8> {
    let mut clusters = inspan_engine::list(&Terminal::new(false))?;
    clusters.retain(|cluster| all || cluster.state != State::Terminated);
    let row = |Listed { name, target, stack, nodes, state, seen }: &Listed| {
        [name.as_str(), target, stack, &nodes.to_string(), state.word(), &ago(*seen)].map(str::to_owned)
    };
    format.show(&json!({ "clusters": clusters }), || {
        table(["NAME", "TARGET", "STACK", "NODES", "STATE", "SEEN"], clusters.iter().map(row))
    });
    Ok(0)
}

pub fn can_ask(yes: bool) -> Result<()> {
    if !yes && !Terminal::is_interactive() {
        let fix = "add --yes";
        return Err(Error::new(Code::NeedsYes, "there is no terminal on which to ask before changing anything", fix));
    }
    Ok(())
}

fn consent(flags: &arguments::Consent) -> Result<Consent> {
    can_ask(flags.yes)?;
    Ok(Consent { end_work: flags.force, delete_data: flags.delete_data, skip_unreachable: flags.skip_unreachable })
}

fn show(status: &Status, format: Format) -> u8 {
    format.advise(status, || describe(status));
    if status.state == State::Ready { 0 } else { PROBLEM }
}

pub(super) fn heading(status: &Status) -> String {
    let free = status.gpus.describe().map(|free| indented(&free)).unwrap_or_default();
    format!("{} is {}\n{}{free}", status.name, status.state.word(), indented(&status.stack_detail))
}

fn describe(status: &Status) -> String {
    let mut text = heading(status);
    let row = |crowd: Vec<&NodeStatus>| {
        let (node, alone) = (crowd[0], crowd.first().filter(|_| crowd.len() == 1));
        [
            hostlist::fold(crowd.iter().map(|node| &node.name)),
            alone.and_then(|node| node.host.as_ref()).map_or("-".to_owned(), ToString::to_string),
            alone.and_then(|node| node.address).map_or("-".to_owned(), |address| address.to_string()),
            format!("{}{}", node.gpus, if node.simulated { " simulated" } else { "" }),
            format!("{}{}", node.state.word(), if node.failed_checks.is_empty() { "" } else { ", failed a check" }),
        ]
    };
    if !status.nodes.is_empty() {
        let look = |node: &NodeStatus| (node.gpus, node.simulated, node.state, node.failed_checks.is_empty());
        let crowds = group::crowds(&status.nodes, |a, b| look(a) == look(b));
        text.push('\n');
        text.push_str(&table(["NODE", "HOST", "ADDRESS", "GPUS", "STATE"], crowds.into_iter().map(row)));
    }
    text + &failed_checks(status)
}

/// Nothing, or a paragraph in which the nodes that failed one check are named together.
pub(super) fn failed_checks(status: &Status) -> String {
    let all = status.nodes.iter().flat_map(|node| node.failed_checks.iter().map(move |fault| (&node.name, fault)));
    let line = |same: Vec<(&String, &FailedCheck)>| {
        let (first, fault) = same[0];
        let (nodes, when) = (hostlist::fold(same.iter().map(|own| own.0)), ago(fault.time));
        let whose =
            if same.iter().all(|own| own.1.detail == fault.detail) { String::new() } else { format!("on {first}, ") };
        let depth = if fault.deep { " in a deep check" } else { "" };
        format!("{nodes} failed `{}`{depth} {when}: {whose}{}\n", fault.check, tail(&fault.detail, 1))
    };
    let groups = group::alike(all, |a, b| (&a.1.check, a.1.time) == (&b.1.check, b.1.time));
    let lines: String = groups.into_iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

fn ago(then: i64) -> String {
    match inspan_engine::now().saturating_sub(then) {
        ..60 => "just now".to_owned(),
        seconds => format!("{} ago", duration::rough(seconds)),
    }
}
