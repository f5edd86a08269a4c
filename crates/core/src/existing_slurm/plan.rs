//! What `up` and `down` do on an existing Slurm cluster, where all that inspan can hold is one allocation.

use super::allocation::Allocation;
use crate::{Action, Change, Harm, Subject, Work, digest};

#[derive(Debug, Default)]
pub struct AllocationPlan {
    /// With the id of the job that must go.
    pub release: Option<(Change, String)>,
    /// With the shape of the new allocation.
    pub submit: Option<(Change, String)>,
}

impl AllocationPlan {
    /// `wanted` is `ray.sub` with the arguments of `sbatch`, and `work` is what runs in the `live` allocation.
    pub fn new(place: &str, live: Option<&Allocation>, work: &Work, wanted: Option<(&str, &[String])>) -> Self {
        let change = |action, detail| Change::new(Subject::Other(place.to_owned()), "allocation", action, detail);
        let submit = wanted.map(|(script, words)| (change(Action::Create, words.join(" ")), shape(script, words)));
        if live.zip(submit.as_ref()).is_some_and(|(live, (_, shape))| live.shape == *shape) {
            return Self::default();
        }
        let release =
            |id: String| (Change { harm: Harm::ending(work), ..change(Action::Remove, format!("job {id}")) }, id);
        Self { release: live.map(|live| release(live.job.id.clone())), submit }
    }

    pub fn changes(&self) -> Vec<Change> {
        self.release.iter().chain(&self.submit).map(|(change, _)| change.clone()).collect()
    }
}

/// A stored format. It covers the script's settings and not its code, or a newer inspan would replace every allocation.
fn shape(script: &str, arguments: &[String]) -> String {
    let settings = script.split("proof_program()").next().unwrap_or_default().lines();
    digest::of(format!("{}{arguments:?}", settings.filter(|line| !line.starts_with('#')).collect::<String>()))
}
