//! A job's record as it leaves this machine: one archive, under a token that makes sending it twice harmless.

use std::path::Path;

use inspan_core::Problem;
use inspan_core::jobs::record::{self, Details, Kind};
use inspan_core::jobs::{Array, MEMBER, hang};
use tempfile::NamedTempFile;

use super::workdir;
use crate::error::at;
use crate::{Result, local};

pub struct JobArchive {
    pub token: String,
    pub archive: NamedTempFile,
}

impl JobArchive {
    /// `files` are names and texts. `workdir` becomes the folder `work`. Every record also has the job's watcher.
    pub fn pack(
        kind: Kind,
        name: &str,
        details: &Details,
        files: &[(&str, &str)],
        workdir: Option<&Path>,
    ) -> Result<Self> {
        let unwritable = |error| -> Problem { at(&std::env::temp_dir())(error) };
        let mut archive = tar::Builder::new(NamedTempFile::new().map_err(unwritable)?);
        if let Some(folder) = workdir {
            workdir::add_to_tar(&mut archive, folder, Path::new("work"))?;
        }
        let about = record::about(kind, local::now_in_milliseconds(), name);
        let (watcher, members, details) = (hang::script(), details.array.map(Array::suffixes), details.text());
        let members = members.as_deref().map(|members| ("members", members));
        // Last, so that an archive that was cut short is known by its absence.
        for (name, text) in files.iter().chain(&members).chain(&[
            ("member.sh", MEMBER),
            ("details", &details),
            ("hang.sh", &watcher),
            ("about", &about),
        ]) {
            let mut header = local::tar_header(text.len() as u64, 0o600);
            header.set_mtime(local::now() as u64);
            archive.append_data(&mut header, name, text.as_bytes()).map_err(unwritable)?;
        }
        Ok(Self { token: format!("job-{}", local::random_hex(5)?), archive: archive.into_inner().map_err(unwritable)? })
    }
}
