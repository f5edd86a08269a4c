//! `slurm.users`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Problem;
use crate::spec::{At, Fault, OneOrMany, each, number};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    name: At<String>,
    /// Default: the one that the user has or had, or else the first from 2000 that nobody has had.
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
    for section in sections {
        let name = section.name.value.clone();
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
        if name.len() > 32 || !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_plain) {
            let fix = "use lower-case letters, digits, `_` and `-`";
            return Err(section.name.refuse(format!("`{name}` cannot name a user"), fix));
        }
        let uid = number("uid", &section.uid, 1000..=60_000)?;
        if users.iter().any(|other| other.name == name || (uid.is_some() && other.uid == uid)) {
            let cause = format!("the name or id of `{name}` is listed twice");
            return Err(section.name.refuse(cause, "give each user their own"));
        }
        users.push(User { name, uid, keys: each(&section.ssh_keys, key)? });
    }
    Ok(users)
}

fn key(text: &str) -> Result<String, Problem> {
    if text.chars().any(char::is_control) || !text.split(' ').any(|word| word.starts_with("AAAA")) {
        return Err(Problem::invalid("this is not a public SSH key", "paste the one line of a .pub file"));
    }
    Ok(text.to_owned())
}
