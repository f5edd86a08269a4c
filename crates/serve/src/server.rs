//! Accepts connections, each on a task of its own.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use inspan_core::{Code, Problem};
use tokio::net::TcpListener;

use crate::guard::Guard;
use crate::policy::Allowed;
use crate::routes;

/// Also how long an idle connection is kept.
const HEADER_PATIENCE: Duration = Duration::from_secs(30);

pub struct Settings {
    pub listen: SocketAddr,
    /// Names that a request may have as its `Host`, besides `localhost` and the address.
    pub hosts: Vec<String>,
    pub token: String,
    pub read_token: String,
    pub allowed: Allowed,
}

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    router: Router,
}

impl Server {
    pub async fn bind(settings: Settings) -> Result<Self, Problem> {
        let Settings { listen, hosts, token, read_token, allowed } = settings;
        let refusal = |error| {
            Problem::new(Code::LocalFailure, format!("{listen} cannot be had: {error}"), "choose another with --listen")
        };
        let listener = TcpListener::bind(listen).await.map_err(refusal)?;
        let address = listener.local_addr().map_err(refusal)?;
        inspan_engine::allow_many_connections();
        Ok(Self { listener, address, router: routes::router(Guard::new(address, hosts, &token, &read_token), allowed) })
    }

    /// As this machine reaches it.
    pub fn url(&self) -> String {
        let ip = if self.address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.address.ip() };
        format!("http://{}", SocketAddr::new(ip, self.address.port()))
    }

    /// Never returns.
    pub async fn run(self) {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE);
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => {
                    // Without `nodelay`, small answers only come later.
                    let _ = stream.set_nodelay(true);
                    let service = TowerToHyperService::new(self.router.clone());
                    tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
                }
                // Out of descriptors, until some connection ends.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}
