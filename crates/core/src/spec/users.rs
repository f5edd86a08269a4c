//! `users`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Problem;
use crate::secret::MAX_USER_NAME;
use crate::spec::{At, Fault, OneOrMany, StackName, accept, each, number, slurm};

const NAMING: &str = "use lower-case letters, digits, `_` and `-`";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Section {
    name: At<String>,
    /// Default: the one that the user has or had, or else the first from 2000 that nobody has had.
    uid: Option<At<u32>>,
    /// Public keys, each as a line of authorized_keys.
    ssh_keys: Option<OneOrMany>,
    /// Groups that every node has already, as in docker.
    groups: Option<OneOrMany>,
    /// Root on every node, with no password. Default: false.
    sudo: Option<bool>,
    /// For `stack: ray`: may run jobs, which is to act as the cluster's login user. Default: false.
    ray: Option<At<bool>>,
    /// With `slurm.accounting`: the most GPUs that this user's jobs hold at once. Default: `slurm.max_gpus`.
    max_gpus: Option<At<u32>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct User {
    pub name: String,
    pub uid: Option<u32>,
    pub keys: Vec<String>,
    pub groups: Vec<String>,
    pub sudo: bool,
    pub ray: bool,
    pub max_gpus: Option<u32>,
}

pub(super) fn validate(sections: &[Section], stack: StackName, slurm: &slurm::Settings) -> Result<Vec<User>, Fault> {
    let mut users: Vec<User> = Vec::new();
    for section in sections {
        let name = section.name.value.clone();
        if !is_name(&name) {
            return Err(section.name.refuse(format!("`{name}` cannot name a user"), NAMING));
        }
        let uid = number("uid", &section.uid, 1000..=60_000)?;
        if users.iter().any(|other| other.name == name || (uid.is_some() && other.uid == uid)) {
            let cause = format!("the name or id of `{name}` is listed twice");
            return Err(section.name.refuse(cause, "give each user their own"));
        }
        let ray = section.ray.as_ref().filter(|ray| ray.value);
        if let Some(ray) = ray.filter(|_| stack != StackName::Ray) {
            return Err(ray.refuse("`ray` is for `stack: ray`", "remove it"));
        }
        users.push(User {
            name,
            uid,
            keys: each(&section.ssh_keys, key)?,
            groups: each(&section.groups, group)?.into_iter().collect::<BTreeSet<_>>().into_iter().collect(),
            sudo: section.sudo.unwrap_or(false),
            ray: ray.is_some(),
            max_gpus: slurm::gpu_limit(&section.max_gpus, slurm.accounting)?.or(slurm.max_gpus),
        });
    }
    Ok(users)
}

fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
    name.len() <= MAX_USER_NAME && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_plain)
}

fn group(name: &str) -> Result<String, Problem> {
    if ["sudo", "admin", "wheel"].contains(&name) {
        let cause = format!("the group `{name}` wants a password, and these users have none");
        return Err(Problem::invalid(cause, "write `sudo: true`"));
    }
    accept(name, is_name(name), "the name of a group", NAMING)
}

fn key(text: &str) -> Result<String, Problem> {
    if text.chars().any(char::is_control) || !text.split(' ').any(|word| word.starts_with("AAAA")) {
        return Err(Problem::invalid("this is not a public SSH key", "paste the one line of a .pub file"));
    }
    Ok(text.to_owned())
}
