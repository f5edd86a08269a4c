//! The plans of `up` and `down`, from what the engine saw and what its dry runs showed.

use serde_json::Value;

use super::plan::{Removal, change, is_ours, object_change};
use super::preflight::{self, Discovery};
use crate::kubernetes::{Blueprint, Entry, Group, Record, Shapes};
use crate::objects::{Item, Object, Reference, is_ending};
use crate::spec::kubernetes::Settings;
use crate::{Action, Change, Code, Harm, Preview, Problem, Work};

const CRD: &str = "CustomResourceDefinition";

#[derive(Debug, Default)]
pub struct KubePlan {
    pub preview: Preview,
    /// Every item, also those that are as they should be.
    pub steps: Vec<(Item, Option<Change>)>,
    pub removal: Removal,
    /// Of the pods that the stack has too many of, or of an earlier template.
    pub restart: Option<Change>,
    pub groups: Vec<Group>,
    pub detected: Option<Shapes>,
    /// `plan` can do without its value, and `up` cannot.
    pub missing_secret: Option<Problem>,
}

/// What trying one item showed.
#[derive(Debug, PartialEq)]
pub enum DryRun {
    Same,
    Differs(Change),
    /// Someone else's, and fit to be used as it is.
    Borrowed,
    /// The item's kind is still to come.
    Early(Change),
    Refused(Problem),
}

pub fn foreign(reference: &Reference) -> Problem {
    let place = if reference.namespace.is_empty() { String::new() } else { format!(" in {}", reference.namespace) };
    let fix = "choose another `name` or `namespace`; inspan never takes over what it did not make";
    Problem::new(Code::NotOurs, format!("{reference} exists{place}, and is not this cluster's"), fix)
}

pub fn may_borrow(reference: &Reference) -> bool {
    reference.kind.is("Namespace") || reference.kind.is(CRD)
}

impl DryRun {
    /// Why an object that exists is not to be applied. `None` if it is.
    pub fn of_existing(live: &Value, cluster: &str) -> Option<Self> {
        let reference = Reference::of(live);
        if is_ending(live) {
            let cause = format!("{reference} is being deleted");
            return Some(Self::Refused(Problem::new(Code::NotReady, cause, "wait until it is gone")));
        }
        let theirs = || if may_borrow(&reference) { Self::Borrowed } else { Self::Refused(foreign(&reference)) };
        (!is_ours(live, cluster)).then(theirs)
    }

    /// `next` is what the server said that applying would leave.
    pub fn of_object(object: &Object, live: Option<&Value>, next: &Value) -> Self {
        object_change(object, live, next).map_or(Self::Same, Self::Differs)
    }
}

impl KubePlan {
    /// With all that stands in its way. `tried` are the blueprint's items, with manifests as their objects.
    pub fn new(
        cluster: &str,
        settings: &Settings,
        blueprint: Blueprint,
        discovery: &Discovery,
        tried: Vec<(Item, DryRun)>,
    ) -> (Self, Vec<Problem>) {
        let (mut plan, mut problems) = (Self::default(), Vec::new());
        let brings_kinds = |entry: Entry| entry.reference.is_release() || entry.reference.kind.is(CRD);
        for (item, dry_run) in tried {
            match dry_run {
                DryRun::Same => plan.steps.push((item, None)),
                DryRun::Borrowed => {}
                DryRun::Early(change)
                    if !plan.changed(|_| true).into_iter().filter_map(Entry::of).any(brings_kinds) =>
                {
                    let fix = "install its operator's CRDs, or remove `install: false` from `charts`";
                    let cause = format!("the cluster does not know the kind of {}", change.resource);
                    problems.push(Problem::preflight(cause, fix));
                }
                DryRun::Differs(change) | DryRun::Early(change) => plan.steps.push((item, Some(change))),
                DryRun::Refused(problem) => problems.push(problem),
            }
        }
        let findings =
            preflight::judge(settings, &blueprint, &plan.changed(|action| action == Action::Create), discovery);
        let changes = plan.steps.iter().filter_map(|(_, change)| change.clone()).collect();
        let warnings = [blueprint.warnings, findings.warnings].concat();
        let preview = Preview { warnings, ..Preview::bare(cluster, changes) };
        (Self { preview, groups: blueprint.groups, ..plan }, [findings.problems, problems].concat())
    }

    pub fn changed(&self, keep: fn(Action) -> bool) -> Vec<&Item> {
        self.steps.iter().filter_map(|(item, change)| keep(change.as_ref()?.action).then_some(item)).collect()
    }

    /// What the record has and the file no longer asks for.
    pub fn unwanted(&self, record: &Record) -> Vec<Entry> {
        let wanted: Vec<_> = self.steps.iter().filter_map(|(item, _)| Some(Entry::of(item)?.reference)).collect();
        record.entries.iter().filter(|entry| !wanted.contains(&entry.reference)).cloned().collect()
    }

    pub fn prune(&mut self, removal: Removal) {
        self.preview.changes.splice(0..0, removal.steps.iter().map(|(_, change)| change.clone()));
        self.preview.warnings.extend(removal.kept.clone());
        self.removal = removal;
    }

    pub fn end_pods(&mut self, namespace: &str, work: &Work) {
        let pods = Reference::new("v1", "Pods", namespace, &self.preview.name);
        let restart = change(&pods, Action::Restart, "those that differ from the file, or are too many, end");
        self.preview.changes.push(self.restart.insert(Change { harm: Harm::ending(work), ..restart }).clone());
    }
}

/// The plan of `down`.
#[derive(Debug)]
pub struct Teardown {
    pub preview: Preview,
    /// Jobs with their parts, and helpers. Only Jobs and pods are shown.
    pub unrecorded: Vec<(Value, Option<Change>)>,
    pub removal: Removal,
    /// The cluster's own, if it goes. That is last, since the record lives in it.
    pub namespace: Option<(Reference, Change)>,
}

impl Teardown {
    /// `removal` is of all that the record has.
    pub fn new(cluster: &str, namespace: &str, mut removal: Removal, objects: Vec<Value>, work: &Work) -> Self {
        let reference = Object::namespace(namespace).reference();
        let namespace = removal.steps.extract_if(.., |(entry, _)| entry.reference == reference).last();
        let namespace = namespace.filter(|_| removal.kept.is_empty()).map(|(_, change)| (reference, change));
        let shown = |object: Value| {
            let reference = Reference::of(&object);
            let is_shown = reference.kind.is("Job") || reference.kind.is("Pod");
            (object, is_shown.then(|| change(&reference, Action::Remove, "")))
        };
        let unrecorded: Vec<_> = objects.into_iter().map(shown).collect();
        let changes =
            unrecorded.iter().flat_map(|(_, change)| change).chain(removal.steps.iter().map(|(_, change)| change));
        let mut changes: Vec<Change> = changes.chain(namespace.iter().map(|(_, change)| change)).cloned().collect();
        if let Some(first) = changes.first_mut() {
            first.harm = Harm::ending(work).or(first.harm.take());
        }
        let preview = Preview { warnings: removal.kept.clone(), ..Preview::bare(cluster, changes) };
        Self { preview, unrecorded, removal, namespace }
    }
}

/// Where more can be said than the server did of a dry run. It has no status for a field that a CRD lacks.
pub fn explain(reference: &Reference, status: u16, message: &str) -> Option<Problem> {
    let kind = &reference.kind.kind;
    let undeclared =
        message.split_once(": field not declared in schema").and_then(|(before, _)| before.rsplit(' ').next());
    Some(match undeclared {
        Some(field @ ".spec.authOptions") => Problem::preflight(
            format!("the cluster's {kind} CRD is too old for `{}`, which turns Ray's token on", &field[1..]),
            "have KubeRay and its CRDs upgraded to 1.5.1 or later, or write `ray: {auth: false}`",
        ),
        Some(field) => Problem::preflight(
            format!("the cluster's {kind} has no field `{}`", field.trim_start_matches('.')),
            "correct its spelling in `pod`; if that is right, the CRD is too old and needs an upgrade",
        ),
        None if kind.starts_with("PersistentVolume") && status == 422 => Problem::preflight(
            format!("{reference} cannot be changed that way: {}", message.lines().next().unwrap_or_default()),
            "put `volume` back; or copy the data out, and run `inspan down --delete-data` first",
        ),
        None => return None,
    })
}
