//! One piece of work for the nodes, and what came of it.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Script, Sections};

use crate::health::parse::last_words;

/// One script, to be started with the same arguments on all these nodes at once: they may wait for each other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Round {
    /// For a progress line.
    pub title: String,
    pub nodes: Vec<String>,
    pub script: Script,
    /// The script ends by itself within this time. A node that takes longer has failed.
    pub limit: Duration,
}

/// By node name: what the script printed, or why it could not run. A node that is left out counts as failed.
pub type Outputs = BTreeMap<String, Result<String, String>>;

pub(crate) fn sections(outputs: &Outputs, node: &str) -> Result<Sections, String> {
    match outputs.get(node) {
        Some(Ok(text)) => Ok(Sections::parse(text)),
        Some(Err(why)) => Err(last_words(why)),
        None => Err("it gave no answer".to_owned()),
    }
}

/// A script made of the shared functions and these files of `scripts/`.
macro_rules! probe_script {
    ($($file:literal),+) => {
        $crate::Script::new(concat!(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/health/scripts/deadline.sh")),
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/health/scripts/library.sh")),
            $(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/health/scripts/", $file))),+
        ))
    };
}
pub(crate) use probe_script;
