//! The `driver` section of the cluster file.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{At, Fault, accept, checked, numbers};
use crate::Problem;

/// From here on, NVIDIA's packages have no branch in their names.
const OLDEST_BRANCH: u32 = 580;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Section {
    /// The whole version, as in 580.95.05.
    version: At<String>,
    /// Reboot a machine if the driver cannot be loaded otherwise. Default: false.
    reboot: Option<bool>,
    /// A copy of NVIDIA's CUDA repositories: the address or folder that holds ubuntu2404/ and the like.
    repository: Option<String>,
    /// The full path of the armored public key that has signed that copy. Default: NVIDIA's, by its fingerprint.
    key: Option<At<String>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Driver {
    pub version: String,
    pub may_reboot: bool,
    pub repository: String,
    pub key: Option<String>,
}

impl Section {
    pub(crate) fn validate(self) -> Result<Driver, Fault> {
        let version = &self.version.value;
        if !numbers(version).is_some_and(|parts| parts.len() >= 2 && parts[0] >= OLDEST_BRANCH) {
            let fix = format!("write all of it, as in 580.95.05; the oldest branch is {OLDEST_BRANCH}");
            return Err(self.version.refuse(format!("`{version}` is not a driver that inspan installs"), fix));
        }
        let repository =
            self.repository.unwrap_or_else(|| "https://developer.download.nvidia.com/compute/cuda/repos".into());
        let key = checked(&self.key, key_path)?;
        Ok(Driver { version: self.version.value, may_reboot: self.reboot.unwrap_or(false), repository, key })
    }
}

/// Never an address, since whoever could change the repository could change a key beside it.
pub(super) fn key_path(text: &str) -> Result<String, Problem> {
    accept(text, text.starts_with('/'), "a full path on this machine", "write it as in /data/mirror-key.asc")
}
