//! What only the stacks in pods have: the sections `slinky` and `build`, and the kind of Ray's head.

use schemars::JsonSchema;
use serde::Deserialize;

use super::names;
use super::parts::SecretSection;
use crate::objects::SecretSource;
use crate::spec::{At, Fault, OneOrMany, checked, entries, number, package_names, required};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SlinkySection {
    /// For the workers. Default: Slinky's slurmd, which has neither CUDA nor NCCL.
    image: Option<At<String>>,
    /// Default: Slinky's login.
    login_image: Option<At<String>>,
    /// Record jobs in a MariaDB or MySQL database that you run.
    accounting: Option<AccountingSection>,
    /// Serve Slurm's metrics for Prometheus. Default: false.
    metrics: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AccountingSection {
    /// The database's host.
    host: At<String>,
    /// Default: 3306.
    port: Option<At<u32>>,
    /// Default: slurm_acct_db.
    database: Option<At<String>>,
    /// Default: slurm.
    username: Option<At<String>>,
    password: SecretSection,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BuildSection {
    /// The image to start from, of Debian or Ubuntu. Default: Ray's own with CUDA, or Slinky's slurmd.
    base: Option<At<String>>,
    /// More packages from apt.
    packages: Option<OneOrMany>,
    /// Build nccl-tests with MPI, and add NCCL. Default: true.
    nccl_tests: Option<bool>,
    /// Lines of shell that run last, as root.
    run: Option<OneOrMany>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Slinky {
    pub image: Option<String>,
    pub login_image: Option<String>,
    pub accounting: Option<Accounting>,
    pub metrics: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Accounting {
    pub host: String,
    pub port: u32,
    pub database: String,
    pub username: String,
    pub password: SecretSource,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Build {
    pub base: Option<String>,
    pub packages: Vec<String>,
    pub nccl_tests: bool,
    pub run: Vec<String>,
}

/// Whether Ray's head is one of the nodes that work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Head {
    #[default]
    Gpu,
    Cpu,
}

impl SlinkySection {
    pub(crate) fn validate(self) -> Result<Slinky, Fault> {
        Ok(Slinky {
            image: checked(&self.image, names::image)?,
            login_image: checked(&self.login_image, names::image)?,
            accounting: self.accounting.map(AccountingSection::validate).transpose()?,
            metrics: self.metrics.unwrap_or(false),
        })
    }
}

impl AccountingSection {
    fn validate(self) -> Result<Accounting, Fault> {
        Ok(Accounting {
            host: required(&self.host, names::object)?,
            port: number("port", &self.port, 1..=65_535)?.unwrap_or(3306),
            database: checked(&self.database, names::plain)?.unwrap_or_else(|| "slurm_acct_db".to_owned()),
            username: checked(&self.username, names::plain)?.unwrap_or_else(|| "slurm".to_owned()),
            password: self.password.validate()?,
        })
    }
}

impl BuildSection {
    pub(crate) fn validate(self) -> Result<Build, Fault> {
        Ok(Build {
            base: checked(&self.base, names::image)?,
            packages: package_names(&self.packages)?,
            nccl_tests: self.nccl_tests.unwrap_or(true),
            run: entries(&self.run).iter().map(|line| line.value.clone()).collect(),
        })
    }
}
