//! Makes `node-N`, and each machine's own host name, resolve to the private network. No machine is renamed.

use std::collections::BTreeMap;

use crate::NodeName;
use crate::machines::{Block, Fleet, Node, Resource};
use crate::text::Text;

pub const HOSTS: &str = "/etc/hosts";
/// cloud-init writes `/etc/hosts` anew from this on every boot.
const CLOUD_INIT_TEMPLATE: &str = "/etc/cloud/templates/hosts.debian.tmpl";

/// For each node, its host name if that can stand for it everywhere. Clones share theirs.
pub(super) fn aliases(fleet: &Fleet) -> Vec<Option<&str>> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for node in fleet.nodes() {
        *counts.entry(&node.facts.hostname).or_default() += 1;
    }
    fleet.nodes().iter().map(|node| own_name(node).filter(|name| counts[name] == 1)).collect()
}

fn own_name(node: &Node) -> Option<&str> {
    let name = node.facts.hostname.as_str();
    (name != "localhost" && NodeName::parse(name) != Some(node.name)).then_some(name)
}

pub(super) fn resources(fleet: &Fleet) -> Vec<Resource> {
    let aliases = aliases(fleet);
    let lines_for = |reader: Option<&Node>| {
        let line = |(other, alias): (&Node, &Option<&str>)| {
            let alias = reader.filter(|reader| reader.name == other.name).map_or(*alias, own_name);
            format!("{} {}{}\n", other.address, other.name, alias.map(|name| format!(" {name}")).unwrap_or_default())
        };
        Text::from(fleet.nodes().iter().zip(&aliases).map(line).collect::<String>())
    };
    let common = lines_for(None);
    let mut resources = Vec::new();
    for (node, alias) in fleet.nodes().iter().zip(&aliases) {
        let lines = if *alias == own_name(node) { common.clone() } else { lines_for(Some(node)) };
        let displaced = own_name(node).map(str::to_owned).into_iter().chain([node.name.to_string()]).collect();
        resources.push(Resource::block(node.name, Block { displaced, ..Block::public(HOSTS, &lines) }));
        if node.facts.is("cloud_init_hosts") {
            let displaced = vec!["{{fqdn}}".into(), "{{hostname}}".into()];
            resources
                .push(Resource::block(node.name, Block { displaced, ..Block::public(CLOUD_INIT_TEMPLATE, lines) }));
        }
    }
    resources
}
