//! Every key that a posted file may have. A key that is added to the cluster file is refused until it is listed here.
//!
//! Left out on purpose: `ray.index`, from which this machine fetches and runs uv, and a chart's `repository`, which
//! this machine's Helm would contact with its own logins; and `inventory`, which is a file of this machine.

#[derive(Clone, Copy)]
pub enum Rule {
    /// The key has no meaning on this machine, and neither has anything below it.
    Harmless,
    /// A plain value, `{env: NAME}` or `{file: PATH}`.
    Secret,
    /// One path of this machine, or a list of them.
    Paths,
    SshConfig,
    Context,
    /// Python requirements, which this machine resolves.
    Requirements,
}

use Rule::{Context, Harmless, Paths, Requirements, Secret, SshConfig};

/// A section, a rule, and the keys of the section that follow the rule. `*` stands for any one name.
pub const KEYS: &[(&str, Rule, &str)] = &[
    ("", Harmless, "version name stack shared link users shared_homes"),
    ("network", Harmless, "subnet wireguard open_firewall"),
    ("driver", Harmless, "version reboot"),
    ("driver", Paths, "repository key"),
    ("", Harmless, "hardware"),
    ("tools", Harmless, "mpi pdsh py_spy python rsync"),
    ("packages", Harmless, "extra via"),
    ("env", Secret, "*"),
    ("check", Harmless, "thresholds floors"),
    ("check.deep", Harmless, "sweeps dcgm_level patience_seconds collective_seconds nccl_tests probe"),
    ("check.deep", Harmless, "matmul_seconds matmul_size"),
    ("monitoring", Secret, "webhook slack heartbeat"),
    ("monitoring", Harmless, "idle_minutes disk_gib"),
    ("slurm", Harmless, "partition containers conf users shared_homes accounting partitions topology"),
    ("slurm", Harmless, "version sha256 confine_logins max_gpus"),
    ("slurm", Paths, "mirror toolkit_mirror toolkit_key"),
    ("ray", Harmless, "version python args env container mounts setup image head auth"),
    ("ray", Requirements, "packages"),
    ("kubernetes", Harmless, "version sha256 server agent"),
    ("kubernetes", Paths, "mirror toolkit_mirror toolkit_key images"),
    ("slinky", Harmless, "image login_image metrics"),
    ("slinky.accounting", Harmless, "host port database username"),
    ("slinky.accounting", Secret, "password"),
    ("build", Harmless, "base packages nccl_tests run"),
    ("target.sandbox", Harmless, "nodes gpus os internet"),
    ("target.ssh", Harmless, "hosts user accept_new_host_keys"),
    ("target.ssh", SshConfig, "config"),
    ("target.ssh", Secret, "sudo_password"),
    ("target.slurm", Harmless, "login nodes gpus_per_node account partition time job_name qos constraint sbatch"),
    ("target.slurm", Harmless, "exclusive idle_timeout folder assume_shared"),
    ("target.slurm", SshConfig, "config"),
    ("target.kubernetes", Paths, "kubeconfig"),
    ("target.kubernetes", Context, "context"),
    ("target.kubernetes", Harmless, "namespace nodes node_selector tolerations gpus_per_node cpus memory"),
    ("target.kubernetes", Harmless, "shared_memory architecture host_network interface runtime_class autoscaling"),
    ("target.kubernetes", Harmless, "image helper_image pull_secret pod"),
    ("target.kubernetes.management", Harmless, "node_selector tolerations storage_class"),
    ("target.kubernetes.registry", Harmless, "server username"),
    ("target.kubernetes.registry", Secret, "password"),
    ("target.kubernetes.volume", Harmless, "enabled size storage_class claim nfs mount_options"),
    ("target.kubernetes.fabric", Harmless, "nics prefix mtu mtu_interface startup_taint"),
    ("target.kubernetes.charts.*", Harmless, "version values install"),
    ("target.kubernetes.charts.*", Paths, "location"),
];

pub enum Known {
    Key(Rule),
    /// Only some of the keys below it are allowed.
    Section,
}

pub fn look_up(path: &[&str]) -> Option<Known> {
    KEYS.iter().find_map(|(section, rule, keys)| {
        keys.split(' ').find_map(|key| {
            let known: Vec<&str> = section.split_terminator('.').chain([key]).collect();
            let agrees = path.len() <= known.len()
                && path.iter().zip(&known).all(|(given, known)| given == known || *known == "*");
            agrees.then_some(if path.len() == known.len() { Known::Key(*rule) } else { Known::Section })
        })
    })
}
