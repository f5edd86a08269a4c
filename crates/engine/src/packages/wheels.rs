//! Python packages for a node with no route to the index: chosen and fetched here, for that node's platform.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::try_join_all;
use inspan_core::machines::Wheels;
use inspan_core::{apt, counted, digest, join};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::process::Command;
use tokio::sync::{Mutex, OnceCell};

use super::cache::Cache;
use super::relay::Relay;
use super::{Recipient, programs};
use crate::local;

/// Each wheel's name, and its file on this machine.
type Fetched = Result<Vec<(String, PathBuf)>, String>;

/// Nodes of one platform share a choice.
#[derive(Default)]
pub struct Wheelhouse(Mutex<BTreeMap<String, Arc<OnceCell<Fetched>>>>);

/// The parts of a `pylock.toml` that name files.
#[derive(Deserialize)]
struct Lock {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    #[serde(default)]
    wheels: Vec<Wheel>,
}

#[derive(Serialize, Deserialize)]
struct Wheel {
    url: String,
    hashes: Hashes,
}

#[derive(Serialize, Deserialize)]
struct Hashes {
    sha256: String,
}

impl Wheelhouse {
    pub async fn fetch(&self, relay: &Relay<'_>, to: &mut Recipient<'_>, wanted: &Wheels) -> Fetched {
        let mut python = wanted.python.clone();
        if python.starts_with('/') {
            let said = to.link.shell.run(&join([&python, "--version"])).await?;
            python = said.trim().strip_prefix("Python ").ok_or(format!("{python} is not a Python"))?.to_owned();
        }
        let key = digest::of(json!([wanted.requirements, python, wanted.platform, wanted.index]).to_string());
        let shared = Arc::clone(self.0.lock().await.entry(key.clone()).or_default());
        let obtain = async || {
            let path = Cache::path("wheel-lists", &format!("{key}.json"))?;
            let wheels: Vec<Wheel> = match Cache::recent(&path) {
                Some(wheels) => wheels,
                None => resolve(&relay.cache, wanted, &python, &path).await?,
            };
            let missing = wheels.iter().filter(|wheel| !Cache::has(&wheel.hashes.sha256)).count();
            if missing > 0 {
                to.reporter
                    .note(to.node, format!("downloading {} to this machine", counted(missing, "Python package")));
            }
            try_join_all(wheels.iter().map(|wheel| wheel.download(&relay.cache))).await
        };
        shared.get_or_init(obtain).await.clone()
    }
}

impl Wheel {
    async fn download(&self, cache: &Cache) -> Result<(String, PathBuf), String> {
        let name = apt::unescape(self.url.split(['#', '?']).next().unwrap_or_default());
        let name = name.rsplit('/').next().unwrap_or_default().to_owned();
        if !name.ends_with(".whl") || !digest::is_valid(&self.hashes.sha256) {
            return Err(format!("{} is not a wheel with a checksum", self.url));
        }
        Ok((name, cache.file(&self.url, &self.hashes.sha256).await?))
    }
}

/// Only wheels, since building from source would run the package's code here.
async fn resolve(cache: &Cache, wanted: &Wheels, python: &str, store: &Path) -> Result<Vec<Wheel>, String> {
    let input = store.with_extension("txt");
    local::write_whole(&input, wanted.requirements.join("\n").as_bytes()).map_err(|problem| problem.cause)?;
    let mut command = Command::new(programs::uv(cache, &wanted.index, OS, ARCH).await?);
    command.args(["pip", "compile", "--no-config", "--no-progress", "--system-certs", "--only-binary=:all:"]);
    command.args(["--format=pylock.toml", "--python-version", python, "--python-platform", &wanted.platform]);
    command.args(["--default-index", &wanted.index, "--cache-dir"]).arg(Cache::path("uv", "")?).arg(&input);
    let text = inspan_process::output(&mut command, "").await;
    let text = text.map_err(|problem| format!("the Python packages could not be chosen: {}", problem.cause))?;
    let lock: Lock = toml::from_str(&text).map_err(|error| format!("uv's answer cannot be read: {error}"))?;
    // All that are listed suit the node. One that was built for it is faster than the plain one.
    let best = |package: Package| package.wheels.into_iter().min_by_key(|wheel| wheel.url.contains("-none-any"));
    let wheels: Vec<Wheel> = lock.packages.into_iter().filter_map(best).collect();
    local::write_whole(store, json!(wheels).to_string().as_bytes()).map_err(|problem| problem.cause)?;
    Ok(wheels)
}
