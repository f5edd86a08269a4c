//! Lets a colleague's logins open only the GPUs of their jobs. systemd puts all of a user's logins in one slice, whose
//! devices Slurm's prolog and epilog keep up to date. No login is refused, so nobody can be locked out.

use super::config::obstacle_to_cgroups;
use super::installation::release;
use crate::machines::stacks::base::{GPUS_ANSWER, team, unit_file};
use crate::machines::{File, Fleet, Node, PACKAGES, Resource, file_id};
use crate::spec::users::User;
use crate::{Problem, Script};

pub(super) const HOOK: &str = "/etc/inspan/login-gpus";
/// It is what puts a login in its user's slice.
const PAM_MODULE: &str = "libpam-systemd";

/// Whoever may run `up` must see every GPU.
fn is_meant(fleet: &Fleet, user: &User) -> bool {
    fleet.cluster.slurm.confine_logins && !user.sudo && !team::is_login(fleet, user)
}

fn is_wanted(fleet: &Fleet) -> bool {
    fleet.cluster.users.iter().any(|user| is_meant(fleet, user)) && fleet.nodes().iter().any(has_gpus)
}

fn has_gpus(node: &Node) -> bool {
    !node.shape.gpus.is_empty()
}

fn obstacle(fleet: &Fleet) -> Option<String> {
    let is_hook = |key: &&String| ["prolog", "epilog"].contains(&&*key.to_lowercase());
    let replaced = fleet.cluster.slurm.conf.keys().find(is_hook).map(|key| format!("`slurm.conf` sets {key}"));
    let release = release(fleet);
    let on_node = |node: &Node| {
        if fleet.cluster.not_bundled.contains(&PAM_MODULE) && has_gpus(node) && !node.facts.is("pam_systemd") {
            return Some(format!("neither {} nor the bundle has {PAM_MODULE}", node.name));
        }
        let lacks_pam = node.facts.sections.value("system", "use_pam") == Some("no");
        obstacle_to_cgroups(node, release)
            .or_else(|| lacks_pam.then(|| format!("sshd on {} has UsePAM off", node.name)))
    };
    replaced.or_else(|| fleet.nodes().iter().find_map(on_node))
}

pub(super) fn are_confined(fleet: &Fleet) -> bool {
    is_wanted(fleet) && obstacle(fleet).is_none()
}

pub(super) fn warning(fleet: &Fleet) -> Option<String> {
    obstacle(fleet).filter(|_| is_wanted(fleet)).map(|why| format!("every login will see every GPU: {why}"))
}

pub(super) fn package(fleet: &Fleet, node: &Node) -> Option<String> {
    (has_gpus(node) && are_confined(fleet)).then(|| PAM_MODULE.to_owned())
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let is_on = are_confined(fleet);
    let ids: Vec<u32> =
        team::members(fleet)?.iter().filter(|(user, _)| is_on && is_meant(fleet, user)).map(|(_, id)| *id).collect();
    let mut resources = Vec::new();
    for node in fleet.nodes() {
        // Also where it is not used: until it restarts, a slurmd that has lost its prolog would drain its node.
        resources.push(Resource::file(node.name, File::program(HOOK, include_str!("scripts/login-gpus.sh"))));
        let Some(first) = ids.first().filter(|_| has_gpus(node)) else { continue };
        let mut proof =
            Resource::proof(node.name, "logins", Script::new(include_str!("scripts/prove-logins.sh")).arg(first));
        for id in &ids {
            let file = unit_file(&format!("user-{id}.slice.d/inspan.conf"), include_str!("templates/user-slice.conf"));
            let file = file.reloaded_by(Script::new(include_str!("scripts/reload-slice.sh")).arg(id));
            proof = proof.after_own([file_id(&file.path)]);
            resources.push(Resource::file(node.name, file));
        }
        resources.push(proof.after_own([PACKAGES, GPUS_ANSWER]));
    }
    Ok(resources)
}
