//! Deletes the folders of old jobs, and the Python environments that nothing has used for as long.

use std::collections::BTreeMap;
use std::time::Duration;

use inspan_core::Sections;
use inspan_core::jobs::record::{Kind, Record};
use serde::Serialize;

use super::job_store::JobStore;
use super::python;
use crate::transport::Input;
use crate::{Result, local};

#[derive(Debug, Serialize)]
pub struct Pruned {
    /// False where they were only listed.
    pub deleted: bool,
    pub jobs: Vec<PrunedJob>,
    pub environments: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct PrunedJob {
    pub id: String,
    pub name: String,
    pub ended: i64,
    pub bytes: u64,
}

impl JobStore {
    /// A job goes only if its scheduler was heard and it is over; an array, only if all its members are.
    pub async fn prune(&self, older_than: Duration, delete: bool) -> Result<Pruned> {
        let (index, limit) = (self.index_of("").await?, local::now() - older_than.as_secs() as i64);
        let mut families: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
        index.records.iter().for_each(|record| families.entry(record.stem()).or_default().push(record));
        let (mut old, mut keep) = (BTreeMap::new(), Vec::new());
        for (token, family) in families {
            let ends: Option<Vec<i64>> =
                family.iter().filter(|record| !record.is_array()).map(|record| index.judge(record)?.ended).collect();
            match (ends.and_then(|ends| ends.into_iter().max()), family[0]) {
                (None, record) => keep.extend(record.detail("venv").map(str::to_owned)),
                (Some(ended), record) if ended < limit => {
                    let name = index.judge(family[family.len() - 1]).map(|job| job.name).unwrap_or_default();
                    let copies =
                        family.iter().filter(|record| record.kind == Kind::Bare && self.folder.unshared.is_some());
                    let nodes: Vec<&str> = copies.filter_map(|record| record.detail("nodelist")).collect();
                    old.insert(token, (PrunedJob { id: index.id_of(record), name, ended, bytes: 0 }, nodes.join(",")));
                }
                _ => {}
            }
        }
        let lines: String = old.iter().map(|(token, (_, nodes))| format!("{token} {nodes}\n")).collect();
        let words = [&*self.folder.path, &older_than.as_secs().to_string(), if delete { "delete" } else { "list" }];
        let said = self
            .transport
            .run(include_str!("scripts/prune.sh"), &words, Input { bytes: lines.as_bytes(), file: None })
            .await;
        let said = Sections::parse(&said.map_err(|failure| failure.explain("prune the jobs"))?);
        let sized = |[token, bytes]: [&str; 2]| Some(PrunedJob { bytes: bytes.parse().ok()?, ..old.remove(token)?.0 });
        let mut jobs: Vec<PrunedJob> = said.rows("pruned").filter_map(sized).collect();
        jobs.sort_by_key(|job| job.ended);
        Ok(Pruned { deleted: delete, jobs, environments: python::prune(self, older_than, &keep, !delete).await? })
    }
}
