//! Stand-ins for NVIDIA's apt repositories.

use std::path::Path;
use std::process::Command;

use crate::{Run, needs_program};

/// Writes the `InRelease` of `folder` with the real gpg, and the key that signed it to `key`.
pub fn sign_repository(folder: &Path, key: &Path) {
    needs_program("gpg");
    let mut command = Command::new("sh");
    Run::of(command.args(["-c", include_str!("sign-repository.sh"), "sh"]).args([folder, key]).arg("SHA256")).ok();
}
