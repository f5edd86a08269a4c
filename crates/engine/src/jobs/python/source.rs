//! All on this machine that an environment is built from: the user's files, what they name, and the settings of indexes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use inspan_core::jobs::MAX_WORKDIR_BYTES;
use inspan_core::jobs::python::address::{self, Endpoint};
use inspan_core::jobs::python::project::{self, Project};
use inspan_core::jobs::python::requirements::{self, Line, Local};
use inspan_core::{Code, digest, encoding};
use serde_json::json;

use crate::jobs::{Request, Variables, workdir};
use crate::packages::digest_of;
use crate::{Error, Result, local};

const MAX_TEXT_BYTES: u64 = 32 << 20;
const PIN: &str = ".python-version";
/// Those of uv's settings in this machine's shell that mean the same on a cluster. So do all that begin `UV_INDEX`.
const SETTINGS: [&str; 8] = [
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_INSECURE_HOST",
    "UV_PRERELEASE",
    "UV_EXCLUDE_NEWER",
    "UV_TORCH_BACKEND",
    "UV_PYTHON_INSTALL_MIRROR",
    "UV_HTTP_TIMEOUT",
];

enum Content {
    Text(String),
    File(PathBuf),
}

#[derive(Default)]
pub struct Source {
    /// As the user wrote it.
    pub label: String,
    /// By their places in the folder that the cluster gets.
    files: BTreeMap<PathBuf, Content>,
    /// The folder among them in which uv starts.
    pub start: PathBuf,
    /// `locked`, `unlocked`, or the first file of requirements.
    pub entry: String,
    /// What uv runs with: the job's own, and the settings.
    pub variables: Variables,
    pub servers: BTreeSet<Endpoint>,
    pub locked_ray: Option<String>,
    secrets: BTreeSet<String>,
    /// How many files and folders the requirements have named.
    named: usize,
}

impl Source {
    pub fn read(file: &Path, request: &Request) -> Result<Self> {
        let mut source = Self { label: file.display().to_string(), variables: request.env.clone(), ..Self::default() };
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let others = [".toml", ".yml", ".yaml", ".py", ".cfg", ".json", "pipfile", "pipfile.lock", "poetry.lock"];
        let is_project = matches!(&*name, "pyproject.toml" | "uv.lock");
        if file.is_dir() || !is_project && others.iter().any(|ending| name.ends_with(ending)) {
            let cause = format!("--requirements {} is neither a requirements.txt nor a pyproject.toml", source.label);
            return Err(Error::usage(cause, "name one of those; `pip freeze` prints the first"));
        }
        source.take_settings(is_project);
        if is_project {
            source.add_project(folder)?;
        } else {
            let bases = [Some(folder), request.workdir.as_deref(), Some(Path::new("."))];
            source.entry = source.add_requirements(file, &Vec::from_iter(bases.into_iter().flatten()), &[])?;
        }
        // pyenv also takes the names of its environments there.
        let pin = local::read_value(&folder.join(PIN)).unwrap_or_default();
        if let Some(version) = pin.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit())) {
            source.files.insert(source.start.join(PIN), Content::Text(version.to_owned()));
        }
        source.note("https://pypi.org https://files.pythonhosted.org");
        Ok(source)
    }

    fn take_settings(&mut self, is_project: bool) {
        let shell =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        for (name, value) in shell.filter(|(name, _)| name.starts_with("UV_INDEX") || SETTINGS.contains(&&**name)) {
            self.variables.offer(&name, value);
        }
        // A lock that uv made knows nothing of pip's settings, and would seem stale with them.
        for name in ["INDEX_URL", "EXTRA_INDEX_URL"].iter().filter(|_| !is_project) {
            self.value_of(&format!("PIP_{name}"))
                .iter()
                .for_each(|url| self.variables.offer(&format!("UV_{name}"), url));
        }
        for (name, value) in self.variables.clone().reveal() {
            if name.starts_with("UV_") {
                self.note(value);
            }
            if is_credential(name) {
                self.secrets.insert(value.to_owned());
            }
        }
    }

    fn value_of(&self, name: &str) -> Option<String> {
        self.variables
            .get(name)
            .map(str::to_owned)
            .or_else(|| std::env::var(name).ok())
            .filter(|value| !value.is_empty())
    }

    /// Remembers the servers and the credentials in `text`.
    fn note(&mut self, text: &str) {
        self.servers.extend(address::endpoints(text));
        self.secrets.extend(address::credentials(text).map(str::to_owned));
    }

    /// Returns its name on the cluster. A package's path is tried in each of `bases`. `within` are the files that led here.
    fn add_requirements(&mut self, file: &Path, bases: &[&Path], within: &[&Path]) -> Result<String> {
        if within.iter().any(|outer| local::is_same_file(outer, file)) {
            return Err(Error::usage(format!("{} includes itself", file.display()), "remove that -r or -c"));
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let stem: String =
            file.file_stem().unwrap_or_default().to_string_lossy().chars().filter(|c| plain(*c)).collect();
        let name = if within.is_empty() { "requirements.txt".to_owned() } else { format!("{}-{stem}.txt", self.named) };
        let (mut text, beside) = (String::new(), file.parent().unwrap_or(Path::new("")));
        for (index, line) in requirements::lines(&read_text(file)?).iter().enumerate() {
            let place = format!("{}, line {}", file.display(), index + 1);
            match Line::parse(&self.expand(line, &place)?) {
                Line::Plain(line) => {
                    self.note(&line);
                    text += &line;
                }
                Line::Local { kind, before, path, after } => {
                    let own = (kind != Local::Package).then_some(beside);
                    let fits = |found: &PathBuf| match kind {
                        Local::File => found.is_file(),
                        Local::Links => found.is_dir(),
                        Local::Package => found.is_file() || is_package(found),
                    };
                    let found = own.iter().chain(bases).map(|base| base.join(&path)).find(fits);
                    let found = found.ok_or_else(|| absent(&place, kind, &path))?;
                    self.named += 1;
                    let mut there = PathBuf::from(format!("local-{}", self.named));
                    if kind == Local::File {
                        there = self.add_requirements(&found, bases, &[within, &[file]].concat())?.into();
                    } else {
                        there.extend(found.file_name().filter(|_| found.is_file()));
                        self.add_local(&found, &there, kind)?;
                    }
                    text += &format!("{before}./{}{after}", there.display());
                }
            }
            text.push('\n');
        }
        self.files.insert(name.clone().into(), Content::Text(text));
        Ok(name)
    }

    fn expand(&mut self, line: &str, place: &str) -> Result<String> {
        let expanded = requirements::expand(line, |name| {
            let value = self.value_of(name)?;
            self.secrets.extend((line.contains("://") || is_credential(name)).then(|| value.clone()));
            Some(value)
        });
        expanded.map_err(|name| {
            let cause = format!("{place} needs the variable {name}, which is not set here");
            Error::new(Code::MissingSecret, cause, format!("run `export {name}=...` first"))
        })
    }

    fn add_project(&mut self, folder: &Path) -> Result<()> {
        let (mut texts, mut tables) = (Vec::new(), Vec::new());
        for name in ["pyproject.toml", "uv.lock", "uv.toml"] {
            let path = folder.join(name);
            let text = (texts.is_empty() || path.exists()).then(|| read_text(&path)).transpose()?;
            let broken = |why| Error::usage(format!("{}, {why}", path.display()), "correct that line");
            tables.push(project::table(text.as_deref().unwrap_or_default()).map_err(broken)?);
            texts.extend(text.map(|text| (name, text.replace("\r\n", "\n"))));
        }
        let mut next = || tables.remove(0);
        let project = Project::of(next(), next(), next());
        if !project.is_standard {
            let fix = "list its dependencies there, or export them to a requirements.txt";
            return Err(Error::usage(format!("{} has no [project] table", self.label), fix));
        }
        project.urls.iter().for_each(|url| self.note(url));
        self.locked_ray = project.ray;
        self.entry = if texts.iter().any(|(name, _)| *name == "uv.lock") { "locked" } else { "unlocked" }.to_owned();

        // A lock holds relative paths, so all keep their places below the folder that they have in common.
        let folder = folder.canonicalize().map_err(|error| unreadable(folder, error))?;
        let paths: Vec<PathBuf> = project.paths.iter().map(|path| joined(&folder, path)).collect();
        let top = folder.ancestors().find(|top| paths.iter().all(|path| path.starts_with(top))).unwrap_or(&folder);
        let below = |path: &Path| path.strip_prefix(top).unwrap_or(path).to_owned();
        for (path, written) in paths.iter().zip(&project.paths) {
            if !path.exists() {
                return Err(absent(&self.label, Local::Package, written));
            }
            self.add_local(path, &below(path), if is_package(path) { Local::Package } else { Local::Links })?;
        }
        self.start = below(&folder);
        self.files.extend(texts.into_iter().map(|(name, text)| (below(&folder).join(name), Content::Text(text))));
        Ok(())
    }

    fn add_local(&mut self, path: &Path, there: &Path, kind: Local) -> Result<()> {
        if path.is_file() {
            self.files.insert(there.to_owned(), Content::File(path.to_owned()));
            return Ok(());
        }
        let mut inside: Vec<PathBuf> = if kind == Local::Links {
            let names =
                path.read_dir().map_err(|error| unreadable(path, error))?.flatten().map(|entry| entry.file_name());
            names.filter(|name| requirements::is_archive(&name.to_string_lossy())).map(Into::into).collect()
        } else {
            workdir::select(path)?.entries
        };
        inside.retain(|name| path.join(name).is_file());
        let size: u64 = inside.iter().filter_map(|name| path.join(name).metadata().ok()).map(|found| found.len()).sum();
        if kind == Local::Package && size > MAX_WORKDIR_BYTES {
            let cause = format!("the package in {} holds {} MiB, over the limit of 100", path.display(), size >> 20);
            return Err(Error::usage(cause, "list its data and results in .inspanignore"));
        }
        // A folder with nothing in it must still exist.
        self.files.insert(there.join(".inspan"), Content::Text(String::new()));
        self.files.extend(inside.iter().map(|name| (there.join(name), Content::File(path.join(name)))));
        Ok(())
    }

    /// Of all that decides what the environment holds. Comments and credentials do not.
    pub fn digest(&self) -> Result<String> {
        let mut parts = vec![json!([self.entry, self.start.to_string_lossy()])];
        for (name, content) in &self.files {
            let content = match content {
                Content::File(path) => File::open(path).and_then(digest_of).map_err(|error| unreadable(path, error))?,
                Content::Text(text) => {
                    Vec::from_iter(text.lines().filter(|line| !line.is_empty()).map(address::without_credentials))
                        .join("\n")
                }
            };
            parts.push(json!([name.to_string_lossy(), content]));
        }
        let is_incidental =
            |name: &str| is_credential(name) || name.ends_with("_USERNAME") || name == "UV_HTTP_TIMEOUT";
        let settings = self.variables.reveal().filter(|(name, _)| name.starts_with("UV_") && !is_incidental(name));
        parts.extend(settings.map(|(name, value)| json!([name, address::without_credentials(value)])));
        Ok(digest::of(json!(parts).to_string()))
    }

    pub fn pack(&self, archive: &mut tar::Builder<impl io::Write>) -> Result<()> {
        for (name, content) in &self.files {
            let name = Path::new("source").join(name);
            match content {
                Content::File(path) => {
                    archive.append_path_with_name(path, name).map_err(|error| unreadable(path, error))
                }
                Content::Text(text) => archive
                    .append_data(&mut local::tar_header(text.len() as u64, 0o600), &name, text.as_bytes())
                    .map_err(|error| unreadable(&name, error)),
            }?;
        }
        Ok(())
    }

    pub fn is_project(&self) -> bool {
        matches!(&*self.entry, "locked" | "unlocked")
    }

    pub fn hide(&mut self, secret: &str) {
        self.secrets.insert(secret.to_owned());
    }

    /// For what other programs say. A value of a few letters would be found in other words.
    pub fn masked(&self, text: &str) -> String {
        let secrets = self.secrets.iter().rev().filter(|secret| secret.len() > 3);
        secrets.fold(address::without_credentials(text), |text, secret| text.replace(secret, "****"))
    }
}

fn is_credential(name: &str) -> bool {
    ["PASSWORD", "TOKEN", "SECRET", "KEY"].iter().any(|word| name.ends_with(word))
}

fn is_package(folder: &Path) -> bool {
    ["pyproject.toml", "setup.py"].iter().any(|name| folder.join(name).is_file())
}

/// Without `.` and `..`, as uv reads a path.
fn joined(folder: &Path, path: &str) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(joined.pop()),
            Component::Normal(name) => joined.push(name),
            _ => {}
        }
    }
    joined
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| encoding::decode(file).take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(path, error))? as u64 > MAX_TEXT_BYTES || bytes.contains(&0) {
        let fix = "name a requirements.txt or a pyproject.toml, saved as UTF-8";
        return Err(Error::usage(format!("{} is not text, or is larger than 32 MiB", path.display()), fix));
    }
    // A comment may be in an editor's own encoding.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn absent(place: &str, kind: Local, path: &str) -> Error {
    let what = match kind {
        Local::File => "file",
        Local::Links => "folder",
        Local::Package => "wheel, archive, or folder with a pyproject.toml or setup.py",
    };
    Error::usage(format!("{place}: `{path}` is no {what}"), "write its path relative to that file")
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::usage(format!("{} cannot be read: {error}", path.display()), "check the path")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads the first of `files`.
    fn read(files: &[(&str, &[u8])]) -> Result<(Source, String)> {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            local::write_whole(&folder.path().join(name), content).unwrap();
        }
        let source = Source::read(&folder.path().join(files[0].0), &Request::default())?;
        source.digest().map(|digest| (source, digest))
    }

    #[test]
    fn content_decides_and_how_it_was_saved_does_not() {
        let digest = |text: &[u8], nested: &[u8]| read(&[("r.txt", text), ("in/b.txt", nested)]).unwrap().1;
        let text = "-i https://me:one@host/simple\r\n-r in\\b.txt\r\nsix\r\n";
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let plain = digest(b"-i https://me:two@host/simple\n\n-r in/b.txt\nsix # caf\xe9", b"a");
        assert_eq!([digest(&wide, b"a"), digest(format!("\u{feff}{text}").as_bytes(), b"a\n")], [&*plain; 2]);
        assert_ne!(digest(text.as_bytes(), b"b"), plain);
    }

    #[test]
    fn a_projects_code_counts_only_if_it_is_installed() {
        let differs = |project: &[u8]| {
            let digest = |code: &[u8]| read(&[("pyproject.toml", project), ("lab.py", code)]).unwrap().1;
            digest(b"1") != digest(b"2")
        };
        assert!(!differs(b"[project]") && differs(b"[project]\n[build-system]"));
        let project = b"[project]\n[tool.uv.sources]\nlib = {path = '../lib'}";
        let (source, _) = read(&[("app/pyproject.toml", project), ("lib/setup.py", b"")]).unwrap();
        assert!(source.start == Path::new("app") && source.files.contains_key(Path::new("lib/setup.py")));
    }

    #[test]
    fn what_cannot_work_is_refused_with_its_place() {
        for (name, text, cause) in [
            ("r.txt", &b"six\n-r r.txt"[..], "r.txt includes itself"),
            ("r.txt", b"six\n-c pins.txt", "r.txt, line 2: `pins.txt` is no file"),
            ("r.txt", b"-e ./lib", "`./lib` is no wheel, archive, or folder"),
            ("r.txt", b"-i https://${NO_SUCH_TOKEN}@host", "line 1 needs the variable NO_SUCH_TOKEN"),
            ("r.txt", b"PK\x03\x04\0\0", "is not text"),
            ("environment.yml", b"name: lab", "is neither"),
            ("pyproject.toml", b"[tool.poetry]", "has no [project] table"),
            ("pyproject.toml", b"[project]\nname = ", "pyproject.toml, line 2"),
            ("uv.lock", b"", "pyproject.toml cannot be read"),
        ] {
            let error = read(&[(name, text)]).err().unwrap();
            assert!(error.causes().contains(cause) && error.is(inspan_core::Kind::Usage), "{error}");
        }
    }
}
