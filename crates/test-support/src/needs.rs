//! What a test needs of this machine, checked first so that its failure says what is missing.

use std::path::PathBuf;
use std::process::Command;

#[track_caller]
pub fn needs_program(program: &str) {
    let works = Command::new(program).arg("--version").output().is_ok_and(|output| output.status.success());
    assert!(works, "this test needs {program}");
}

#[track_caller]
pub fn needs_root() {
    assert!(rustix::process::getuid().is_root(), "this test needs root");
}

/// The folder of upstream's schemas and real logs, which belong to others and are kept outside the project.
#[track_caller]
pub fn reference_data() -> PathBuf {
    std::env::var_os("INSPAN_REFERENCE_DATA").expect("this test needs INSPAN_REFERENCE_DATA").into()
}
