//! Creates a sandbox's network, volume and containers.

use std::net::Ipv4Addr;

use inspan_core::spec::SandboxTarget;
use inspan_core::{Problem, counted};
use ipnet::Ipv4Net;

use super::podman::{Host, podman, podman_json};
use super::{Container, SHAPE_LABEL, Sandbox, image, shape_of};
use crate::{Reporter, Result, connections};

/// The first address for a machine, counted from the start of the subnet.
const FIRST_ADDRESS: usize = 9;
const MACHINE: [&str; 10] = [
    "run",
    "--detach",
    // A reboot only ends a container. `podman stop` and `podman kill` still leave it off.
    "--restart=unless-stopped",
    "--cgroupns=private",
    "--no-hosts",
    "--http-proxy=false",
    // Only a limit. With less than 10 GB, Ray keeps its objects on disk.
    "--shm-size=16g",
    // systemd gives each service 15 % of this. Podman's default leaves an SSH session too few threads for Ray.
    "--pids-limit=32768",
    // k3s keeps its images here, as overlays, which cannot be stacked on the machine's own.
    "--volume=/var/lib/rancher",
    // Enough for mounts, cgroups, CPU binding and pods that lock memory. `--privileged` would let a machine change the
    // host's kernel settings.
    "--cap-add=SYS_ADMIN,SYS_NICE,SYS_PTRACE,NET_ADMIN,NET_RAW,MKNOD,AUDIT_WRITE,IPC_LOCK",
];

impl Sandbox {
    /// Creates the machines that are missing and starts those that are stopped.
    pub async fn grow(&mut self, wanted: &SandboxTarget, reporter: &dyn Reporter) -> Result<()> {
        let host = Host::detect().await?;
        let image = image::ensure(wanted.os, &host, reporter).await?;
        let is_idle = |index: &u32| self.containers.get(index).is_none_or(|container| !container.running);
        let idle: Vec<u32> = (0..wanted.nodes).filter(is_idle).collect();
        reporter.stage(format!("Starting {} in the sandbox", counted(idle.len(), "machine")));
        let (subnet, volume) = tokio::join!(self.ensure_network(wanted), self.ensure_volume());
        let (subnet, volume) = (subnet?, volume?);

        let start = idle.iter().map(async |index| {
            let name = self.machine_name(*index);
            let id = match self.containers.get(index) {
                Some(stopped) => podman(["start", &stopped.id]).await.map(|_| stopped.id.clone()),
                None => {
                    let mut args = self.arguments(*index, address(subnet, *index)?, wanted, &host);
                    args.extend([format!("--volume={volume}:/shared"), image.clone()]);
                    podman(args).await.map(|id| id.trim().to_owned())
                }
            };
            let id = id.map_err(|problem| problem.on(&name))?;
            Ok((*index, Container { id, name, shape: shape_of(wanted), running: true, just_started: true }))
        });
        let started = reporter.steps(&self.lacking(wanted)?, connections::all(start)).await?;
        self.containers.extend(started);
        Ok(())
    }

    fn arguments(&self, index: u32, address: Ipv4Addr, wanted: &SandboxTarget, host: &Host) -> Vec<String> {
        let name = self.machine_name(index);
        let mut args: Vec<String> = MACHINE.map(Into::into).into();
        args.extend(host.flags());
        args.extend(host.systemd_flags().iter().map(|flag| (*flag).to_owned()));
        args.extend([format!("--name={name}"), format!("--hostname={name}")]);
        args.extend([self.label(), format!("--label={SHAPE_LABEL}={}", shape_of(wanted))]);
        // A fixed address, so that a machine that is started again is where the others expect it.
        args.extend([format!("--network={}", self.network_name()), format!("--ip={address}")]);
        // With a new one, the others would not reach it until their ARP caches had expired.
        args.push(format!("--mac-address=02:00:{}", address.octets().map(|octet| format!("{octet:02x}")).join(":")));
        args.extend((!wanted.internet).then(|| "--dns=none".to_owned()));
        // The default profile forbids the mounts that systemd makes.
        args.extend(["--security-opt=apparmor=unconfined".to_owned(), format!("--env=SANDBOX_GPUS={}", wanted.gpus)]);
        if !host.rootless {
            // One rule for each, because Slurm cannot take a single device out of a wildcard.
            args.extend((0..wanted.gpus).map(|number| format!("--device-cgroup-rule=c 60:{number} rwm")));
            // containerd and runc allow every container the console and the tunnel device, so the machine must have them.
            args.extend(["5:1", "10:200"].map(|device| format!("--device-cgroup-rule=c {device} rwm")));
        }
        args
    }

    fn network_name(&self) -> String {
        format!("inspan-{}", self.name)
    }

    async fn ensure_network(&self, wanted: &SandboxTarget) -> Result<Ipv4Net> {
        let (name, label) = (self.network_name(), self.label());
        // A network that a failed run left may have another route out than is wanted now.
        let mut exists = !self.owned("network").await?.trim().is_empty();
        if exists && self.is_empty() {
            podman(["network", "rm", &name]).await?;
            exists = false;
        }
        if !exists {
            let sealed = (!wanted.internet).then_some("--internal");
            podman(["network", "create", "--disable-dns", &label].into_iter().chain(sealed).chain([&*name])).await?;
        }
        let found = &podman_json(&["network", "inspect", &name]).await?[0];
        // The second is where Podman 3 has it.
        let places = [&found["subnets"][0]["subnet"], &found["plugins"][0]["ipam"]["ranges"][0][0]["subnet"]];
        let subnet = places.iter().find_map(|place| place.as_str()?.parse().ok());
        Ok(subnet.ok_or_else(|| {
            Problem::preflight(format!("the network {name} has no IPv4 subnet"), "check containers.conf")
        })?)
    }

    async fn ensure_volume(&self) -> Result<String> {
        let name = format!("inspan-{}-shared", self.name);
        if self.owned("volume").await?.trim().is_empty() {
            podman(["volume", "create", &self.label(), &name]).await?;
        }
        Ok(name)
    }
}

fn address(subnet: Ipv4Net, index: u32) -> Result<Ipv4Addr, Problem> {
    let full = || Problem::preflight(format!("the network {subnet} is too small"), "ask for fewer nodes");
    subnet.hosts().nth(FIRST_ADDRESS + index as usize).ok_or_else(full)
}
