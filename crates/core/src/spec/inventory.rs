//! Hosts from an MPI hostfile or an Ansible INI inventory. The first is just the second without groups.

use std::collections::{BTreeMap, BTreeSet};

use super::{Host, MAX_NODES};
use crate::{Problem, hostlist, nearest};

/// They say how to log in, so passing over them would log in some other way than the user expects.
const FOR_SSH_CONFIG: [&str; 4] =
    ["ansible_ssh_private_key_file", "ansible_private_key_file", "ansible_ssh_common_args", "ansible_ssh_extra_args"];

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
pub(super) fn hosts(text: &str, group: Option<&str>, has_ssh_config: bool) -> Result<Vec<Host>, Problem> {
    let inventory = Inventory::parse(text)?;
    let group = group.unwrap_or("all");
    if group != "all" && !inventory.groups.contains_key(group) {
        let known: Vec<&str> = inventory.groups.keys().map(String::as_str).collect();
        let fix = nearest(group, known.iter().copied()).map(|near| format!("did you mean `{near}`?"));
        let fix = fix.unwrap_or(format!("it has {}", known.join(", ")));
        return Err(Problem::invalid(format!("it has no group `{group}`"), fix));
    }
    let mut hosts: Vec<Host> = Vec::new();
    for name in inventory.names.iter().filter(|name| inventory.distance(group, name).is_some()) {
        let variables = inventory.variables(name);
        if let Some(key) = FOR_SSH_CONFIG.iter().find(|key| variables.contains_key(**key) && !has_ssh_config) {
            let fix = "put that in an SSH configuration, and name it in `config`";
            return Err(Problem::invalid(format!("`{key}` is not read"), fix));
        }
        let host = connection(name, &variables)?;
        if hosts.iter().any(|other| other.place() == host.place()) {
            let cause = format!("`{name}` is a second name for {}", host.name);
            return Err(Problem::invalid(cause, "list each machine once"));
        }
        hosts.push(host);
    }
    if hosts.is_empty() {
        return Err(Problem::invalid("it lists no hosts", "list at least one; the first is the head"));
    }
    Ok(hosts)
}

fn connection(name: &str, variables: &Variables) -> Result<Host, Problem> {
    let value = |key: &str| variables.get(&format!("ansible_{key}")).or(variables.get(&format!("ansible_ssh_{key}")));
    let listed = Host::parse(name)?;
    let user = value("user").or(listed.user.as_ref()).map(|user| format!("{user}@")).unwrap_or_default();
    let port = value("port").cloned().or(listed.port.map(|port| port.to_string()));
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    Host::parse(&format!("{user}[{}]{port}", value("host").unwrap_or(&listed.name)))
}

impl Inventory {
    fn parse(text: &str) -> Result<Self, Problem> {
        let mut inventory = Self::default();
        let (mut group, mut part) = ("ungrouped", "");
        for (index, line) in text.lines().enumerate() {
            let line = line.split('#').next().unwrap_or_default().trim();
            let header = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            match header.filter(|header| header.matches(':').count() < 2) {
                _ if line.is_empty() || line.starts_with(';') => {}
                Some(header) => {
                    (group, part) = header.split_once(':').unwrap_or((header, ""));
                    inventory.groups.entry(group.to_owned()).or_default();
                }
                None => {
                    inventory.read(group, part, line).map_err(|problem| problem.on(format!("line {}", index + 1)))?
                }
            }
        }
        Ok(inventory)
    }

    fn read(&mut self, group: &str, part: &str, line: &str) -> Result<(), Problem> {
        let pair = |text: &str| {
            let (key, value) = text.split_once('=')?;
            Some((key.trim().to_owned(), value.trim().trim_matches(['"', '\'']).to_owned()))
        };
        let group = self.groups.entry(group.to_owned()).or_default();
        match part {
            "vars" => group.variables.extend(pair(line)),
            "children" => group.children.push(line.to_owned()),
            "" => {
                let (pattern, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
                if !rest.trim().is_empty() && !rest.split_whitespace().next().is_some_and(|word| word.contains('=')) {
                    let fix = "write one host a line, followed only by settings such as slots=8";
                    return Err(Problem::invalid(format!("`{}` follows the host `{pattern}`", rest.trim()), fix));
                }
                for name in hostlist::expand(&with_slurm_ranges(pattern), MAX_NODES)? {
                    Host::parse(&name)?;
                    if !self.by_host.contains_key(&name) {
                        self.names.push(name.clone());
                    }
                    self.by_host.entry(name.clone()).or_default().extend(rest.split_whitespace().filter_map(pair));
                    group.hosts.insert(name);
                }
            }
            _ => return Err(Problem::invalid(format!("`:{part}` is no kind of section"), "use :vars or :children")),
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
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str, group: Option<&str>) -> Result<String, String> {
        let hosts = hosts(text, group, false).map_err(|problem| problem.cause)?;
        Ok(hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_hostfile_keeps_its_order_and_counts_a_host_once() {
        assert_eq!(
            read("# mine\nb slots=8\n\na:2222 slots=8 max_slots=8 # why\nb\nfd00::1\n", None).unwrap(),
            "b a:2222 fd00::1"
        );
        assert!(read("a\n10.0.0.1 gpu-1\n", None).unwrap_err().starts_with("line 2: `gpu-1` follows"));
    }

    #[test]
    fn an_inventory_gives_users_ports_and_groups() {
        let text = "[head]\nh ansible_host=10.0.0.1 ansible_user='own'\n[gpu]\ng[08:09]\n[web]\nw\n[train:children]\nhead\ngpu\ntrain\n\
            [gpu:vars]\nansible_port = 2222\n[train:vars]\nansible_port=1\nansible_user=near\n[all:vars]\nansible_user=far\n";
        assert_eq!(read(text, Some("train")).unwrap(), "own@10.0.0.1:1 near@g08:2222 near@g09:2222");
        assert!(read(text, None).unwrap().ends_with(" far@w"));
        assert!(read(text, Some("gpus")).unwrap_err().contains("no group"));
        assert!(read("a ansible_ssh_private_key_file=k", None).unwrap_err().contains("is not read"));
        assert!(read("a ansible_host=x\nb ansible_host=x", None).unwrap_err().contains("second name"));
    }

    proptest! {
        #[test]
        fn any_text_gives_hosts_or_an_error(text in r"[a1\[\]:=@ \n#,-]{0,40}") {
            prop_assert!(hosts(&text, None, false).map_or(true, |hosts| hosts.iter().all(|host| !host.name.starts_with('-'))));
        }
    }
}
