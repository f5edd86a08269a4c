//! Runs a plan. Each node goes as fast as it can, and waits only for the steps that its own need.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures_util::future::join_all;
use inspan_core::event::Event;
use inspan_core::machines::plan::{Op, Plan, Schedule};
use inspan_core::node::NodeName;
use inspan_core::record::Outcome;
use tokio::sync::Notify;

use crate::node::Connection;
use crate::node::steps::Speller;
use crate::operator::Operator;
use crate::packages::Installer;
use crate::secrets::Secrets;
use crate::ssh::Progress;

pub struct Execution<'a> {
    pub plan: &'a Plan,
    pub secrets: &'a Secrets,
    pub installer: &'a Installer<'a>,
    pub operator: &'a dyn Operator,
}

/// One node's part in an execution.
struct Worker<'a, 'plan> {
    execution: &'a Execution<'plan>,
    schedule: &'a RefCell<Schedule<'plan>>,
    /// One for each node, so that a step wakes only those that it concerns.
    bells: &'a BTreeMap<NodeName, Notify>,
    speller: &'a Speller<'a>,
    node: NodeName,
    /// The first one is the cause; later ones tend to follow from it.
    failure: Option<Outcome>,
}

impl Execution<'_> {
    /// `links` has every node of the plan.
    pub async fn run(&self, links: &mut BTreeMap<NodeName, Connection>) -> BTreeMap<NodeName, Outcome> {
        self.announce();
        let (schedule, speller) = (&RefCell::new(Schedule::new(self.plan)), &Speller::new(self.secrets));
        let bells = &links.keys().map(|node| (*node, Notify::new())).collect();
        let work = links.iter_mut().map(|(node, link)| {
            Worker { execution: self, schedule, bells, speller, node: *node, failure: None }.work(link)
        });
        join_all(work).await.into_iter().collect()
    }

    fn announce(&self) {
        let mut resources: Vec<(String, usize)> = Vec::new();
        for step in &self.plan.steps {
            match resources.iter_mut().find(|(resource, _)| *resource == step.resource) {
                Some((_, count)) => *count += 1,
                None => resources.push((step.resource.clone(), 1)),
            }
        }
        self.operator.report(Event::Planned { resources });
    }
}

impl Worker<'_, '_> {
    async fn work(mut self, link: &mut Connection) -> (NodeName, Outcome) {
        loop {
            let (batch, is_over) = {
                let schedule = self.schedule.borrow();
                (schedule.batch(self.node), schedule.waiting(self.node).next().is_none())
            };
            if is_over {
                break;
            } else if batch.is_empty() {
                self.bells[&self.node].notified().await;
            } else {
                self.run_batch(link, &batch).await;
            }
        }
        let complete = self.schedule.borrow().is_complete(self.node);
        (self.node, self.failure.unwrap_or(if complete { Outcome::Proved } else { Outcome::Unfinished }))
    }

    async fn run_batch(&mut self, link: &mut Connection, batch: &[usize]) {
        let Execution { plan, installer, operator, .. } = self.execution;
        let (node, speller) = (self.node, self.speller);
        self.start(batch[0]);
        let result = match &plan.steps[batch[0]].op {
            Op::Install(packages) => installer.install(node, link, packages).await,
            Op::Uninstall { dropped, added, kept, purge } => {
                installer.uninstall(node, link, [dropped, added, kept], *purge).await
            }
            Op::Provision { supplies, .. } => {
                let step = speller.spell(&plan.steps[batch[0]]).unwrap_or_default();
                installer.provision(node, link, supplies, &step).await
            }
            _ => {
                let spelled = batch.iter().map(|position| speller.spell(&plan.steps[*position]).unwrap_or_default());
                let mut current = 0;
                let sent = link.shell.batch(spelled, |progress| match progress {
                    Progress::Note(text) => operator.report(Event::Note { node, text }),
                    Progress::Ended(output) if output.succeeded => {
                        self.end(batch[current], Ok(()));
                        current += 1;
                        batch.get(current).into_iter().for_each(|next| self.start(*next));
                    }
                    Progress::Ended(output) => self.end(batch[current], Err(output.log())),
                });
                if let Err(why) = sent.await {
                    self.abandon(batch[current], why);
                }
                return;
            }
        };
        self.end(batch[0], result);
    }

    fn start(&self, position: usize) {
        let resource = self.execution.plan.steps[position].resource.clone();
        self.execution.operator.report(Event::Started { node: self.node, resource });
    }

    fn end(&mut self, position: usize, result: Result<(), String>) {
        let (node, resource) = (self.node, self.execution.plan.steps[position].resource.clone());
        match result {
            Ok(()) => {
                self.schedule.borrow_mut().succeed(position).iter().for_each(|node| self.bells[node].notify_one());
                self.execution.operator.report(Event::Finished { node, resource });
            }
            Err(log) => {
                self.failure.get_or_insert_with(|| Outcome::Failed { step: resource.clone(), log: log.clone() });
                self.execution.operator.report(Event::Failed { node, resource, log });
                self.skip_after(position);
            }
        }
    }

    /// With the connection gone, nothing more can be done on this node.
    fn abandon(&mut self, position: usize, why: String) {
        self.end(position, Err(why));
        let next = || self.schedule.borrow().waiting(self.node).next();
        while let Some(position) = next() {
            self.report_skipped(position);
            self.skip_after(position);
        }
    }

    fn skip_after(&self, position: usize) {
        let skipped = self.schedule.borrow_mut().fail(position);
        for position in skipped {
            self.report_skipped(position);
            self.bells[&self.execution.plan.steps[position].node].notify_one();
        }
    }

    fn report_skipped(&self, position: usize) {
        let step = &self.execution.plan.steps[position];
        self.execution.operator.report(Event::Skipped { node: step.node, resource: step.resource.clone() });
    }
}
