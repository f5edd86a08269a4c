//! Runs the user's gcloud, with their login and without changing their settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use inspan_core::gke::preflight::AUTH_PLUGIN;
use inspan_core::gke::{Cause, Command, Failure, VARIABLES};
use inspan_process::{Backoff, retry};
use serde_json::Value;
use tokio::sync::Semaphore;

/// Each is a Python process of some 100 MiB.
const CALLS_AT_ONCE: usize = 16;
/// gcloud says these, and exits with 0, when a list is incomplete.
const PARTIAL: [&str; 2] = ["Some requests did not succeed", "zones did not respond"];

pub struct Gcloud {
    search_path: OsString,
    pub pace: Pace,
    slots: Semaphore,
}

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    pub backoff: Backoff,
    /// Of a call that fails for a transient reason.
    pub attempts: u32,
    /// For one call that only reads.
    pub read_limit: Duration,
    /// For an operation to end.
    pub timeout: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            backoff: Backoff::millis(2000, 30_000),
            attempts: 5,
            read_limit: Duration::from_secs(300),
            timeout: Duration::from_secs(2 * 3600),
        }
    }
}

impl Gcloud {
    /// The one on this process's `PATH`.
    pub fn from_environment() -> Self {
        Self::on_path(std::env::var_os("PATH").unwrap_or_default())
    }

    pub fn on_path(search_path: OsString) -> Self {
        Self { search_path, pace: Pace::default(), slots: Semaphore::new(CALLS_AT_ONCE) }
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        std::env::split_paths(&self.search_path).map(|folder| folder.join(program)).find(|path| path.is_file())
    }

    /// Where gcloud itself looks: on `PATH`, then in its own folder.
    pub(super) fn has_auth_plugin(&self) -> bool {
        let gcloud = self.find("gcloud").and_then(|program| program.canonicalize().ok());
        self.find(AUTH_PLUGIN).is_some() || gcloud.is_some_and(|program| program.with_file_name(AUTH_PLUGIN).is_file())
    }

    /// For a command that changes nothing, and so can simply be tried again.
    pub(super) async fn read(&self, command: &Command) -> Result<Value, Failure> {
        self.read_with(command, None).await
    }

    pub(super) async fn read_with(&self, command: &Command, kubeconfig: Option<&Path>) -> Result<Value, Failure> {
        let again = |failure: &Failure, attempts| failure.cause == Cause::Transient && attempts < self.pace.attempts;
        retry(self.pace.backoff, || self.call(command, kubeconfig, self.pace.read_limit), again).await
    }

    /// One attempt, which lasts until the operation ends.
    pub(super) async fn change(&self, command: &Command) -> Result<(), Failure> {
        self.call(command, None, self.pace.timeout).await.map(drop)
    }

    async fn call(&self, command: &Command, kubeconfig: Option<&Path>, limit: Duration) -> Result<Value, Failure> {
        let failure = |cause, message: String| Failure { cause, message };
        let program = self.find("gcloud").ok_or_else(|| failure(Cause::NoGcloud, "gcloud is not on PATH".into()))?;
        // Creating and deleting a cluster also edit the kubeconfig.
        let scratch =
            tempfile::tempdir().map_err(|error| failure(Cause::Other, format!("no temporary folder: {error}")))?;
        let mut process = tokio::process::Command::new(program);
        process.args(&command.words).args(["--quiet", "--format=json"]).envs(VARIABLES).env("PATH", &self.search_path);
        process.env("KUBECONFIG", kubeconfig.unwrap_or(&scratch.path().join("kubeconfig")));

        let _slot = self.slots.acquire().await;
        let output = tokio::time::timeout(limit, inspan_process::run(&mut process, tokio::io::empty()))
            .await
            .map_err(|_| failure(Cause::Transient, format!("gcloud gave no answer in {} s", limit.as_secs())))?
            .map_err(|problem| failure(Cause::NoGcloud, problem.cause))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() || PARTIAL.iter().any(|phrase| stderr.contains(phrase)) {
            return Err(Failure::read(&stderr));
        }
        if output.stdout.trim_ascii().is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_slice(&output.stdout)
            .map_err(|error| failure(Cause::Other, format!("gcloud printed no JSON: {error}")))
    }
}
