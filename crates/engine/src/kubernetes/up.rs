//! Carries a draft out in order, and waits until the stack has proved itself.

use std::time::{Duration, Instant};

use inspan_core::choice::Choice;
use inspan_core::kubernetes::record::{Entry, Record};
use inspan_core::objects::item::{Item, Object, Reference};
use inspan_core::problem::Problem;
use inspan_core::status::{State, Status};
use serde_json::Value;

use super::draft::Draft;
use super::helm::Helm;
use super::site::Site;
use super::{secrets, watch};
use crate::error::Result;
use crate::operator::Operator;

/// A new webhook or CRD is ready a little before the API server can use it.
const WARM_UP: Duration = Duration::from_secs(120);
const PASSING: [&str; 4] =
    ["failed calling webhook", "has no kind", "no matches for kind", "could not find the requested resource"];

impl Site {
    /// Once anything has changed, a failure is a `degraded` status and no error.
    pub async fn up(&mut self, draft: Draft, operator: &dyn Operator) -> Result<Status> {
        let stack = self.definition.cluster.stack.word();
        let mut record = self.record.clone().unwrap_or_else(|| Record::new(stack));
        // The record lives in it.
        let own = Object::namespace(self.namespace()).owned_by(self.name());
        if draft.steps.iter().any(|(item, change)| change.is_some() && *item == Item::Object(own.clone())) {
            self.api.apply(&own.body, false).await?;
        }
        let outcome = self.converge(&mut record, draft, operator).await;
        (record.state, record.detail) = match outcome {
            Ok(()) => (State::Ready, String::new()),
            Err(Problem { cause, fix }) if fix.is_empty() => (State::Degraded, cause),
            Err(Problem { cause, fix }) => (State::Degraded, format!("{cause}\nfix: {fix}")),
        };
        self.save(&record).await?;
        self.status().await
    }

    async fn converge(&mut self, record: &mut Record, draft: Draft, operator: &dyn Operator) -> Result<(), Problem> {
        // First, so that a stack that the file dropped frees its nodes.
        let dropped: Vec<_> = record
            .groups
            .iter()
            .filter(|old| !draft.groups.iter().any(|new| new.selector == old.selector))
            .cloned()
            .collect();
        let (claims, rest): (Vec<_>, Vec<_>) = draft.removal.steps.into_iter().partition(|(own, _)| own.data.is_some());
        self.remove(record, &rest, &dropped, operator).await?;
        draft.steps.iter().filter_map(|(item, _)| Entry::of(item)).for_each(|entry| record.claim(entry));
        record.stack = self.definition.cluster.stack.word().to_owned();
        (record.groups, record.detected) = (draft.groups, draft.detected);
        if !draft.preview.changes.is_empty() {
            (record.state, record.detail) = (State::Installing, String::new());
        }
        self.save(record).await?;

        for (item, change) in &draft.steps {
            if let Some(change) = change {
                operator.stage(format!("{} {}", change.action.word(), change.resource));
                self.send_insisting(item).await.map_err(|problem| problem.on(&change.resource))?;
            }
            // Also where nothing changed: what comes next may need them, and an earlier `up` may have ended here.
            for workload in self.workloads(item).await? {
                watch::workload(&self.api, &workload, operator).await?;
            }
        }
        if !record.groups.is_empty() {
            let scene = watch::stack(self, &record.groups, operator).await?;
            operator.stage("Running a task on every node");
            self.prove(&record.groups, &scene).await?;
        }
        // Last, since a claim stays for as long as a pod of the earlier template has it.
        self.remove(record, &claims, &dropped, operator).await
    }

    async fn send_insisting(&self, item: &Item) -> Result<(), Problem> {
        let start = Instant::now();
        loop {
            match self.send(item).await {
                Err(problem)
                    if start.elapsed() < WARM_UP && PASSING.iter().any(|words| problem.cause.contains(words)) =>
                {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                sent => return sent,
            }
        }
    }

    async fn send(&self, item: &Item) -> Result<(), Problem> {
        match item {
            Item::Object(object) => {
                Ok(self.api.apply(&secrets::filled(&self.definition, object)?, false).await.map(drop)?)
            }
            Item::Release(release) => Helm(&self.api.source).install(&self.definition, release).await,
            Item::Manifest(_) => Ok(()),
        }
    }

    /// Its Deployments and DaemonSets.
    async fn workloads(&self, item: &Item) -> Result<Vec<Reference>, Problem> {
        let objects: Vec<Value> = match item {
            Item::Object(object) => vec![object.body.clone()],
            Item::Release(release) => {
                Helm(&self.api.source).deployed(&release.reference()).await?.unwrap_or_default().objects
            }
            Item::Manifest(_) => Vec::new(),
        };
        Ok(objects
            .iter()
            .map(Reference::of)
            .filter(|own| own.kind.is("Deployment") || own.kind.is("DaemonSet"))
            .collect())
    }
}
