//! A port on this machine's loopback that leads to a service of the cluster.

use std::io::ErrorKind;
use std::net::Ipv4Addr;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use inspan_core::monitoring::Service;
use inspan_core::{Code, Problem, StackName};
use serde::Serialize;
use tokio::net::{TcpListener, TcpStream};

use crate::{Definition, Reporter, Result, monitoring};

#[async_trait(?Send)]
pub trait Destination {
    /// Where the service's clients expect it.
    fn usual_port(&self) -> u16;

    /// The flag that chooses another port here.
    fn port_flag(&self) -> &'static str {
        "--port"
    }

    /// Stores what clients need, such as a token, and says how to use the service on `port`.
    async fn introduce(&self, port: u16) -> Result<Introduction>;

    /// Carries one connection to its end, reaching the cluster anew if need be.
    async fn carry(&self, client: TcpStream) -> Result<(), Problem>;

    /// Returns why, once the service is gone for good.
    async fn ended(&self) -> String {
        std::future::pending().await
    }
}

#[derive(Debug, Serialize)]
pub struct Introduction {
    pub url: String,
    /// The variables that point the service's own client at the tunnel. None holds a secret.
    pub env: std::collections::BTreeMap<&'static str, String>,
    /// A command to try.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub example: &'static str,
    /// Other ways to use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Definition {
    /// Unless a service is named: the stack's own, or for a stack that has none, Prometheus.
    pub async fn destination(&self, service: Option<Service>) -> Result<Box<dyn Destination>> {
        let has_none = matches!(self.cluster.stack, StackName::Slurm | StackName::None);
        let usual = (has_none && monitoring::require(&self.cluster).is_ok()).then_some(Service::Prometheus);
        match service.or(usual) {
            Some(service) => Ok(self.monitor().await?.endpoint(service)),
            None => self.backend().scheduler().await?.endpoint(),
        }
    }
}

pub struct Tunnel {
    listener: TcpListener,
    destination: Box<dyn Destination>,
    pub introduction: Introduction,
}

impl Tunnel {
    /// Port 0 takes any free one.
    pub async fn open(destination: Box<dyn Destination>, port: Option<u16>) -> Result<Self> {
        let port = port.unwrap_or_else(|| destination.usual_port());
        let refusal = |error: std::io::Error| {
            let why = if error.kind() == ErrorKind::AddrInUse { "it is in use".into() } else { error.to_string() };
            let flag = destination.port_flag();
            let fix = format!("choose another with {flag}, or see what has it with `lsof -i :{port}`");
            Problem::new(Code::LocalFailure, format!("port {port} of this machine cannot be had: {why}"), fix)
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refusal)?;
        let introduction = destination.introduce(listener.local_addr().map_err(refusal)?.port()).await?;
        Ok(Self { listener, destination, introduction })
    }

    /// Returns why the service is gone, if it ever is. A connection that fails is reported, and the next one tries again.
    pub async fn serve(&self, reporter: &dyn Reporter) -> String {
        let (mut connections, mut ended) = (FuturesUnordered::new(), self.destination.ended());
        loop {
            tokio::select! {
                why = &mut ended => return why,
                accepted = self.listener.accept() => match accepted {
                    Ok((client, _)) => connections.push(self.destination.carry(client)),
                    // Out of descriptors, until some connection ends.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
                },
                Some(ended) = connections.next() => if let Err(problem) = ended {
                    reporter.warn(format!("{}; the next connection tries again", problem.cause));
                },
            }
        }
    }
}
