//! The API server of k3s on machines, which is reached through SSH to the head and never directly.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use inspan_core::kubernetes::SHARED;
use inspan_core::machines::stacks::k3s::{KUBECONFIG, PORT, RUNTIME_CLASS};
use inspan_core::objects::{Pod, from_mapping, text, to_yaml};
use inspan_core::spec::kubernetes::{Settings, Volume};
use inspan_core::{Code, Problem};
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::api::Api;
use super::session::KubeSession;
use super::{Source, kubeconfig};
use crate::schedulers::kube_jobs::KubeJobs;
use crate::transport::{Input, Transport};
use crate::tunnel::{Destination, Introduction};
use crate::{Definition, Result, Scheduler, Store, local};

#[derive(Clone)]
pub struct ApiServer {
    cluster: String,
    pub transport: Transport,
    /// The administrator's kubeconfig.
    config: Value,
    /// `HOST:PORT`, as the head has it.
    address: String,
}

impl ApiServer {
    pub async fn behind(transport: Transport, cluster: &str) -> Result<Self> {
        let read = transport.run("cat -- \"$1\"", &[KUBECONFIG], Input::default()).await;
        let config = from_mapping(&read.map_err(|failure| failure.explain("read the head's kubeconfig"))?);
        let config = config.ok_or_else(damaged)?;
        let address = text(&config["clusters"][0]["cluster"]["server"]).trim_start_matches("https://").to_owned();
        Ok(Self { cluster: cluster.to_owned(), transport, config, address })
    }

    /// Named after the cluster, so that it can be merged with others. Only certificates are taken from the head: a
    /// kubeconfig can also name a program to run.
    pub fn kubeconfig(&self, port: u16) -> String {
        let (name, server, user) =
            (&self.cluster, &self.config["clusters"][0]["cluster"], &self.config["users"][0]["user"]);
        let (authority, certificate, key) =
            ("certificate-authority-data", "client-certificate-data", "client-key-data");
        to_yaml(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": name, "cluster": { "server": format!("https://127.0.0.1:{port}"), authority: server[authority] } }],
            "users": [{ "name": name, "user": { certificate: user[certificate], key: user[key] } }],
            "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
            "current-context": name,
        }))
    }

    pub async fn scheduler(self, definition: &Definition) -> Result<Box<dyn Scheduler>> {
        let mut jobs = KubeJobs::on(self.clone().session(definition).await?);
        jobs.server = Some(self);
        Ok(Box::new(jobs))
    }

    /// Through a tunnel of its own, which lasts as long as this process.
    pub async fn session(self, definition: &Definition) -> Result<KubeSession> {
        let no_port = |error: std::io::Error| {
            Problem::new(Code::LocalFailure, format!("no port on loopback: {error}"), "check `ulimit -n`")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(no_port)?;
        let config = Kubeconfig::from_yaml(&self.kubeconfig(listener.local_addr().map_err(no_port)?.port()));
        let mut client = kubeconfig::settings(config.map_err(|_| damaged())?).await?;
        client.proxy_url = None;
        let has_shared = self.transport.run("test -f \"$1/hostfile\"", &[SHARED], Input::default()).await.is_ok();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (transport, address) = (self.transport.clone(), self.address.clone());
                // The request whose connection fails reports it.
                tokio::spawn(async move { transport.forward(&address, client).await });
            }
        });
        // Kubernetes would look in a registry for an image whose tag is `latest`, though an archive brought it.
        let from_archive = Pod::new(json!({ "container": { "imagePullPolicy": "IfNotPresent" } }));
        let settings = Settings {
            worker_patches: (!definition.cluster.k3s.images.is_empty()).then_some(from_archive).into_iter().collect(),
            runtime_class: Some(RUNTIME_CLASS.to_owned()),
            volume: has_shared.then_some(Volume::Host),
            ..Settings::new("default", definition.cluster.target.node_count() as u32)
        };
        let api = Api::new(client, Source::default())?;
        Ok(KubeSession { definition: definition.clone(), settings, api, record: None })
    }
}

fn damaged() -> Problem {
    let cause = format!("the head's {KUBECONFIG} is not a kubeconfig");
    Problem::new(Code::Unreadable, cause, "restart k3s there, which writes it anew")
}

#[async_trait(?Send)]
impl Destination for ApiServer {
    fn usual_port(&self) -> u16 {
        PORT
    }

    async fn introduce(&self, port: u16) -> Result<Introduction> {
        let path = Store::of(&self.cluster)?.path(&format!("kubeconfig-{port}.yaml"));
        local::write_whole(&path, self.kubeconfig(port).as_bytes())?;
        let env = [("KUBECONFIG", path.display().to_string())].into();
        Ok(Introduction { url: format!("https://127.0.0.1:{port}"), env, example: "kubectl get nodes", note: None })
    }

    async fn carry(&self, client: TcpStream) -> Result<(), Problem> {
        self.transport.forward(&self.address, client).await
    }
}
