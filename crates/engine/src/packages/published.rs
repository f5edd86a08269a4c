//! Files that a project publishes: from an address, or from a copy on this machine, and checked either way.

use std::path::PathBuf;

use inspan_core::digest;
use inspan_core::machines::{Published, SigningKey};

use super::cache::{Cache, digest_of};
use super::signed_list;

fn is_local(location: &str) -> bool {
    location.starts_with('/')
}

async fn bytes(cache: &Cache, location: &str) -> Result<Vec<u8>, String> {
    match is_local(location) {
        true => std::fs::read(location).map_err(|error| format!("{location} on this machine: {error}")),
        false => cache.fresh(location).await?.ok_or_else(|| format!("there is no {location}")),
    }
}

async fn text(cache: &Cache, location: &str) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&bytes(cache, location).await?).into_owned())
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

/// The repository's `Packages`, if `key` has signed it.
async fn package_list(cache: &Cache, repository: &str, key: &SigningKey) -> Result<String, String> {
    let list = bytes(cache, &format!("{repository}/Packages")).await?;
    let check = async {
        let release = text(cache, &format!("{repository}/InRelease")).await?;
        signed_list::check(&list, &release, &text(cache, &key.location).await?, key.fingerprint)
    };
    let fix = format!("a mirror needs NVIDIA's own Packages, InRelease and key, or its own key in `{}`", key.setting);
    check.await.map_err(|why| format!("{repository} cannot be trusted: {why}. Try again if it was updating; {fix}"))?;
    Ok(String::from_utf8_lossy(&list).into_owned())
}

/// The packages, each with its file's name.
pub(super) async fn debs(
    cache: &Cache,
    repository: &str,
    key: &SigningKey,
    names: &[&str],
    version: &str,
) -> Result<Vec<(String, PathBuf)>, String> {
    let index = package_list(cache, repository, key).await?;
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// Each was signed by gpg, with a key of its own.
    const REPOSITORIES: [(&str, &str); 2] = [
        ("sha256", "A965609A23627DC4189E07E32981F995F7A9048F"),
        ("sha512", "5410AE7276526BE75EFFC0E3F2CECE504916DBAF"),
    ];

    fn fixture(name: &str, file: &str) -> String {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/apt").join(name).join(file);
        std::fs::read_to_string(path).unwrap()
    }

    /// From a copy of the repository in which `changed` replaces some files. An empty one is left out.
    async fn fetch(name: &str, fingerprint: Option<&'static str>, changed: &[(&str, &str)]) -> Result<usize, String> {
        let folder = tempfile::tempdir().unwrap();
        for file in ["InRelease", "Packages", "key.pub", "sample.deb"] {
            let text = changed.iter().find(|(own, _)| *own == file).map_or(fixture(name, file), |own| own.1.into());
            if !text.is_empty() {
                std::fs::write(folder.path().join(file), text).unwrap();
            }
        }
        let repository = folder.path().to_str().unwrap();
        let key = SigningKey { location: format!("{repository}/key.pub"), fingerprint, setting: "driver.key" };
        Ok(debs(&Cache::new(), repository, &key, &["sample"], "1.0-1").await?.len())
    }

    #[tokio::test]
    async fn a_package_is_taken_only_from_a_list_that_the_pinned_key_has_signed() {
        for ((name, pin), (other, _)) in REPOSITORIES.into_iter().zip(REPOSITORIES.into_iter().rev()) {
            assert_eq!(fetch(name, Some(pin), &[]).await, Ok(1));
            assert_eq!(fetch(name, None, &[]).await, Ok(1));

            let (list, release) = (fixture(name, "Packages"), fixture(name, "InRelease"));
            let forged = list.replace(&digest::of(fixture(name, "sample.deb")), &digest::of("forged"));
            let (their_release, their_key) = (fixture(other, "InRelease"), fixture(other, "key.pub"));
            let line = format!("SHA256:\n {} 1 Packages\n", digest::of(&forged));
            let edited = release.replace("Origin: test\n", &line);
            let with_forged = |release| [("sample.deb", "forged"), ("Packages", &*forged), ("InRelease", release)];
            let cases: [(&[(&str, &str)], &str); 7] = [
                (&[("sample.deb", "forged")], "has the checksum"),
                (&with_forged(&release), "not the list that was signed"),
                (&with_forged(&edited), "is not signed by the key"),
                (&with_forged(&line), "has no signature"),
                (&with_forged(""), "InRelease"),
                (&[("InRelease", &their_release)], "is not signed by the key"),
                (&[("InRelease", &their_release), ("key.pub", &their_key)], "not NVIDIA's"),
            ];
            for (changed, why) in cases {
                let refusal = fetch(name, Some(pin), changed).await.unwrap_err();
                assert!(refusal.contains(why), "{refusal}");
            }
            for outside in [format!("{line}{release}"), format!("{release}{line}")] {
                let changed = [("sample.deb", "forged"), ("Packages", &forged), ("InRelease", &outside)];
                fetch(name, Some(pin), &changed).await.unwrap_err();
            }
        }
    }
}
