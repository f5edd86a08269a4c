//! Reads what a node sends, and passes on only what cannot write outside the destination.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};

use tar::EntryType;

use super::CONTENTS;
use super::archive::{Archive, Content};

/// Where a download lands. A link or a device in there may have come from a node, in this download or an earlier one.
pub struct Fence {
    target: PathBuf,
    /// The user wrote this very path, and so chose where it leads.
    is_named: bool,
}

impl Fence {
    pub fn around(destination: &Path, name: &str) -> Self {
        match destination.is_dir() && name != CONTENTS {
            true => Self { target: destination.join(name), is_named: false },
            false => Self { target: destination.to_owned(), is_named: true },
        }
    }

    /// Why a file or a folder must not be written at `path` of the tree.
    fn objection(&self, path: &Path) -> Option<String> {
        let is_root = path.as_os_str().is_empty();
        let place = if is_root { self.target.clone() } else { self.target.join(path) };
        let kind = place.symlink_metadata().ok().filter(|_| !(is_root && self.is_named))?.file_type();
        let what = match kind {
            _ if kind.is_symlink() => "a link",
            _ if kind.is_char_device() || kind.is_block_device() => "a device",
            _ => return None,
        };
        Some(format!(
            "{} is {what}, which a download writes through only if it is the destination itself",
            place.display()
        ))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Folder,
    LeftOut,
    Other,
}

/// Returns what was left out, which does not stop the rest.
pub fn repack(input: File, marker: &str, fence: &Fence, mut archive: Archive) -> io::Result<Vec<String>> {
    let mut input = BufReader::with_capacity(256 << 10, input);
    let find_marker = |input: &mut BufReader<File>| {
        let mut lines = input.split(b'\n').map_while(Result::ok);
        lines.any(|line| line == marker.as_bytes()).then_some(()).ok_or(io::Error::other("the transfer was cut off"))
    };
    find_marker(&mut input)?;
    let (mut root, mut seen, mut left_out) = (None, HashMap::new(), Vec::new());
    for entry in tar::Archive::new(&mut input).entries()? {
        let mut entry = entry?;
        let sent = entry.path()?.into_owned();
        let unasked =
            || io::Error::new(ErrorKind::InvalidData, format!("the node sent {sent:?}, which was not asked for"));
        // One tree: each entry comes once, and after the folder that holds it, so that none lies behind a link.
        let path = sent.strip_prefix(root.get_or_insert_with(|| sent.clone())).map_err(|_| unasked())?;
        let parent = path.parent().map_or(Some(&Seen::Folder), |parent| seen.get(parent)).copied();
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_plain || seen.contains_key(path) || matches!(parent, None | Some(Seen::Other)) {
            return Err(unasked());
        }
        let (header, length, target) = (entry.header().clone(), entry.size(), entry.link_name()?.map(PathBuf::from));
        let kind = header.entry_type();
        let is_written = parent == Some(Seen::Folder) && (kind.is_file() || kind.is_dir());
        let objection = is_written.then(|| fence.objection(path)).flatten();
        if parent == Some(Seen::LeftOut) || objection.is_some() {
            seen.insert(path.to_owned(), Seen::LeftOut);
            match objection {
                Some(why) if path.as_os_str().is_empty() => return Err(io::Error::new(ErrorKind::InvalidData, why)),
                why => left_out.extend(why),
            }
            continue;
        }
        let content = match (kind, &target) {
            (EntryType::Regular, _) => Content::File(&mut entry as &mut dyn Read, length),
            (EntryType::Directory, _) => Content::Folder,
            (EntryType::Symlink, Some(target)) => Content::Link(target),
            (EntryType::Fifo, _) => Content::Special(kind, 0, 0),
            (EntryType::Char | EntryType::Block, _) => {
                Content::Special(kind, header.device_major()?.unwrap_or(0), header.device_minor()?.unwrap_or(0))
            }
            _ => return Err(unasked()),
        };
        archive.add(path, header.mode()?, content)?;
        seen.insert(path.to_owned(), if kind.is_dir() { Seen::Folder } else { Seen::Other });
    }
    find_marker(&mut input)?;
    io::copy(&mut input, &mut io::sink())?;
    if root.is_none() {
        return Err(io::Error::other("the source is nothing that can be copied"));
    }
    archive.finish().map(|()| left_out)
}
