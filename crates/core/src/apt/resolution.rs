//! What apt on one node decided to install, in a form that any node in the same state can follow.

use serde::{Deserialize, Serialize};

use super::sources::{Suite, mirror_path, url_of};
use crate::{Problem, Sections, digest, tail};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub debs: Vec<Deb>,
    /// The packages that were not installed before.
    pub added: Vec<String>,
    /// A package list for exactly `debs`, which expects each beside it under [`Deb::file_name`].
    pub list: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deb {
    pub url: String,
    pub sha256: String,
}

impl Deb {
    pub fn file_name(&self) -> String {
        format!("{}.deb", self.sha256)
    }
}

impl Resolution {
    /// Reads the sections `simulation`, `uris` and `stanzas`. A package from outside `suites` is refused.
    pub fn parse(output: &str, suites: &[Suite]) -> Result<Self, Problem> {
        let sections = Sections::parse(output);
        let mut resolution =
            Self { debs: Vec::new(), added: newly_installed(sections.text("simulation")), list: String::new() };
        for line in sections.text("uris").lines().filter(|line| line.starts_with('\'')) {
            let refusal = || {
                let cause =
                    format!("{} cannot come through this machine", tail(line.split(' ').nth(1).unwrap_or(line), 1));
                Problem::preflight(cause, "install it on the node by hand, or give the node a route to that source")
            };
            let path =
                mirror_path(line).filter(|path| suites.iter().any(|suite| holds(suite, path))).ok_or_else(refusal)?;
            let stated = line.rsplit_once("SHA256:").map(|(_, hash)| hash.trim());
            let sha256 = stated.filter(|hash| digest::is_valid(hash)).ok_or_else(refusal)?;
            let stanza =
                sections.text("stanzas").split("\n\n").find(|stanza| stanza.contains(sha256)).ok_or_else(refusal)?;
            let deb = Deb { url: url_of(path), sha256: sha256.to_owned() };
            let kept = stanza.lines().filter(|field| !field.starts_with("Filename:"));
            resolution.list.extend(kept.flat_map(|field| [field, "\n"]));
            resolution.list.push_str(&format!("Filename: ./{}\n\n", deb.file_name()));
            resolution.debs.push(deb);
        }
        Ok(resolution)
    }
}

/// Whether `path` is in the archive that `suite` belongs to.
fn holds(suite: &Suite, path: &str) -> bool {
    let archive = suite.folder.split("/dists/").next().unwrap_or_default().trim_end_matches(['.', '/']);
    path.strip_prefix(archive).is_some_and(|rest| rest.starts_with('/'))
}

/// From `apt-get --simulate install`, where an upgrade has its old version in square brackets.
pub fn newly_installed(simulation: &str) -> Vec<String> {
    let installs = simulation.lines().filter_map(|line| line.strip_prefix("Inst ")?.split_once(' '));
    installs.filter(|(_, rest)| rest.starts_with('(')).map(|(name, _)| name.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(host: &str) -> String {
        let hash = "a".repeat(64);
        format!(
            "@@ simulation\nInst libc6 [2.36-1] (2.36-2 Debian [amd64])\nInst munge (0.5 Debian [amd64])\nConf munge (0.5)\n\
             @@ uris\n'file:/var/cache/inspan/mirror/http/{host}/debian/pool/m/munge_0.5%2bb1.deb' munge.deb 9 SHA256:{hash}\n\
             @@ stanzas\nPackage: other\nSHA256: b\n\nPackage: munge\nFilename: pool/m/munge.deb\nSHA256: {hash}\n"
        )
    }

    #[test]
    fn packages_come_only_from_the_sources_in_use() {
        let suites = [Suite { folder: "http/a.example/debian/dists/x".into(), lists: Vec::new() }];
        let resolution = Resolution::parse(&output("a.example"), &suites).unwrap();
        assert_eq!(resolution.added, ["munge"]);
        assert_eq!(resolution.debs[0].url, "http://a.example/debian/pool/m/munge_0.5%2bb1.deb");
        assert_eq!(resolution.list, format!("Package: munge\nSHA256: {0}\nFilename: ./{0}.deb\n\n", "a".repeat(64)));
        assert!(Resolution::parse(&output("b.example"), &suites).unwrap_err().cause.contains("munge.deb cannot come"));
    }
}
