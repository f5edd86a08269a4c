//! Takes back what the record holds, for `down` and for what the file dropped.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use inspan_core::change::{Action, Change, Harm};
use inspan_core::jobs::unfinished;
use inspan_core::kubernetes::blueprint::Group;
use inspan_core::kubernetes::plan::{self, Removal, is_litter, is_ours};
use inspan_core::kubernetes::record::{Entry, Record};
use inspan_core::kubernetes::storage::HELPER;
use inspan_core::kubernetes::{job, owned_by};
use inspan_core::objects::item::{Kind, Reference};
use inspan_core::objects::json::{list, text};
use inspan_core::preview::Preview;
use inspan_core::problem::Problem;
use inspan_core::status::{State, Status};
use serde_json::Value;

use super::api::{Answer, if_allowed};
use super::helm::Helm;
use super::jobs::PodJobs;
use super::site::{Site, core};
use crate::error::Result;
use crate::operator::{Consent, Operator};

const PATIENCE: Duration = Duration::from_secs(300);

impl Site {
    pub async fn removal(&self, unwanted: &[Entry], consent: Consent) -> Answer<Removal> {
        let mut users = Vec::new();
        for kind in unwanted.iter().flat_map(|entry| &entry.serves).collect::<BTreeSet<_>>() {
            users.extend(self.api.list(kind, "", "", "").await?);
        }
        Ok(plan::removal(unwanted, &users, consent.delete_data))
    }

    pub async fn down(&mut self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let mut record = self.record.clone().unwrap_or_else(|| Record::new(""));
        let own_namespace = Reference::new("v1", "Namespace", "", self.namespace());
        let made_namespace = record.entry(&own_namespace).is_some();
        let entries: Vec<Entry> =
            record.entries.iter().filter(|entry| entry.reference != own_namespace).cloned().collect();
        let removal = self.removal(&entries, consent).await?;
        let jobs = if_allowed(PodJobs::listed(self).await)?.unwrap_or_default();
        let (passing, work) = (self.passing_objects().await?, [unfinished(jobs), self.work().await].concat());

        let going = passing.iter().map(Reference::of).filter(|own| own.kind.is("Job") || own.kind.is("Pod"));
        let mut changes: Vec<Change> = going.map(|own| plan::change(&own, Action::Remove, "")).collect();
        changes.extend(removal.steps.iter().map(|(_, change)| change.clone()));
        if let Some(first) = changes.first_mut().filter(|_| !work.is_empty()) {
            first.harm = Some(Harm::EndsWork(work));
        }
        if made_namespace && removal.kept.is_empty() {
            changes.push(plan::change(&own_namespace, Action::Remove, "if nothing else is in it"));
        }
        let preview = Preview { warnings: removal.kept.clone(), ..Preview::bare(self.name(), changes) };
        consent.covers(&preview)?;
        operator.ask(&preview)?;

        for object in &passing {
            self.api.delete(object).await?;
        }
        let groups = record.groups.clone();
        self.remove(&mut record, &removal.steps, &groups, operator).await?;
        self.pods_gone(|_| true).await?;
        let mut notes = removal.kept;
        if notes.is_empty() {
            self.delete(&Record::reference(self.name(), self.namespace())).await?;
            if made_namespace && !self.delete(&own_namespace).await? {
                notes.push(format!("{own_namespace} stays, since others' objects are in it"));
            }
        } else {
            self.save(&Record::terminated(record, notes.join("\n"))).await?;
        }
        notes.insert(0, "it was taken down".to_owned());
        Ok(Status::bare(&self.definition.cluster, State::Terminated, &notes.join("\n")))
    }

    /// Jobs with their parts, and helpers. They come and go, so the record does not list them.
    async fn passing_objects(&self) -> Answer<Vec<Value>> {
        let kinds = [
            (Kind::new("batch/v1", "Job"), job::ID),
            (core("Service"), job::ID),
            (core("Secret"), job::ID),
            (core("Pod"), HELPER),
        ];
        let mut objects = Vec::new();
        for (kind, label) in kinds {
            let found = self.api.list(&kind, self.namespace(), &format!("{},{label}", owned_by(self.name())), "").await;
            objects.extend(if_allowed(found)?.unwrap_or_default());
        }
        Ok(objects)
    }

    /// The pods of `groups` end before their operator or their volumes go.
    pub async fn remove(
        &mut self,
        record: &mut Record,
        steps: &[(Entry, Change)],
        groups: &[Group],
        operator: &dyn Operator,
    ) -> Result<(), Problem> {
        for (entry, change) in steps {
            if entry.addon.is_some() || entry.data.is_some() {
                self.pods_gone(|pod| groups.iter().any(|group| group.holds(pod))).await?;
            }
            operator.stage(format!("remove {}", change.resource));
            if entry.reference.is_release() {
                Helm(&self.api.source).uninstall(&entry.reference).await?;
            } else if !self.delete(&entry.reference).await? {
                operator.warn(format!("{} stays, since it is or holds someone else's", entry.reference));
            }
            record.entries.retain(|own| own.reference != entry.reference);
            self.save(record).await?;
        }
        Ok(())
    }

    /// Waits until it is gone. False if it is not ours to delete.
    async fn delete(&self, reference: &Reference) -> Result<bool, Problem> {
        let Some(live) = self.api.get(reference).await? else { return Ok(true) };
        let is_namespace = reference.kind.is("Namespace");
        if !is_ours(&live, self.name()) || (is_namespace && !self.is_empty(&reference.name).await) {
            return Ok(false);
        }
        self.api.delete(&live).await?;
        until(&reference.to_string(), async || Ok(self.api.get(reference).await?.is_none())).await.map(|()| true)
    }

    async fn pods_gone(&self, matters: impl Fn(&Value) -> bool) -> Result<(), Problem> {
        until("a pod", async || Ok(!self.scene().await?.pods.iter().any(&matters))).await
    }

    /// False also where that cannot be made sure of.
    async fn is_empty(&self, namespace: &str) -> bool {
        let Ok(groups) = self.api.read("/apis").await else { return false };
        let versions = list(&groups["groups"]).iter().map(|group| text(&group["preferredVersion"]["groupVersion"]));
        for version in versions.chain(["v1"]) {
            let Ok(resources) = self.api.resources(version).await else { return false };
            let is_listed = |own: &&Value| own["namespaced"] == true && list(&own["verbs"]).contains(&"list".into());
            for resource in resources.iter().filter(is_listed) {
                let objects = self.api.list(&Kind::new(version, text(&resource["kind"])), namespace, "", "").await;
                if !objects.is_ok_and(|objects| objects.iter().all(is_litter)) {
                    return false;
                }
            }
        }
        true
    }
}

async fn until(what: &str, mut is_gone: impl AsyncFnMut() -> Answer<bool>) -> Result<(), Problem> {
    let start = Instant::now();
    while !is_gone().await? {
        if start.elapsed() > PATIENCE {
            let fix = "see with `kubectl describe` what holds it, such as a pod, a finalizer or a dead node; then run this again";
            return Err(Problem::new(format!("{what} is still there after five minutes"), fix));
        }
        tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(3))).await;
    }
    Ok(())
}
