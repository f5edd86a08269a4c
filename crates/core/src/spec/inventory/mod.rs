//! Hosts from an MPI hostfile or an Ansible inventory.

mod lines;
mod nested;

use std::collections::{BTreeMap, BTreeSet};

use super::{Host, MAX_NODES};
use crate::{Problem, hostlist, nearest};

/// They say how to log in, so passing over them would log in some other way than the user expects.
const FOR_SSH_CONFIG: [&str; 2] = ["ansible_ssh_common_args", "ansible_ssh_extra_args"];

/// The paths of private keys, by [`Host::place`].
pub(super) type Keys = BTreeMap<(String, u16), String>;
type Variables = BTreeMap<String, String>;

#[derive(Default)]
struct Inventory {
    /// In the order of their first lines.
    names: Vec<String>,
    by_host: BTreeMap<String, Variables>,
    groups: BTreeMap<String, Group>,
}

#[derive(Default)]
struct Group {
    hosts: BTreeSet<String>,
    children: Vec<String>,
    variables: Variables,
}

/// A host that is named twice counts once, as it does for MPI and Ansible.
pub(super) fn hosts(text: &str, group: Option<&str>, has_ssh_config: bool) -> Result<(Vec<Host>, Keys), Problem> {
    let inventory = if nested::is_yaml(text) { nested::parse(text)? } else { lines::parse(text)? };
    let group = group.unwrap_or("all");
    if group != "all" && !inventory.groups.contains_key(group) {
        let known: Vec<&str> = inventory.groups.keys().map(String::as_str).collect();
        let fix = nearest(group, known.iter().copied()).map(|near| format!("did you mean `{near}`?"));
        let fix = fix.unwrap_or(format!("it has {}", known.join(", ")));
        return Err(Problem::invalid(format!("it has no group `{group}`"), fix));
    }
    let (mut hosts, mut keys, mut places) = (Vec::new(), Keys::new(), BTreeSet::new());
    for name in inventory.names.iter().filter(|name| inventory.distance(group, name).is_some()) {
        let variables = inventory.variables(name);
        if let Some(key) = FOR_SSH_CONFIG.iter().find(|key| variables.contains_key(**key) && !has_ssh_config) {
            let fix = "put that in an SSH configuration, and name it in `config`";
            return Err(Problem::invalid(format!("`{key}` is not read"), fix));
        }
        let host = connection(name, &variables)?;
        if !places.insert(host.place()) {
            let cause = format!("`{name}` is a second name for {}", host.name);
            return Err(Problem::invalid(cause, "list each machine once"));
        }
        match setting(&variables, "private_key_file") {
            Some(key) if !key.contains("{{") => drop(keys.insert(host.place(), key.clone())),
            Some(key) if !has_ssh_config => {
                return Err(Problem::invalid(format!("the key `{key}` is a template"), "write its path out"));
            }
            _ => {}
        }
        hosts.push(host);
    }
    if hosts.is_empty() {
        return Err(Problem::invalid("it lists no hosts", "list at least one; the first is the head"));
    }
    Ok((hosts, keys))
}

fn setting<'a>(variables: &'a Variables, name: &str) -> Option<&'a String> {
    let spellings = [format!("ansible_{name}"), format!("ansible_ssh_{name}")];
    spellings.iter().find_map(|key| variables.get(key)).filter(|value| !value.is_empty())
}

fn connection(name: &str, variables: &Variables) -> Result<Host, Problem> {
    let value = |name| setting(variables, name);
    let listed = Host::parse(name)?;
    let user = value("user").or(listed.user.as_ref()).map(|user| format!("{user}@")).unwrap_or_default();
    let port = value("port").cloned().or(listed.port.map(|port| port.to_string()));
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    Host::parse(&format!("{user}[{}]{port}", value("host").unwrap_or(&listed.name)))
}

impl Inventory {
    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    fn add(&mut self, group: &str, pattern: &str, variables: &Variables) -> Result<(), Problem> {
        // Only these are ever read, and a range would copy the rest for each of its hosts.
        let variables = variables.iter().filter(|(key, _)| key.starts_with("ansible_"));
        for name in hostlist::expand(&with_slurm_ranges(pattern), MAX_NODES)? {
            Host::parse(&name)?;
            if !self.by_host.contains_key(&name) {
                self.names.push(name.clone());
            }
            let own = self.by_host.entry(name.clone()).or_default();
            own.extend(variables.clone().map(|(key, value)| (key.clone(), value.clone())));
            self.group(group).hosts.insert(name);
        }
        if self.names.len() > MAX_NODES {
            let cause = format!("there are more than {MAX_NODES} hosts");
            return Err(Problem::invalid(cause, "split them into several files"));
        }
        Ok(())
    }

    /// How many groups lie between `group` and the host, if it holds the host at all.
    fn distance(&self, group: &str, host: &str) -> Option<usize> {
        if group == "all" {
            return Some(usize::MAX);
        }
        let (mut level, mut seen) = (vec![group], BTreeSet::new());
        for distance in 0.. {
            let groups: Vec<&Group> =
                level.iter().filter(|name| seen.insert(**name)).filter_map(|name| self.groups.get(*name)).collect();
            if groups.is_empty() || groups.iter().any(|group| group.hosts.contains(host)) {
                return (!groups.is_empty()).then_some(distance);
            }
            level = groups.iter().flat_map(|group| &group.children).map(String::as_str).collect();
        }
        None
    }

    /// The nearer group wins, and the host's own line over all.
    fn variables(&self, host: &str) -> Variables {
        let setting = self.groups.iter().filter(|(_, group)| !group.variables.is_empty());
        let mut groups: Vec<_> =
            setting.filter_map(|(name, group)| Some((self.distance(name, host)?, group))).collect();
        groups.sort_by_key(|(distance, _)| std::cmp::Reverse(*distance));
        let inherited = groups.into_iter().map(|(_, group)| &group.variables);
        inherited.chain(self.by_host.get(host)).flat_map(Clone::clone).collect()
    }
}

/// Ansible writes `gpu-[01:08]`.
fn with_slurm_ranges(pattern: &str) -> String {
    let range = |piece: &str| match piece.split_once(']') {
        Some((inside, rest)) if inside.matches(':').count() == 1 => format!("{}]{rest}", inside.replace(':', "-")),
        _ => piece.to_owned(),
    };
    pattern.split('[').map(range).collect::<Vec<_>>().join("[")
}

#[cfg(test)]
mod tests;
