//! From the file to a plan: survey the cluster, draw the blueprint, and try each part of it on the server.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use inspan_core::change::{Action, Change, Harm};
use inspan_core::choice::Choice;
use inspan_core::kubernetes::blueprint::{self, Group};
use inspan_core::kubernetes::plan::{self, Removal, is_ours};
use inspan_core::kubernetes::preflight;
use inspan_core::kubernetes::record::{Entry, Record};
use inspan_core::kubernetes::render::is_path;
use inspan_core::kubernetes::shape::Shapes;
use inspan_core::objects::item::{Item, Manifest, Object, Reference, Release};
use inspan_core::objects::json::is_ending;
use inspan_core::preview::Preview;
use inspan_core::problem::Problem;

use super::api::{Refusal, if_allowed};
use super::helm::Helm;
use super::secrets;
use super::site::Site;
use crate::error::{Error, Result};
use crate::operator::Consent;
use crate::packages;

pub struct Draft {
    pub preview: Preview,
    /// Every item, also those that are as they should be.
    pub steps: Vec<(Item, Option<Change>)>,
    pub removal: Removal,
    pub groups: Vec<Group>,
    pub detected: Option<Shapes>,
    /// `plan` can do without its value, and `up` cannot.
    pub missing_secret: Option<Problem>,
}

/// What trying one item showed.
enum Trial {
    Same,
    Differs(Change),
    /// Someone else's, and fit to be used as it is.
    Borrowed,
    /// Its kind is still to come.
    Early(Change),
    Refused(Problem),
}

pub fn foreign(reference: &Reference) -> Problem {
    let place = if reference.namespace.is_empty() { String::new() } else { format!(" in {}", reference.namespace) };
    let fix = "choose another `name` or `namespace`; inspan never takes over what it did not make";
    Problem::new(format!("{reference} exists{place}, and is not this cluster's"), fix)
}

impl Site {
    pub async fn draft(&self, consent: Consent) -> Result<Draft> {
        let (cluster, settings) = (&self.definition.cluster, &self.settings);
        let record = self.record.clone().unwrap_or_else(|| Record::new(cluster.stack.word()));
        let survey = self.survey().await?;
        let detected =
            survey.nodes.as_ref().map(|nodes| Shapes::detect(settings, nodes, self.live().and(record.detected)));
        let mut blueprint =
            blueprint::draw(cluster, settings, &detected.unwrap_or_else(Shapes::assumed).under(settings));
        self.installed(&blueprint.items).await?.settle(&mut blueprint.items, &record);
        let items = self.expand(&blueprint.items).await?;

        let trials = try_join_all(items.iter().map(|item| self.try_item(item, &record))).await?;
        let (mut steps, mut problems) = (Vec::<(Item, Option<Change>)>::new(), Vec::new());
        for (item, trial) in items.into_iter().zip(trials) {
            let brings_kinds = |(item, change): &(Item, Option<Change>)| {
                change.is_some()
                    && Entry::of(item).is_some_and(|own| own.reference.is_release() || own.reference.kind.is(CRD))
            };
            match trial {
                Trial::Same => steps.push((item, None)),
                Trial::Borrowed => {}
                Trial::Early(change) if !steps.iter().any(brings_kinds) => {
                    let cause = format!("the cluster does not know the kind of {}", change.resource);
                    problems.push(Problem::new(
                        cause,
                        "install its operator's CRDs, or remove `install: false` from `charts`",
                    ));
                }
                Trial::Differs(change) | Trial::Early(change) => steps.push((item, Some(change))),
                Trial::Refused(problem) => problems.push(problem),
            }
        }
        let changed = |keep: fn(Action) -> bool| -> Vec<&Item> {
            steps
                .iter()
                .filter(|(_, change)| change.as_ref().is_some_and(|own| keep(own.action)))
                .map(|(item, _)| item)
                .collect()
        };
        let findings = preflight::judge(settings, &blueprint, &changed(|action| action == Action::Create), &survey);
        problems.splice(0..0, findings.problems.into_iter().chain(self.denied(&changed(|_| true)).await?));
        problems.extend(self.lacking().await?);
        Error::unless_empty(problems)?;
        let to_send = changed(|_| true)
            .into_iter()
            .filter_map(|item| if let Item::Object(own) = item { Some(own) } else { None });
        let missing_secret = to_send.filter_map(|object| secrets::filled(&self.definition, object).err()).next();

        let wanted: BTreeSet<Reference> =
            steps.iter().filter_map(|(item, _)| Entry::of(item)).map(|own| own.reference).collect();
        let unwanted: Vec<Entry> =
            record.entries.iter().filter(|own| !wanted.contains(&own.reference)).cloned().collect();
        let removal = self.removal(&unwanted, consent).await?;
        let mut changes: Vec<Change> = removal.steps.iter().map(|(_, change)| change.clone()).collect();
        changes.extend(steps.iter().filter_map(|(_, change)| change.clone()));
        if plan::ends_pods(&record.groups, &blueprint.groups, &self.scene().await?.pods) {
            let work = self.work().await;
            let pods = Reference::new("v1", "Pods", self.namespace(), self.name());
            let change = plan::change(&pods, Action::Restart, "those that differ from the file, or are too many, end");
            changes.push(Change { harm: (!work.is_empty()).then_some(Harm::EndsWork(work)), ..change });
        }
        let warnings = [blueprint.warnings, findings.warnings, removal.kept.clone()].concat();
        let preview = Preview { warnings, ..Preview::bare(self.name(), changes) };
        Ok(Draft { preview, steps, removal, groups: blueprint.groups, detected, missing_secret })
    }

    /// With manifests as their objects, and each thing once.
    async fn expand(&self, items: &[Item]) -> Result<Vec<Item>> {
        let mut expanded = Vec::new();
        for item in items {
            match item {
                Item::Manifest(manifest) => {
                    expanded.extend(self.fetch(manifest).await?.into_iter().map(|own| own.owned_by(self.name()).into()))
                }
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
        let objects = packages::read_published(&location, manifest.sha256.as_deref())
            .await
            .and_then(|text| manifest.objects(&text));
        let fix = format!("`charts.{}.location` can name another address, or a file", manifest.name);
        objects.map_err(|why| Problem::new(format!("the manifest of {} cannot be used: {why}", manifest.name), fix))
    }

    async fn try_item(&self, item: &Item, record: &Record) -> Result<Trial> {
        let trial = match item {
            Item::Object(object) => self.try_object(object).await,
            Item::Release(release) => return self.try_release(release, record).await,
            Item::Manifest(_) => Ok(Trial::Borrowed),
        };
        trial
            .or_else(|refusal| if refusal.code == 0 { Err(refusal.into()) } else { Ok(Trial::Refused(refusal.into())) })
    }

    async fn try_object(&self, object: &Object) -> Result<Trial, Refusal> {
        let reference = object.reference();
        let as_new = || plan::object_change(object, None, &object.body);
        if self.api.collection(&reference.kind, "").await?.is_none() {
            return Ok(as_new().map_or(Trial::Same, Trial::Early));
        }
        let may_borrow = reference.kind.is("Namespace") || reference.kind.is(CRD);
        let live = match self.api.get(&reference).await {
            answer if may_borrow => match if_allowed(answer)? {
                Some(live) => live,
                None => return Ok(Trial::Borrowed),
            },
            answer => answer?,
        };
        match &live {
            Some(live) if is_ending(live) => {
                return Ok(Trial::Refused(Problem::new(
                    format!("{reference} is being deleted"),
                    "wait until it is gone",
                )));
            }
            Some(live) if !is_ours(live, self.name()) => {
                return Ok(if may_borrow { Trial::Borrowed } else { Trial::Refused(foreign(&reference)) });
            }
            _ => {}
        }
        // An operator who lacks a secret leaves it as it is.
        let Ok(body) = secrets::filled(&self.definition, object) else {
            return Ok(as_new().filter(|_| live.is_none()).map_or(Trial::Same, Trial::Differs));
        };
        let next = match self.api.apply(&body, true).await {
            Ok(next) => next,
            // Its namespace is still to come.
            Err(refusal) if refusal.code == 404 => body,
            Err(refusal) => return Ok(Trial::Refused(explain(&reference, refusal))),
        };
        Ok(plan::object_change(object, live.as_ref(), &next).map_or(Trial::Same, Trial::Differs))
    }

    async fn try_release(&self, release: &Release, record: &Record) -> Result<Trial> {
        let reference = release.reference();
        let deployed = match Helm(&self.api.source).deployed(&reference).await {
            // The check of permissions then says all that installing it would take.
            Err(problem) if problem.cause.contains("forbidden") && record.entry(&reference).is_none() => None,
            Err(problem) => return Ok(Trial::Refused(problem.on(reference))),
            Ok(Some(_)) if record.entry(&reference).is_none() => return Ok(Trial::Refused(foreign(&reference))),
            Ok(deployed) => deployed,
        };
        let mut missing = Vec::new();
        for own in deployed.iter().flat_map(|deployed| &deployed.objects).map(Reference::of) {
            missing.extend(if_allowed(self.api.get(&own).await)?.is_some_and(|found| found.is_none()).then_some(own));
        }
        Ok(plan::release_change(release, deployed.as_ref(), &missing).map_or(Trial::Same, Trial::Differs))
    }
}

const CRD: &str = "CustomResourceDefinition";

fn explain(reference: &Reference, refusal: Refusal) -> Problem {
    let kind = &reference.kind.kind;
    let undeclared =
        refusal.message.split_once(": field not declared in schema").and_then(|(before, _)| before.rsplit(' ').next());
    match undeclared {
        Some(field @ ".spec.authOptions") => Problem::new(
            format!("the cluster's {kind} CRD is too old for `{}`, which turns Ray's token on", &field[1..]),
            "have KubeRay and its CRDs upgraded to 1.5.1 or later, or write `ray: {auth: false}`",
        ),
        Some(field) => Problem::new(
            format!("the cluster's {kind} has no field `{}`", field.trim_start_matches('.')),
            "correct its spelling in `pod`; if that is right, the CRD is too old and needs an upgrade",
        ),
        None if kind.starts_with("PersistentVolume") && refusal.code == 422 => Problem::new(
            format!("{reference} cannot be changed that way: {}", refusal.message.lines().next().unwrap_or_default()),
            "put `volume` back; or copy the data out, and run `inspan down --delete-data` first",
        ),
        None => Problem::from(refusal).on(reference),
    }
}
