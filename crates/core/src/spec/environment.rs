//! Variables for jobs. A secret is only named here; the engine reads its value when a job starts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{At, Fault};
use crate::Problem;

pub type Environment = BTreeMap<String, Setting>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    Value(String),
    /// The value of this variable on the operator's machine.
    Env(String),
    /// The content of this file, relative to the cluster file.
    File(String),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct EnvironmentSection(BTreeMap<String, At<Written>>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, {env: NAME} or {file: PATH}")]
pub(super) enum Written {
    Text(String),
    Whole(i64),
    Truth(bool),
    Env { env: String },
    File { file: String },
    Fraction(f64),
}

impl EnvironmentSection {
    pub(super) fn validate(self) -> Result<Environment, Fault> {
        self.0.iter().map(|(name, written)| Ok((name.clone(), setting(name, written)?))).collect()
    }
}

pub(super) fn setting(name: &str, written: &At<Written>) -> Result<Setting, Fault> {
    check_variable_name(name).map_err(|problem| written.fault(problem))?;
    Ok(match &written.value {
        Written::Text(text) if text.contains('\0') => {
            return Err(written.refuse(format!("the value of `{name}` has a NUL"), "remove it"));
        }
        Written::Text(text) => Setting::Value(text.clone()),
        Written::Whole(number) => Setting::Value(number.to_string()),
        Written::Truth(truth) => Setting::Value(truth.to_string()),
        Written::Fraction(number) => {
            let cause = format!("YAML reads the value of `{name}` as the number {number}, which may drop digits");
            return Err(written.refuse(cause, "put quotes around it"));
        }
        Written::Env { env } => {
            check_variable_name(env).map_err(|problem| written.fault(problem))?;
            Setting::Env(env.clone())
        }
        Written::File { file } => Setting::File(file.clone()),
    })
}

pub fn check_variable_name(name: &str) -> Result<(), Problem> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Ok(());
    }
    Err(Problem::invalid(format!("`{name}` cannot name a variable"), "use letters, digits and `_`, as in HF_HOME"))
}
