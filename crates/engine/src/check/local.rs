//! `check --local`: this machine by itself, with no SSH and no cluster.

use std::net::Ipv4Addr;
use std::time::Duration;

use inspan_core::health::{self, Check, Outputs, Report, Round, Settings};
use tokio::process::Command;

use super::{output_within, run_rounds, using_gpus};
use crate::{Error, Reporter, Result};

pub async fn check_local(deep: bool, burn_in: Option<Duration>, reporter: &dyn Reporter) -> Result<Report> {
    if !cfg!(target_os = "linux") {
        return Err(Error::unsupported("--local checks a Linux machine", "run it on the GPU machine itself"));
    }
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', ".");
    let name = host.split(['.']).find(|part| part.starts_with(char::is_alphanumeric)).unwrap_or("localhost").to_owned();
    let run = async |round: &Round| {
        let mut command = Command::new("sh");
        command.args(["-c", &round.script.body, "inspan"]).args(&round.script.args);
        // Neither Python nor CUDA is to leave a cache behind.
        command.envs([("INSPAN_NODE", &*name), ("PYTHONDONTWRITEBYTECODE", "1"), ("CUDA_CACHE_DISABLE", "1")]);
        Outputs::from([(name.clone(), output_within(round.limit, command).await)])
    };
    let mut cluster =
        health::Cluster::new(vec![health::Node { name: name.clone(), address: Ipv4Addr::LOCALHOST, gpus: None }]);
    let check = if deep {
        cluster.busy.extend(using_gpus(run, std::slice::from_ref(&name)).await);
        Check::deep(cluster, Settings { burn_in, ..Settings::default() })
    } else {
        Check::quick(cluster, Settings::default())
    };
    Ok(run_rounds(check?, run, reporter).await)
}
