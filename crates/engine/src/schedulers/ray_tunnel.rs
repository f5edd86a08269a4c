//! The tunnel to Ray's dashboard.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::spec::ray::Access;
use inspan_core::{Problem, digest};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::ray::Dashboard;
use crate::transport::Reach;
use crate::tunnel::{Destination, Introduction};
use crate::{Result, Store, local};

const EXAMPLE: &str = "ray job submit --working-dir . -- python train.py";
/// A client before 2.52 does not read the token by itself.
const EXAMPLE_WITH_HEADER: &str = r#"RAY_JOB_HEADERS="{\"Authorization\": \"Bearer $(cat "$RAY_AUTH_TOKEN_PATH")\"}" ray job submit --no-wait --working-dir . -- python train.py"#;
const REFUSAL: &str = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"Ray\"\r\nConnection: close\r\n\r\n\
    Unauthorized: send the cluster's token as a bearer token, or as the password of the user `ray`\n";

pub struct DashboardTunnel {
    cluster: String,
    head: Box<dyn Reach>,
    dashboard: Dashboard,
    /// The digests of the `Authorization` values that hold the token.
    credentials: OnceCell<[String; 2]>,
}

impl DashboardTunnel {
    pub fn new(cluster: String, head: Box<dyn Reach>, dashboard: Dashboard) -> Self {
        Self { cluster, head, dashboard, credentials: OnceCell::new() }
    }

    async fn admits(&self, client: &TcpStream) -> bool {
        let request = tokio::time::timeout(Duration::from_secs(30), first_request(client)).await.unwrap_or_default();
        let headers = request.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
        let mut given = headers.filter(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        given.any(|(_, value)| self.credentials.get().is_some_and(|known| known.contains(&digest::of(value.trim()))))
    }
}

/// At least its headers, unless they are too long. It stays unread, for Ray.
async fn first_request(client: &TcpStream) -> String {
    let mut buffer = vec![0; 1 << 15];
    loop {
        let length = client.peek(&mut buffer).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&buffer[..length]);
        if length == 0 || length == buffer.len() || text.contains("\r\n\r\n") {
            return text.into_owned();
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[async_trait(?Send)]
impl Destination for DashboardTunnel {
    fn usual_port(&self) -> u16 {
        8265
    }

    async fn introduce(&self, port: u16) -> Result<Introduction> {
        let url = format!("http://127.0.0.1:{port}");
        let mut env = BTreeMap::from([("RAY_ADDRESS", url.clone()), ("RAY_AUTH_MODE", "disabled".to_owned())]);
        if self.dashboard.access != Access::Open {
            let transport = self.head.transport().await?;
            let token = transport.ask("read Ray's token", "cat -- \"$1\"", &[&self.dashboard.token_file]).await?;
            let (token, path) = (token.trim(), Store::of(&self.cluster)?.path("ray-token"));
            local::write_whole(&path, token.as_bytes())?;
            env.extend([("RAY_AUTH_MODE", "token".to_owned()), ("RAY_AUTH_TOKEN_PATH", path.display().to_string())]);
            let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("ray:{token}")));
            self.credentials.get_or_init(|| [format!("Bearer {token}"), basic].map(digest::of));
        }
        let example = if self.dashboard.access == Access::Certificates { EXAMPLE_WITH_HEADER } else { EXAMPLE };
        Ok(Introduction { url, env, example, note: None })
    }

    async fn carry(&self, mut client: TcpStream) -> Result<(), Problem> {
        // The guard of a Ray with no token takes the tunnel's far end for the user's own process, whoever is at this one.
        if self.dashboard.access == Access::Certificates && !self.admits(&client).await {
            // Closing with the request unread could lose the answer. The client may hang up at any time.
            let _ = tokio::time::timeout(Duration::from_secs(5), async {
                client.write_all(REFUSAL.as_bytes()).await?;
                client.shutdown().await?;
                tokio::io::copy(&mut client, &mut tokio::io::sink()).await
            })
            .await;
            return Ok(());
        }
        self.head.transport().await?.forward(&self.dashboard.address, client).await
    }
}
