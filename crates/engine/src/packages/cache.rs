//! Downloads on the operator's machine, with its own proxies and trust store, kept under their SHA-256.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use inspan_core::digest;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OnceCell, Semaphore};

use super::retry::{Failure, failure, retry};
use crate::local;

const DOWNLOADS: usize = 8;
const MAX_RELEASE_BYTES: usize = 16 << 20;
/// How long a choice of versions is used again without asking the sources.
const RESOLUTION_LIFE: Duration = Duration::from_secs(24 * 3600);

pub struct Cache {
    client: OnceCell<Client>,
    downloads: Semaphore,
    /// One lock for each file, so that nodes that want the same one share a download.
    files: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
}

impl Cache {
    pub fn new() -> Self {
        Self { client: OnceCell::new(), downloads: Semaphore::new(DOWNLOADS), files: Mutex::default() }
    }

    pub fn path(folder: &str, name: &str) -> Result<PathBuf, String> {
        Ok(local::cache().map_err(|problem| problem.cause)?.join(folder).join(name))
    }

    pub fn has(sha256: &str) -> bool {
        Self::path("packages", sha256).is_ok_and(|path| path.is_file())
    }

    /// A stored choice of versions, unless it is too old.
    pub fn recent<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
        let age = path.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        serde_json::from_slice(&std::fs::read(path).ok().filter(|_| age < RESOLUTION_LIFE)?).ok()
    }

    /// A file that `make` writes to the path that it is given, the first time that any process asks for it.
    pub async fn made(name: &str, make: impl AsyncFnOnce(&Path) -> Result<(), String>) -> Result<PathBuf, String> {
        let path = Self::path("made", name)?;
        let lock = local::lock(&Self::path("made", &format!("{name}.lock"))?, Duration::MAX).await;
        let _only_one = lock.map_err(|problem| problem.cause)?;
        if !path.exists() {
            let unwritable = |error: std::io::Error| format!("{} on this machine: {error}", path.display());
            let scratch = tempfile::tempdir_in(Self::path("made", "")?).map_err(unwritable)?;
            make(&scratch.path().join("draft")).await?;
            std::fs::rename(scratch.path().join("draft"), &path).map_err(unwritable)?;
        }
        Ok(path)
    }

    /// A small file that changes, so it is never kept. `None` if the source does not have it.
    pub async fn fresh(&self, url: &str) -> Result<Option<Vec<u8>>, String> {
        retry(|| async move {
            let Some(mut response) = self.request(url).await? else { return Ok(None) };
            let mut bytes = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(|error| Failure::of(url, error))? {
                bytes.extend(chunk);
                if bytes.len() > MAX_RELEASE_BYTES {
                    return Err(format!("{url} is too large for a release file").into());
                }
            }
            Ok(Some(bytes))
        })
        .await
    }

    pub async fn file(&self, url: &str, sha256: &str) -> Result<PathBuf, String> {
        let path = Self::path("packages", sha256)?;
        let lock = Arc::clone(self.files.lock().await.entry(sha256.to_owned()).or_default());
        let _only_one = lock.lock().await;
        if !std::fs::File::open(&path).and_then(digest_of).is_ok_and(|found| found == sha256) {
            let _turn = self.downloads.acquire().await;
            retry(|| self.download(url, sha256, &path)).await?;
        }
        Ok(path)
    }

    async fn download(&self, url: &str, sha256: &str, path: &Path) -> Result<(), Failure> {
        let folder = Self::path("packages", "")?;
        local::make_private_folder(&folder).map_err(|problem| problem.cause)?;
        let unwritable = |error: std::io::Error| format!("{} on this machine: {error}", folder.display());
        let mut draft = tempfile::NamedTempFile::new_in(&folder).map_err(unwritable)?;
        let mut response = self.request(url).await?.ok_or_else(|| format!("the source no longer has {url}"))?;
        let mut hasher = Sha256::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| Failure::of(url, error))? {
            hasher.update(&chunk);
            draft.write_all(&chunk).map_err(unwritable)?;
        }
        if digest::hex(&hasher.finalize()) != sha256 {
            let cause = format!("{url} is not the file that its index names; the source may be updating, so try again");
            return Err(cause.into());
        }
        draft.persist(path).map_err(|error| unwritable(error.error))?;
        Ok(())
    }

    async fn request(&self, url: &str) -> Result<Option<Response>, Failure> {
        let parsed = Url::parse(url).map_err(|error| failure(url, &error))?;
        if names_forbidden_address(&parsed) {
            return Err(format!("{url}: {FORBIDDEN}").into());
        }
        let client = self.client.get_or_try_init(async || client()).await.map_err(|error| failure(url, &error))?;
        match client.get(parsed).send().await.and_then(Response::error_for_status) {
            Ok(response) => Ok(Some(response)),
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
            Err(error) => Err(Failure::of(url, error)),
        }
    }
}

pub fn digest_of(mut file: std::fs::File) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    std::io::copy(&mut file, &mut hasher)?;
    Ok(digest::hex(&hasher.finalize()))
}

fn client() -> reqwest::Result<Client> {
    crate::local::choose_tls_provider();
    let redirects = redirect::Policy::custom(|attempt| match attempt.previous().len() {
        _ if names_forbidden_address(attempt.url()) => attempt.error(FORBIDDEN),
        10.. => attempt.error("too many redirects"),
        _ => attempt.follow(),
    });
    Client::builder()
        .user_agent(concat!("inspan/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .dns_resolver(Arc::new(Outward))
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(Duration::from_secs(60))
        .build()
}

/// A node chooses the URLs. It must not use this machine to read a cloud's metadata service.
const FORBIDDEN: &str = "a package source on a loopback or link-local address cannot come through this machine";

fn is_forbidden(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2],
    }
}

/// Loopback in a node's sources means that node, never this machine.
fn names_forbidden_address(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    host == "localhost" || host.parse().is_ok_and(|address| is_forbidden(address) || is_local(address))
}

/// The system's resolver, less the forbidden answers. Loopback stays, since proxies live there.
struct Outward;

impl Resolve for Outward {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if found.iter().any(|socket| is_forbidden(socket.ip())) {
                return Err(FORBIDDEN.into());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_cannot_name_this_machines_own_addresses() {
        let refused = |host: &str| names_forbidden_address(&Url::parse(&format!("http://{host}/debian")).unwrap());
        for host in ["169.254.1.1", "[fe80::1]", "[::ffff:169.254.1.1]", "127.0.0.1:3142", "0x7f.1", "LOCALHOST"] {
            assert!(refused(host), "{host}");
        }
        assert!(!refused("10.0.0.5") && !refused("mirror.example"));
    }
}
