//! `slurm.users`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::spec::{At, Fault, OneOrMany, number};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    name: At<String>,
    /// Default: the one that the user has on some node, or else the first from 2000 that is free on all.
    uid: Option<At<u32>>,
    /// Public keys, each as a line of authorized_keys.
    ssh_keys: Option<OneOrMany>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct User {
    pub name: String,
    pub uid: Option<u32>,
    pub keys: Vec<String>,
}

pub(super) fn validate(sections: &[Section]) -> Result<Vec<User>, Fault> {
    let mut users: Vec<User> = Vec::new();
    for Section { name, uid, ssh_keys } in sections {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
        if name.value.len() > 32
            || !name.value.starts_with(|c: char| c.is_ascii_lowercase())
            || !name.value.chars().all(is_plain)
        {
            return Err(name.refuse(
                format!("`{}` cannot name a user", name.value),
                "use lower-case letters, digits, `_` and `-`",
            ));
        }
        let user = User { name: name.value.clone(), uid: number("uid", uid, 1000..=60_000)?, keys: Vec::new() };
        if users.iter().any(|other| other.name == user.name || (other.uid.is_some() && other.uid == user.uid)) {
            return Err(
                name.refuse(format!("the name or id of `{}` is listed twice", user.name), "give each user their own")
            );
        }
        let keys = ssh_keys.iter().flat_map(|list| &list.0.value).map(key).collect::<Result<_, _>>()?;
        users.push(User { keys, ..user });
    }
    Ok(users)
}

fn key(line: &At<String>) -> Result<String, Fault> {
    let text = line.value.trim();
    if text.chars().any(char::is_control) || !text.split(' ').any(|word| word.starts_with("AAAA")) {
        return Err(line.refuse("this is not a public SSH key", "paste the one line of a .pub file"));
    }
    Ok(text.to_owned())
}
