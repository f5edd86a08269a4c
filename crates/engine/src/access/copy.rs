//! Copies files and folders to and from a node, as `cp -r` would: into the destination if it is a folder, else as it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path};

use inspan_core::{Code, Script, tail};
use inspan_process::Process;
use tokio::process::Command;

use crate::error::at;
use crate::{Error, Result, local};

/// The name of a source that stands for a folder's contents.
const CONTENTS: &str = ".";

/// `reach` makes the command that runs a line of shell on the far side.
pub async fn upload(reach: impl FnOnce(&str) -> Command, from: &str, cluster: &str, to: &str) -> Result<()> {
    let is_folder = std::fs::metadata(from).map(|found| found.is_dir());
    let is_folder = is_folder.map_err(|error| Error::usage(format!("{from}: {error}"), "check the path"))?;
    let name = split(from).1;
    let script = script().args(["receive", &on_node(to), &name]);
    let (child, input, mut greeting) = spawn(reach(&script.command_line()))?;
    tokio::task::spawn_blocking(move || io::copy(&mut greeting, &mut io::sink()));
    let mut archive = tar::Builder::new(input);
    archive.follow_symlinks(false);
    let from = from.to_owned();
    let send = move || {
        match is_folder {
            true => archive.append_dir_all(&name, from)?,
            false => archive.append_file(&name, &mut File::open(from)?)?,
        }
        archive.finish()
    };
    conclude(child, send, &format!("{cluster}:{to}")).await
}

pub async fn download(reach: impl FnOnce(&str) -> Command, cluster: &str, from: &str, to: &str) -> Result<()> {
    let (folder, name) = split(&on_node(from));
    let marker = local::random_hex(12)?;
    let (child, _, output) = spawn(reach(&script().args(["send", &folder, &name, &marker]).command_line()))?;
    let mut output = BufReader::new(output);
    let to = to.to_owned();
    let receive = move || {
        let mut lines = (&mut output).split(b'\n').map_while(io::Result::ok);
        if !lines.any(|line| line == marker.as_bytes()) {
            return Err(io::Error::other("the node sent nothing"));
        }
        place(&mut output, &name, &to)?;
        io::copy(&mut output, &mut io::sink()).map(drop)
    };
    conclude(child, receive, &format!("{cluster}:{from}")).await
}

/// With blocking pipes, which `tar` needs.
fn spawn(mut command: Command) -> Result<(Process, File, File)> {
    let (process, input, output) = inspan_process::pipe(&mut command)?;
    let blocking = |end: io::Result<std::os::fd::OwnedFd>| end.map(File::from).map_err(at(Path::new("a pipe")));
    Ok((process, blocking(input.into_owned_fd())?, blocking(output.into_owned_fd())?))
}

fn script() -> Script {
    Script::new(include_str!("copy.sh"))
}

/// Relative paths start in the home folder, and are spelled so that none looks like an option.
fn on_node(path: &str) -> String {
    match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!(".{rest}"),
        None if path.starts_with('/') => path.to_owned(),
        None => format!("./{path}"),
    }
}

/// The folder that holds a source, and its name there.
fn split(path: &str) -> (String, String) {
    let trimmed = path.trim_end_matches('/');
    match trimmed.rsplit_once('/').unwrap_or((".", trimmed)) {
        (_, "" | "." | "..") => (path.to_owned(), CONTENTS.to_owned()),
        (folder, name) => (format!("{folder}/"), name.to_owned()),
    }
}

fn place(archive: impl Read, name: &str, destination: &str) -> io::Result<()> {
    let path = Path::new(destination);
    if name == CONTENTS || destination.ends_with('/') {
        std::fs::create_dir_all(path)?;
    }
    if path.is_dir() {
        return unpack(archive, name, path);
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(".inspan-").tempdir_in(parent)?;
    unpack(archive, name, draft.path())?;
    std::fs::rename(draft.path().join(name), path)
}

/// A node gets to write only what was asked of it.
fn unpack(archive: impl Read, name: &str, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(archive);
    let mut folders = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let first = path.components().find(|part| *part != Component::CurDir);
        if name != CONTENTS && first != Some(Component::Normal(name.as_ref())) {
            return Err(io::Error::other(format!("the node sent {}, which was not asked for", path.display())));
        }
        // Folders get their modes last, since one may be read-only.
        if entry.header().entry_type().is_dir() {
            folders.push(entry);
        } else {
            entry.unpack_in(folder)?;
        }
    }
    folders.iter_mut().rev().try_for_each(|entry| entry.unpack_in(folder).map(drop))
}

async fn conclude(child: Process, work: impl FnOnce() -> io::Result<()> + Send + 'static, remote: &str) -> Result<()> {
    let work = tokio::task::spawn_blocking(work);
    let output = child.wait().await?;
    let here = work.await.unwrap_or_else(|error| Err(error.into())).err().map(|error| error.to_string());
    let there = (!output.status.success()).then(|| tail(&String::from_utf8_lossy(&output.stderr), 4));
    let cause = match (there.filter(|said| !said.is_empty() || here.is_none()), here) {
        (None, None) => return Ok(()),
        (Some(there), _) => format!("{remote}: {there}"),
        (None, Some(here)) => format!("the copy failed on this machine: {here}"),
    };
    Err(Error::new(Code::CommandFailed, cause, "check both paths, their permissions and the free space"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_cannot_add_files_to_a_download() {
        let mut archive = tar::Builder::new(Vec::new());
        for name in ["wanted/a", ".profile"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(0);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, io::empty()).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        let error = unpack(&archive.into_inner().unwrap()[..], "wanted", folder.path()).unwrap_err();
        assert!(error.to_string().contains("not asked for"));
        assert!(!folder.path().join(".profile").exists());
    }
}
