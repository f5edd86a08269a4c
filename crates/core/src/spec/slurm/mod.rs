//! The `slurm` section of the cluster file.

mod layout;
pub mod version;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::version::{Origin, Release, Version};
use crate::spec::k3s::{place, sha256};
use crate::spec::toolkit::Toolkit;
use crate::spec::{At, Fault, RawSettings, Word, checked, choice, number, users};

/// Keys that inspan's own files, units and proofs depend on.
const RESERVED: [&str; 10] = [
    "AuthType",
    "ClusterName",
    "GresTypes",
    "Include",
    "NodeName",
    "PartitionName",
    "SlurmctldHost",
    "SlurmdSpoolDir",
    "SlurmUser",
    "StateSaveLocation",
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Section {
    /// A release to build from SchedMD's source, as in 25.11.8, or `distribution`. Default: the one that the cluster runs or its bundle holds; else the distribution's, or 25.11.8 where that cannot confine jobs.
    version: Option<At<String>>,
    /// What that source must hash to. Default: pinned for some releases, else what SchedMD's list says.
    sha256: Option<At<String>>,
    /// An address, or a full path on this machine, that holds slurm-VERSION.tar.bz2.
    mirror: Option<At<String>>,
    /// The name of the default partition, which holds every node. Default: gpu.
    partition: Option<At<String>>,
    /// What runs containers in jobs: apptainer, or enroot with Pyxis. Default: none.
    containers: Option<Word<Containers>>,
    /// For enroot: as `kubernetes.toolkit_mirror`.
    toolkit_mirror: Option<At<String>>,
    /// For enroot: as `kubernetes.toolkit_key`.
    toolkit_key: Option<At<String>>,
    /// The same as `users` at the top of the file.
    pub(super) users: Option<At<Vec<users::Section>>>,
    /// The same as `shared_homes` at the top of the file.
    pub(super) shared_homes: Option<bool>,
    /// Let a login of one of `users` who has no sudo see only the GPUs of their jobs. Default: true.
    confine_logins: Option<bool>,
    /// With `accounting`: the most GPUs that the jobs of each of `users` hold at once. Default: no limit.
    max_gpus: Option<At<u32>>,
    /// Keep a history of jobs and their GPUs for sacct, in MariaDB on the head. Default: false.
    accounting: Option<bool>,
    /// More partitions, by name.
    partitions: Option<BTreeMap<String, layout::PartitionSection>>,
    /// Which nodes are close, so that Slurm keeps a job together.
    topology: Option<At<layout::TopologySection>>,
    /// Raw slurm.conf settings. They replace inspan's defaults; an empty value removes one.
    #[schemars(schema_with = "raw_settings")]
    #[serde(default)]
    conf: Option<BTreeMap<String, At<String>>>,
}

fn raw_settings(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": "object", "additionalProperties": { "type": ["string", "number", "boolean"] } })
}

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// As the file has it.
    pub version: Option<Origin>,
    /// What the bundle in use holds.
    pub bundled: Option<Origin>,
    pub sha256: Option<String>,
    pub mirror: Option<String>,
    pub toolkit: Toolkit,
    pub partition: String,
    pub containers: Containers,
    pub confine_logins: bool,
    pub max_gpus: Option<u32>,
    pub accounting: bool,
    pub layout: layout::Layout,
    pub conf: RawSettings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Containers {
    #[default]
    None,
    Apptainer,
    Enroot,
}

impl Settings {
    pub fn needs_machines(&self) -> bool {
        let has_team = self.accounting || !self.confine_logins;
        let is_built = self.version.is_some() || self.mirror.is_some();
        has_team || is_built || self.containers != Containers::None || self.layout != layout::Layout::default()
    }
}

pub(super) fn gpu_limit(written: &Option<At<u32>>, has_accounting: bool) -> Result<Option<u32>, Fault> {
    if let Some(limit) = written.as_ref().filter(|_| !has_accounting) {
        let fix = "write `accounting: true` under `slurm`, or remove it";
        return Err(limit.refuse("`max_gpus` is enforced by Slurm's accounting, which is off", fix));
    }
    number("max_gpus", written, 0..=65_536)
}

impl Section {
    pub(crate) fn validate(self) -> Result<Settings, Fault> {
        if let Some(name) = self.partition.as_ref().filter(|name| !layout::is_name(&name.value)) {
            let fix = "use up to 40 letters, digits, `_` and `-`, starting with a letter; Slurm reserves `default`";
            return Err(name.refuse(format!("`{}` cannot name a partition", name.value), fix));
        }
        let partition = self.partition.map_or_else(|| "gpu".to_owned(), |name| name.value);
        let mut conf = RawSettings::new();
        for (key, value) in self.conf.unwrap_or_default() {
            if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric()) {
                return Err(value.refuse(format!("`{key}` is not a slurm.conf key"), "write it as in `KillWait: 60`"));
            }
            if RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(&key)) {
                let fix = "remove it; `name`, `hardware` and `slurm.partition` set what can be changed";
                return Err(value.refuse(format!("`{key}` is set by inspan"), fix));
            }
            if conf.keys().any(|other| other.eq_ignore_ascii_case(&key)) {
                return Err(value.refuse(format!("duplicate key `{key}`: Slurm ignores case"), "keep one of the two"));
            }
            if value.value.chars().any(|c| c.is_control() || "\"#\\".contains(c)) {
                let cause = format!("the value of `{key}` has a line break, quote, `#` or backslash");
                return Err(value.refuse(cause, "write one plain value"));
            }
            conf.insert(key, value.value.trim().to_owned());
        }
        let version = checked(&self.version, Origin::parse)?;
        if let Some(hash) = self.sha256.as_ref().filter(|_| !matches!(version, Some(Origin::Built(_)))) {
            return Err(hash.refuse("this is the checksum of no release", "name one in `slurm.version`, or remove it"));
        }
        Ok(Settings {
            version,
            bundled: None,
            sha256: checked(&self.sha256, sha256)?,
            mirror: checked(&self.mirror, place)?,
            toolkit: Toolkit::validate(&self.toolkit_mirror, &self.toolkit_key)?,
            containers: choice(&self.containers, "containers")?,
            confine_logins: self.confine_logins.unwrap_or(true),
            max_gpus: gpu_limit(&self.max_gpus, self.accounting.unwrap_or(false))?,
            accounting: self.accounting.unwrap_or(false),
            layout: layout::validate(&self.partitions.unwrap_or_default(), self.topology.as_ref(), &partition)?,
            partition,
            conf,
        })
    }
}
