//! The release whose stored state must keep opening, built from this repository's history.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use crate::{Run, repository, scratch};

/// It wrote format 1.
const COMMIT: &str = "7111fcd";

pub fn released_program() -> PathBuf {
    let folder = scratch(&format!("released-{COMMIT}"));
    let (source, program) = (folder.join("source"), folder.join("target/debug/inspan"));
    std::fs::create_dir_all(&source).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !program.exists() {
        let archive = folder.join("source.tar");
        Run::of(Command::new("git").current_dir(repository("")).args(["archive", COMMIT, "-o"]).arg(&archive)).ok();
        Run::of(Command::new("tar").arg("-xf").arg(&archive).current_dir(&source)).ok();
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--locked", "--bin=inspan", "--target-dir=../target"]).current_dir(&source);
        Run::of(build.env_remove("RUSTC_WORKSPACE_WRAPPER")).ok();
    }
    program
}
