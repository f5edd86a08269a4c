//! Awkward trees to copy from and to, and all that can be said about one afterwards.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use inspan_core::digest;

pub const ODD_NAMES: [&str; 7] = ["-r", "a b", "it's \"$x\"", "back\\nslash", "*", "line\nfeed\n", "größe"];

pub fn file(path: PathBuf, mode: u32, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    set_mode(path, mode);
}

pub fn set_mode(path: PathBuf, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

pub fn sources(root: &Path) {
    let long = "n".repeat(120);
    for (name, mode) in
        [("file", 0o666), ("run/a", 0o644), ("run/.hidden", 0o600), ("run/sub/tool", 0o4777), ("run/sealed/b", 0o444)]
    {
        file(root.join(name), mode, format!("new {name}"));
    }
    file(root.join("large"), 0o644, (0..=255).cycle().take(300_000).collect::<Vec<u8>>());
    file(root.join("empty"), 0o644, "");
    for name in ODD_NAMES.into_iter().chain([&*format!("{long}/{long}/x"), "whole", "tree", "contents"]) {
        file(root.join("odd").join(name), 0o644, name);
    }
    file(root.join("odd").join(OsStr::from_bytes(b"latin-\xe9")), 0o644, "not UTF-8");
    fs::hard_link(root.join("run/a"), root.join("run/twin")).unwrap();
    fs::create_dir(root.join("run/spool")).unwrap();
    let links = [
        ("latest", "run"),
        ("newest", "file"),
        ("broken", "absent"),
        ("run/up", "../file"),
        ("run/untidy", ".//sub/."),
    ];
    for (name, target) in links.into_iter().chain([("run/far", &*format!("/{long}/{long}"))]) {
        symlink(target, root.join(name)).unwrap();
    }
    set_mode(root.join("run/spool"), 0o1777);
    set_mode(root.join("run/sealed"), 0o555);
}

pub fn destinations(root: &Path) {
    for name in [
        "private",
        "old/run/a",
        "old/run/kept",
        "old/file",
        "clash/run/sub",
        "clash/run/a/x",
        "clash/file/x",
        "disk/x",
        "team/x",
    ] {
        file(root.join(name), 0o600, format!("old {name}, which is longer than the new one"));
    }
    fs::hard_link(root.join("private"), root.join("private-twin")).unwrap();
    fs::create_dir(root.join("linked")).unwrap();
    for (name, target) in
        [("data", "disk"), ("alias", "private"), ("dangling", "absent"), ("linked/run", "../disk"), ("old/newest", "x")]
    {
        symlink(target, root.join(name)).unwrap();
    }
    set_mode(root.join("old/run"), 0o750);
    set_mode(root.join("team"), 0o2775);
}

/// The kind, mode, owner, number of names and content of everything under `root`.
pub fn describe(root: &Path) -> BTreeMap<PathBuf, String> {
    let entries = walkdir::WalkDir::new(root).into_iter().flatten().filter_map(|entry| {
        let (path, found) = (entry.path(), entry.metadata().ok()?);
        let content = match found.file_type() {
            kind if kind.is_file() => fs::read(path).map(digest::of).unwrap_or_default(),
            kind if kind.is_symlink() => format!("{:?}", fs::read_link(path).ok()?),
            _ => found.rdev().to_string(),
        };
        let facts = format!("{:o} {}:{} {} {content}", found.mode(), found.uid(), found.gid(), found.nlink());
        Some((path.strip_prefix(root).unwrap().to_owned(), facts))
    });
    entries.collect()
}
