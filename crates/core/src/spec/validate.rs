//! The rules that a cluster file must meet beyond having the right keys.

use std::ops::RangeInclusive;

use ipnet::Ipv4Net;

use super::file::{ClusterFile, HardwareSection, SandboxSection, TargetSection};
use super::gke::GkeTarget;
use super::yaml::{At, Fault, OneOrMany, Word};
use super::{Cluster, HardwareOverride, MAX_NODES, Reader, SandboxTarget, StackName, Target, hosts, monitoring};
use crate::{Choice, NodeName, Problem, hostlist};

const MAX_NAME_LENGTH: usize = 40;
/// A label has 63 characters, and the controller's adds 28.
const MAX_SLINKY_NAME_LENGTH: usize = 35;
/// One /24 network holds a sandbox.
const SANDBOX_NODES: RangeInclusive<u32> = 1..=200;
const SANDBOX_GPUS: RangeInclusive<u32> = 0..=16;

pub(super) fn cluster(file: ClusterFile, text: &str, read: Reader) -> Result<Cluster, Fault> {
    if file.version.value != 1 {
        let cause = format!("version {} is not one that this inspan reads", file.version.value);
        return Err(file.version.refuse(cause, "write `version: 1`, or upgrade inspan"));
    }
    check_name(&file.name.value).map_err(|problem| file.name.fault(problem))?;
    let stack = choice(&file.stack, "stack")?;
    let target = target(&file.target, &file.name.value, stack, text, read)?;
    check_fit(&file, &target, stack)?;
    if let Some(check) = &file.check {
        check.value.validate().map_err(|problem| check.fault(problem))?;
    }
    check_kubernetes_fit(&file, &target, stack)?;
    let (tools, packages) = (section(file.tools), section(file.packages));
    let place = file.slurm.as_ref().map(At::place).filter(|_| target.is_kubernetes());
    let mut slurm = section(file.slurm);
    if let Some(second) = slurm.users.as_ref().filter(|_| file.users.is_some()) {
        return Err(second.refuse("`users` is at the top of the file too", "keep one list"));
    }
    let users = section(file.users.or(slurm.users.take()));
    let shared_homes = file.shared_homes.map(|at| at.value).or(slurm.shared_homes).unwrap_or(false);
    let slurm = slurm.validate()?;
    let users = super::users::validate(&users, stack, &slurm)?;
    if let Some(place) = place.filter(|_| slurm.needs_machines() || !users.is_empty() || shared_homes) {
        let cause = "of the `slurm` settings, only `partition` and `conf` have an effect on Kubernetes";
        return Err(place.refuse(cause, "remove the others; `slinky` has the image and accounting"));
    }
    let network = section(file.network);
    let shared_from = file.shared.as_ref().map(Word::at).filter(|text| text.value.contains('/'));
    let cluster = Cluster {
        name: file.name.value,
        stack,
        subnet: network.subnet.as_ref().map(subnet).transpose()?,
        wireguard: network.wireguard.unwrap_or(false),
        open_firewall: network.open_firewall.unwrap_or(true),
        shared: if shared_from.is_some() { Default::default() } else { choice(&file.shared, "shared")? },
        shared_from: shared_from.map(export).transpose()?,
        driver: file.driver.map(|driver| driver.value.validate()).transpose()?,
        hardware: section(file.hardware).iter().map(hardware).collect::<Result<_, _>>()?,
        mpi: tools.mpi.unwrap_or(true),
        pdsh: tools.pdsh.unwrap_or(true),
        py_spy: tools.py_spy.unwrap_or(true),
        python: tools.python.unwrap_or(true),
        rsync: tools.rsync.unwrap_or(true),
        not_bundled: Vec::new(),
        extra_packages: package_names(&packages.extra)?,
        package_route: choice(&packages.via, "via")?,
        link: file.link.as_ref().map(link).transpose()?,
        users,
        shared_homes,
        env: file.env.unwrap_or_default().validate()?,
        check: section(file.check),
        monitoring: file.monitoring.map(|section| monitoring::validate(&section, &target)).transpose()?,
        slurm,
        ray: section(file.ray).validate(&target)?,
        k3s: section(file.kubernetes).validate()?,
        slinky: section(file.slinky).validate()?,
        build: section(file.build).validate()?,
        target,
    };
    if let Target::Gke(gke) = &cluster.target {
        gke.check_stack(&cluster, &At::of(text)?)?;
    }
    Ok(cluster)
}

fn section<T: Default>(written: Option<At<T>>) -> T {
    written.map(|section| section.value).unwrap_or_default()
}

/// Refuses a stack that the target cannot run, and settings that would have no effect.
fn check_fit(file: &ClusterFile, target: &Target, stack: StackName) -> Result<(), Fault> {
    if let Some(word) = file.stack.as_ref().filter(|_| !target.stacks().contains(&stack)) {
        let choices: Vec<&str> = target.stacks().iter().map(|stack| stack.word()).collect();
        let cause = format!("the stack `{}` cannot run on the target `{}`", stack.word(), target.kind());
        return Err(word.at().refuse(cause, format!("the choices there are {}", choices.join(", "))));
    }
    let settings = [
        (StackName::Slurm, file.slurm.as_ref().map(At::place)),
        (StackName::Ray, file.ray.as_ref().map(At::place)),
        (StackName::Kubernetes, file.kubernetes.as_ref().map(At::place)),
    ];
    if let Some((owner, Some(place))) = settings.iter().find(|(owner, place)| place.is_some() && *owner != stack) {
        let cause = format!("there are `{}` settings, but the stack is `{}`", owner.word(), stack.word());
        return Err(place.refuse(cause, format!("write `stack: {}`, or remove the settings", owner.word())));
    }
    let of_the_base = [
        ("network", file.network.as_ref().map(At::place)),
        ("shared", file.shared.as_ref().map(|word| word.at().place())),
        ("hardware", file.hardware.as_ref().map(At::place)),
        ("tools", file.tools.as_ref().map(At::place)),
        ("packages", file.packages.as_ref().map(At::place)),
        ("driver", file.driver.as_ref().map(At::place)),
        ("users", file.users.as_ref().map(At::place)),
        ("shared_homes", file.shared_homes.as_ref().map(At::place)),
        ("link", file.link.as_ref().map(At::place)),
    ];
    if let Some((key, Some(place))) = of_the_base.iter().find(|(_, place)| place.is_some() && !target.is_machines()) {
        let cause = format!("`{key}` sets up machines, and with the target `{}` inspan does not", target.kind());
        return Err(place.refuse(cause, "remove it"));
    }
    Ok(())
}

fn check_kubernetes_fit(file: &ClusterFile, target: &Target, stack: StackName) -> Result<(), Fault> {
    let is_slinky = target.is_kubernetes() && stack == StackName::Slurm;
    if let Some(section) = file.slinky.as_ref().filter(|_| !is_slinky) {
        return Err(section.refuse("`slinky` is for `stack: slurm` on Kubernetes", "remove it"));
    }
    if let Some(section) = file.build.as_ref().filter(|_| !target.is_kubernetes() || stack == StackName::None) {
        return Err(section.refuse("`build` is for the images of Ray or Slurm on Kubernetes", "remove it"));
    }
    if is_slinky && file.name.value.len() > MAX_SLINKY_NAME_LENGTH {
        let fix = format!("use up to {MAX_SLINKY_NAME_LENGTH} characters");
        return Err(file.name.refuse("the name is too long for the labels that Slinky makes of it", fix));
    }
    Ok(())
}

/// A cluster's name becomes a Slurm cluster name, part of host names, and a folder.
pub fn check_name(name: &str) -> Result<(), Problem> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let why = if name.len() > MAX_NAME_LENGTH {
        "is longer than 40 characters"
    } else if !name.chars().all(allowed) {
        "has characters that Slurm or DNS do not allow"
    } else if !name.starts_with(|c: char| c.is_ascii_lowercase()) || name.ends_with('-') {
        "must start with a letter and end with a letter or digit"
    } else {
        return Ok(());
    };
    let fix = "use up to 40 lower-case letters, digits and hyphens, as in train-1";
    Err(Problem::invalid(format!("the name `{name}` {why}"), fix))
}

pub fn check_sandbox(sandbox: &SandboxTarget) -> Result<(), Problem> {
    within("nodes", sandbox.nodes, &SANDBOX_NODES).and(within("gpus", sandbox.gpus, &SANDBOX_GPUS))
}

fn within(setting: &str, number: u32, range: &RangeInclusive<u32>) -> Result<(), Problem> {
    if range.contains(&number) {
        return Ok(());
    }
    let fix = format!("use a number from {} to {}", range.start(), range.end());
    Err(Problem::invalid(format!("{number} is out of range for `{setting}`"), fix))
}

pub(super) fn checked<T>(
    written: &Option<At<String>>,
    read: impl Fn(&str) -> Result<T, Problem>,
) -> Result<Option<T>, Fault> {
    written.as_ref().map(|text| required(text, read)).transpose()
}

pub(super) fn required<T>(written: &At<String>, read: impl Fn(&str) -> Result<T, Problem>) -> Result<T, Fault> {
    read(written.value.trim()).map_err(|problem| written.fault(problem))
}

pub(super) fn each<T>(list: &Option<OneOrMany>, read: impl Fn(&str) -> Result<T, Problem>) -> Result<Vec<T>, Fault> {
    entries(list).iter().map(|entry| required(entry, &read)).collect()
}

pub(super) fn entries(list: &Option<OneOrMany>) -> &[At<String>] {
    list.as_ref().map_or(&[], |list| &list.0.value)
}

/// The text if it is fit, and else the refusal that it is not `what`.
pub(super) fn accept(text: &str, is_fit: bool, what: &str, fix: &str) -> Result<String, Problem> {
    if is_fit { Ok(text.to_owned()) } else { Err(Problem::invalid(format!("`{text}` is not {what}"), fix)) }
}

/// The parts of a version such as `2.59.0`.
pub(super) fn numbers(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

pub(crate) fn number(setting: &str, value: &Option<At<u32>>, range: RangeInclusive<u32>) -> Result<Option<u32>, Fault> {
    let checked =
        |at: &At<u32>| within(setting, at.value, &range).map(|()| at.value).map_err(|problem| at.fault(problem));
    value.as_ref().map(checked).transpose()
}

pub(crate) fn choice<T: Choice + Default>(word: &Option<Word<T>>, setting: &str) -> Result<T, Fault> {
    word.as_ref().map_or(Ok(T::default()), |word| word.choice(setting))
}

fn target(entry: &At<TargetSection>, name: &str, stack: StackName, text: &str, read: Reader) -> Result<Target, Fault> {
    let TargetSection { ssh, sandbox, slurm, kubernetes, gke } = &entry.value;
    let on_gke = |gke| Ok(Target::Gke(Box::new(GkeTarget::read(gke, name, &At::of(text)?)?)));
    let given = [
        ssh.as_ref().map(|ssh| (ssh.place(), hosts::target(ssh, read).map(Target::Ssh))),
        sandbox.as_ref().map(|sandbox| (sandbox.place(), sandbox_target(&sandbox.value).map(Target::Sandbox))),
        slurm.as_ref().map(|slurm| (slurm.place(), slurm.value.validate().map(Box::new).map(Target::Slurm))),
        kubernetes
            .as_ref()
            .map(|pods| (pods.place(), pods.value.validate(name, stack).map(Box::new).map(Target::Kubernetes))),
        gke.as_ref().map(|gke| (gke.place(), on_gke(&gke.value))),
    ];
    let mut given = given.into_iter().flatten();
    let empty = || entry.refuse("the target is empty", "write `ssh: {hosts: [...]}` or `sandbox: {nodes: 2}`");
    let (_, target) = given.next().ok_or_else(empty)?;
    match given.next() {
        Some((second, _)) => Err(second.refuse("a cluster has one target, but two are given", "remove one of them")),
        None => target,
    }
}

fn sandbox_target(section: &SandboxSection) -> Result<SandboxTarget, Fault> {
    Ok(SandboxTarget {
        nodes: number("nodes", &section.nodes, SANDBOX_NODES)?.unwrap_or(2),
        gpus: number("gpus", &section.gpus, SANDBOX_GPUS)?.unwrap_or(0),
        os: choice(&section.os, "os")?,
        internet: section.internet.unwrap_or(false),
    })
}

fn subnet(text: &At<String>) -> Result<Ipv4Net, Fault> {
    let why =
        if text.value.contains(':') { "is IPv6, and the private network must be IPv4" } else { "is not a subnet" };
    let refusal =
        |_| text.refuse(format!("`{}` {why}", text.value), "write an address and a prefix, as in 10.0.0.0/24");
    text.value.trim().parse::<Ipv4Net>().map(|subnet| subnet.trunc()).map_err(refusal)
}

fn export(text: &At<String>) -> Result<String, Fault> {
    let is_plain = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    let export = text.value.trim();
    let are_plain = |(server, path): (&str, &str)| is_plain(server) && is_plain(path) && !path.starts_with('/');
    let is_fit =
        export.starts_with(|c: char| c.is_ascii_alphanumeric()) && export.split_once(":/").is_some_and(are_plain);
    let cause = format!("`{}` is not an NFS export", text.value);
    is_fit.then(|| export.to_owned()).ok_or_else(|| text.refuse(cause, "write it as in 10.0.0.5:/export/shared"))
}

pub(super) fn node_names(entries: &[At<String>]) -> Result<Vec<NodeName>, Fault> {
    let mut nodes = Vec::new();
    for entry in entries {
        for name in hostlist::expand(&entry.value, MAX_NODES).map_err(|problem| entry.fault(problem))? {
            let refusal =
                || entry.refuse(format!("`{name}` is not a node name"), "use the names in the plan, as in node-[0-3]");
            nodes.push(NodeName::parse(&name).ok_or_else(refusal)?);
        }
    }
    Ok(nodes)
}

fn hardware(section: &HardwareSection) -> Result<HardwareOverride, Fault> {
    Ok(HardwareOverride {
        nodes: node_names(entries(&section.nodes))?,
        gpus: number("gpus", &section.gpus, 0..=64)?,
        cpus: number("cpus", &section.cpus, 1..=4096)?,
        memory_gib: number("memory_gib", &section.memory_gib, 1..=65_536)?,
    })
}

pub(crate) fn package_names(list: &Option<OneOrMany>) -> Result<Vec<String>, Fault> {
    let mut names = Vec::new();
    for entry in entries(list) {
        for name in entry.value.split([',', ' ']).filter(|name| !name.is_empty()) {
            // To apt, a trailing hyphen means "remove".
            let valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && !name.ends_with('-')
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c));
            if !valid {
                return Err(entry.refuse(format!("`{name}` is not a package name"), "use apt's name, with no version"));
            }
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

fn link(path: &At<String>) -> Result<String, Fault> {
    let trimmed = path.value.trim_end_matches('/');
    let plain = |part: &str| {
        !matches!(part, "" | "." | "..") && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let outside_ours = !format!("{trimmed}/").starts_with("/etc/inspan/");
    if outside_ours && trimmed.strip_prefix('/').is_some_and(|rest| rest.split('/').all(plain)) {
        return Ok(trimmed.to_owned());
    }
    let fix = "use an absolute path, as in /etc/provider";
    Err(path.refuse(format!("`{}` cannot be linked to /etc/inspan", path.value), fix))
}
