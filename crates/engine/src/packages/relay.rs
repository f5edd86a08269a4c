//! Brings packages to a node that has no route to its sources: resolved there, fetched here, and spread by the head.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::{join_all, try_join_all};
use inspan_core::apt::{self, Deb, Release, Resolution, Suite};
use inspan_core::{Host, NodeName, Sections, counted, digest, join, tail};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, OnceCell, Semaphore};

use super::Recipient;
use super::cache::Cache;
use crate::machines::Machines;
use crate::{Connection, local};

/// Where delivered files are on a node.
pub const FILES: &str = "/var/cache/inspan/files";
/// The head's sshd starts to drop connections when ten have not yet logged in.
const PULLS: usize = 8;

type Shared = Arc<OnceCell<Result<Resolution, String>>>;

pub struct Relay<'a> {
    machines: &'a Machines,
    pub cache: Cache,
    /// Nodes in the same state share one.
    resolutions: Mutex<BTreeMap<String, Shared>>,
    on_head: Mutex<BTreeSet<String>>,
    pulls: Semaphore,
}

enum Source {
    Cached(PathBuf),
    Bytes(Vec<u8>),
}

impl<'a> Relay<'a> {
    pub fn new(machines: &'a Machines) -> Self {
        let (resolutions, on_head) = Default::default();
        Self { machines, cache: Cache::new(), resolutions, on_head, pulls: Semaphore::new(PULLS) }
    }

    /// Leaves on the node every file that it needs to install `names`, given what `describe_sources` said there.
    pub async fn deliver_packages(
        &self,
        to: &mut Recipient<'_>,
        description: &str,
        names: &[String],
    ) -> Result<Resolution, String> {
        let key = digest::of(format!("{description}{}", names.join(" ")));
        let shared = Arc::clone(self.resolutions.lock().await.entry(key.clone()).or_default());
        let obtain = async || {
            let path = Cache::path("resolutions", &format!("{key}.json"))?;
            if let Some(kept) = Cache::recent::<Resolution>(&path)
                && self.download(to, &kept.debs).await.is_ok()
            {
                return Ok(kept);
            }
            to.reporter.note(to.node, "reading its package sources through this machine".to_owned());
            let resolution = self.choose(to, description, names).await?;
            local::write_whole(&path, json!(resolution).to_string().as_bytes()).map_err(|problem| problem.cause)?;
            Ok(resolution)
        };
        let resolution = shared.get_or_init(obtain).await.clone()?;
        if !resolution.debs.is_empty() {
            let file = |deb: &Deb| Ok((deb.file_name(), Cache::path("packages", &deb.sha256)?));
            self.deliver(to, &resolution.debs.iter().map(file).collect::<Result<Vec<_>, String>>()?).await?;
        }
        Ok(resolution)
    }

    /// A new resolution, whose files are all in the cache.
    pub async fn choose(&self, to: &mut Recipient<'_>, sources: &str, names: &[String]) -> Result<Resolution, String> {
        let resolution = self.resolve(to.link, &Sections::parse(sources), names).await?;
        self.download(to, &resolution.debs).await.map(|()| resolution)
    }

    async fn resolve(&self, link: &mut Connection, found: &Sections, names: &[String]) -> Result<Resolution, String> {
        let lists = found.text("mirror_lists").lines().filter_map(|line| line.split_once('='));
        let lists = lists.map(|(path, url)| (path.to_owned(), url.to_owned())).collect();
        let mut words = vec!["mirror_sources".to_owned()];
        for (index, line) in found.text("sources").lines().enumerate() {
            let Some((extension, encoded)) = line.split_once(' ') else { continue };
            let text = BASE64_STANDARD.decode(encoded).map_err(|_| "its package sources cannot be decoded")?;
            let mirrored = apt::mirrored(&String::from_utf8_lossy(&text), &lists);
            words.extend([format!("{index:04}.{extension}"), BASE64_STANDARD.encode(mirrored)]);
        }
        let suites = apt::suites(&link.shell.run(&join(words)).await?);

        // One dead source is no reason to stop, since the packages may be in another.
        let (mut files, mut failures) = (Vec::new(), String::new());
        for fetched in join_all(suites.iter().map(|suite| self.indexes(suite))).await {
            match fetched {
                Ok(fetched) => files.extend(fetched),
                Err(why) => failures.push_str(&format!("\n{why}")),
            }
        }
        self.upload(&link.host, apt::MIRROR, files).await?;
        let output = link.shell.run(&format!("resolve_packages {}", join(names))).await;
        let output = output.map_err(|log| log + &failures)?;
        Resolution::parse(&output, &suites).map_err(|problem| format!("{}; {}", problem.cause, problem.fix))
    }

    async fn indexes(&self, suite: &Suite) -> Result<Vec<(String, Source)>, String> {
        let place = |name: &str| apt::unescape(&format!("{}/{name}", suite.folder));
        let mut files = Vec::new();
        let (name, release) = match self.cache.fresh(&suite.url("InRelease")).await? {
            Some(release) => ("InRelease", release),
            None => {
                let signature = self.cache.fresh(&suite.url("Release.gpg")).await?;
                files.extend(signature.map(|bytes| (place("Release.gpg"), Source::Bytes(bytes))));
                let url = suite.url("Release");
                ("Release", self.cache.fresh(&url).await?.ok_or(format!("the source does not have {url}"))?)
            }
        };
        let text = String::from_utf8_lossy(&release).into_owned();
        for index in suite.lists.iter().filter_map(|list| Release(&text).index(list)) {
            let fetch = async |path: &str| self.cache.file(&suite.url(path), &index.sha256).await;
            let path = match fetch(index.by_hash.as_ref().unwrap_or(&index.path)).await {
                Err(_) if index.by_hash.is_some() => fetch(&index.path).await?,
                result => result?,
            };
            files.push((place(&index.path), Source::Cached(path)));
        }
        files.push((place(name), Source::Bytes(release)));
        Ok(files)
    }

    async fn download(&self, to: &Recipient<'_>, debs: &[Deb]) -> Result<(), String> {
        let missing = debs.iter().filter(|deb| !Cache::has(&deb.sha256)).count();
        if missing > 0 {
            to.reporter.note(to.node, format!("downloading {} to this machine", counted(missing, "package")));
        }
        try_join_all(debs.iter().map(|deb| self.cache.file(&deb.url, &deb.sha256))).await.map(drop)
    }

    /// Puts files of this machine under [`FILES`] on the node, by their names. Each crosses to the cluster once.
    pub async fn deliver(&self, to: &mut Recipient<'_>, files: &[(String, PathBuf)]) -> Result<(), String> {
        let sources = |skipped: &BTreeSet<String>| {
            let wanted = files.iter().filter(|(name, _)| !skipped.contains(name));
            wanted.map(|(name, path)| (name.clone(), Source::Cached(path.clone()))).collect()
        };
        let names = || files.iter().map(|(name, _)| name.clone());
        {
            let mut on_head = self.on_head.lock().await;
            self.upload(self.machines.head(), FILES, sources(&on_head)).await?;
            on_head.extend(names());
        }
        if to.node == NodeName::HEAD {
            return Ok(());
        }
        let _turn = self.pulls.acquire().await;
        match to.link.shell.run(&format!("pull_packages {}", join(names()))).await {
            Ok(_) => Ok(()),
            // Why nodes cannot log in to each other is for the SSH proof to report.
            Err(_) => self.upload(&to.link.host, FILES, sources(&BTreeSet::new())).await,
        }
    }

    /// Over a connection of its own, since the host's shell may be busy.
    async fn upload(&self, host: &Host, folder: &str, files: Vec<(String, Source)>) -> Result<(), String> {
        if files.is_empty() {
            return Ok(());
        }
        let _turn = self.machines.ssh.handshake().await;
        let mut command = self.machines.ssh.as_root(host, &["sh", "-c", include_str!("receive.sh"), "inspan", folder]);
        let failed = |why: String| format!("could not send packages to {host}: {why}");
        let (mut process, input, greeting) = inspan_process::pipe(&mut command).map_err(|problem| problem.cause)?;
        process.child.stdout = Some(greeting);
        let (sent, output) = tokio::join!(send_archive(input, files), process.wait());
        let output = output.map_err(|problem| failed(problem.cause))?;
        if !output.status.success() {
            return Err(failed(tail(&String::from_utf8_lossy(&output.stderr), 4)));
        }
        sent.map_err(|error| failed(error.to_string()))
    }
}

async fn send_archive(mut input: tokio::process::ChildStdin, files: Vec<(String, Source)>) -> std::io::Result<()> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, source) in files {
        let (size, mut content): (u64, Box<dyn AsyncRead + Unpin>) = match source {
            Source::Cached(path) => (path.metadata()?.len(), Box::new(tokio::fs::File::open(path).await?)),
            Source::Bytes(bytes) => (bytes.len() as u64, Box::new(std::io::Cursor::new(bytes))),
        };
        // Only the header is built in memory, since one wheel can hold gigabytes.
        archive.append_data(&mut local::tar_header(size, 0o644), name, std::io::empty())?;
        input.write_all(&std::mem::take(archive.get_mut())).await?;
        tokio::io::copy_buf(&mut BufReader::with_capacity(1 << 20, &mut content), &mut input).await?;
        input.write_all(&[0; 512][..(size.next_multiple_of(512) - size) as usize]).await?;
    }
    input.write_all(&archive.into_inner()?).await
}
