//! What this machine remembers of a cluster, so that its name is enough. The nodes hold the truth; this is a pointer.
//!
//! Invariant: [`Saved`] is a stored format. Add to it; never rename or remove.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use inspan_core::machines::Member;
use inspan_core::record::{FORMAT, parse_versioned};
use inspan_core::spec::{self, Cluster};
use inspan_core::{Code, Event, Problem, State, Suggestions, nearest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::at;
use crate::{Error, Reporter, Result, local};

/// A cluster file, with what is needed to use it again from another folder.
#[derive(Debug, Clone)]
pub struct Definition {
    pub cluster: Cluster,
    pub text: String,
    /// Paths in the file are relative to this.
    pub folder: PathBuf,
    /// Where it was read from, unless it was posted.
    pub file: Option<PathBuf>,
    /// The user gave a name, and this is the file as it was at the last `up`.
    pub remembered: bool,
    /// It was remembered from a command that only used the cluster, so it may be stale, and must change nothing.
    pub guest: bool,
    /// The text of the inventory that it names.
    pub inventory: Option<String>,
    /// The archive that `up` installs from.
    pub bundle: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Saved {
    format: u32,
    text: String,
    folder: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inventory: Option<String>,
    /// As in [`Definition`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) guest: bool,
    pub members: Vec<Member>,
    /// As last seen from this machine.
    pub state: State,
    /// Seconds since 1970.
    pub seen: i64,
}

impl Definition {
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |error: std::io::Error| {
            let fix = "give the path of a cluster file; `inspan init` writes one";
            Error::usage(format!("{} cannot be read: {error}", path.display()), fix)
        };
        let (bytes, label) = (read_limited(path).map_err(unreadable)?, path.display().to_string());
        let folder = std::path::absolute(path).map_err(unreadable)?.parent().map(Path::to_owned).unwrap_or_default();
        let inventory = std::cell::OnceCell::new();
        let read = |name: &str| {
            let bytes = read_limited(&resolve(&folder, name)).map_err(|error| error.to_string())?;
            inventory.get_or_init(|| spec::text(name, &bytes).unwrap_or_default());
            Ok(bytes)
        };
        let (cluster, text) = (spec::parse_with(&label, &bytes, &read)?, spec::text(&label, &bytes)?);
        cluster.ray.check_release()?;
        let file = path.file_name().and_then(|name| name.to_str()).map(|name| folder.join(name));
        Ok(Self {
            cluster,
            text,
            folder,
            file,
            remembered: false,
            guest: false,
            inventory: inventory.into_inner(),
            bundle: None,
        })
    }

    /// Reads nothing, so the text of any inventory must be given too.
    pub fn of_text(label: &str, text: String, folder: PathBuf, inventory: Option<String>) -> Result<Self> {
        let definition = Self::parse(label, text, folder, inventory)?;
        definition.cluster.ray.check_release()?;
        Ok(definition)
    }

    fn parse(label: &str, text: String, folder: PathBuf, inventory: Option<String>) -> Result<Self> {
        let read = |_: &str| inventory.clone().map(String::into_bytes).ok_or_else(|| "it is not at hand".to_owned());
        let cluster = spec::parse_with(label, text.as_bytes(), &read)?;
        Ok(Self { cluster, text, folder, file: None, remembered: false, guest: false, inventory, bundle: None })
    }

    pub(crate) fn store(&self) -> Result<Store, Problem> {
        Store::of(&self.cluster.name)
    }

    /// For a cluster that this machine knows by its name.
    pub fn suggestions(&self) -> Suggestions {
        let file = self.file.as_ref().filter(|file| file.is_file()).map(|file| file.display().to_string());
        Suggestions { name: Some(self.cluster.name.clone()), file }
    }

    pub(crate) fn not_up(&self) -> Problem {
        let cause = format!("the cluster `{}` is not up", self.cluster.name);
        Problem::new(Code::NotUp, cause, "run `inspan up`")
    }

    /// A path in the file, as this machine has it.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        resolve(&self.folder, path)
    }

    /// The SSH configuration that the file names, which must exist.
    pub(crate) fn ssh_config(&self, written: Option<&str>) -> Result<Option<PathBuf>> {
        match written.map(|path| self.resolve(path)) {
            Some(path) if !path.exists() => {
                let kind = self.cluster.target.kind();
                let fix = format!("correct `target.{kind}.config`, which is relative to the cluster file");
                Err(Error::usage(format!("the SSH configuration {} does not exist", path.display()), fix))
            }
            path => Ok(path),
        }
    }

    /// By a cluster's name, or the path of its file.
    pub fn find(name_or_path: &str) -> Result<Self> {
        let is_name = spec::check_name(name_or_path).is_ok();
        if is_name && let Some(saved) = Store::of(name_or_path)?.load()? {
            return saved.definition();
        }
        if Path::new(name_or_path).is_file() || name_or_path.contains(['/', '.']) {
            return Self::read(Path::new(name_or_path));
        }
        let names = Store::names()?;
        let fix = match nearest(name_or_path, names.iter().map(String::as_str)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "see `inspan list`, or give the path of the cluster's file".to_owned(),
        };
        Err(Error::new(Code::UnknownCluster, format!("this machine knows no cluster called `{name_or_path}`"), fix))
    }
}

fn resolve(folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// One byte more than is allowed, so that the parser sees the excess.
fn read_limited(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(spec::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Saved {
    pub fn new(definition: &Definition, state: State, members: Vec<Member>) -> Self {
        let Definition { text, folder, file, inventory, guest, .. } = definition.clone();
        Self { format: FORMAT, text, folder, file, inventory, guest, members, state, seen: local::now() }
    }

    /// Whether this very file was the last that `up` was given.
    pub(crate) fn is_of(&self, definition: &Definition) -> bool {
        (&self.text, &self.folder, &self.inventory) == (&definition.text, &definition.folder, &definition.inventory)
    }

    pub fn definition(&self) -> Result<Definition> {
        let Self { text, folder, file, inventory, .. } = self.clone();
        let open = |inventory| Definition::parse("the saved cluster file", text.clone(), folder.clone(), inventory);
        // A `host:N` that is ambiguous in a hostfile can only have been saved as a port, which it is under a section.
        let with_ports = |error| open(inventory.as_ref().map(|hosts| format!("[all]\n{hosts}"))).map_err(|_| error);
        Ok(Definition { remembered: true, guest: self.guest, file, ..open(inventory.clone()).or_else(with_ports)? })
    }
}

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub const QUICK_CHECK: &str = "check-quick.json";
    pub const DEEP_CHECK: &str = "check-deep.json";
    pub const PARTIAL_CHECKS: &str = "check-partial.json";
    pub const FAILED_CHECKS: &str = "check-failed.json";

    pub fn of(name: &str) -> Result<Self, Problem> {
        Ok(Self { folder: local::home()?.join("clusters").join(name) })
    }

    pub fn names() -> Result<Vec<String>, Problem> {
        Self::names_with(&["cluster.json"])
    }

    /// The clusters that have one of these files.
    pub fn names_with(files: &[&str]) -> Result<Vec<String>, Problem> {
        let folder = local::home()?.join("clusters");
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(at(&folder))?,
        };
        let saved = entries.flatten().filter(|entry| files.iter().any(|file| entry.path().join(file).exists()));
        let mut names: Vec<String> = saved.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }

    /// For a file of the cluster's that only this user may read.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn load(&self) -> Result<Option<Saved>, Problem> {
        self.read("cluster.json")
    }

    /// A JSON file of the cluster's, which has a `format` number.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        let path = self.path(name);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => parse_versioned(&text.map_err(at(&path))?, &path.display().to_string()).map(Some),
        }
    }

    /// What is saved, unless that cluster was taken down.
    pub fn load_live(&self) -> Result<Option<Saved>, Problem> {
        Ok(self.load()?.filter(|saved| saved.state != State::Terminated))
    }

    pub fn save(&self, saved: &Saved) -> Result<(), Problem> {
        // This is a new cluster under an old name.
        if saved.state != State::Terminated && matches!(self.load_live(), Ok(None)) {
            self.forget_checks();
        }
        self.write("cluster.json", saved)
    }

    pub fn forget_checks(&self) {
        for name in [Self::QUICK_CHECK, Self::DEEP_CHECK, Self::PARTIAL_CHECKS, Self::FAILED_CHECKS] {
            let _usually_absent = fs::remove_file(self.path(name));
        }
    }

    pub fn write(&self, name: &str, value: &impl Serialize) -> Result<(), Problem> {
        let unfit = |error| {
            Problem::new(Code::LocalFailure, format!("the cluster cannot be saved: {error}"), "move its file elsewhere")
        };
        local::write_whole(&self.path(name), &serde_json::to_vec_pretty(value).map_err(unfit)?)
    }

    pub fn set_state(&self, state: State) -> Result<(), Problem> {
        self.load()?.map_or(Ok(()), |saved| self.save(&Saved { state, seen: local::now(), ..saved }))
    }

    /// Held while `up` or `down` runs here.
    pub async fn lock(&self) -> Result<File, Problem> {
        let busy = || {
            let fix = "wait for it to end";
            Problem::new(Code::Locked, "the cluster is locked by another `up` or `down` on this machine", fix)
        };
        local::lock(&self.folder.join("lock"), Duration::from_secs(2)).await?.ok_or_else(busy)
    }

    pub fn try_lock(&self) -> Result<Option<File>, Problem> {
        self.hold("lock")
    }

    /// The lock of this name. `None` while someone has it.
    pub fn hold(&self, name: &str) -> Result<Option<File>, Problem> {
        local::try_lock(&self.path(name))
    }

    /// JSON lines, only appended. The events of each `up` or `down` stand between `began` and `ended`.
    pub fn history(&self) -> PathBuf {
        self.path("history.jsonl")
    }

    /// Passes everything on to `inner`, and adds the events to the cluster's history.
    pub fn recording<'a>(&self, inner: &'a dyn Reporter) -> Result<Recorder<'a>, Problem> {
        let path = self.history();
        let history = File::options().create(true).append(true).open(&path).map_err(at(&path))?;
        let recorder = Recorder { inner, history };
        recorder.add(json!({ "event": "began" }));
        Ok(recorder)
    }
}

pub struct Recorder<'a> {
    inner: &'a dyn Reporter,
    history: File,
}

impl Recorder<'_> {
    fn add(&self, mut line: Value) {
        line["time"] = json!(local::now());
        // A full disk here must not stop work on the nodes.
        let _ = (&self.history).write_all(format!("{line}\n").as_bytes());
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        self.add(json!({ "event": "ended" }));
    }
}

impl Reporter for Recorder<'_> {
    fn report(&self, event: Event) {
        self.add(json!(event));
        self.inner.report(event);
    }
}
