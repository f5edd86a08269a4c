//! What a posted cluster file may make this machine read, run or contact.
//!
//! Invariant: a refusal depends only on the file and the flags, so it tells nothing about this machine.

mod keys;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use axum::http::StatusCode;
use inspan_core::spec;
use inspan_engine::{Definition, Error};
use serde_json::Value;

use self::keys::{Known, Rule, look_up};
use crate::failure::{Failure, Result};

const LABEL: &str = "the posted file";

#[derive(Debug, Clone, Default)]
pub struct Allowed {
    /// Relative paths, here and in posted files, start from this.
    pub folder: PathBuf,
    pub ssh_configs: Vec<PathBuf>,
    pub default_ssh_config: bool,
    pub contexts: Vec<String>,
    pub files: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// Dotted keys under which anything goes.
    pub keys: Vec<String>,
    pub sandbox: bool,
}

impl Allowed {
    /// Reads YAML, and so JSON.
    pub(crate) fn admit(&self, body: &[u8]) -> Result<Definition> {
        let text = spec::text(LABEL, body).map_err(Error::from)?;
        let definition = Definition::of_text(LABEL, text, self.folder.clone(), None)?;
        let unfit = |_| Error::usage("the file has a key or a value that JSON cannot hold", "put quotes around it");
        let options = serde_saphyr::options! { strict_booleans: true };
        let file: Value = serde_saphyr::from_str_with_options(&definition.text, options).map_err(unfit)?;
        self.check(&file)?;
        Ok(definition)
    }

    fn check(&self, file: &Value) -> Result<()> {
        self.check_below(&[], file)?;
        let mut targets = file["target"].as_object().into_iter().flatten();
        targets.try_for_each(|(kind, section)| self.check_defaults(kind, section))
    }

    fn check_below(&self, section: &[&str], value: &Value) -> Result<()> {
        if !value.is_object() && !value.is_null() {
            return Err(unlisted(section));
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            let path = [section, &[key.as_str()]].concat();
            match look_up(&path) {
                _ if self.is_open(&path) => {}
                Some(Known::Section) => self.check_below(&path, value)?,
                Some(Known::Key(rule)) => self.check_value(rule, &path, value)?,
                None => return Err(unlisted(&path)),
            }
        }
        Ok(())
    }

    fn is_open(&self, path: &[&str]) -> bool {
        self.keys.iter().any(|key| key.split('.').eq(path.iter().copied()))
    }

    fn check_value(&self, rule: Rule, path: &[&str], value: &Value) -> Result<()> {
        let is_named = |names: &[String], value: &Value| names.iter().any(|name| value.as_str() == Some(name));
        let require = |is_allowed: bool, what: &str, flag: &str| {
            is_allowed.then_some(()).ok_or_else(|| refusal(format!("`{}` names {what}", path.join(".")), flag))
        };
        let mut each = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
        match (rule, value) {
            (Rule::Harmless, _) | (_, Value::Null) => Ok(()),
            (Rule::Secret, Value::String(_) | Value::Number(_) | Value::Bool(_)) => Ok(()),
            (Rule::Secret, Value::Object(named)) => named.iter().try_for_each(|(kind, name)| match kind.as_str() {
                "env" => require(is_named(&self.variables, name), "a variable of the server", "--allow-env NAME"),
                "file" => require(self.is_among(&self.files, name), "a file of the server", "--allow-file PATH"),
                _ => Err(unlisted(path)),
            }),
            (Rule::Secret, Value::Array(_)) => Err(unlisted(path)),
            (Rule::Paths, _) => {
                let flag = format!("--allow-file PATH, or for an address --allow-key {}", path.join("."));
                require(each.all(|location| self.is_among(&self.files, location)), "a file or an address", &flag)
            }
            (Rule::SshConfig, _) => {
                require(self.is_among(&self.ssh_configs, value), "an SSH configuration", "--allow-ssh-config FILE")
            }
            (Rule::Context, _) => require(is_named(&self.contexts, value), "a context", "--allow-context NAME"),
            (Rule::Requirements, _) => {
                let is_plain = each.all(|entry| entry.as_str().is_some_and(is_plain_requirement));
                require(is_plain, "more than packages and versions", "--allow-key ray.packages")
            }
        }
    }

    /// What a target uses of this machine when its file says nothing.
    fn check_defaults(&self, kind: &str, section: &Value) -> Result<()> {
        let lacks = |key: &str| !section[key].is_string();
        match kind {
            _ if self.is_open(&["target", kind]) => Ok(()),
            "sandbox" if !self.sandbox => Err(refusal("the file asks for a sandbox", "no --deny-sandbox")),
            "slurm" if lacks("login") => {
                Err(refusal("without `login`, Slurm's commands run on the server", "--allow-key target.slurm"))
            }
            "ssh" | "slurm" if lacks("config") && !self.default_ssh_config => {
                let cause = "without `config`, the file uses the server's own SSH configuration";
                Err(refusal(cause, "--allow-default-ssh-config, or with --allow-ssh-config FILE and name that file"))
            }
            "kubernetes" if lacks("context") => {
                let cause = "without `context`, the file uses whichever context is current";
                Err(refusal(cause, "--allow-context NAME, and name that context"))
            }
            _ => Ok(()),
        }
    }

    /// By spelling alone: following links or `..` would look at the disk.
    fn is_among(&self, allowed: &[PathBuf], written: &Value) -> bool {
        let resolved = written.as_str().and_then(|path| match path.strip_prefix("~/") {
            Some(rest) => Some(std::env::home_dir()?.join(rest)),
            None => Some(self.folder.join(path)),
        });
        resolved.is_some_and(|path| allowed.iter().any(|file| self.folder.join(file) == path))
    }
}

/// A requirement can also name a folder, an archive or a variable.
fn is_plain_requirement(text: &str) -> bool {
    let name = text.split(['[', '<', '>', '=', '!', '~', ' ']).next().unwrap_or_default().to_lowercase();
    let archives =
        [".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".zst", ".lz", ".tlz", ".lzma"];
    text.chars().all(|c| c.is_ascii_alphanumeric() || "._-[],<>=!~*+ ".contains(c))
        && !text.contains(" -")
        && !archives.iter().any(|ending| name.ends_with(ending) || text.trim_end().ends_with(ending))
}

fn unlisted(path: &[&str]) -> Failure {
    let key = path.join(".");
    refusal(format!("the file sets `{key}`"), &format!("--allow-key {key}"))
}

fn refusal(what: impl std::fmt::Display, flag: &str) -> Failure {
    let fix = format!("start `inspan serve` with {flag}; or save this file and run `inspan up FILE`");
    Failure::new(StatusCode::FORBIDDEN, format!("{what}, which this server does not allow in a posted file"), fix)
}
