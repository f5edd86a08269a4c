//! Where `/shared` comes from.

use super::{About, FilestoreSection, Mistake, NfsSection, Section, Settings, names, refuse};
use crate::spec::accept;

pub const FILESTORE_SHARE: &str = "shared";
/// Stands in manifests for an address that exists only once the instance does.
const UNKNOWN_ADDRESS: &str = "FILESTORE_ADDRESS";

/// A tier, and the least, the most and the step of its sizes in GiB.
const SIZES: [(&str, u32, u32, u32); 4] = [
    ("zonal", 1024, 9984, 256),
    ("zonal", 10_240, 102_400, 2560),
    ("basic-ssd", 2560, 65_433, 1),
    ("basic-hdd", 1024, 65_433, 1),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Storage {
    Filestore(Filestore),
    Nfs(Share),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filestore {
    pub tier: &'static str,
    pub size_gib: u32,
}

/// An NFS export for pods to mount.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub server: String,
    pub path: String,
    /// None for a server of the user's, with which the client settles on a version.
    pub mount_options: &'static [&'static str],
}

impl Storage {
    pub(super) fn validate(section: &Section) -> Result<Option<Self>, Mistake> {
        match (&section.filestore, &section.nfs) {
            (Some(_), Some(_)) => refuse("nfs", "/shared cannot come from both `filestore` and `nfs`", "keep one"),
            (Some(written), None) => filestore(written).map(Self::Filestore).map(Some),
            (None, Some(written)) => nfs(written).map(Self::Nfs).map(Some),
            (None, None) => Ok(None),
        }
    }
}

impl Settings {
    pub fn filestore(&self) -> Option<&Filestore> {
        match &self.storage {
            Some(Storage::Filestore(filestore)) => Some(filestore),
            _ => None,
        }
    }

    /// What to mount at `/shared`. Without its address, Filestore's server is the word `FILESTORE_ADDRESS`.
    pub fn share(&self, filestore_address: Option<&str>) -> Option<Share> {
        Some(match self.storage.as_ref()? {
            Storage::Nfs(share) => share.clone(),
            Storage::Filestore(_) => Share {
                server: filestore_address.unwrap_or(UNKNOWN_ADDRESS).to_owned(),
                path: format!("/{FILESTORE_SHARE}"),
                // What an instance speaks unless it is made for another version.
                mount_options: &["vers=3"],
            },
        })
    }
}

fn filestore(written: &FilestoreSection) -> Result<Filestore, Mistake> {
    let word = written.tier.as_deref().unwrap_or("zonal");
    let bands: Vec<_> = SIZES.into_iter().filter(|(tier, ..)| *tier == word).collect();
    let Some(&(tier, smallest, ..)) = bands.first() else {
        let fix = "the choices are zonal, basic-ssd, basic-hdd";
        return refuse("filestore.tier", format!("`{word}` is not a tier of Filestore"), fix);
    };
    let size_gib = written.size_gib.unwrap_or(smallest);
    if bands.iter().any(|&(_, least, most, step)| (least..=most).contains(&size_gib) && size_gib.is_multiple_of(step)) {
        return Ok(Filestore { tier, size_gib });
    }
    let describe = |&(_, least, most, step): &(&str, u32, u32, u32)| match step {
        1 => format!("{least} to {most}"),
        _ => format!("{least} to {most} in steps of {step}"),
    };
    let fix = format!("write {}", bands.iter().map(describe).collect::<Vec<_>>().join(", or "));
    refuse("filestore.size_gib", format!("the tier {tier} has no size of {size_gib} GiB"), fix)
}

fn nfs(NfsSection { server, path }: &NfsSection) -> Result<Share, Mistake> {
    let is_path = path.starts_with('/') && !path.contains(char::is_control);
    let server = accept(server, names::is_host(server), "an address or a host name", "put the folder in `path`");
    let path = accept(path, is_path, "an absolute path", "write one such as /export/shared");
    Ok(Share { server: server.about("nfs.server")?, path: path.about("nfs.path")?, mount_options: &[] })
}
