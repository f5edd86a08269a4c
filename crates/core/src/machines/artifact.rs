//! What a command needs from outside the nodes' package sources. The engine fetches it and brings it to the node.

use crate::Script;
use crate::jobs::python::UV_VERSION;
use crate::machines::Facts;
use crate::spec::Os;

pub const PY_SPY_VERSION: &str = "0.4.4";

/// Each sets the variable that it names for the command, to a path on the node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Artifact {
    /// `UV`, the installer; and `WHEELS`, a folder with all that it needs, unless the node reaches the index itself.
    Wheels(Wheels),
    /// `CONDA`, a tar archive of an environment from conda-forge, made to be unpacked at `prefix`.
    Conda {
        package: String,
        prefix: &'static str,
        arch: String,
    },
    /// `variable`, a tar archive of one commit.
    Git {
        variable: &'static str,
        url: &'static str,
        commit: &'static str,
    },
    Published(Published),
    /// `PY_SPY`, the program under gzip. It is left unset if that cannot be had.
    PySpy {
        arch: String,
        index: String,
    },
    /// `PACKED_UV`, likewise.
    Uv {
        arch: String,
        index: String,
    },
    /// `KNOWN_FAILURES`, what `diagnose` knows, as JSON. It comes out of the binary, so no bundle holds it.
    KnownFailures,
    /// `PACKAGE`, a Debian package that one node makes for all that have its system.
    Built(Box<Recipe>),
    /// `variable`, a folder with those of `names` that a flat apt repository has at `version`.
    Debs {
        variable: &'static str,
        repository: String,
        key: SigningKey,
        names: &'static [&'static str],
        version: &'static str,
    },
    /// `variable`, a folder with these files of the operator's machine.
    Files {
        variable: &'static str,
        paths: Vec<String>,
    },
}

/// What must have signed the list of an apt repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SigningKey {
    /// An address, or a path on the operator's machine.
    pub location: String,
    /// What the key there must have, unless the user chose it.
    pub fingerprint: Option<&'static str>,
    /// Where the cluster file can name another.
    pub setting: &'static str,
}

impl SigningKey {
    /// The user's `own`, or else the one that is published at `location`.
    pub fn new(setting: &'static str, own: Option<&str>, location: String, fingerprint: &'static str) -> Self {
        Self {
            location: own.map_or(location, str::to_owned),
            fingerprint: own.is_none().then_some(fingerprint),
            setting,
        }
    }
}

/// `variable`, one file of a release.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Published {
    pub variable: &'static str,
    /// An address, or a path on the operator's machine.
    pub folder: String,
    pub file: String,
    /// The release's own checksums, as `sha256sum` prints them.
    pub list: String,
    /// Used instead of that list.
    pub sha256: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recipe {
    /// As in `Slurm 25.11.8`.
    pub name: String,
    pub os: String,
    pub arch: String,
    pub source: Published,
    /// The packages that the build needs, and that go again after it.
    pub tools: Vec<String>,
    /// Leaves the package at the path in `PACKAGE`.
    pub script: Script,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wheels {
    pub requirements: Vec<String>,
    /// A version such as `3.12`, or the path of the node's interpreter.
    pub python: String,
    pub arch: String,
    /// As uv names it.
    pub platform: String,
    pub index: String,
}

impl Artifact {
    /// Whether its command does without it.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::PySpy { .. } | Self::Uv { .. })
    }

    /// Says what it is, the same on every operator's machine. A bundle knows its artifacts by this.
    pub fn label(&self) -> String {
        match self {
            Self::Wheels(wheels) => {
                format!("{} for Python {} on {}", wheels.requirements.join(" "), wheels.python, wheels.platform)
            }
            Self::Conda { package, arch, .. } => format!("{package} from conda-forge for {arch}"),
            Self::Git { url, commit, .. } => format!("{url} at {commit}"),
            Self::Published(Published { file, folder, .. }) => format!("{file} of {}", last_part(folder)),
            Self::PySpy { arch, .. } => format!("py-spy {PY_SPY_VERSION} for {arch}"),
            Self::Uv { arch, .. } => format!("uv {UV_VERSION} for {arch}"),
            Self::KnownFailures => format!("the known failures of inspan {}", env!("CARGO_PKG_VERSION")),
            Self::Built(recipe) => format!("{} for {} on {}", recipe.name, recipe.os, recipe.arch),
            Self::Debs { names, version, .. } => format!("{} {version}", names.join(" ")),
            Self::Files { paths, .. } => paths.iter().map(|path| last_part(path)).collect::<Vec<_>>().join(" "),
        }
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

impl Wheels {
    pub fn new(facts: &Facts, requirements: Vec<String>, python: String, index: &str) -> Self {
        let glibc = match facts.os().unwrap_or_default() {
            Os::Ubuntu2204 => "2_35",
            Os::Debian12 => "2_36",
            Os::Ubuntu2404 => "2_39",
            // Debian 13 has 2.41, which uv has no name for.
            Os::Debian13 => "2_40",
        };
        let (arch, platform) = (facts.arch.clone(), format!("{}-manylinux_{glibc}", facts.arch));
        Self { requirements, python, arch, platform, index: index.to_owned() }
    }
}

/// The version of the distribution's own `python3`.
pub fn own_python(facts: &Facts) -> &'static str {
    match facts.os().unwrap_or_default() {
        Os::Ubuntu2204 => "3.10",
        Os::Debian12 => "3.11",
        Os::Ubuntu2404 => "3.12",
        Os::Debian13 => "3.13",
    }
}
