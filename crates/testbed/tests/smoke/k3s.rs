use std::path::Path;
use std::process::Command;

use inspan_testbed::wait_until;
use tempfile::TempDir;

use crate::{fixture, has, tools};

const VERSION: &str = "v1.35.0+k3s3";
const SERVER: u32 = 0;
const AGENT: u32 = 1;

/// Two of the product's bare machines.
struct Sandbox {
    name: String,
    state: TempDir,
}

impl Sandbox {
    fn create() -> Self {
        let sandbox = Self { name: format!("tb{}", std::process::id()), state: tempfile::tempdir().unwrap() };
        sandbox.inspan(&["create", &sandbox.name, "--nodes=2", "--gpus=2"]).unwrap();
        sandbox
    }

    fn inspan(&self, args: &[&str]) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO"));
        command.args(["run", "--quiet", "--package=inspan", "--", "sandbox"]).args(args);
        run(command.env("INSPAN_HOME", self.state.path()).env("INSPAN_CACHE", self.state.path()))
    }

    fn share(&self, source: impl AsRef<Path>, name: &str) {
        let place = format!("{}-0:/shared/{name}", self.name);
        run(Command::new("podman").arg("cp").arg(source.as_ref()).arg(place)).unwrap();
    }

    fn on(&self, machine: u32, line: &str) -> Result<String, String> {
        run(Command::new("podman").args(["exec", &format!("{}-{machine}", self.name), "sh", "-ec", line]))
    }

    fn wait_for(&self, machine: u32, line: &str, words: &str) {
        let what = format!("`{line}` says `{words}`");
        wait_until(&what, || self.on(machine, line).unwrap_or_else(|said| said).contains(words));
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _never_made = self.inspan(&["delete", &self.name]);
    }
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stdout) + &text(&output.stderr)) }
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_stand_in_joins_two_sandbox_machines_and_refuses_what_it_should() {
    let release = tools().k3s_release(VERSION);
    let sandbox = Sandbox::create();
    sandbox.share(release.folder.join(VERSION), "release");
    sandbox.share(&release.toolkit_package, "toolkit.deb");
    sandbox.share(fixture("start-k3s.sh"), "start");
    sandbox.share(fixture("k3s-pods.yaml"), "pods.yaml");
    let address = sandbox.on(SERVER, "hostname -I").unwrap();
    let server = format!("sh /shared/start server 'token: right' 'flannel-iface: eth0' 'bind-address: {address}'");
    let agent = format!("sh /shared/start agent 'server: https://{address}:6443' 'flannel-iface: eth0'");
    let (journal, state) = ("journalctl -u k3s", "systemctl show -p ActiveState k3s");

    sandbox.on(SERVER, &server).unwrap();
    sandbox.wait_for(SERVER, journal, "no default routes");
    has(&sandbox.on(SERVER, "k3s --version; sha256sum /usr/local/bin/k3s").unwrap(), &[VERSION, &release.sha256]);
    for machine in [SERVER, AGENT] {
        // A bridge with no ports leads nowhere, and not every kernel has dummy links.
        sandbox.on(machine, "ip link add nowhere up type bridge; ip route add default dev nowhere").unwrap();
    }
    sandbox.on(SERVER, &format!("{server} 'disable: [traefik, servicelb]'")).unwrap();
    sandbox.on(AGENT, &format!("{agent} 'token: right' 'tls-san: mine'")).unwrap();
    sandbox.wait_for(AGENT, journal, "does not take: tls-san");
    sandbox.on(AGENT, &format!("{agent} 'token: wrong'")).unwrap();
    sandbox.wait_for(AGENT, journal, "not authorized");
    sandbox
        .on(AGENT, &format!("dpkg -i /shared/toolkit.deb; {agent} 'token: right' 'node-label: [role=agent]'"))
        .unwrap();
    for machine in [SERVER, AGENT] {
        sandbox.wait_for(machine, state, "=active");
    }
    assert_eq!(sandbox.on(SERVER, "stat -c %a /etc/rancher/k3s/k3s.yaml").unwrap(), "600");
    sandbox.on(SERVER, "k3s kubectl --server=https://127.0.0.1:6443 get runtimeclass nvidia").unwrap();

    sandbox.on(SERVER, "cp /shared/pods.yaml /var/lib/rancher/k3s/server/manifests/").unwrap();
    let visit = "kubectl exec visitor -- socat -u TCP:gpus:8000,connect-timeout=2 -";
    sandbox.wait_for(SERVER, visit, "GPU 1:");
    sandbox.wait_for(SERVER, "kubectl get events", r#"no runtime for "nvidia""#);

    let left = sandbox.on(SERVER, "systemctl stop k3s; ip route; ip address show lo; pgrep -a shim").unwrap();
    assert!(left.contains("containerd-shim") && !left.contains("via") && !left.contains("10.43."), "{left}");
    has(&sandbox.on(SERVER, "/var/lib/rancher/k3s/data/current/bin/iptables-save").unwrap(), &["KUBE-SERVICES"]);
    sandbox.on(SERVER, "dpkg -i /shared/toolkit.deb; systemctl start k3s").unwrap();
    let offered = r"kubectl get nodes -o jsonpath='{.items[*].status.allocatable.nvidia\.com/gpu}'";
    sandbox.wait_for(SERVER, offered, "2 2");
    sandbox.wait_for(SERVER, visit, "GPU 1:");
}
