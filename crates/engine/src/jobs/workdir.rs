//! The files of a working folder that go with a job: all but `.git`, virtual environments, and what `.gitignore` and
//! `.inspanignore` name.

use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use ignore::WalkBuilder;
use ignore::gitignore::Gitignore;
use inspan_core::jobs::MAX_WORKDIR_BYTES;
use inspan_core::{counted, printable};
use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;

use super::Request;
use crate::{Error, Reporter, Result};

/// Its rules come before those of any `.gitignore`.
const IGNORE_FILE: &str = ".inspanignore";
/// From this size on, a folder probably holds data by mistake.
const LARGE: u64 = 100 << 20;

pub fn check(folder: &Path) -> Result<()> {
    let refusal = || Error::usage(format!("--workdir {} is not a folder", folder.display()), "check the path");
    folder.is_dir().then_some(()).ok_or_else(refusal)
}

impl Request {
    /// Says how much `--workdir` ships, and what it leaves out that the user did not name.
    pub fn announce_workdir(&self, reporter: &dyn Reporter) -> Result<()> {
        let Some(folder) = &self.workdir else { return Ok(()) };
        let Selection { entries, environments } = select(folder)?;
        let size = |entry: &PathBuf| {
            folder.join(entry).symlink_metadata().ok().filter(|found| !found.is_dir()).map(|found| found.len())
        };
        let files: Vec<(u64, &PathBuf)> = entries.iter().filter_map(|entry| Some((size(entry)?, entry))).collect();
        let total = files.iter().map(|(size, _)| size).sum();
        let mut text =
            format!("Shipping {} ({}) from {}", counted(files.len(), "file"), bytes(total), folder.display());
        if !environments.is_empty() {
            let names: Vec<_> = environments.iter().take(3).map(|path| path.to_string_lossy()).collect();
            let more = if environments.len() > names.len() { ", ..." } else { "" };
            text += &format!(
                ", without {} ({}{more})",
                counted(environments.len(), "virtual environment"),
                names.join(", ")
            );
        }
        if let Some((size, path)) = files.iter().max().filter(|_| total >= LARGE) {
            text += &format!(
                ". The largest is {} ({}); {IGNORE_FILE} leaves out what it names",
                path.display(),
                bytes(*size)
            );
        }
        reporter.stage(printable(&text));
        Ok(())
    }
}

fn bytes(count: u64) -> String {
    let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(bits, _)| count >> bits > 0);
    unit.map_or(format!("{count} B"), |(bits, unit)| format!("{:.1} {unit}", count as f64 / f64::from(1 << bits)))
}

/// Paths relative to the folder.
pub(super) struct Selection {
    /// Files, folders and links.
    pub entries: Vec<PathBuf>,
    /// Those that were left out, though no rule names them.
    environments: Vec<PathBuf>,
}

pub(super) fn select(folder: &Path) -> Result<Selection> {
    // Inside a repository its outer rules count too. Outside one, only the folder's own do.
    let absolute = folder.canonicalize().map_err(|error| unreadable(folder, error))?;
    let repository = absolute.ancestors().position(|above| above.join(".git").exists());
    absolute.ancestors().take(repository.unwrap_or(0) + 1).try_for_each(check_rules)?;
    let mut walk = WalkBuilder::new(&absolute);
    walk.hidden(false).ignore(false).require_git(repository.is_some()).parents(repository.is_some());
    walk.add_custom_ignore_filename(IGNORE_FILE).sort_by_file_name(Ord::cmp);
    let (left_out, environments) = mpsc::channel();
    walk.filter_entry(move |entry| {
        let is_environment = entry.file_type().is_some_and(|kind| kind.is_dir()) && is_environment(entry.path());
        if is_environment {
            let _always_heard = left_out.send(entry.path().to_owned());
        }
        !is_environment && entry.file_name() != ".git"
    });
    let relative = |path: &Path| path.strip_prefix(&absolute).ok().map(Path::to_owned);
    let mut entries = Vec::new();
    for entry in walk.build().skip(1) {
        let entry = entry.map_err(|error| unreadable(folder, error))?;
        if entry.error().is_some() {
            check_rules(entry.path())?;
        }
        if entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_dir() || kind.is_symlink()) {
            entries.extend(relative(entry.path()));
        }
    }
    Ok(Selection { entries, environments: environments.try_iter().filter_map(|path| relative(&path)).collect() })
}

/// Of venv, virtualenv, uv or conda. Its programs and paths are this machine's.
fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir()
}

/// The walk passes over a rule that it cannot read, and would ship what the user meant to keep here.
fn check_rules(folder: &Path) -> Result<()> {
    let path = folder.join(IGNORE_FILE);
    let error = path.exists().then(|| Gitignore::new(&path).1).flatten();
    error.map_or(Ok(()), |error| Err(Error::usage(error.to_string(), "correct it; its syntax is that of .gitignore")))
}

pub fn add_to_tar(archive: &mut tar::Builder<impl io::Write>, folder: &Path, under: &Path) -> Result<()> {
    archive.follow_symlinks(false);
    archive.append_dir(under, folder).map_err(|error| unreadable(folder, error))?;
    select(folder)?.entries.iter().try_for_each(|entry| {
        let path = folder.join(entry);
        archive.append_path_with_name(&path, under.join(entry)).map_err(|error| unreadable(&path, error))
    })
}

/// For Ray, which has no links: one to a file becomes that file. Also returns the executable files, each ended by NUL.
pub fn zip(folder: &Path) -> Result<(NamedTempFile, String)> {
    let entries = select(folder)?.entries;
    let sized = |entry: &'_ PathBuf| {
        folder.join(entry).metadata().ok().filter(|found| found.is_file()).map(|found| found.len())
    };
    let total: u64 = entries.iter().filter_map(sized).sum();
    if total > MAX_WORKDIR_BYTES {
        let largest = entries.iter().max_by_key(|entry| sized(entry)).map(|entry| entry.display().to_string());
        let cause = format!("{} holds {} MiB, over Ray's limit of 100 MiB", folder.display(), total.div_ceil(1 << 20));
        let largest = largest.unwrap_or_default();
        let fix = format!("list large files in {IGNORE_FILE}, and send data with `sync`; the largest is {largest}");
        return Err(Error::usage(cause, fix));
    }
    let write = || -> io::Result<(NamedTempFile, String)> {
        let mut executables = String::new();
        let mut archive = zip::ZipWriter::new(NamedTempFile::new()?);
        for entry in &entries {
            let (path, name) = (folder.join(entry), entry.to_string_lossy());
            let Ok(found) = path.metadata() else { continue };
            let options = SimpleFileOptions::default().unix_permissions(found.permissions().mode());
            if found.is_dir() {
                archive.add_directory(name, options)?;
            } else if found.is_file() {
                if found.permissions().mode() & 0o100 != 0 {
                    executables.extend([&*name, "\0"]);
                }
                archive.start_file(name, options)?;
                io::copy(&mut File::open(&path)?, &mut archive)?;
            }
        }
        Ok((archive.finish()?, executables))
    };
    write().map_err(|error| unreadable(folder, error))
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::usage(
        format!("{} cannot be shipped: {error}", path.display()),
        "make it readable, or list it in .inspanignore",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        folder
    }

    fn shipped(folder: &Path) -> String {
        let files = select(folder).unwrap().entries.into_iter().filter(|entry| folder.join(entry).is_file());
        files.map(|entry| entry.display().to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_environment_is_known_by_its_content() {
        let names = ["py/pyvenv.cfg", "py/bin/python", "deep/mine/conda-meta/history", "deep/a.py", "venv/notes"];
        let folder = folder_with(&names.map(|name| (name, "")));
        assert_eq!(shipped(folder.path()), "deep/a.py venv/notes");
        assert_eq!(select(folder.path()).unwrap().environments, ["deep/mine", "py"].map(PathBuf::from));
    }

    #[test]
    fn inspanignore_adds_to_gitignore_and_overrules_it() {
        let rules =
            [(".gitignore", "*.pt\ndata/\n"), (".inspanignore", ".*\n*.md\n!init.pt\n!data/\ndata/*\n!data/small\n")];
        let files =
            ["a.md", "a.py", "data/big", "data/small", "sub/b.md", "sub/init.pt", "sub/last.pt"].map(|name| (name, ""));
        let folder = folder_with(&[&rules[..], &files].concat());
        assert_eq!(shipped(folder.path()), "a.py data/small sub/init.pt");
        // The rules above a folder count only inside a repository.
        assert_eq!(shipped(&folder.path().join("sub")), "b.md init.pt last.pt");
        std::fs::create_dir(folder.path().join(".git")).unwrap();
        assert_eq!(shipped(&folder.path().join("sub")), "init.pt");
    }

    #[test]
    fn a_rule_that_cannot_be_read_is_refused() {
        for name in [".inspanignore", "sub/.inspanignore"] {
            let cause = select(folder_with(&[(name, "fine\nkeys[z-a]\n")]).path()).err().unwrap().causes();
            assert!(cause.contains(name) && cause.contains("line 2"), "{cause}");
        }
    }
}
