//! Gathers what the planner needs: discovers what the cluster has, and tries each desired object on the server.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use inspan_core::Problem;
use inspan_core::kubernetes::planner::{DryRun, KubePlan, explain, foreign, may_borrow};
use inspan_core::kubernetes::{Entry, Record, Shapes, blueprint, monitoring, plan};
use inspan_core::objects::{Item, Manifest, Object, Reference, Release, is_path};
use serde_json::json;

use super::api::{Answer, if_allowed};
use super::helm::Helm;
use super::secrets;
use super::session::KubeSession;
use crate::{Consent, Error, Result, packages};

impl KubeSession {
    pub async fn plan_up(&self, consent: Consent) -> Result<KubePlan> {
        let (cluster, settings) = (&self.definition.cluster, &self.settings);
        let record = self.record_or_new();
        let discovery = self.discover().await?;
        let detected =
            discovery.nodes.as_ref().map(|nodes| Shapes::detect(settings, nodes, self.live().and(record.detected)));
        let mut blueprint =
            blueprint::desired_objects(cluster, settings, &detected.unwrap_or_else(Shapes::assumed).under(settings));
        self.installed(&blueprint.items).await?.settle(&mut blueprint.items, &record);
        if cluster.monitoring.is_some() {
            monitoring::add(&mut blueprint, cluster, settings, &self.prometheus_operator().await?)?;
        }
        let items = self.expand(&blueprint.items).await?;

        let dry_runs = try_join_all(items.iter().map(|item| self.try_item(item, &record))).await?;
        let tried = items.into_iter().zip(dry_runs).collect();
        let (mut plan, mut problems) = KubePlan::new(self.name(), settings, blueprint, &discovery, tried);
        let to_send = plan.changed(|_| true);
        problems.extend(self.denied(&to_send).await?.into_iter().chain(self.lacking().await?));
        Error::unless_empty(problems)?;
        let missing_secret = secrets::first_missing(&self.definition, to_send);

        plan.prune(self.removal(&plan.unwanted(&record), consent).await?);
        if plan::ends_pods(&record.groups, &plan.groups, &self.snapshot().await?.pods) {
            plan.end_pods(self.namespace(), &self.work().await);
        }
        Ok(KubePlan { detected, missing_secret, ..plan })
    }

    /// With manifests as their objects, and each thing once.
    async fn expand(&self, items: &[Item]) -> Result<Vec<Item>> {
        let mut expanded = Vec::new();
        for item in items {
            match item {
                Item::Manifest(manifest) => expanded
                    .extend(self.fetch(manifest).await?.into_iter().map(|object| object.owned_by(self.name()).into())),
                other => expanded.push(other.clone()),
            }
        }
        let mut seen = BTreeSet::new();
        expanded.retain(|item| seen.insert(Entry::of(item).map(|entry| entry.reference)));
        Ok(expanded)
    }

    async fn fetch(&self, manifest: &Manifest) -> Result<Vec<Object>, Problem> {
        let location = &manifest.location;
        let location =
            if is_path(location) { self.definition.resolve(location).display().to_string() } else { location.clone() };
        let published = packages::read_published(&location, manifest.sha256.as_deref()).await;
        let objects = published.and_then(|text| manifest.objects(&text));
        let fix = format!("`charts.{}.location` can name another address, or a file", manifest.name);
        objects
            .map_err(|why| Problem::preflight(format!("the manifest of {} cannot be used: {why}", manifest.name), fix))
    }

    async fn try_item(&self, item: &Item, record: &Record) -> Answer<DryRun> {
        match item {
            Item::Object(object) => match self.try_object(object).await {
                Err(error) if error.status != 0 => Ok(DryRun::Refused(error.into())),
                tried => tried,
            },
            Item::Release(release) => self.try_release(release, record).await,
            Item::Manifest(_) => Ok(DryRun::Borrowed),
        }
    }

    async fn try_object(&self, object: &Object) -> Answer<DryRun> {
        let reference = object.reference();
        if !self.api.serves(&reference.kind).await? {
            return Ok(plan::object_change(object, None, &object.body).map_or(DryRun::Same, DryRun::Early));
        }
        let live = match self.api.get(&reference).await {
            Err(error) if error.status == 403 && may_borrow(&reference) => return Ok(DryRun::Borrowed),
            live => live?,
        };
        if let Some(settled) = live.as_ref().and_then(|live| DryRun::of_existing(live, self.name())) {
            return Ok(settled);
        }
        // An operator who lacks a secret leaves it as it is.
        let Ok(body) = secrets::filled(&self.definition, object, live.as_ref()) else {
            return Ok(DryRun::of_object(object, live.as_ref(), live.as_ref().unwrap_or(&object.body)));
        };
        Ok(match self.api.apply(&body, true).await {
            Ok(next) => DryRun::of_object(object, live.as_ref(), &next),
            // The object's namespace is still to come.
            Err(error) if error.status == 404 => DryRun::of_object(object, live.as_ref(), &body),
            Err(error) => {
                let better = explain(&reference, error.status, &error.message);
                DryRun::Refused(better.unwrap_or_else(|| Problem::from(error).on(reference)))
            }
        })
    }

    async fn try_release(&self, release: &Release, record: &Record) -> Answer<DryRun> {
        let reference = release.reference();
        let in_helms_store = json!({ "verb": "list", "resource": "secrets", "namespace": release.namespace });
        let deployed = match Helm(&self.api.source).deployed(&reference).await {
            // The check of permissions then says all that installing it would take.
            Err(_) if record.entry(&reference).is_none() && !self.api.may(in_helms_store).await? => None,
            Err(problem) => return Ok(DryRun::Refused(problem.on(reference))),
            Ok(Some(_)) if record.entry(&reference).is_none() => return Ok(DryRun::Refused(foreign(&reference))),
            Ok(deployed) => deployed,
        };
        let mut drift = None;
        for made in deployed.iter().flat_map(|deployed| &deployed.objects) {
            let live = if_allowed(self.api.get(&Reference::of(made)).await)?;
            drift = drift.or(live.and_then(|live| plan::drift(made, live.as_ref())));
        }
        Ok(plan::release_change(release, deployed.as_ref(), drift).map_or(DryRun::Same, DryRun::Differs))
    }
}
