//! The `helm` program, aimed at the same cluster as the API client.

use std::process::Stdio;

use inspan_core::kubernetes::plan::Deployed;
use inspan_core::kubernetes::render::is_path;
use inspan_core::objects::item::{Reference, Release};
use inspan_core::objects::json::{from_yaml, text};
use inspan_core::problem::{Problem, tail};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::Source;
use crate::local;
use crate::store::Definition;

pub struct Helm<'a>(pub &'a Source);

impl Helm<'_> {
    async fn run(&self, words: &[&str], input: &str) -> Result<String, Problem> {
        let mut command = Command::new("helm");
        command.args(words).kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(path) = &self.0.kubeconfig {
            command.arg("--kubeconfig").arg(path);
        }
        command.args(self.0.context.iter().map(|context| format!("--kube-context={context}")));
        // These would send Helm elsewhere than the kubeconfig says.
        command.env_remove("HELM_KUBEAPISERVER").env_remove("HELM_KUBETOKEN");
        let mut child = command.spawn().map_err(|error| local::cannot_start("helm", &error))?;
        let mut stdin = child.stdin.take().expect("it was piped");
        // If it stops reading, it says why.
        let (_, output) =
            tokio::join!(async move { stdin.write_all(input.as_bytes()).await }, child.wait_with_output());
        let output = output.map_err(|error| local::cannot_start("helm", &error))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let cause = format!("helm {} failed: {}", words[0], tail(&String::from_utf8_lossy(&output.stderr), 6));
        Err(Problem::new(cause, "mend that, then run the command again; `charts` can name another place for a chart"))
    }

    pub async fn deployed(&self, release: &Reference) -> Result<Option<Deployed>, Problem> {
        let said =
            match self.run(&["status", &release.name, "--namespace", &release.namespace, "--output=json"], "").await {
                Err(problem) if problem.cause.contains("release: not found") => return Ok(None),
                said => said?,
            };
        // Not the parser's words: a release's manifest holds its keys.
        let unreadable =
            || Problem::new(format!("what Helm says of {release} cannot be read"), "use Helm 3.8 or later");
        let found: Value = serde_json::from_str(&said).map_err(|_| unreadable())?;
        let mut objects = from_yaml(text(&found["manifest"])).map_err(|_| unreadable())?;
        for object in objects.iter_mut().filter(|object| object["metadata"]["namespace"].is_null()) {
            object["metadata"]["namespace"] = release.namespace.as_str().into();
        }
        let (status, description) = (text(&found["info"]["status"]).into(), text(&found["info"]["description"]).into());
        Ok(Some(Deployed { status, description, values: found["config"].clone(), objects }))
    }

    /// It returns without waiting for pods, since Helm would also wait for those that cannot start.
    pub async fn install(&self, definition: &Definition, release: &Release) -> Result<(), Problem> {
        let reference = release.reference();
        // What a run that was killed leaves, and Helm never leaves by itself.
        match self.deployed(&reference).await?.map(|deployed| deployed.status).as_deref() {
            Some("pending-install" | "uninstalling") => self.uninstall(&reference).await?,
            Some("pending-upgrade" | "pending-rollback") => {
                self.run(&["rollback", &release.name, "--namespace", &release.namespace], "").await?;
            }
            _ => {}
        }
        let chart = &release.chart;
        let is_local = chart.repository.is_none() && is_path(&chart.location);
        let location =
            if is_local { definition.resolve(&chart.location).display().to_string() } else { chart.location.clone() };
        let (arguments, description) = (release.arguments(&location), release.description());
        let own = ["--reset-values", "--values=-", "--description", &description];
        let words: Vec<&str> = arguments.iter().map(String::as_str).chain(own).collect();
        self.run(&words, &release.values.to_string()).await.map(drop)
    }

    pub async fn uninstall(&self, release: &Reference) -> Result<(), Problem> {
        match self.run(&["uninstall", &release.name, "--namespace", &release.namespace], "").await {
            Err(problem) if problem.cause.contains("release: not found") => Ok(()),
            said => said.map(drop),
        }
    }
}
