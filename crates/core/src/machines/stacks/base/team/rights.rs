//! What a user may do beyond logging in: groups, sudo, and acting as the user of Ray.

use super::account_id;
use crate::Script;
use crate::machines::{File, Fleet, Node, PACKAGES, Resource};
use crate::spec::users::User;

const SUDOERS: &str = "/etc/sudoers.d/inspan-users";

pub fn sudo_program(fleet: &Fleet) -> Option<(&'static str, &'static str)> {
    fleet.cluster.users.iter().any(|user| user.sudo || user.ray).then_some(("sudo", "sudo"))
}

pub(super) fn groups(node: &Node, user: &User) -> impl Iterator<Item = Resource> {
    user.groups.iter().map(|group| {
        let (name, script) = (&user.name, Script::new(include_str!("scripts/group.sh")).args([&user.name, group]));
        Resource::command(node.name, &format!("group:{group}:{name}"), format!("add {name} to {group}"), script)
            .after_own([account_id(name), PACKAGES.to_owned()])
    })
}

pub(super) fn sudoers(node: &Node, users: &[(&User, u32)]) -> Option<Resource> {
    let rule = |(user, _): &(&User, u32)| {
        let as_whom = match (user.sudo, user.ray && node.is_head()) {
            (true, _) => "ALL:ALL".to_owned(),
            (false, true) => format!("#{}", node.facts.login.uid),
            (false, false) => return None,
        };
        Some(format!("{} ALL=({as_whom}) NOPASSWD: ALL\n", user.name))
    };
    let rules = Some(users.iter().filter_map(rule).collect::<String>()).filter(|rules| !rules.is_empty())?;
    let file = File { mode: 0o440, ..File::public(SUDOERS, format!("# Written by inspan.\n{rules}")) };
    Some(Resource::file(node.name, file).after_own([PACKAGES]))
}
