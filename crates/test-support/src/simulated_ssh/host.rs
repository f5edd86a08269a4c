//! A machine that remembers what it was told to change, and answers the engine's shell functions from that.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::digest;
use serde::{Deserialize, Serialize};

const BARE: &str = include_str!("../../../core/tests/fixtures/facts/debian-12-vm.txt");
const RECORD: &str = "/var/lib/inspan/";
const SOURCE: &str = "file:/var/cache/inspan/mirror/http/packages.invalid";
/// What the scripts that install Ray, k3s, uv and py-spy are handed. The hosts come with them, unless the file `bare` is there.
const DOWNLOADS: [&str; 5] = ["\"$UV\"", "\"$PACKED_UV\"", "\"$PY_SPY\"", "\"$K3S", "\"$DEBS\""];

#[derive(Default, Serialize, Deserialize)]
pub struct Host {
    #[serde(skip)]
    path: PathBuf,
    number: u32,
    journal: String,
    outcome: String,
    files: BTreeMap<String, File>,
    packages: BTreeSet<String>,
    units: BTreeSet<String>,
    commands: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct File {
    digest: String,
    mode_and_owner: String,
    /// Only of those that inspan reads back.
    text: Option<String>,
}

impl Host {
    pub fn load(folder: &Path, name: &str) -> Self {
        let path = folder.join(name);
        let saved = std::fs::read(&path).map(|bytes| serde_json::from_slice(&bytes).unwrap()).unwrap_or_default();
        Self { path, number: name.rsplit('-').next().unwrap().parse().unwrap(), ..saved }
    }

    pub fn save(&self) {
        std::fs::write(&self.path, serde_json::to_vec(self).unwrap()).unwrap();
    }

    /// What the function prints. Proofs and all that is not listed succeed in silence.
    pub fn run(&mut self, words: &[String]) -> Result<String, String> {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["enrol" | "journal", entry] => self.journal += &format!("{entry}\n"),
            ["claim_file" | "claim_unit", claim, ..] => self.journal += &format!("{claim}\n"),
            ["set_outcome", outcome] => outcome.clone_into(&mut self.outcome),
            ["write_file", path, owner, mode, packed] => {
                self.write(path, owner, mode, packed, path.starts_with(RECORD))
            }
            ["edit_file", path, owner, mode, _, _, packed, _] => self.write(path, owner, mode, packed, true),
            ["start_unit", "slurmd.service", _] if self.number > 0 && self.path.with_file_name("break").exists() => {
                return Err(format!("slurmd: fatal: sim-{} is broken", self.number));
            }
            ["start_unit", unit, _] => _ = self.units.insert(unit.to_owned()),
            ["apply_command", claim, ref command @ ..] => {
                self.journal += &format!("{claim}\n");
                self.commands.insert(digest::of(command.concat()));
            }
            ["install_relayed", _, ref names @ ..] | ["apt_install", ref names @ ..] => {
                self.packages.extend(names.iter().map(|name| (*name).to_owned()));
            }
            _ => return Ok(self.answer(&words).map(|text| text + "\n").unwrap_or_default()),
        }
        Ok(String::new())
    }

    fn answer(&self, words: &[&str]) -> Option<String> {
        Some(match *words {
            ["probe", script] if script.contains("@@ host_keys") => self.facts(),
            ["show_secrets"] => {
                let secret = |(path, file): (&String, &File)| {
                    let name = path.strip_prefix(RECORD)?.strip_prefix("secrets/")?;
                    Some(format!("{name} {}\n", BASE64_STANDARD.encode(file.text.as_ref()?)))
                };
                self.files.iter().filter_map(secret).collect()
            }
            ["observe_file", label, path, _, known] => {
                let File { digest, mode_and_owner, text } = self.files.get(path)?;
                let text = text.as_ref().filter(|_| known != "secret" && known != digest);
                let content = text.map(|text| format!(" :{}", BASE64_STANDARD.encode(text))).unwrap_or_default();
                format!("{label} {digest} {mode_and_owner}{content}")
            }
            ["observe_packages", label, ..] => format!("{label} {}", Vec::from_iter(self.packages.clone()).join(" ")),
            ["observe_unit", label, unit] if self.units.contains(unit) => format!("{label} enabled active"),
            ["observe_command", label, ref command @ ..] if self.has_run(&command.concat()) => {
                format!("{label} satisfied")
            }
            ["sources_answer"] if self.path.with_file_name("package.sha256").exists() => "no".to_owned(),
            ["sources_answer"] => "yes".to_owned(),
            ["mirror_sources", ..] => format!("'{SOURCE}/dists/x/InRelease' x 0"),
            ["resolve_packages", ..] => {
                let sha256 = std::fs::read_to_string(self.path.with_file_name("package.sha256")).unwrap();
                let uris = format!("'{SOURCE}/pool/all.deb' all.deb 1 SHA256:{sha256}");
                format!("@@ simulation\nInst all (1)\n@@ uris\n{uris}\n@@ stanzas\nPackage: all\nSHA256: {sha256}")
            }
            _ => return None,
        })
    }

    fn has_run(&self, command: &str) -> bool {
        let came_with_it = DOWNLOADS.iter().any(|variable| command.contains(variable));
        self.commands.contains(&digest::of(command)) || came_with_it && !self.path.with_file_name("bare").exists()
    }

    fn write(&mut self, path: &str, owner: &str, mode: &str, packed: &str, is_read_back: bool) {
        let bytes = BASE64_STANDARD.decode(packed.trim_start_matches("gzip:")).unwrap();
        let mut text = String::new();
        match packed.starts_with("gzip:") {
            true => flate2::read::GzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap(),
            false => (&bytes[..]).read_to_string(&mut text).unwrap(),
        };
        let (digest, mode_and_owner) = (digest::of(&text), format!("{mode} {owner}"));
        self.files.insert(path.to_owned(), File { digest, mode_and_owner, text: is_read_back.then_some(text) });
    }

    fn facts(&self) -> String {
        let (number, now) = (self.number, std::time::UNIX_EPOCH.elapsed().unwrap().as_secs());
        let roster = self.files.get(&format!("{RECORD}roster.json")).and_then(|file| file.text.as_deref());
        let mut facts = (BARE.replace("guest-0", &format!("sim-{number}")))
            .replace("net:[4026531840]", &format!("net:[{number}]"))
            .replace("time=1798186410", &format!("time={now}"))
            .replace("192.168.77.10/24", &format!("192.168.{}.{}/16", number / 250, number % 250 + 1))
            .replace("192.168.77.0/24", "192.168.0.0/16")
            .replace("Dnwz", &format!("{number:04}"))
            .replace("@@ journal\n", &format!("@@ journal\n{}", self.journal))
            .replace("@@ outcome\n", &format!("@@ outcome\n{}", self.outcome))
            .replace("@@ roster\n", &format!("@@ roster\n{}", roster.unwrap_or_default()));
        if self.units.contains("slurmctld.service") {
            let members = roster.unwrap_or_default().matches("\"node-").count();
            facts += "@@ slurm_nodes\n";
            facts.extend((0..members).map(|member| format!("node-{member}|idle|none\n")));
        }
        facts + &std::fs::read_to_string(self.path.with_extension("probe")).unwrap_or_default()
    }
}
