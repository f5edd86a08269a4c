//! The browser and the fuzzer, installed on first use.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use inspan_test_support::{Run, repository, scratch};

/// Its folder.
pub fn installed(tool: &str, version: &str) -> PathBuf {
    let (folder, turn) = (scratch(&format!("{tool}-{version}")), File::create(scratch("install.lock")).unwrap());
    turn.lock().unwrap();
    let mut install = Command::new(repository("crates/cli/tests/serve/scripts/install.sh"));
    Run::of(install.args([tool, version]).arg(&folder).current_dir(repository(""))).ok();
    folder
}

/// Runs a script of `browser/`, which drives Chromium.
pub fn browser(script: &str) -> Command {
    let mut command = Command::new("node");
    command.env("NODE_PATH", installed("playwright-core", "1.66.1").join("node_modules"));
    command.arg(repository("crates/cli/tests/serve/browser").join(script));
    command
}
