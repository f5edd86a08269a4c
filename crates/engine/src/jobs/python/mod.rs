//! The Python environment of a job with `--requirements`. uv builds it on the head, as the user, once for each content.
//!
//! Invariant: an environment that has its name is whole, and credentials reach the cluster on standard input alone.

mod build;
mod forward;
mod proxy;
mod source;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::jobs::python::UV_VERSION;
use inspan_core::spec::ray;
use inspan_core::{Code, Sections, hostlist, quote, tail};

use self::build::Build;
use self::source::Source;
use super::job_store::JobStore;
use super::{Request, Variables};
use crate::transport::{Failure, Input, Transport};
use crate::{Error, Reporter, Result};

const SCRIPT: &str = concat!(
    include_str!("scripts/store.sh"),
    include_str!("scripts/build.sh"),
    include_str!("scripts/copies.sh"),
    "\"$@\""
);
const DESCRIBE_RAY: &str = include_str!("scripts/describe_ray.py");
/// How `ssh` ends when a node does not answer.
const SILENT: &str = "255";

#[derive(Clone, Copy)]
pub enum Runtime<'a> {
    /// One process a node.
    Tasks,
    /// A running Ray, with this Python.
    Ray { python: &'a str },
    /// The Ray of an existing Slurm, as its login host finds it. One that is yet to start may be the environment's own.
    RayOnSlurm { settings: &'a ray::Settings, is_running: bool },
}

pub struct Environment {
    /// The virtual environment's folder on the cluster.
    pub path: String,
    /// Whether `uv run` is likely to find a project, outside of which it complains of settings for one.
    has_project: bool,
}

impl Environment {
    /// With these, `uv run` takes the environment as it is, and Ray does not start its workers through uv.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let project = self.has_project.then_some([("UV_PROJECT_ENVIRONMENT", &*self.path), ("UV_NO_SYNC", "1")]);
        project.into_iter().flatten().chain([("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")])
    }

    /// Ray's `py_executable`, which it gives to bash as it is.
    pub(crate) fn for_ray(&self) -> String {
        let path = quote(&self.path);
        format!("env VIRTUAL_ENV={path} PATH={path}/bin:\"$PATH\" {path}/bin/python")
    }
}

/// Finds or builds the environment that `request` asks for. One that exists costs one command on the head.
pub async fn prepare(
    store: &JobStore,
    request: &Request,
    runtime: Runtime<'_>,
    reporter: &dyn Reporter,
) -> Result<Option<Environment>> {
    let Some(file) = &request.requirements else { return Ok(None) };
    let mut source = Source::read(file, request)?;
    if let (Transport::Pod(_), Some(_)) = (&store.transport, &store.folder.unshared) {
        let fix = "give the cluster a `shared` volume, or put the packages into its image";
        return Err(Error::unsupported("--requirements needs a folder that the pods share", fix));
    }
    let (python, needs_ray) = match runtime {
        Runtime::Tasks => ("", false),
        Runtime::Ray { python } => (python, true),
        Runtime::RayOnSlurm { settings, is_running } => {
            if settings.container.is_some() || request.env.get("CONTAINER").is_some() {
                let fix = "put the packages into the image, or remove `ray.container` and list ray[default] among them";
                return Err(Error::unsupported("--requirements cannot add to the Python of Ray's container", fix));
            }
            settings.setup.iter().for_each(|setup| source.variables.offer("SETUP_COMMAND", setup));
            ("any", is_running)
        }
    };

    let (digest, runtime) = (source.digest()?, [DESCRIBE_RAY, python]);
    let servers: Vec<String> = source.servers.iter().map(|(host, port)| format!("{host}/{port}")).collect();
    let mut words = [&["look"], &runtime[..], &[&digest, UV_VERSION, yes_or_no(has_copies(store))]].concat();
    words.extend(servers.iter().map(String::as_str));
    let found = call(store, &words, &variables_line(&source.variables)).await;
    let found = Sections::parse(&found.map_err(|failure| failure.explain("look for the environment"))?);
    let name: String = found.required("environment", "name")?;
    let ray = found.value("environment", "ray").filter(|ray| !ray.is_empty());
    if needs_ray && ray.is_none() {
        let cause = format!("--requirements needs Ray's own Python, and {} has none with Ray", store.transport.place());
        return Err(Error::unsupported(cause, "on an existing Slurm, make `ray.setup` work on the login host too"));
    }

    let has_project =
        source.is_project() || request.workdir.iter().any(|folder| folder.join("pyproject.toml").exists());
    let (is_ready, path) = (found.flag("environment", "ready"), path_of(store, &name));
    if !is_ready {
        reporter.stage(format!("Building the environment of {} in {path}", source.label));
        warn_of_versions(&source, ray, reporter);
        Build { store, runtime, found: &found, reporter }.run(source).await?;
    }
    if has_copies(store) && (!is_ready || found.rows("workers").any(|[_, status]| status != SILENT)) {
        spread(store, &name, reporter).await?;
    }
    if python == "any" && ray.is_none() {
        let lacking =
            || Error::usage("neither the login host nor the requirements have Ray", "add ray[default] to them");
        match store.transport.run("test -x \"$1/bin/ray\"", &[&path], Input::default()).await {
            Err(Failure::Refused(_)) => return Err(lacking()),
            tested => tested.map_err(|failure| failure.explain("look for Ray"))?,
        };
    }
    Ok(Some(Environment { path, has_project }))
}

/// Removes the environments that no job has asked for in that long, but for the paths in `keep`. Returns their paths.
pub async fn prune(store: &JobStore, older_than: Duration, keep: &[String], dry_run: bool) -> Result<Vec<String>> {
    let seconds = older_than.as_secs().min(i64::MAX as u64).to_string();
    let mut words = vec!["prune", &seconds, yes_or_no(dry_run), yes_or_no(has_copies(store))];
    words.extend(keep.iter().map(String::as_str));
    let names = call(store, &words, "").await.map_err(|failure| failure.explain("prune the environments"))?;
    Ok(names.lines().map(|name| path_of(store, name)).collect())
}

fn warn_of_versions(source: &Source, ray: Option<&str>, reporter: &dyn Reporter) {
    if source.entry == "unlocked" {
        reporter.warn(format!("{} has no uv.lock, so its versions are chosen now; `uv lock` keeps them", source.label));
    }
    if let Some((locked, ray)) = source.locked_ray.as_deref().zip(ray).filter(|(locked, ray)| locked != ray) {
        reporter.warn(format!("the job gets the cluster's Ray {ray}, and not the locked {locked}"));
    }
}

async fn spread(store: &JobStore, name: &str, reporter: &dyn Reporter) -> Result<()> {
    reporter.stage("Copying the environment to each node, since they share no folder");
    let said = call(store, &["spread", name], "").await.map_err(|failure| failure.explain("copy the environment"))?;
    let said = Sections::parse(&said);
    let nodes = |is_silent: bool| {
        hostlist::fold(
            said.rows("workers").filter(|[_, status]| (*status == SILENT) == is_silent).map(|[node, _]| node),
        )
    };
    let (silent, failed) = (nodes(true), nodes(false));
    if !silent.is_empty() {
        reporter.warn(format!("the environment is not on {silent}, which the head cannot log in to"));
    }
    if failed.is_empty() {
        return Ok(());
    }
    let cause = format!("the environment could not be copied to {failed}: {}", tail(said.text("complaints"), 3));
    Err(Error::new(Code::CommandFailed, cause, "fix that, or give the cluster a shared folder"))
}

/// Slurm needs a shared folder for a job's record anyway.
fn has_copies(store: &JobStore) -> bool {
    store.folder.unshared.is_some() && store.queue.is_none() && store.transport.login().is_some()
}

fn path_of(store: &JobStore, name: &str) -> String {
    format!("{}/environments/{name}", store.folder.path)
}

async fn call(store: &JobStore, words: &[&str], input: &str) -> Result<String, Failure> {
    let input = Input { bytes: input.as_bytes(), file: None };
    store.transport.run(SCRIPT, &[&[store.folder.path.as_str()], words].concat(), input).await
}

fn variables_line(variables: &Variables) -> String {
    format!("{}\n", BASE64_STANDARD.encode(variables.exports()))
}

fn yes_or_no(flag: bool) -> &'static str {
    if flag { "yes" } else { "no" }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;
    use crate::jobs::job_store::Folder;
    use crate::local;

    #[tokio::test]
    async fn pruning_spares_what_is_recent_or_kept() {
        let scratch = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
        let folder = Folder::locate(&Transport::Here, &[scratch.path().to_str().unwrap()]).await.unwrap();
        let store = JobStore::new(Transport::Here, folder, None, None);
        let day = Duration::from_secs(86400);
        assert!(prune(&store, day, &[], false).await.unwrap().is_empty());
        let names = ["recent", "kept", "old", ".cache", ".draft-killed"];
        for name in names {
            let file = scratch.path().join(format!("environments/{name}/pyvenv.cfg"));
            local::write_whole(&file, b"").unwrap();
            File::open(file)
                .unwrap()
                .set_modified(SystemTime::now() - day * if name == "recent" { 0 } else { 2 })
                .unwrap();
        }
        let left =
            || names.into_iter().filter(|name| std::fs::exists(path_of(&store, name)).unwrap()).collect::<Vec<_>>();
        for (dry_run, expected) in [(true, &names[..]), (false, &names[..2])] {
            let removed = prune(&store, day, &[path_of(&store, "kept")], dry_run).await.unwrap();
            assert_eq!((removed, &*left()), (vec![path_of(&store, "old")], expected));
        }
    }
}
