//! The nested parts of `target.kubernetes`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::names;
use super::{ChartOverride, Fabric, Mtu, Pool, Pull, Volume};
use crate::objects::SecretSource;
use crate::objects::quantity::GIB;
use crate::spec::{At, Fault, OneOrMany, StackName, check_variable_name, checked, choices, each, number, required};

const DEFAULT_SIZE: i64 = 100 * GIB;
const NFS_OPTIONS: [&str; 2] = ["vers=4.1", "nconnect=8"];

pub(crate) type Selector = BTreeMap<String, At<String>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ManagementSection {
    /// The labels of those nodes.
    #[schemars(extend("additionalProperties" = { "type": ["string", "number", "boolean"] }))]
    node_selector: Option<Selector>,
    /// Each KEY[=VALUE][:EFFECT].
    tolerations: Option<OneOrMany>,
    /// For the state of Slurm's controller. Default: the cluster's default class.
    storage_class: Option<At<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RegistrySection {
    /// As in nvcr.io.
    server: At<String>,
    username: At<String>,
    password: SecretSection,
}

/// A secret, by where this machine has it: {env: NAME} or {file: PATH}.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct SecretSection(At<Named>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "a secret is named, as {env: NAME} or {file: PATH}")]
enum Named {
    Env { env: String },
    File { file: String },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct VolumeSection {
    /// Default: true.
    enabled: Option<bool>,
    /// Default: 100Gi.
    size: Option<At<String>>,
    /// A class that gives ReadWriteMany volumes. Default: the cluster's default class.
    storage_class: Option<At<String>>,
    /// A claim that the namespace has already. inspan never changes or removes it.
    claim: Option<At<String>>,
    /// An export, as in 10.0.0.5:/exports/shared.
    nfs: Option<At<String>>,
    /// For `nfs`. Default: vers=4.1 and nconnect=8.
    mount_options: Option<OneOrMany>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FabricSection {
    /// How many RDMA interfaces a node has: 16 with B300, 8 with H100 or H200.
    nics: Option<At<u32>>,
    /// Their name, less the number. Each is also the resource rdma/NAME. Default: fabric.
    prefix: Option<At<String>>,
    /// Set on the workers' nodes before they mount /shared, as in 9000.
    mtu: Option<At<u32>>,
    /// The interface that leads to the NFS server. Default: eth1.
    mtu_interface: Option<At<String>>,
    /// The key of a taint with which new nodes start. It is removed once the MTU is set.
    startup_taint: Option<At<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChartSection {
    /// An oci:// or https:// address, or a path relative to this file.
    location: Option<At<String>>,
    /// A Helm repository that has the chart under its usual name.
    repository: Option<At<String>>,
    /// The version of the chart. Default: the one that inspan pins.
    version: Option<At<String>>,
    /// Raw Helm values, laid over inspan's.
    values: Option<Map<String, Value>>,
    /// false if the cluster has this operator where inspan cannot see it. Default: true.
    install: Option<bool>,
}

pub(crate) fn labels(written: &Option<Selector>) -> Result<BTreeMap<String, String>, Fault> {
    let label = |(key, value): (&String, &At<String>)| {
        Ok((names::label_key(key).map_err(|problem| value.fault(problem))?, required(value, names::label_value)?))
    };
    written.iter().flatten().map(label).collect()
}

pub(crate) fn pool(selector: &Option<Selector>, tolerations: &Option<OneOrMany>) -> Result<Pool, Fault> {
    Ok(Pool { selector: labels(selector)?, tolerations: each(tolerations, names::toleration)? })
}

impl ManagementSection {
    /// With the storage class.
    pub(crate) fn validate(&self) -> Result<(Pool, Option<String>), Fault> {
        Ok((pool(&self.node_selector, &self.tolerations)?, checked(&self.storage_class, names::object)?))
    }
}

impl RegistrySection {
    pub(crate) fn validate(&self) -> Result<Pull, Fault> {
        let (server, username) = (required(&self.server, names::plain)?, required(&self.username, names::plain)?);
        Ok(Pull::Login { server, username, password: self.password.validate()? })
    }
}

pub(crate) fn check_one_login(registry: &Option<RegistrySection>, secret: &Option<At<String>>) -> Result<(), Fault> {
    match secret.as_ref().filter(|_| registry.is_some()) {
        Some(secret) => Err(secret.refuse("both `registry` and `pull_secret` are given", "keep one of the two")),
        None => Ok(()),
    }
}

impl SecretSection {
    pub(crate) fn validate(&self) -> Result<SecretSource, Fault> {
        match &self.0.value {
            Named::Env { env } => check_variable_name(env).map(|()| SecretSource::Env(env.clone())),
            Named::File { file } => names::plain(file).map(SecretSource::File),
        }
        .map_err(|problem| self.0.fault(problem))
    }
}

pub(crate) fn volume(written: &Option<At<VolumeSection>>, stack: StackName) -> Result<Option<Volume>, Fault> {
    let Some(written) = written else {
        return Ok((stack != StackName::None).then_some(Volume::Claim { size: DEFAULT_SIZE, class: None }));
    };
    let section = &written.value;
    let size = checked(&section.size, names::size)?.unwrap_or(DEFAULT_SIZE);
    if let (Some(options), None) = (&section.mount_options, &section.nfs) {
        return Err(options.0.refuse("`mount_options` are for `nfs`", "remove them; a storage class has its own"));
    }
    let class = checked(&section.storage_class, names::object)?;
    let volume = match (checked(&section.claim, names::object)?, checked(&section.nfs, names::export)?, class) {
        (None, None, class) => Volume::Claim { size, class },
        (Some(claim), None, None) => Volume::Existing(claim),
        (None, Some((server, path)), None) => {
            let written = each(&section.mount_options, names::plain)?;
            let options = if section.mount_options.is_some() { written } else { NFS_OPTIONS.map(Into::into).into() };
            Volume::Nfs { server, path, size, options }
        }
        _ => return Err(written.refuse("a volume has one source", "keep one of `storage_class`, `claim` and `nfs`")),
    };
    Ok(section.enabled.unwrap_or(true).then_some(volume))
}

pub(crate) fn fabric(written: &At<FabricSection>) -> Result<Fabric, Fault> {
    let section = &written.value;
    // The prefix also becomes part of an object's name.
    let fit = |text: &str| names::interface(&format!("{text}00")).and(names::namespace(text));
    let prefix = checked(&section.prefix, fit)?.unwrap_or_else(|| "fabric".to_owned());
    let nics = (0..number("nics", &section.nics, 0..=64)?.unwrap_or(0)).map(|index| format!("{prefix}{index}"));
    let interface = checked(&section.mtu_interface, names::interface)?;
    let startup_taint = checked(&section.startup_taint, names::label_key)?;
    let mtu = match number("mtu", &section.mtu, 1280..=9216)? {
        Some(bytes) => Some(Mtu { bytes, interface: interface.unwrap_or_else(|| "eth1".to_owned()), startup_taint }),
        None if interface.is_none() && startup_taint.is_none() => None,
        None => return Err(written.refuse("`mtu_interface` and `startup_taint` need `mtu`", "add `mtu: 9000`")),
    };
    Ok(Fabric { nics: nics.collect(), mtu })
}

pub(crate) fn charts(
    written: &Option<BTreeMap<String, At<ChartSection>>>,
    known: &[&str],
) -> Result<BTreeMap<String, ChartOverride>, Fault> {
    let chart = |(name, section): (&String, &At<ChartSection>)| {
        if !known.contains(&name.as_str()) {
            return Err(section.refuse(format!("inspan installs no chart `{name}`"), choices(name, "charts", known)));
        }
        let chart = &section.value;
        let mut places = chart.location.iter().chain(&chart.repository);
        if let Some(place) = places.find(|place| place.value.split('/').nth(2).is_some_and(|host| host.contains('@'))) {
            return Err(place.refuse("the address holds a login", "remove it, and use `helm registry login`"));
        }
        let chart = ChartOverride {
            location: checked(&chart.location, names::plain)?,
            repository: checked(&chart.repository, names::plain)?,
            version: checked(&chart.version, names::plain)?,
            values: chart.values.clone().map(Value::Object).unwrap_or_default(),
            present: chart.install == Some(false),
        };
        Ok((name.clone(), chart))
    };
    written.iter().flatten().map(chart).collect()
}
