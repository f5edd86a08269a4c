//! The `target.ssh` section: its hosts, from a list or an inventory.

use std::collections::BTreeMap;

use super::environment::setting;
use super::file::SshSection;
use super::inventory::Keys;
use super::yaml::{self, At, Fault, OneOrMany};
use super::{Host, MAX_NODES, Reader, Setting, SshTarget, inventory};
use crate::{Problem, hostlist};

pub(super) fn target(written: &At<SshSection>, read: Reader) -> Result<SshTarget, Fault> {
    let section = &written.value;
    let (mut hosts, mut keys) = match (&section.hosts, &section.inventory) {
        (Some(list), None) if section.group.is_none() => (listed(list)?, Keys::new()),
        (None, Some(path)) => from_inventory(path, section, read).map_err(|problem| path.fault(problem))?,
        (None, None) => {
            return Err(written.refuse("the key `hosts` is missing", "add `hosts:`; `inspan init` shows how"));
        }
        _ => return Err(written.refuse("`hosts` does not go with `inventory` or `group`", "keep one of the two")),
    };
    if let Some(user) = &section.user {
        let unfit = |_| user.refuse(format!("`{}` is not a user name", user.value), "write only the name, as in cleo");
        let login = Host::parse(&format!("{}@host", user.value)).map_err(unfit)?.user;
        hosts.iter_mut().for_each(|host| host.user.clone_from(&login));
        keys.clear();
    }
    let password = |at: &At<_>| match setting("sudo_password", at)? {
        Setting::Value(_) => {
            Err(at.refuse("a password does not belong in this file", "write {env: NAME} or {file: PATH}"))
        }
        named => Ok(named),
    };
    Ok(SshTarget {
        hosts,
        keys,
        config: section.config.as_ref().map(|path| path.value.clone()),
        accept_new_host_keys: section.accept_new_host_keys.unwrap_or(false),
        sudo_password: section.sudo_password.as_ref().map(password).transpose()?,
    })
}

fn listed(list: &OneOrMany) -> Result<Vec<Host>, Fault> {
    let mut hosts = Vec::new();
    let mut first_lines = BTreeMap::new();
    for entry in &list.0.value {
        for text in hostlist::expand(&entry.value, MAX_NODES).map_err(|problem| entry.fault(problem))? {
            let host = Host::parse(&text).map_err(|problem| entry.fault(problem))?;
            if let Some(line) = first_lines.insert(host.place(), entry.line()) {
                let cause = format!("the host `{}` is listed twice (first on line {line})", host.name);
                return Err(entry.refuse(cause, "list each machine once"));
            }
            hosts.push(host);
        }
        if hosts.len() > MAX_NODES {
            let cause = format!("there are more than {MAX_NODES} hosts");
            return Err(entry.refuse(cause, "split them into several clusters"));
        }
    }
    if hosts.is_empty() {
        return Err(list.0.refuse("there are no hosts", "list at least one; the first is the head"));
    }
    Ok(hosts)
}

fn from_inventory(path: &At<String>, section: &SshSection, read: Reader) -> Result<(Vec<Host>, Keys), Problem> {
    let fix = "give the path of a hostfile or an Ansible inventory, relative to this file";
    let bytes =
        read(&path.value).map_err(|why| Problem::invalid(format!("{} cannot be read: {why}", path.value), fix))?;
    let text = yaml::decode(&bytes).map_err(|fault| fault.problem.on(&path.value))?;
    inventory::hosts(&text, section.group.as_deref(), section.config.is_some())
        .map_err(|problem| problem.on(&path.value))
}
