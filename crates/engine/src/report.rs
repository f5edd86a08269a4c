//! Whoever asked for the work: they hear what happens, and agree to changes.

use inspan_core::{Change, Event, Preview, Subject, printable};

use crate::{Error, Result};

pub trait Reporter: Sync {
    fn report(&self, event: Event);
}

pub trait Approver: Reporter {
    /// Called before anything changes.
    fn approve(&self, preview: &Preview) -> bool;
}

impl dyn Reporter + '_ {
    pub(crate) fn stage(&self, text: impl Into<String>) {
        self.report(Event::Stage { text: text.into() });
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        self.report(Event::Warning { text: printable(&text.into()) });
    }

    pub(crate) fn note(&self, node: impl Into<Subject>, text: String) {
        self.report(Event::Note { node: node.into(), text: printable(&text) });
    }

    pub(crate) fn announce(&self, changes: &[Change]) {
        if !changes.is_empty() {
            self.report(Event::planned(changes.iter().map(|change| &*change.resource)));
        }
    }

    /// Reports `work` as the step that makes `change`.
    pub(crate) async fn step<T, E: Clone + Into<Error>>(
        &self,
        change: &Change,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.report(Event::started(change));
        let result = work.await;
        self.report(Event::ended(change, result.as_ref().err().map(|error| error.clone().into().causes())));
        result
    }

    /// Announces `changes`, which `work` makes all at once.
    pub(crate) async fn steps<T>(&self, changes: &[Change], work: impl Future<Output = Result<T>>) -> Result<T> {
        self.announce(changes);
        changes.iter().for_each(|change| self.report(Event::started(change)));
        let result = work.await;
        changes.iter().for_each(|change| self.report(Event::ended(change, result.as_ref().err().map(Error::causes))));
        result
    }
}
