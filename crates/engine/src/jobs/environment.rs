//! The values of a job's variables. Any may be a secret, so they travel on standard input and nowhere else.

use std::collections::{BTreeMap, BTreeSet};

use inspan_core::spec::{Setting, check_variable_name};
use inspan_core::{Code, quote};
use secrecy::{ExposeSecret, SecretString};

use super::python::Environment;
use crate::{Definition, Error, Result, local};

#[derive(Clone, Default)]
pub struct Variables {
    values: BTreeMap<String, SecretString>,
    /// Those that give way to a value from the login's profile.
    fallbacks: BTreeSet<&'static str>,
}

impl Variables {
    /// The file's, and over them each `NAME=VALUE`, or `NAME` for this process's own value.
    pub fn gather(definition: &Definition, flags: &[String]) -> Result<Self> {
        let mut settings = definition.cluster.env.clone();
        for flag in flags {
            let (name, setting) = match flag.split_once('=') {
                Some((name, value)) => (name, Setting::Value(value.to_owned())),
                None => (flag.as_str(), Setting::Env(flag.clone())),
            };
            // The text is left out of the error: it may be a secret that was pasted in the wrong place.
            let refusal =
                |_| Error::usage("an --env does not begin with a variable's name", "write NAME=VALUE, or NAME");
            check_variable_name(name).map_err(refusal)?;
            settings.insert(name.to_owned(), setting);
        }
        let values = settings.into_iter().map(|(name, setting)| {
            Ok((name.clone(), read_setting(definition, &format!("the job needs `{name}`"), setting)?.into()))
        });
        values.collect::<Result<_>>().map(|values| Self { values, ..Self::default() })
    }

    pub(crate) fn set(&mut self, name: &str, value: impl ToString) {
        self.values.insert(name.to_owned(), value.to_string().into());
    }

    /// The job's scripts put it first on the path, after any profile has had its say.
    pub(crate) fn activate(&mut self, environment: Option<&Environment>) {
        let Some(environment) = environment else { return };
        self.set("INSPAN_VENV", &environment.path);
        environment.settings().for_each(|(name, value)| self.offer(name, value));
    }

    /// Unless the user has set it.
    pub(crate) fn offer(&mut self, name: &str, value: impl ToString) {
        self.values.entry(name.to_owned()).or_insert_with(|| value.to_string().into());
    }

    pub(crate) fn fall_back(&mut self, name: &'static str, value: String) {
        self.set(name, value);
        self.fallbacks.insert(name);
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(ExposeSecret::expose_secret)
    }

    pub(crate) fn reveal(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.expose_secret()))
    }

    /// Lists their names in the variable `list`, for a script that must hand them on.
    pub(crate) fn list_in(&mut self, list: &str) {
        self.set(list, self.values.keys().map(String::as_str).collect::<Vec<_>>().join(" "));
    }

    /// Lines of shell that set them.
    pub(crate) fn exports(&self) -> String {
        let line = |(name, value)| match self.fallbacks.contains(name) {
            true => format!("export {name}=${{{name}-{}}}\n", quote(value)),
            false => format!("export {name}={}\n", quote(value)),
        };
        self.reveal().map(line).collect()
    }
}

/// `need` says who wants it, for an error.
pub(crate) fn read_setting(definition: &Definition, need: &str, setting: Setting) -> Result<String> {
    match setting {
        Setting::Value(value) => Ok(value),
        Setting::Env(source) => std::env::var(&source).ok().filter(|value| !value.is_empty()).ok_or_else(|| {
            let cause = format!("{need}, but the variable {source} is not set here");
            Error::new(Code::MissingSecret, cause, format!("run `export {source}=...` first"))
        }),
        Setting::File(path) => {
            let path = definition.resolve(&path);
            let refusal = |why: String| {
                let cause = format!("{need}, but {} {why}", path.display());
                let fix = "put the value in that file; its path is relative to the cluster file";
                Error::new(Code::MissingSecret, cause, fix)
            };
            local::read_value(&path).map_err(refusal)
        }
    }
}
