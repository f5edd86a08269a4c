//! The `ray` section of the cluster file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Problem;
use crate::spec::kubernetes::{Head, names};
use crate::spec::{At, Fault, OneOrMany, Target, Word, accept, check_variable_name, checked, each, numbers, required};

pub const DEFAULT_VERSION: &str = "2.59.0";
const TOKENS_SINCE: [u32; 2] = [2, 52];
const OLDEST: [u32; 2] = [2, 44];
pub const PYPI: &str = "https://pypi.org/simple";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Section {
    /// 2.44 or later. Default: 2.59.0.
    #[schemars(extend("type" = ["string", "number"]))]
    version: Option<At<String>>,
    /// More Python packages, as pip takes them.
    packages: Option<OneOrMany>,
    /// A version such as "3.12", or the path of an interpreter. Default: the nodes' own.
    #[schemars(extend("type" = ["string", "number"]))]
    python: Option<At<String>>,
    /// The package index. Default: PyPI.
    index: Option<At<String>>,
    /// More arguments for `ray start`, one an entry, as in --object-store-memory=1000000000.
    args: Option<OneOrMany>,
    /// Variables for Ray's own processes. Not for secrets.
    #[schemars(extend("additionalProperties" = { "type": ["string", "number", "boolean"] }))]
    env: Option<BTreeMap<String, At<String>>>,
    /// In Slurm: the image that holds Ray, for Pyxis or Apptainer.
    container: Option<At<String>>,
    /// In Slurm: folders for the container, each SOURCE:DESTINATION[:ro].
    mounts: Option<OneOrMany>,
    /// In Slurm: a line of shell that every node runs before Ray starts.
    setup: Option<At<String>>,
    /// On Kubernetes: the image, whose Ray must be of `version`. Default: Ray's own.
    image: Option<At<String>>,
    /// On Kubernetes: gpu, where the head is one of the nodes that work, or cpu, where it has another.
    /// Default: gpu, and cpu with `target.gke.head_machine`.
    head: Option<Word<Head>>,
    /// false lets anyone who reaches Ray run code in it. Default: true.
    auth: Option<At<bool>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub version: String,
    pub packages: Vec<String>,
    pub python: Python,
    pub index: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub container: Option<String>,
    pub mounts: Vec<String>,
    pub setup: Option<String>,
    pub image: Option<String>,
    pub head: Head,
    pub auth: bool,
}

/// What keeps others out of Ray.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Ray's own.
    Token,
    /// For a release with no token: mutual TLS, and a guard that asks for a token on HTTP.
    Certificates,
    Open,
}

impl Settings {
    pub fn access(&self) -> Access {
        match (self.auth, self.has_tokens()) {
            (false, _) => Access::Open,
            (true, true) => Access::Token,
            (true, false) => Access::Certificates,
        }
    }

    pub fn has_tokens(&self) -> bool {
        self.is_at_least(TOKENS_SINCE)
    }

    /// Apart from validation, since a cluster that has such a release must still be found and taken down.
    pub fn check_release(&self) -> Result<(), Problem> {
        let (version, [major, minor]) = (&self.version, OLDEST);
        let cause = format!(
            "Ray {version} is too old: inspan relies on the ports, Jobs API and HTTP servers of {major}.{minor} and later"
        );
        let fix = format!("choose a newer `ray.version` or `ray.image`, such as {DEFAULT_VERSION}");
        if self.is_at_least(OLDEST) { Ok(()) } else { Err(Problem::invalid(cause, fix)) }
    }

    fn is_at_least(&self, release: [u32; 2]) -> bool {
        self.version.split('.').filter_map(|part| part.parse::<u32>().ok()).ge(release)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Python {
    Own,
    /// As in `3.12`.
    Version(String),
    Path(String),
}

impl Section {
    pub(crate) fn validate(self, target: &Target) -> Result<Settings, Fault> {
        self.check_fit(target)?;
        let mut env = BTreeMap::new();
        for (name, value) in self.env.iter().flatten() {
            check_variable_name(name).map_err(|problem| value.fault(problem))?;
            env.insert(name.clone(), required(value, one_line)?);
        }
        let image = checked(&self.image, names::image)?;
        Ok(Settings {
            version: self.version(image.as_deref().and_then(names::ray_version))?,
            packages: each(&self.packages, requirement)?,
            python: checked(&self.python, python)?.unwrap_or(Python::Own),
            index: checked(&self.index, index)?.unwrap_or_else(|| PYPI.to_owned()),
            args: each(&self.args, argument)?,
            env,
            container: checked(&self.container, one_line)?,
            mounts: each(&self.mounts, |mounts| check_mounts(mounts).map(|()| mounts.to_owned()))?,
            setup: self.setup.map(|setup| setup.value),
            image,
            head: self.head.as_ref().map_or(Ok(usual_head(target)), |word| word.choice("head"))?,
            auth: self.auth.is_none_or(|auth| auth.value),
        })
    }

    fn version(&self, of_image: Option<&str>) -> Result<String, Fault> {
        let Some(written) = &self.version else { return Ok(of_image.unwrap_or(DEFAULT_VERSION).to_owned()) };
        let stated = required(written, version)?;
        match of_image.filter(|other| *other != stated) {
            Some(other) => Err(written.refuse(format!("the image has Ray {other}, not {stated}"), "remove `version`")),
            None => Ok(stated),
        }
    }

    fn check_fit(&self, target: &Target) -> Result<(), Fault> {
        let list = |list: &Option<OneOrMany>| list.as_ref().map(|list| list.0.place());
        let text = |text: &Option<At<String>>| text.as_ref().map(At::place);
        let (machines, in_slurm) = (target.is_machines(), matches!(target, Target::Slurm(_)));
        let in_pods = target.is_kubernetes();
        if let Some(place) = list(&self.packages).filter(|_| in_pods && self.image.is_none()) {
            let fix = "set `ray.image` to a name in your registry, and run `inspan image build --push`";
            return Err(place.refuse("on Kubernetes, `ray.packages` go into an image, and none is named", fix));
        }
        let settings = [
            ("image", text(&self.image), in_pods),
            ("head", self.head.as_ref().map(|word| word.at().place()), in_pods),
            ("version", text(&self.version), !in_slurm),
            ("packages", list(&self.packages), !in_slurm),
            ("python", text(&self.python), machines),
            ("index", text(&self.index), machines),
            ("container", text(&self.container), in_slurm),
            ("mounts", list(&self.mounts), in_slurm),
            ("setup", text(&self.setup), in_slurm),
        ];
        let Some((key, Some(place), _)) = settings.iter().find(|(_, place, fits)| place.is_some() && !fits) else {
            return Ok(());
        };
        let fix = if in_slurm { "remove it; there Ray comes from `container` or `setup`" } else { "remove it" };
        Err(place.refuse(format!("`ray.{key}` has no effect with the target `{}`", target.kind()), fix))
    }
}

fn usual_head(target: &Target) -> Head {
    if matches!(target, Target::Gke(gke) if gke.cloud.head_machine.is_some()) { Head::Cpu } else { Head::Gpu }
}

fn one_line(text: &str) -> Result<String, Problem> {
    match text.chars().any(char::is_control) {
        true => Err(Problem::invalid("the value has a line break or a control character", "write it on one line")),
        false => Ok(text.to_owned()),
    }
}

fn version(text: &str) -> Result<String, Problem> {
    let fix = format!("write it as in {DEFAULT_VERSION}");
    match numbers(text).as_deref() {
        Some([major, minor]) => Ok(format!("{major}.{minor}.0")),
        Some([major, minor, patch]) => Ok(format!("{major}.{minor}.{patch}")),
        _ => Err(Problem::invalid(format!("`{text}` is not a Ray version"), fix)),
    }
}

fn python(text: &str) -> Result<Python, Problem> {
    match numbers(text).as_deref() {
        Some([3, minor @ 9..=99]) => Ok(Python::Version(format!("3.{minor}"))),
        _ if text.starts_with('/') => one_line(text).map(Python::Path),
        _ => Err(Problem::invalid(
            format!("`{text}` is not a Python that Ray runs on"),
            "write a version with two parts, as in \"3.12\", or the full path of an interpreter",
        )),
    }
}

fn requirement(text: &str) -> Result<String, Problem> {
    let is_fit = text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains("://");
    let fix = "name a package of the index, as in torch==2.9.0; `ray.index` chooses another index";
    accept(text, is_fit, "a package requirement", fix).and(one_line(text))
}

fn index(text: &str) -> Result<String, Problem> {
    let place = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    if place.is_none_or(|place| place.contains(['@', ' '])) {
        let fix = format!("write it as in {PYPI}, with no password");
        return Err(Problem::invalid("the index is not a plain URL", fix));
    }
    one_line(text.trim_end_matches('/'))
}

fn argument(text: &str) -> Result<String, Problem> {
    let flag = text.split('=').next().unwrap_or_default();
    accept(text, flag.starts_with("--") && !flag.contains(' '), "one argument", "write each as --name=value")?;
    if ["--head", "--address", "--block", "--port", "--temp-dir", "--dashboard-port"].contains(&flag) {
        return Err(Problem::invalid(format!("`{flag}` is set by inspan"), "remove it"));
    }
    one_line(text)
}

/// A list with commas, as `MOUNTS` holds it.
pub fn check_mounts(list: &str) -> Result<(), Problem> {
    let is_path = |path: &str| path.starts_with('/') && !path.chars().any(char::is_control);
    let is_flags =
        |flags: &str| !flags.is_empty() && flags.chars().all(|c| c.is_ascii_lowercase() || "+-=".contains(c));
    let is_mount = |mount: &str| match mount.split(':').collect::<Vec<_>>()[..] {
        [path] => is_path(path),
        [source, destination] => is_path(source) && is_path(destination),
        [source, destination, flags] => is_path(source) && is_path(destination) && is_flags(flags),
        _ => false,
    };
    let fix = "write SOURCE:DESTINATION or SOURCE:DESTINATION:ro, with full paths";
    let mut mounts = list.split(',').filter(|mount| !mount.is_empty());
    mounts.try_for_each(|mount| accept(mount, is_mount(mount), "a mount", fix).map(drop))
}
