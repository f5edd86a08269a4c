//! Turns what a command needs into files of this machine, and the variables that will name them on the node.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use inspan_core::machines::Artifact;
use inspan_core::spec::PackageRoute;
use inspan_core::{digest, join};

use super::relay::FILES;
use super::{Cache, Installer, Recipient, archives, programs, published};

#[derive(Default)]
pub struct Obtained {
    /// Each `NAME=PATH`.
    pub variables: Vec<String>,
    /// Each with its name under [`FILES`].
    pub files: Vec<(String, PathBuf)>,
}

impl Obtained {
    fn file(self, variable: &str, path: PathBuf) -> Self {
        self.named(variable, path.file_name().unwrap_or_default().to_string_lossy().into_owned(), path)
    }

    fn named(mut self, variable: &str, name: String, path: PathBuf) -> Self {
        self.variables.push(format!("{variable}={FILES}/{name}"));
        self.files.push((name, path));
        self
    }

    fn folder(mut self, variable: &str, inside: Vec<(String, PathBuf)>) -> Self {
        self.variables.push(format!("{variable}={FILES}/{variable}"));
        self.files.extend(inside.into_iter().map(|(name, path)| (format!("{variable}/{name}"), path)));
        self
    }
}

impl Installer<'_> {
    pub(super) async fn obtain(&self, to: &mut Recipient<'_>, artifact: &Artifact) -> Result<Obtained, String> {
        let (cache, none) = (&self.relay.cache, Obtained::default());
        Ok(match artifact {
            Artifact::Conda { package, prefix, arch } => {
                none.file("CONDA", archives::conda(package, prefix, arch).await?)
            }
            Artifact::Git { variable, url, commit } => none.file(variable, archives::git(url, commit).await?),
            Artifact::Published(wanted) => {
                none.named(wanted.variable, wanted.file.clone(), published::file(cache, wanted).await?)
            }
            Artifact::PySpy { arch, index } => {
                let shared = Arc::clone(self.builds.lock().await.entry(artifact.label()).or_default());
                none.file("PY_SPY", shared.get_or_init(|| programs::py_spy(cache, index, arch)).await.clone()?)
            }
            Artifact::Uv { arch, index } => {
                let shared = Arc::clone(self.builds.lock().await.entry(artifact.label()).or_default());
                none.file("PACKED_UV", shared.get_or_init(|| programs::packed_uv(cache, index, arch)).await.clone()?)
            }
            Artifact::KnownFailures => {
                let table = inspan_diagnose::known_failures();
                let write = async |draft: &Path| std::fs::write(draft, &table).map_err(|error| error.to_string());
                none.file(
                    "KNOWN_FAILURES",
                    Cache::made(&format!("known-{:.16}.json", digest::of(&table)), write).await?,
                )
            }
            Artifact::Built(recipe) => {
                none.named("PACKAGE", format!("built-{}-{}.deb", recipe.os, recipe.arch), self.build(to, recipe).await?)
            }
            Artifact::Debs { variable, repository, key, names, version } => {
                none.folder(variable, published::debs(cache, repository, key, names, version).await?)
            }
            Artifact::Files { variable, paths } => none.folder(variable, published::local_files(paths)?),
            Artifact::Wheels(wanted) => {
                let installer = none.file("UV", programs::uv(cache, &wanted.index, "linux", &wanted.arch).await?);
                let reaches = join(["url_answers", &format!("{}/pip/", wanted.index)]);
                let direct = match self.route {
                    PackageRoute::Auto => to.link.shell.run(&reaches).await?.trim() == "yes",
                    route => route == PackageRoute::Nodes,
                };
                if direct {
                    installer
                } else {
                    installer.folder("WHEELS", self.wheels.fetch(&self.relay, to, wanted).await?)
                }
            }
        })
    }
}
