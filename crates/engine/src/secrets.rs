//! The values of a cluster's secrets. They live on the nodes; this machine does not keep them.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use curve25519_dalek::MontgomeryPoint;
use inspan_core::machines::stacks::monitoring;
use inspan_core::secret::{DIRECTORY, Fingerprints, Secret, Shape};
use inspan_core::{Code, Problem, digest};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::error::at;
use crate::jobs::read_setting;
use crate::{Definition, Error, Reporter, Result, local};

#[derive(Default)]
pub struct Secrets {
    values: BTreeMap<String, SecretString>,
    pub fingerprints: Fingerprints,
}

impl Secrets {
    /// The secrets that the head has shown in `listing`, and new ones for the rest. Those that `file` names win.
    pub async fn obtain(
        listing: &SecretString,
        wanted: Vec<Secret>,
        file: &Definition,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let mut secrets = Self::default();
        for secret in wanted {
            if let Shape::MeshKey(node) = secret.shape {
                let seed = Secret { shape: Shape::Random(0), ..secret };
                let private: [u8; 32] = Sha256::digest(format!("{} {node}", secrets.reveal(&seed))).into();
                let public = MontgomeryPoint::mul_base_clamped(private).to_bytes();
                secrets.fingerprints.mesh_public_keys.insert(node, BASE64_STANDARD.encode(public));
                secrets.keep(&secret, BASE64_STANDARD.encode(private));
                continue;
            }
            let stored = stored(listing, &secret.label())?;
            let stored = stored.as_deref();
            let value = match (secret.shape, stored) {
                (Shape::Random(_), Some(value)) => value.to_owned(),
                (Shape::Random(bytes), None) => local::random_hex(bytes)?,
                (Shape::Address, _) => address(secret, stored, file, reporter)?,
                (Shape::SshKey | Shape::UserKey(_) | Shape::MeshKey(_), _) => {
                    let (private, public) = ssh_key(stored).await?;
                    secrets.fingerprints.ssh_public_keys.insert(secret.label(), public);
                    private
                }
            };
            secrets.keep(&secret, value);
        }
        Ok(secrets)
    }

    fn keep(&mut self, secret: &Secret, value: String) {
        self.fingerprints.digests.insert(secret.label(), digest::of(&value));
        self.values.insert(secret.label(), value.into());
    }

    pub fn reveal(&self, secret: &Secret) -> &str {
        self.values.get(&secret.label()).expect("a stack lists every secret that it uses").expose_secret()
    }
}

fn stored(listing: &SecretString, name: &str) -> Result<Option<String>, Problem> {
    let encoded = listing.expose_secret().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let decode = |encoded| BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let damaged = || {
        let fix = "delete it, and `up` makes a new one";
        Problem::new(Code::Unreadable, format!("the head's {DIRECTORY}/{name} is damaged"), fix)
    };
    encoded.map(|encoded| decode(encoded).ok_or_else(damaged)).transpose()
}

/// A second operator need not have it: the head's copy stays.
fn address(secret: Secret, stored: Option<&str>, file: &Definition, reporter: &dyn Reporter) -> Result<String> {
    let mut receivers = file.cluster.monitoring.iter().flat_map(monitoring::receivers);
    let (_, setting) = receivers.find(|(named, _)| *named == secret).expect("the file asked for it");
    let key = format!("`monitoring.{}`", secret.name);
    match (read_setting(file, &format!("{key} needs an address"), setting.clone()), stored) {
        (Err(error), Some(stored)) => {
            reporter.warn(format!("{}; the head keeps the one that it has", error.first_line()));
            Ok(stored.to_owned())
        }
        (text, _) => {
            let url = Url::parse(&text?).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            let refusal = || {
                Error::usage(
                    format!("the value for {key} is no address"),
                    "give one that begins with https:// or http://",
                )
            };
            url.map(String::from).ok_or_else(refusal)
        }
    }
}

/// Both halves of the stored key, or of a new one. `ssh-keygen` works only on files, so one exists for a moment.
async fn ssh_key(stored: Option<&str>) -> Result<(String, String), Problem> {
    let folder = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
    let path = folder.path().join("key");
    match stored {
        Some(key) => local::write_whole(&path, key.as_bytes())?,
        None => generate_ssh_key(&path).await?,
    }
    Ok((std::fs::read_to_string(&path).map_err(at(&path))?, public_half(&path).await?))
}

pub async fn generate_ssh_key(path: &Path) -> Result<(), Problem> {
    let mut command = Command::new("ssh-keygen");
    command.args(["-q", "-t", "ed25519", "-N", "", "-C", "inspan", "-f"]).arg(path);
    inspan_process::output(&mut command, "check the OpenSSH installation on this machine").await.map(drop)
}

/// The type and the key, without a comment.
pub async fn public_half(path: &Path) -> Result<String, Problem> {
    let fix = "the key is damaged: delete it (on a head, in /var/lib/inspan/secrets), and `up` makes a new one";
    let line = inspan_process::output(Command::new("ssh-keygen").args(["-y", "-P", "", "-f"]).arg(path), fix).await?;
    Ok(line.split_whitespace().take(2).collect::<Vec<_>>().join(" "))
}
