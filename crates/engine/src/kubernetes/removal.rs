//! Takes back what the record holds, for `down` and for what the file dropped.

use std::collections::BTreeSet;
use std::time::Duration;

use inspan_core::kubernetes::plan::{self, Removal, is_litter, is_ours};
use inspan_core::kubernetes::storage::HELPER;
use inspan_core::kubernetes::{Entry, Group, Record, Teardown, job, owned_by};
use inspan_core::objects::{Kind, Reference};
use inspan_core::{Change, Code, Problem};
use inspan_process::{Backoff, poll};
use kube::discovery::Scope;
use serde_json::Value;

use super::api::{Answer, if_allowed};
use super::helm::Helm;
use super::session::{KubeSession, core};
use super::up::step;
use crate::{Consent, Reporter, Result};

const TIMEOUT: Duration = Duration::from_secs(300);

impl KubeSession {
    pub async fn removal(&self, unwanted: &[Entry], consent: Consent) -> Answer<Removal> {
        let mut users = Vec::new();
        for kind in unwanted.iter().flat_map(|entry| &entry.serves).collect::<BTreeSet<_>>() {
            users.extend(self.api.list(kind, "", "", "").await?);
        }
        Ok(plan::removal(unwanted, &users, consent.delete_data))
    }

    pub async fn plan_down(&self, consent: Consent) -> Result<Teardown> {
        let removal = self.removal(&self.record_or_new().entries, consent).await?;
        Ok(Teardown::new(self.name(), self.namespace(), removal, self.unrecorded().await?, &self.work().await))
    }

    pub async fn down(&mut self, plan: Teardown, reporter: &dyn Reporter) -> Result<String> {
        let (mut record, mut notes) = (self.record_or_new(), plan.removal.kept);
        reporter.announce(&plan.preview.changes);
        for (object, change) in &plan.unrecorded {
            step(change.as_ref(), reporter, async { Ok(self.api.delete(object).await?) }).await?;
        }
        let groups = record.groups.clone();
        self.remove(&mut record, &plan.removal.steps, &groups, reporter).await?;
        self.pods_gone(|_| true).await?;
        if notes.is_empty() {
            self.delete(&Record::reference(self.name(), self.namespace())).await?;
        } else {
            self.save(&Record::terminated(record, notes.join("\n"))).await?;
        }
        if let Some((namespace, change)) = &plan.namespace
            && !reporter.step(change, self.delete(namespace)).await?
        {
            notes.push(format!("{namespace} stays, since others' objects are in it"));
        }
        notes.insert(0, "it was taken down".to_owned());
        Ok(notes.join("\n"))
    }

    /// Jobs with their parts, and helpers. They come and go, so the record does not list them.
    async fn unrecorded(&self) -> Answer<Vec<Value>> {
        let mut objects = Vec::new();
        for (kind, label) in
            [(job::kind(), job::ID), (core("Service"), job::ID), (core("Secret"), job::ID), (core("Pod"), HELPER)]
        {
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
        reporter: &dyn Reporter,
    ) -> Result<(), Problem> {
        for (entry, change) in steps {
            let work = async {
                if entry.addon.is_some() || entry.data.is_some() {
                    self.pods_gone(|pod| groups.iter().any(|group| group.holds(pod))).await?;
                }
                if entry.reference.is_release() {
                    return Helm(&self.api.source).uninstall(&entry.reference).await.map(|()| true);
                }
                self.delete(&entry.reference).await
            };
            if !reporter.step(change, work).await? {
                reporter.warn(format!("{} stays, since it is or holds someone else's", entry.reference));
            }
            record.entries.retain(|kept| kept.reference != entry.reference);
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
        until("a pod", async || Ok(!self.snapshot().await?.pods.iter().any(&matters))).await
    }

    /// False also where that cannot be made sure of.
    async fn is_empty(&self, namespace: &str) -> bool {
        let Ok(all) = self.api.call(self.api.client.list_api_groups()).await else { return false };
        let versions =
            all.groups.iter().filter_map(|group| Some(group.preferred_version.as_ref()?.group_version.as_str()));
        for version in versions.chain(["v1"]) {
            let Ok(resources) = self.api.resources(version).await else { return false };
            for (resource, _) in
                resources.iter().filter(|(_, can)| can.scope == Scope::Namespaced && can.supports_operation("list"))
            {
                let objects = self.api.list(&Kind::new(version, &resource.kind), namespace, "", "").await;
                if !objects.is_ok_and(|objects| objects.iter().all(is_litter)) {
                    return false;
                }
            }
        }
        true
    }
}

async fn until(what: &str, mut is_gone: impl AsyncFnMut() -> Answer<bool>) -> Result<(), Problem> {
    let gone =
        poll(Backoff::millis(200, 3000), TIMEOUT, async || is_gone().await.map(|gone| gone.then_some(()))).await?;
    let fix =
        "see with `kubectl describe` what holds it, such as a pod, a finalizer or a dead node; then run this again";
    gone.ok_or_else(|| Problem::new(Code::TimedOut, format!("{what} is still there after five minutes"), fix))
}
