//! The kubeconfig, and the tunnel that it needs.

use axum::Extension;
use axum::http::{HeaderMap, HeaderValue, header};
use inspan_core::machines::stacks::k3s;
use inspan_engine::Error;

use super::{Id, Named};
use crate::failure::{Failure, Result, Trouble};
use crate::guard::Role;

/// Fetch the cluster's kubeconfig
///
/// It holds the keys to the cluster, so a read-only token is refused.
#[utoipa::path(get, path = "/clusters/{id}/kubeconfig", params(Id), responses(
    (status = 200, description = "The file", content_type = "application/yaml", body = String, headers(
        ("X-Inspan-Tunnel" = String, description = "The `ssh -N -L` command that must run while the file is used; absent where none is needed"),
    )),
    (status = 422, description = "The cluster has no Kubernetes", body = Trouble),
))]
pub async fn get_kubeconfig(
    Extension(role): Extension<Role>,
    named: Result<Named, Failure>,
) -> Result<(HeaderMap, String)> {
    role.require_full()?;
    let Named(cluster) = named?;
    let live = cluster.require_live()?;
    let fetch = async move || {
        let text = live.definition.backend().kubeconfig().await?;
        Ok((text, live.definition.forwarding_command(k3s::PORT).await?))
    };
    let (text, tunnel) = cluster.workers.run(fetch).await?;
    let mut headers = HeaderMap::new();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/yaml"));
    if let Some(command) = tunnel {
        let unfit = |_| Error::usage("the SSH configuration's path has a control character", "rename that file");
        headers.insert("x-inspan-tunnel", HeaderValue::from_bytes(command.as_bytes()).map_err(unfit)?);
    }
    Ok((headers, text))
}
