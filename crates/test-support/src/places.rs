//! Where the program, the repository and the tests' caches are.

use std::path::{Path, PathBuf};

/// The built `inspan`.
pub fn program() -> PathBuf {
    // Cargo names it to the tests that it runs. One that is run by hand lies in `deps`, beside it.
    let beside = || std::env::current_exe().unwrap().parent().unwrap().with_file_name("inspan");
    std::env::var_os("CARGO_BIN_EXE_inspan").map_or_else(beside, PathBuf::from)
}

/// A place that outlives the tests, for what is slow to fetch or build.
pub fn scratch(name: &str) -> PathBuf {
    let in_target = || program().parent().unwrap().with_file_name("tmp");
    let folder = std::env::var_os("INSPAN_TEST_CACHE").map_or_else(in_target, PathBuf::from);
    std::fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
