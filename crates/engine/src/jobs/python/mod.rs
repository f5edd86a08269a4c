//! The Python environment of a job with `--requirements`.

use super::Request;
use super::job_store::JobStore;
use crate::{Error, Reporter, Result};

#[derive(Clone, Copy)]
pub enum Runtime<'a> {
    /// One process a node, or a batch job that starts a Ray of its own.
    Tasks,
    /// A running Ray, with this Python.
    Ray { python: &'a str },
}

pub struct Environment {
    /// The virtual environment's folder on the cluster.
    pub path: String,
}

pub async fn prepare(
    _: &JobStore,
    request: &Request,
    runtime: Runtime<'_>,
    _: &dyn Reporter,
) -> Result<Option<Environment>> {
    let python = if let Runtime::Ray { python } = runtime { python } else { "python3" };
    let refusal = |_| Err(Error::unsupported(format!("no environment can be built for {python}"), "leave it out"));
    request.requirements.as_ref().map_or(Ok(None), refusal)
}
