//! What real hosts do to a tool that sets them up, on 24 machines behind a jump host with sshd's default limits.

use std::process::Command;

use inspan_test_support::{Background, FILE, NO_TOOLS, Run, has, wait_until};
use tempfile::TempDir;

use crate::leaks::ProcessWatch;
use crate::site::Site;

const NODES: u32 = 24;
const JUMP: u32 = NODES;
const PASSWORD: &str = "pass word '$1\"";
const OTHER_PORT: u32 = 1;
const ASKS_PASSWORD: u32 = 2;
const FISH: u32 = 3;
const CLOUD_INIT: u32 = 3;
const IPTABLES: u32 = 3;
const TCSH: u32 = 4;
const NFTABLES: u32 = 4;
const OTHER_CARD: u32 = 5;
const CLONES: [u32; 2] = [6, 7];
const IPV6: u32 = 8;

struct Estate {
    site: Site,
    addresses: Vec<String>,
    /// With no space in its path, since `ssh` passes its `-F` on to the jump unquoted.
    folder: TempDir,
}

#[test]
#[ignore = "run by scripts/test --all"]
fn hosts_with_every_quirk_come_up_behind_a_jump_host() {
    let mut site = Site::bare("quirks", NODES + 1, 0);
    site.cluster.user.env.push(("SUDO", PASSWORD.into()));
    site.preinstall("root", &[FISH], "fish, cloud-init, iptables");
    site.preinstall("root", &[TCSH], "tcsh, nftables");
    let addresses = (0..=JUMP).map(|machine| site.address(machine)).collect();
    let estate = Estate { site, addresses, folder: tempfile::tempdir().unwrap() };
    estate.acquire_quirks();
    estate.site.cluster.inside(FISH, "rm -f /etc/profile.d/Z99-cloud*");
    let before = [FISH, TCSH].map(|machine| estate.site.inventory(machine));

    what_cannot_work_is_refused_before_any_change(&estate);
    a_key_with_a_passphrase_works_through_the_agent(&estate);
    all_come_up_from_an_inventory(&estate);
    names_and_addresses_are_right(&estate);
    logins_of_every_kind_take_commands_and_files(&estate);
    firewalls_let_only_the_nodes_through(&estate);

    let cluster = &estate.site.cluster;
    cluster.down(&[]).exits(0);
    [FISH, TCSH].iter().zip(before).for_each(|(machine, before)| estate.site.is_as_before(*machine, &before));
    assert!(!estate.reaches(0, IPTABLES) && !estate.reaches(0, NFTABLES));
}

impl Estate {
    fn give(&self, machine: u32, quirks: &str) {
        self.site.cluster.inside(machine, &format!("{}\n{quirks}", include_str!("scripts/quirks.sh")));
    }

    fn acquire_quirks(&self) {
        (0..NODES).for_each(|machine| self.give(machine, "nat_card"));
        self.give(0, "noise /root/.bashrc; chmod 1777 /shared; ssh-keygen -q -t ed25519 -N '' -f /shared/host_key");
        self.give(OTHER_PORT, "other_port");
        let password = inspan_core::quote(PASSWORD);
        self.give(ASKS_PASSWORD, &format!("sudo_password {password}; noise /home/ann/.bashrc"));
        self.give(FISH, "add_login fred fish; cloud_init_boots; iptables_firewall");
        self.give(TCSH, "add_login tess tcsh; echo 'echo hello' >/home/tess/.cshrc; nftables_firewall");
        self.give(OTHER_CARD, "rename_card ens5");
        CLONES.into_iter().for_each(|machine| self.give(machine, "clone"));
        self.give(IPV6, "ipv6 fd00::8");
        self.give(JUMP, "ipv6 fd00::1");
        self.configure_ssh(&self.sandbox_key());
    }

    fn sandbox_key(&self) -> String {
        self.site.config.replace("ssh_config", "id_ed25519")
    }

    /// As many users have it: one block for every host, with a user that is wrong for these.
    fn configure_ssh(&self, key: &str) {
        let (jump, pins) = (self.site.cluster.machine(JUMP), self.folder.path().join("known_hosts"));
        let text = format!(
            "{}Host again\nHostName {}\nHost * !{jump}\nProxyJump {jump}\nUser someone\nIdentityFile {key:?}\n\
             IdentitiesOnly yes\nUserKnownHostsFile {pins:?}\nKexAlgorithms curve25519-sha256\n",
            std::fs::read_to_string(&self.site.config).unwrap(),
            self.addresses[0],
        );
        std::fs::write(self.folder.path().join("config"), text).unwrap();
    }

    fn define(&self, keys: &str, rest: &str) {
        let config = self.folder.path().join("config");
        let target = format!("{{{keys}, config: {config:?}, accept_new_host_keys: true}}");
        self.site.cluster.define(&format!("target: {{ssh: {target}}}\n{NO_TOOLS}\n{rest}"));
    }

    /// `logins` are such as `root@0`.
    fn list(&self, logins: &[&str], keys: &str, rest: &str) {
        let host = |login: &&str| {
            let (user, machine) = login.split_at(login.find('@').map_or(0, |at| at + 1));
            format!("{user}{}", machine.parse().map_or(machine, |index: usize| &self.addresses[index]))
        };
        self.define(&format!("hosts: {:?}{keys}", logins.iter().map(host).collect::<Vec<_>>()), rest);
    }

    fn reaches(&self, from: u32, to: u32) -> bool {
        let line = format!("nc -z -w 2 {} 5000 2>/dev/null && echo yes || true", self.addresses[to as usize]);
        self.site.cluster.inside(from, &line) == "yes"
    }
}

fn what_cannot_work_is_refused_before_any_change(estate: &Estate) {
    let cluster = &estate.site.cluster;
    let before = estate.site.inventory(0);
    estate.give(10, "late_clock; foreign raylet; foreign kubelet");
    for (stack, words) in [
        ("slurm", "its clock is 3"),
        ("ray", "runs a Ray that is not ours"),
        ("kubernetes", "has a Kubernetes that is not ours"),
    ] {
        estate.list(&["root@0", "root@10"], "", &format!("stack: {stack}"));
        cluster.up(&[]).exits(1).says(&[words]);
    }

    estate.give(10, "rm /usr/local/bin/date; new_host_key");
    estate.give(11, "pkill -STOP -x sshd");
    estate.list(&["root@0", "root@again", "ann@2", "9", "root@10", "root@11"], "", "");
    cluster.up(&[]).exits(1).says(&[
        "root@again are the same machine",
        "has no sudo without a password",
        "port 22, as someone",
        "its host key has changed",
        &format!("{}: cannot be reached", estate.addresses[11]),
    ]);
    estate.give(11, "pkill -CONT -x sshd");
    std::fs::remove_file(estate.folder.path().join("known_hosts")).unwrap();

    cluster.user.write("wrong", "wrong\n");
    estate.list(&["root@0", "ann@2"], ", sudo_password: {file: wrong}", "");
    cluster.up(&[]).exits(1).says(&["refuses the sudo password"]);
    estate.list(&["root@0"], "", "network: {subnet: 'fd00::/64'}");
    cluster.user.inspan(&["validate", FILE]).exits(2).says(&["IPv4"]);
    estate.site.is_as_before(0, &before);
}

fn a_key_with_a_passphrase_works_through_the_agent(estate: &Estate) {
    let (key, socket) = (estate.folder.path().join("key"), estate.folder.path().join("agent"));
    std::fs::copy(estate.sandbox_key(), &key).unwrap();
    Run::of(Command::new("ssh-keygen").args(["-q", "-p", "-N", "a passphrase", "-f"]).arg(&key)).exits(0);
    estate.configure_ssh(key.to_str().unwrap());
    estate.list(&["root@0"], "", "");
    let _agent = Background::start(Command::new("ssh-agent").arg("-Da").arg(&socket));
    wait_until("the agent listens", || socket.exists());
    let plan = || Run::of(estate.site.cluster.user.command(&["plan", FILE]).env("SSH_AUTH_SOCK", &socket));
    plan().exits(1).says(&["ssh-add"]);
    Run::of(Command::new("ssh-add").arg(estate.sandbox_key()).env("SSH_AUTH_SOCK", &socket)).exits(0);
    plan().exits(0);
    estate.configure_ssh(&estate.sandbox_key());
}

fn all_come_up_from_an_inventory(estate: &Estate) {
    let cluster = &estate.site.cluster;
    let line = |machine: u32| {
        let own = match machine {
            OTHER_PORT => "ansible_port=2222",
            ASKS_PASSWORD => "ansible_user=ann",
            FISH => "ansible_user=fred",
            TCSH => "ansible_user=tess",
            _ => "",
        };
        let address = if machine == IPV6 { "fd00::8" } else { &estate.addresses[machine as usize] };
        format!("gpu{machine} ansible_host={address} {own}\n")
    };
    let lines: String = (0..NODES).map(line).collect();
    cluster.user.write("hosts.ini", format!("[web]\nother\n[gpu]\n{lines}[gpu:vars]\nansible_user=root\n"));
    estate.define("inventory: hosts.ini, group: gpu, sudo_password: {env: SUDO}", "");

    let watch = ProcessWatch::start();
    let up = cluster.up(&[]).exits(0);
    assert_eq!(up.json()["nodes"].as_array().unwrap().len(), NODES as usize);
    assert!(!format!("{}{up:?}", watch.finish()).contains("pass word"));
    assert!(cluster.changes().is_empty());
    assert!(!cluster.inside(JUMP, "journalctl -u ssh").contains("MaxStartups"));
}

fn names_and_addresses_are_right(estate: &Estate) {
    let cluster = &estate.site.cluster;
    estate.give(CLOUD_INIT, "cloud_init_boots");
    for machine in [0, CLOUD_INIT, OTHER_CARD, CLONES[0], CLONES[1], IPV6] {
        let line = "getent ahostsv4 $(hostname) node-0 | awk '/STREAM/ { print $1 }' | xargs
            . /etc/inspan/cluster.env; echo $NCCL_SOCKET_IFNAME; ssh -n node-1 hostname 2>/dev/null";
        let (own, head) = (&estate.addresses[machine as usize], &estate.addresses[0]);
        let card = if machine == OTHER_CARD { "ens5" } else { "eth0" };
        assert_eq!(cluster.inside(machine, line), format!("{own} {head}\n{card}\n{}", cluster.machine(OTHER_PORT)));
    }
}

fn logins_of_every_kind_take_commands_and_files(estate: &Estate) {
    let cluster = &estate.site.cluster;
    let (nodes, odd) = ("node-[0-4,8]", "a  'b' $c !d");
    let said = cluster.user.inspan(&["exec", &cluster.name, "-w", nodes, "--", "printf", "<%s>\n", odd]).ok();
    has(&said, &[&format!("<{odd}>")]);

    let bytes: Vec<u8> = (0..=255).collect();
    cluster.user.write("bytes", &bytes);
    let place = format!("{}:/shared/bytes", cluster.name);
    cluster.user.inspan(&["cp", "bytes", &place]).exits(0);
    cluster.user.inspan(&["cp", &place, "again"]).exits(0);
    assert_eq!(std::fs::read(cluster.user.path("again")).unwrap(), bytes);
}

fn firewalls_let_only_the_nodes_through(estate: &Estate) {
    estate.site.cluster.inside(NFTABLES, "systemctl reload nftables");
    for machine in [IPTABLES, NFTABLES] {
        wait_until("a node gets through", || estate.reaches(0, machine));
        assert!(!estate.reaches(JUMP, machine));
    }
}
