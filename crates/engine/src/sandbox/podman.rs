//! Podman, as a program, and the flags that this host needs it to have.

use std::path::Path;

use inspan_core::{Code, Problem};
use rustix::process::{Resource, getrlimit, getuid};
use serde_json::Value;
use tokio::process::Command;

const FIX: &str = if cfg!(target_os = "linux") {
    "check that `podman run` works for this user"
} else {
    "check that `podman machine` is running"
};

pub async fn podman<T: AsRef<std::ffi::OsStr>>(args: impl IntoIterator<Item = T>) -> Result<String, Problem> {
    inspan_process::output(Command::new("podman").arg("--log-level=error").args(args), FIX).await
}

pub async fn podman_json(args: &[&str]) -> Result<Value, Problem> {
    let unreadable = |error| {
        Problem::new(Code::Unreadable, format!("podman's answer cannot be read: {error}"), "use Podman 3.4 or later")
    };
    serde_json::from_str(&podman(args).await?).map_err(unreadable)
}

/// What differs between the hosts that run containers.
pub struct Host {
    pub rootless: bool,
    cgroup_v2: bool,
}

impl Host {
    pub async fn detect() -> Result<Self, Problem> {
        let host = if cfg!(target_os = "linux") {
            // `podman info` would say the same, in a second or so.
            Self { rootless: !getuid().is_root(), cgroup_v2: Path::new("/sys/fs/cgroup/cgroup.controllers").exists() }
        } else {
            let info = &podman_json(&["info", "--format=json"]).await?["host"];
            Self { rootless: info["security"]["rootless"] == true, cgroup_v2: info["cgroupVersion"] == "v2" }
        };
        if host.rootless && !host.cgroup_v2 {
            let cause = "without root, the sandbox's systemd needs cgroup v2, and this machine has v1";
            let fix = "run inspan as root, or boot with systemd.unified_cgroup_hierarchy=1";
            return Err(Problem::preflight(cause, fix));
        }
        Ok(host)
    }

    /// On cgroup v1, Podman's own mode would let each machine's systemd write in the whole host's hierarchy.
    pub fn systemd_flags(&self) -> &'static [&'static str] {
        if self.cgroup_v2 { &["--systemd=always"] } else { &["--systemd=false", "--tmpfs=/run", "--tmpfs=/run/lock"] }
    }

    /// For anything that starts a container.
    pub fn flags(&self) -> Vec<String> {
        // crun refuses hybrid cgroups.
        let mut flags = if self.cgroup_v2 { Vec::new() } else { vec!["--runtime=runc".to_owned()] };
        if cfg!(target_os = "linux") && !self.rootless {
            // Podman asks for more than a confined root may grant, and then nothing starts.
            // Podman also lowers its own limit on processes to the number of process ids.
            let ids =
                std::fs::read_to_string("/proc/sys/kernel/pid_max").ok().and_then(|text| text.trim().parse().ok());
            let limits = [("nofile", Resource::Nofile, 1 << 20), ("nproc", Resource::Nproc, ids.unwrap_or(32_768))];
            for (name, resource, most) in limits {
                let limit = getrlimit(resource).maximum.unwrap_or(u64::MAX).min(most);
                flags.push(format!("--ulimit={name}={limit}:{limit}"));
            }
        }
        flags
    }
}
