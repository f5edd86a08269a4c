//! Keeps a command from writing its output over a file that it reads.

use std::path::{Component, Path, PathBuf};

use inspan_engine::{Definition, Error, Result, is_same_file};

#[derive(Default)]
pub struct Inputs(Vec<PathBuf>);

impl Inputs {
    /// `argument` is the path or the name by which the user gave the cluster.
    pub fn of(definition: &Definition, argument: &Path) -> Self {
        Self(definition.inputs()).and((!definition.remembered).then(|| argument.to_owned()))
    }

    pub fn and(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.0.extend(paths);
        self
    }

    pub fn spare(&self, output: &Path, flag: &str) -> Result<()> {
        let place = once_made(output);
        match self.0.iter().find(|input| place.is_file() && is_same_file(input, &place)) {
            None => Ok(()),
            Some(input) => {
                let cause = format!("writing {} would overwrite the input {}", output.display(), input.display());
                Err(Error::usage(cause, format!("choose another {flag}")))
            }
        }
    }
}

/// Where `new/../file` leads after the command has made its folders.
fn once_made(path: &Path) -> PathBuf {
    let mut place = PathBuf::from(".");
    for part in path.components() {
        if part == Component::ParentDir && !place.exists() {
            place.pop();
        } else {
            place.push(part);
        }
    }
    place
}
