//! The Prometheus and the Alertmanager on the head of a cluster of machines, as its login user reaches them.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::monitoring::usage::{self, Usage};
use inspan_core::monitoring::{ALERTMANAGER, PROMETHEUS, Service, TOKEN_PATH, USER, query};
use inspan_core::spec::Target;
use inspan_core::{Cluster, Code, Problem};
use tokio::net::TcpStream;

use crate::machines::{OwnMachines, Source};
use crate::transport::{Failure, Input};
use crate::tunnel::{Destination, Introduction};
use crate::{Definition, Error, Result, Store, Transport, local};

const ASK_PROMETHEUS: &str = r#"printf 'user = "inspan:%s"' "$(cat "$PROMETHEUS_PASSWORD_FILE")" | curl -K - "$PROMETHEUS_URL/api/v1/query?query=up""#;
const ASK_ALERTMANAGER: &str = r#"printf 'user = "inspan:%s"' "$(cat "$ALERTMANAGER_PASSWORD_FILE")" | curl -K - "$ALERTMANAGER_URL/api/v2/alerts""#;

pub struct Monitor {
    cluster: String,
    head: Transport,
}

impl Definition {
    pub async fn monitor(&self) -> Result<Monitor> {
        let machines = OwnMachines { definition: self, source: monitored(&self.cluster)? };
        Ok(Monitor { cluster: self.cluster.name.clone(), head: machines.head().await? })
    }
}

/// Why this cluster has none, if so. It contacts nothing.
pub fn require(cluster: &Cluster) -> Result<()> {
    monitored(cluster).map(drop)
}

fn monitored(cluster: &Cluster) -> Result<Source<'_>> {
    let source = match &cluster.target {
        Target::Ssh(target) => Source::Listed(target),
        Target::Sandbox(shape) => Source::Sandbox(shape),
        _ => return Err(elsewhere(cluster)),
    };
    let fix = "add `monitoring: {}` to its file, and run `inspan up`; the history begins then";
    let off = || Error::unsupported(format!("the cluster `{}` has no monitoring", cluster.name), fix);
    cluster.monitoring.as_ref().map(|_| source).ok_or_else(off)
}

fn elsewhere(cluster: &Cluster) -> Error {
    let fix = match cluster.target.is_kubernetes() {
        true => "ask the Kubernetes cluster's own Prometheus, through `kubectl port-forward`",
        false => "ask that Slurm's own accounting, with `sacct` or `sreport`",
    };
    let kind = cluster.target.kind();
    Error::unsupported(
        format!("inspan runs Prometheus only on machines that it sets up, not on the target `{kind}`"),
        fix,
    )
}

impl Monitor {
    pub async fn usage(&self, length: Duration) -> Result<Usage> {
        usage::read(length, async |paths| {
            let args = [PROMETHEUS, USER, TOKEN_PATH].into_iter().chain(paths.iter().map(String::as_str));
            let said = self.run("ask Prometheus", query::SCRIPT, &Vec::from_iter(args)).await?;
            Ok(said.split_terminator('\0').map(str::to_owned).collect())
        })
        .await
    }

    pub fn endpoint(self, service: Service) -> Box<dyn Destination> {
        Box::new(ServiceTunnel { monitor: self, service })
    }

    async fn run(&self, doing: &str, script: &str, args: &[&str]) -> Result<String> {
        self.head.run(script, args, Input::default()).await.map_err(|failure| match failure {
            Failure::Lost(problem) => problem.into(),
            Failure::Refused(said) => Problem::new(Code::NotReady, format!("could not {doing}: {said}"), query::REPAIR)
                .on(self.head.place())
                .into(),
        })
    }
}

struct ServiceTunnel {
    monitor: Monitor,
    service: Service,
}

#[async_trait(?Send)]
impl Destination for ServiceTunnel {
    fn usual_port(&self) -> u16 {
        match self.service {
            Service::Prometheus => 9090,
            Service::Alertmanager => 9093,
        }
    }

    async fn introduce(&self, port: u16) -> Result<Introduction> {
        let password = self.monitor.run("read the monitoring's password", "cat -- \"$1\"", &[TOKEN_PATH]).await?;
        let path = Store::of(&self.monitor.cluster)?.path("monitoring-password");
        local::write_whole(&path, password.trim().as_bytes())?;
        let (kind, [address, file], example) = match self.service {
            Service::Prometheus => ("Prometheus", ["PROMETHEUS_URL", "PROMETHEUS_PASSWORD_FILE"], ASK_PROMETHEUS),
            Service::Alertmanager => {
                ("Alertmanager", ["ALERTMANAGER_URL", "ALERTMANAGER_PASSWORD_FILE"], ASK_ALERTMANAGER)
            }
        };
        let url = format!("http://127.0.0.1:{port}");
        let note = format!(
            "In a browser, sign in as `{USER}` with the password in that file.\n\
             In Grafana, add a data source of the type {kind} at {url}, with the same as its basic authentication."
        );
        let env = BTreeMap::from([(address, url.clone()), (file, path.display().to_string())]);
        Ok(Introduction { url, env, example, note: Some(note) })
    }

    async fn carry(&self, client: TcpStream) -> Result<(), Problem> {
        let address = match self.service {
            Service::Prometheus => PROMETHEUS,
            Service::Alertmanager => ALERTMANAGER,
        };
        self.monitor.head.forward(address, client).await
    }
}
