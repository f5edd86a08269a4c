//! SSH settings with which the user's own tools reach the nodes by name.

use std::path::Path;

use inspan_core::{Host, Problem, join};

use crate::Ssh;

/// The settings that say how to reach a host. `ssh -G` prints their names in lower case.
const CARRIED: [&str; 13] = [
    "HostName",
    "User",
    "Port",
    "IdentityFile",
    "IdentitiesOnly",
    "IdentityAgent",
    "CertificateFile",
    "ProxyCommand",
    "ProxyJump",
    "HostKeyAlias",
    "UserKnownHostsFile",
    "StrictHostKeyChecking",
    "ControlPath",
];

pub async fn entry(ssh: &Ssh, host: &Host, aliases: &str) -> Result<String, Problem> {
    let settings = ssh.settings(host).await?;
    let lines: String = settings.lines().filter_map(|line| carried(line, &settings, ssh.config.as_deref())).collect();
    Ok(format!("Host {aliases}\n{lines}\n"))
}

fn carried(line: &str, settings: &str, config: Option<&Path>) -> Option<String> {
    let (key, value) = line.split_once(' ')?;
    let key = CARRIED.iter().find(|known| known.eq_ignore_ascii_case(key))?;
    let setting = match (*key, config) {
        // The bastion may be an alias that only the cluster's own configuration knows.
        ("ProxyJump", Some(config)) => {
            let (earlier, last) = value.rsplit_once(',').map_or((None, value), |(earlier, last)| (Some(earlier), last));
            let through = earlier.map(|hops| format!(" -J {hops}")).unwrap_or_default();
            format!(
                "ProxyCommand {}{through} -W '[%h]:%p' ssh://{last}",
                join(["ssh", "-F", &config.to_string_lossy()])
            )
        }
        // With none named, all the default ones are listed, and naming those that are missing draws warnings.
        ("IdentityFile", _) if settings.contains("identityfile ~/.ssh/id_ed25519_sk\n") => return None,
        ("UserKnownHostsFile", _) => format!("{key} \"{}\"", value.replace(" /", "\" \"/").replace(" ~", "\" \"~")),
        ("ProxyCommand", _) => format!("{key} {value}"),
        _ if value.contains(' ') => format!("{key} \"{value}\""),
        _ => format!("{key} {value}"),
    };
    Some(format!("    {setting}\n"))
}
