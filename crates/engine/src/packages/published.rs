//! Files that a project publishes: from an address, or from a copy on this machine, and checked either way.

use std::path::PathBuf;

use inspan_core::digest;
use inspan_core::machines::Published;

use super::cache::{Cache, digest_of};

fn is_local(location: &str) -> bool {
    location.starts_with('/')
}

async fn text(cache: &Cache, location: &str) -> Result<String, String> {
    let bytes = match is_local(location) {
        true => std::fs::read(location).map_err(|error| format!("{location} on this machine: {error}"))?,
        false => cache.fresh(location).await?.ok_or_else(|| format!("there is no {location}"))?,
    };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn checked(cache: &Cache, location: &str, sha256: &str) -> Result<PathBuf, String> {
    if !digest::is_valid(sha256) {
        return Err(format!("the checksum of {location} cannot be read"));
    }
    if !is_local(location) {
        return cache.file(location, sha256).await;
    }
    let read = std::fs::File::open(location).and_then(digest_of);
    match read.map_err(|error| format!("{location} on this machine: {error}"))? {
        found if found == sha256 => Ok(location.into()),
        found => Err(format!("{location} has the checksum {found}, not {sha256}")),
    }
}

/// A small text.
pub async fn read(location: &str, sha256: Option<&str>) -> Result<String, String> {
    let cache = Cache::new();
    match sha256 {
        Some(sha256) => text(&cache, &checked(&cache, location, sha256).await?.to_string_lossy()).await,
        None => text(&cache, location).await,
    }
}

pub(super) async fn file(cache: &Cache, wanted: &Published) -> Result<PathBuf, String> {
    let Published { folder, file, list, .. } = wanted;
    let sha256 = match &wanted.sha256 {
        Some(pinned) => pinned.clone(),
        None => {
            let sums = text(cache, &format!("{folder}/{list}")).await?;
            let entry = sums.lines().filter_map(|line| line.split_once(' ')).find(|(_, name)| name.trim() == file);
            entry.ok_or_else(|| format!("{folder}/{list} does not list {file}"))?.0.to_owned()
        }
    };
    checked(cache, &format!("{folder}/{file}"), &sha256).await
}

/// The packages, each with its file's name.
pub(super) async fn debs(
    cache: &Cache,
    repository: &str,
    names: &[&str],
    version: &str,
) -> Result<Vec<(String, PathBuf)>, String> {
    let index = text(cache, &format!("{repository}/Packages")).await?;
    let mut found = Vec::new();
    for stanza in index.split("\n\n") {
        let field =
            |key: &str| stanza.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": ")).unwrap_or_default();
        if names.contains(&field("Package")) && field("Version") == version {
            let location = format!("{repository}/{}", field("Filename").trim_start_matches("./"));
            found.push((format!("{}.deb", field("Package")), checked(cache, &location, field("SHA256")).await?));
        }
    }
    if found.is_empty() { Err(format!("{repository} does not have {} {version}", names.join(", "))) } else { Ok(found) }
}

/// The files, each with a name that no other has.
pub(super) fn local_files(paths: &[String]) -> Result<Vec<(String, PathBuf)>, String> {
    let named = |(number, path): (usize, &String)| {
        std::fs::metadata(path).map_err(|error| format!("{path} on this machine: {error}"))?;
        Ok((format!("{number}-{}", path.rsplit('/').next().unwrap_or_default()), path.into()))
    };
    paths.iter().enumerate().map(named).collect()
}
