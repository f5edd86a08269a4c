//! One archive with all that `up` would fetch: `manifest.json`, its checksum, and files named by theirs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::apt::{self, Resolution};
use inspan_core::bundle::{self, Manifest, Stored};
use inspan_core::machines::plan::Plan;
use inspan_core::machines::{Artifact, Fleet};
use inspan_core::record::{FORMAT, parse_versioned};
use inspan_core::spec::{Os, PackageRoute, SandboxTarget};
use inspan_core::{Choice, Code, NodeName, Problem, digest};
use serde_json::json;
use tempfile::TempDir;

use super::artifacts::Obtained;
use super::cache::{Cache, digest_of};
use super::relay::Relay;
use super::{Installer, Recipient};
use crate::error::at;
use crate::{Connection, Definition, Error, Reporter, Result, Sandbox, local};

const MANIFEST: &str = "manifest.json";
const CHECKSUM: &str = "manifest.sha256";

/// Unpacked, and known to be whole.
pub struct Bundle {
    manifest: Manifest,
    folder: TempDir,
}

impl Bundle {
    pub fn open(path: &Path) -> Result<Self> {
        let cache = local::cache()?;
        local::make_private_folder(&cache)?;
        let folder = tempfile::tempdir_in(&cache).map_err(at(&cache))?;
        let refusal = |why: String| {
            let fix = "copy it again, or make it anew with `inspan bundle -o PATH`";
            Error::usage(format!("the bundle {} {why}", path.display()), fix)
        };
        let damaged = |error: io::Error| refusal(format!("is damaged or cannot be read: {error}"));
        unpack(path, folder.path()).map_err(damaged)?;
        let [text, checksum] = [MANIFEST, CHECKSUM].map(|name| std::fs::read_to_string(folder.path().join(name)));
        let text = text.map_err(damaged)?;
        if checksum.map_err(damaged)?.trim() != digest::of(&text) {
            return Err(refusal("is damaged: its manifest does not have its checksum".to_owned()));
        }
        let manifest: Manifest = parse_versioned(&text, &path.display().to_string())
            .map_err(|problem| problem.with_code(Code::InvalidValue))?;
        let is_whole = |sha256: &&String| {
            File::open(folder.path().join(sha256)).and_then(digest_of).is_ok_and(|found| found == **sha256)
        };
        if let Some(sha256) = manifest.files.iter().find(|sha256| !is_whole(sha256)) {
            return Err(refusal(format!("is damaged: the file {sha256:.12} is missing or changed")));
        }
        Ok(Self { manifest, folder })
    }

    pub fn k3s_release(&self) -> Option<&str> {
        self.manifest.k3s_release()
    }

    pub fn slurm(&self) -> Option<inspan_core::spec::slurm::Origin> {
        self.manifest.slurm()
    }

    pub fn lacks(&self) -> Vec<&'static str> {
        self.manifest.lacks()
    }

    pub fn covers(&self, fleet: &Fleet, plan: &Plan) -> Result<()> {
        Ok(self.manifest.covers(fleet, plan)?)
    }

    /// The node's apt chooses among the bundle's packages, and gets those alone.
    pub(super) async fn deliver_packages(
        &self,
        relay: &Relay<'_>,
        to: &mut Recipient<'_>,
        names: &str,
    ) -> Result<Resolution, String> {
        let list = self.manifest.list.clone();
        let said = to.link.shell.run(&format!("choose_bundled '{}' {names}", BASE64_STANDARD.encode(&list))).await?;
        let chosen = self.manifest.files.iter().filter(|sha256| said.contains(&format!("{sha256}.deb")));
        let files: Vec<_> = chosen.map(|sha256| (format!("{sha256}.deb"), self.folder.path().join(sha256))).collect();
        if !files.is_empty() {
            relay.deliver(to, &files).await?;
        }
        Ok(Resolution { debs: Vec::new(), added: apt::newly_installed(&said), list })
    }

    pub(super) fn obtain(&self, artifact: &Artifact) -> Result<Obtained, String> {
        let label = artifact.label();
        let stored = self.manifest.artifacts.get(&label).ok_or(format!("the bundle does not hold {label}"))?;
        let files = stored.files.iter().filter(|(_, sha256)| self.manifest.files.contains(sha256));
        let files = files.map(|(name, sha256)| (name.clone(), self.folder.path().join(sha256))).collect();
        Ok(Obtained { variables: stored.variables.clone(), files })
    }
}

/// Only plain files with the names that a bundle has.
fn unpack(path: &Path, folder: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(File::open(path)?).entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if !digest::is_valid(&name) && name != MANIFEST && name != CHECKSUM {
            return Err(io::Error::other("it holds a file that is not a bundle's"));
        }
        io::copy(&mut entry, &mut File::create(folder.join(name))?)?;
    }
    Ok(())
}

/// A sandbox machine's apt chooses the packages and checks their signatures. Returns the archive's SHA-256.
pub async fn make_bundle(
    definition: &Definition,
    os: Os,
    arch: &str,
    output: &Path,
    reporter: &dyn Reporter,
) -> Result<String> {
    if !definition.cluster.target.is_machines() {
        return Err(Error::unsupported("a bundle is for machines that inspan sets up", "use it with `target: ssh`"));
    }
    let needs =
        bundle::needs(&definition.cluster, os, arch).map_err(|problem| problem.with_code(Code::InvalidValue))?;
    let folder = output.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft =
        tempfile::NamedTempFile::new_in(folder).map_err(|error| at(folder)(error).with_code(Code::InvalidValue))?;
    let mut sandbox = Sandbox::find(&format!("bundle-{}", local::random_hex(4)?)).await?;
    let manifest = Manifest { format: FORMAT, os: os.word().to_owned(), arch: arch.to_owned(), ..Manifest::default() };
    let gathered = tokio::select! {
        gathered = gather(&mut sandbox, os, manifest, needs, reporter) => gathered,
        _ = tokio::signal::ctrl_c() => Err(Error::new(Code::Cancelled, "it was interrupted", "run the command again")),
    };
    sandbox.delete().await?;
    let (manifest, files) = gathered?;
    reporter.stage(format!("Writing {}", output.display()));
    pack(&manifest, &files, draft.as_file()).map_err(at(output))?;
    draft.persist(output).map_err(|error| at(output)(error.error))?;
    Ok(File::open(output).and_then(digest_of).map_err(at(output))?)
}

async fn gather(
    sandbox: &mut Sandbox,
    os: Os,
    mut manifest: Manifest,
    (packages, artifacts): (std::collections::BTreeSet<String>, Vec<Artifact>),
    reporter: &dyn Reporter,
) -> Result<(Manifest, BTreeMap<String, PathBuf>)> {
    sandbox.grow(&SandboxTarget { nodes: 1, gpus: 0, os, internet: false }, reporter).await?;
    let target = sandbox.machines(1).await?;
    let link = &mut Connection::open(&target.ssh, target.head()).await?;
    let head = &mut Recipient { node: NodeName::HEAD, link, reporter };
    let installer = Installer::new(PackageRoute::Operator, &target, None, reporter);
    let failed = |log: String| {
        let fix = "fix that, and try again";
        Problem::new(Code::CommandFailed, format!("the bundle could not be gathered:\n{log}"), fix)
    };
    let mut files = BTreeMap::new();
    // Before apt is told that nothing is installed, since a build installs its tools.
    for artifact in artifacts.iter().filter(|artifact| matches!(artifact, Artifact::Built(_))) {
        reporter.stage(format!("Building {}, unless this machine has it", artifact.label()));
        head.link.ask("start a record", "enrol '{}'").await?;
        installer.obtain(head, artifact).await.map_err(failed)?;
    }
    if !packages.is_empty() {
        reporter.stage("Choosing the packages, with all that they depend on");
        let pretend = if manifest.arch == "aarch64" { "pretend_bare arm64" } else { "pretend_bare amd64" };
        head.link.ask("prepare apt", pretend).await?;
        let sources = head.link.shell.run("describe_sources").await.map_err(failed)?;
        let resolution =
            installer.relay.choose(head, &sources, &Vec::from_iter(packages.clone())).await.map_err(failed)?;
        for deb in resolution.debs {
            files.insert(deb.sha256.clone(), Cache::path("packages", &deb.sha256).map_err(failed)?);
        }
        (manifest.list, manifest.packages) = (resolution.list, packages);
    }
    for artifact in artifacts {
        reporter.stage(format!("Fetching {}", artifact.label()));
        let obtained = match installer.obtain(head, &artifact).await {
            Err(why) if artifact.is_optional() => {
                reporter.warn(format!("the bundle goes without {}: {why}", artifact.label()));
                continue;
            }
            obtained => obtained.map_err(failed)?,
        };
        let mut stored = Stored { variables: obtained.variables, files: Vec::new() };
        for (name, path) in obtained.files {
            let sha256 = File::open(&path).and_then(digest_of).map_err(at(&path))?;
            stored.files.push((name, sha256.clone()));
            files.insert(sha256, path);
        }
        manifest.artifacts.insert(artifact.label(), stored);
    }
    manifest.files = files.keys().cloned().collect();
    Ok((manifest, files))
}

fn pack(manifest: &Manifest, files: &BTreeMap<String, PathBuf>, output: &File) -> io::Result<()> {
    let mut archive = tar::Builder::new(output);
    let text = json!(manifest).to_string();
    for (name, text) in [(CHECKSUM, digest::of(&text)), (MANIFEST, text)] {
        archive.append_data(&mut local::tar_header(text.len() as u64, 0o644), name, text.as_bytes())?;
    }
    for (sha256, path) in files {
        archive.append_data(&mut local::tar_header(path.metadata()?.len(), 0o644), sha256, File::open(path)?)?;
    }
    archive.into_inner()?.sync_all()
}
