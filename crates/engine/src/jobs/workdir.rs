//! The files of a working folder that go with a job: all but what `.gitignore` names, and `.git`.

use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use inspan_core::jobs::MAX_WORKDIR_BYTES;
use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;

use crate::{Error, Result};

pub fn check(folder: &Path) -> Result<()> {
    let refusal = || Error::usage(format!("--workdir {} is not a folder", folder.display()), "check the path");
    folder.is_dir().then_some(()).ok_or_else(refusal)
}

/// Files, folders and links, relative to `folder`.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    // Inside a repository its outer rules count too. Outside one, only the folder's own do.
    let absolute = folder.canonicalize().map_err(|error| unreadable(folder, error))?;
    let in_repository = absolute.ancestors().any(|above| above.join(".git").exists());
    let mut walk = WalkBuilder::new(&absolute);
    walk.hidden(false).ignore(false).require_git(in_repository).parents(in_repository).sort_by_file_name(Ord::cmp);
    let mut entries = Vec::new();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build().skip(1) {
        let entry = entry.map_err(|error| unreadable(folder, error))?;
        if entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_dir() || kind.is_symlink()) {
            entries.extend(entry.path().strip_prefix(&absolute).map(Path::to_owned));
        }
    }
    Ok(entries)
}

pub fn add_to_tar(archive: &mut tar::Builder<impl io::Write>, folder: &Path, under: &Path) -> Result<()> {
    archive.follow_symlinks(false);
    archive.append_dir(under, folder).map_err(|error| unreadable(folder, error))?;
    entries(folder)?.iter().try_for_each(|entry| {
        let path = folder.join(entry);
        archive.append_path_with_name(&path, under.join(entry)).map_err(|error| unreadable(&path, error))
    })
}

/// For Ray, which has no links: one to a file becomes that file. Also returns the executable files, each ended by NUL.
pub fn zip(folder: &Path) -> Result<(NamedTempFile, String)> {
    let entries = entries(folder)?;
    let sized = |entry: &'_ PathBuf| {
        folder.join(entry).metadata().ok().filter(|found| found.is_file()).map(|found| found.len())
    };
    let total: u64 = entries.iter().filter_map(sized).sum();
    if total > MAX_WORKDIR_BYTES {
        let largest = entries.iter().max_by_key(|entry| sized(entry)).map(|entry| entry.display().to_string());
        let cause = format!("{} holds {} MiB, over Ray's limit of 100 MiB", folder.display(), total.div_ceil(1 << 20));
        let largest = largest.unwrap_or_default();
        let fix = format!("list large files in .gitignore, and send data with `inspan cp`; the largest is {largest}");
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
    Error::usage(format!("{} cannot be shipped: {error}", path.display()), "make it readable, or list it in .gitignore")
}
