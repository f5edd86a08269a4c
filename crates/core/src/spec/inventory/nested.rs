//! An Ansible inventory in YAML, or in the JSON of the same shape.

use std::net::Ipv6Addr;

use serde::Deserialize;

use super::{Inventory, Variables};
use crate::Problem;
use crate::spec::yaml::{self, Ordered};

type Groups = Ordered<Option<Group>>;

/// A group's parts come in any order, and the first host of all is the head, so each host keeps its place in the file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    hosts: Option<yaml::At<Ordered<Option<Login>>>>,
    children: Option<Groups>,
    vars: Option<Login>,
}

/// The variables that say how to log in. Any other may hold anything.
#[derive(Deserialize, serde::Serialize)]
struct Login {
    ansible_host: Option<String>,
    ansible_ssh_host: Option<String>,
    ansible_user: Option<String>,
    ansible_ssh_user: Option<String>,
    ansible_port: Option<String>,
    ansible_ssh_port: Option<String>,
    ansible_private_key_file: Option<String>,
    ansible_ssh_private_key_file: Option<String>,
    ansible_ssh_common_args: Option<String>,
    ansible_ssh_extra_args: Option<String>,
}

/// By the first line that says something. No line of a hostfile starts so.
pub(super) fn is_yaml(text: &str) -> bool {
    let first =
        text.lines().filter_map(|line| line.split_whitespace().next()).find(|word| !word.starts_with(['#', ';']));
    first.is_some_and(|word| {
        word.starts_with(['{', '%']) || word == "---" || word.ends_with(':') && word.parse::<Ipv6Addr>().is_err()
    })
}

pub(super) fn parse(text: &str) -> Result<Inventory, Problem> {
    let groups: Groups = yaml::read(text).map_err(|fault| {
        let fix = "a YAML inventory has groups, each with `hosts`, `children` or `vars`, and a colon after each name";
        Problem { fix: fix.to_owned(), ..fault.problem }.on(format!("line {}", fault.line))
    })?;
    let (mut inventory, mut waiting, mut lists) = (Inventory::default(), groups.0, Vec::new());
    while let Some((name, group)) = waiting.pop() {
        let entry = inventory.group(&name);
        let Some(Group { hosts, children, vars }) = group else { continue };
        // Of two mentions of a group, the later is met first and wins.
        entry.variables = variables(vars).into_iter().chain(std::mem::take(&mut entry.variables)).collect();
        let children = children.map_or(Vec::new(), |children| children.0);
        entry.children.extend(children.iter().map(|(child, _)| child.clone()));
        waiting.extend(children);
        lists.extend(hosts.map(|hosts| (name, hosts)));
    }
    lists.sort_by_key(|(_, hosts)| hosts.position());
    for (group, hosts) in lists {
        for (pattern, login) in hosts.value.0 {
            inventory.add(&group, &pattern, &variables(login))?;
        }
    }
    Ok(inventory)
}

fn variables(login: Option<Login>) -> Variables {
    let fields = serde_json::json!(login);
    let pairs = fields.as_object().into_iter().flatten();
    pairs.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}
