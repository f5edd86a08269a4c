//! Packs a tree of this machine as `cp -r` reads it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Dev, major, minor};
use tar::EntryType;

use super::archive::{Archive, Content};

/// Up to this length a file is read first and measured then, since those of /proc and /sys state a false one.
const SMALL: u64 = 64 << 10;

/// Returns what could not be read, which does not stop the rest. A shared disk may show the receiver's `draft` here.
pub fn pack(source: &Path, draft: &str, mut archive: Archive) -> io::Result<Vec<String>> {
    let (mut waiting, mut left_out) = (vec![(source.to_owned(), PathBuf::new())], Vec::new());
    while let Some((path, name)) = waiting.pop() {
        let mut add = |mode, content: Content| archive.add(&name, mode, content);
        let mut children = Vec::new();
        match visit(&path, &mut add, &mut children) {
            Ok(added) => added?,
            Err(error) if name.as_os_str().is_empty() => {
                return Err(io::Error::other(format!("{}: {error}", path.display())));
            }
            Err(error) => left_out.push(format!("{}: {error}", path.display())),
        }
        waiting.extend(
            children
                .iter()
                .filter(|child| *child != Path::new(draft))
                .map(|child| (path.join(child), name.join(child))),
        );
    }
    archive.finish().map(|()| left_out)
}

/// The outer error costs only this path; the inner one has broken the archive.
fn visit(
    path: &Path,
    add: &mut dyn FnMut(u32, Content) -> io::Result<()>,
    children: &mut Vec<PathBuf>,
) -> io::Result<io::Result<()>> {
    let found = fs::symlink_metadata(path)?;
    let (kind, mode, device) = (found.file_type(), found.mode(), found.rdev() as Dev);
    let special = |kind| Content::Special(kind, major(device), minor(device));
    Ok(if kind.is_dir() {
        *children = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().into())).collect::<io::Result<_>>()?;
        add(mode, Content::Folder)
    } else if kind.is_symlink() {
        add(mode, Content::Link(&fs::read_link(path)?))
    } else if kind.is_file() && found.len() <= SMALL {
        let mut bytes = Vec::new();
        File::open(path)?.read_to_end(&mut bytes)?;
        add(mode, Content::File(&mut &bytes[..], bytes.len() as u64))
    } else if kind.is_file() {
        add(mode, Content::File(&mut File::open(path)?, found.len()))
    } else if kind.is_fifo() {
        add(mode, special(EntryType::Fifo))
    } else if kind.is_char_device() {
        add(mode, special(EntryType::Char))
    } else if kind.is_block_device() {
        add(mode, special(EntryType::Block))
    } else {
        // A socket would lead to no program on another machine.
        Ok(())
    })
}
