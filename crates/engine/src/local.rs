//! The operator's own machine: its folders, locks, clock and randomness.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use inspan_core::spec::MAX_FILE_BYTES;
use inspan_core::{Code, Problem, digest, encoding};
use inspan_process::{Backoff, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::at;

pub fn home() -> Result<PathBuf, Problem> {
    folder("INSPAN_HOME", "XDG_STATE_HOME", ".local/state")
}

pub fn cache() -> Result<PathBuf, Problem> {
    folder("INSPAN_CACHE", "XDG_CACHE_HOME", ".cache")
}

fn folder(setting: &str, xdg: &str, under_home: &str) -> Result<PathBuf, Problem> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let parent = || variable(xdg).or_else(|| Some(std::env::home_dir()?.join(under_home)));
    let path = variable(setting).or_else(|| Some(parent()?.join("inspan")));
    let path =
        path.ok_or_else(|| Problem::new(Code::LocalFailure, "this user has no home folder", format!("set {setting}")))?;
    std::path::absolute(&path).map_err(at(&path))
}

pub fn make_private_folder(path: &Path) -> Result<(), Problem> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))
}

/// A reader sees the old bytes or the new ones, never a part. Only the user can read the file.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Problem> {
    let folder = path.parent().unwrap_or(Path::new("."));
    make_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).map_err(at(folder))?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).map_err(at(path))?;
    file.persist(path).map(drop).map_err(|error| at(path)(error.error))
}

/// Through any links, and under any spelling.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// The value that a file holds, such as a token, without the line end that an editor adds. An error completes "PATH ...".
pub fn read_value(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    let read = File::open(path)
        .and_then(|file| encoding::decode(file).take(MAX_FILE_BYTES as u64 + 1).read_to_string(&mut text));
    match (read, text.trim_end_matches(['\r', '\n'])) {
        (Err(error), _) => Err(format!("cannot be read: {error}")),
        (Ok(length), _) if length > MAX_FILE_BYTES => Err("is larger than the limit of 1 MiB".to_owned()),
        (_, value) if value.is_empty() || value.contains('\0') => Err("is empty, or is not text".to_owned()),
        (_, value) => Ok(value.to_owned()),
    }
}

pub fn tar_header(size: u64, mode: u32) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(mode);
    header
}

/// Held until the file is dropped. `None` while another process has it.
pub fn try_lock(path: &Path) -> Result<Option<File>, Problem> {
    make_private_folder(path.parent().unwrap_or(Path::new(".")))?;
    let file = File::options().create(true).append(true).open(path).map_err(at(path))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(at(path)(error)),
    }
}

pub async fn lock(path: &Path, timeout: Duration) -> Result<Option<File>, Problem> {
    let path = path.to_owned();
    poll(Backoff::millis(100, 100), timeout, async move || try_lock(&path)).await
}

/// Seconds since 1970.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as i64)
}

pub fn now_in_milliseconds() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

pub fn random_hex(bytes: usize) -> Result<String, Problem> {
    let mut buffer = vec![0; bytes];
    getrandom::fill(&mut buffer).map_err(|error| {
        Problem::new(Code::LocalFailure, format!("no random numbers: {error}"), "check that /dev/urandom exists")
    })?;
    Ok(digest::hex(&buffer))
}

/// `user@host`, for other operators to read.
pub fn identity() -> String {
    // Services, cron and containers often have no USER.
    let user = std::env::var("USER").ok().filter(|user| !user.is_empty());
    let user = user.or_else(|| uzers::get_current_username()?.into_string().ok());
    let user = user.unwrap_or_else(|| format!("uid-{}", uzers::get_current_uid()));
    format!("{user}@{}", rustix::system::uname().nodename().to_string_lossy())
}

/// Each node takes four descriptors, and macOS starts a process with 256.
pub fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(10_240);
    if limit.current.is_some_and(|current| current < wanted) {
        // If this is refused, the old limit may do.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// Refuses at once what would otherwise fail halfway.
pub fn allow_connections(count: usize) -> Result<(), Problem> {
    allow_many_connections();
    let needed = 4 * count as u64 + 64;
    match getrlimit(Resource::Nofile).current {
        Some(allowed) if allowed < needed => Err(Problem::new(
            Code::LocalFailure,
            format!("{count} hosts take {needed} open files, and this user may have {allowed}"),
            format!("raise the hard limit `nofile` to {needed} in /etc/security/limits.conf, and log in again"),
        )),
        _ => Ok(()),
    }
}

/// Must precede the first TLS client.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but alone needs no C toolchain of its own")]
pub fn choose_tls_provider() {
    // An error means that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
