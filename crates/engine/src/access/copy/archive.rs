//! The archive that `receive.sh` takes: the source under `tree`, two lists of folders, and last the entry `whole`.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType};

use super::CONTENTS;
use crate::access::meter::Meter;
use crate::local::tar_header;

pub struct Archive {
    builder: Builder<BufWriter<File>>,
    root: PathBuf,
    /// The folders whose modes are set afterwards: tar drops the sticky bit, and may fail to fill a read-only folder.
    sticky: Vec<u8>,
    read_only: Vec<u8>,
    meter: Meter,
}

pub enum Content<'a> {
    Folder,
    /// With its length.
    File(&'a mut dyn Read, u64),
    Link(&'a Path),
    /// A FIFO, or a device with its major and minor numbers.
    Special(EntryType, u32, u32),
}

impl Archive {
    pub fn new(output: File, name: &str, meter: &Meter) -> Self {
        let root = Path::new("tree").join(if name == CONTENTS { "contents" } else { name });
        Self {
            builder: Builder::new(BufWriter::with_capacity(256 << 10, output)),
            root,
            sticky: Vec::new(),
            read_only: Vec::new(),
            meter: meter.clone(),
        }
    }

    /// `path` is relative to the source, and empty for the source itself. As with `cp -r`, only the mode is carried.
    pub fn add(&mut self, path: &Path, mode: u32, content: Content) -> io::Result<()> {
        let path: PathBuf = self.root.components().chain(path.components()).collect();
        let mut header = tar_header(0, mode & 0o777);
        match content {
            Content::File(bytes, length) => {
                header.set_size(length);
                let mut bytes = bytes.take(length);
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                self.builder.append_data(&mut header, &path, self.meter.count(&name, length, &mut bytes))?;
                let short = || {
                    io::Error::other(format!("{} ended early", path.strip_prefix("tree").unwrap_or(&path).display()))
                };
                return if bytes.limit() == 0 { Ok(()) } else { Err(short()) };
            }
            Content::Folder => {
                header.set_entry_type(EntryType::Directory);
                header.set_mode(mode & 0o777 | 0o700);
                for (list, is_member) in
                    [(&mut self.sticky, mode & 0o1000 != 0), (&mut self.read_only, mode & 0o200 == 0)]
                {
                    if is_member {
                        list.extend([path.as_os_str().as_bytes(), b"\0"].concat());
                    }
                }
            }
            Content::Link(target) => {
                // In an entry of its own, since the library would tidy a target such as `a//b/.`.
                let target = [target.as_os_str().as_bytes(), b"\0"].concat();
                let mut long = tar_header(target.len() as u64, 0o644);
                long.set_entry_type(EntryType::GNULongLink);
                self.builder.append_data(&mut long, "LongLink", &target[..])?;
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name("long")?;
            }
            Content::Special(kind, major, minor) => {
                header.set_entry_type(kind);
                header.set_device_major(major)?;
                header.set_device_minor(minor)?;
            }
        }
        self.builder.append_data(&mut header, path, io::empty())
    }

    /// Without this, the receiver changes nothing.
    pub fn finish(mut self) -> io::Result<()> {
        for (name, bytes) in [("sticky", self.sticky), ("read-only", self.read_only), ("whole", Vec::new())] {
            self.builder.append_data(&mut tar_header(bytes.len() as u64, 0o644), name, &bytes[..])?;
        }
        self.builder.into_inner()?.flush()
    }
}
