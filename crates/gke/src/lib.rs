//! The cloud side of `target: gke`: networks, a cluster, its pools and storage, and what the cluster needs inside.
//!
//! [`inspan_core::gke`] decides everything and touches nothing. [`Cloud`] runs `gcloud` for it.

mod credentials;
mod execute;
mod gcloud;
mod survey;

use inspan_core::gke::plan::{Direction, Goal};
use inspan_core::gke::preflight::{self, Question};
use inspan_core::gke::{Kind, Listing, Observation, Plan, Problems, bill};
use inspan_core::spec::gke::Settings;
use inspan_core::{Billed, Code, Event, Problem, Work, describe_bill};

pub use self::credentials::Presence;
pub use self::gcloud::{Gcloud, Pace};

pub type Report<'a> = &'a dyn Fn(Event);

/// One cluster's resources in Google Cloud. It keeps no state: the resources carry their own marks.
pub struct Cloud<'a> {
    settings: &'a Settings,
    gcloud: Gcloud,
}

impl<'a> Cloud<'a> {
    pub fn new(settings: &'a Settings, gcloud: Gcloud) -> Self {
        Self { settings, gcloud }
    }

    /// Changes nothing. The error has all that is missing, so that one round of fixes is enough.
    pub async fn plan_up(&self, work: &Work) -> Result<Plan, Problems> {
        let (observation, unread) = self.observe().await;
        let goal = Goal { direction: Direction::Up, work: work.clone() };
        let (mut plan, mut problems) = Plan::draft(self.settings, observation, goal);
        if let Some(problem) = self.hopeless(&unread) {
            problems.add(problem);
        } else {
            let answers = self.ask(Question::all_for(self.settings, &plan)).await;
            let findings = preflight::judge(self.settings, &plan, &answers);
            let knows_apis = answers.get(&Question::Apis).is_some_and(Result::is_ok);
            problems.extend(findings.problems.0);
            let is_told = knows_apis && !problems.0.is_empty();
            problems.extend(self.explain_unread(&unread, is_told));
            plan.warnings.extend(findings.warnings);
        }
        problems.extend((!self.gcloud.has_auth_plugin()).then(preflight::missing_plugin));
        problems.or(plan)
    }

    /// Changes nothing, and needs only the file.
    pub async fn plan_down(&self, work: &Work, delete_data: bool) -> Result<Plan, Problems> {
        self.plan(Goal { direction: Direction::Down { delete_data }, work: work.clone() }).await
    }

    async fn plan(&self, goal: Goal) -> Result<Plan, Problems> {
        let (observation, unread) = self.observe().await;
        let mut problems = Problems::default();
        problems.extend(self.explain_unread(&unread, false));
        Plan::new(self.settings, problems.or(observation)?, goal)
    }

    /// Runs a plan whose harm the caller has agreed to, and returns what is billed from now on.
    ///
    /// A failure stops only the steps that depend on it. The error then also says what is billed meanwhile.
    pub async fn apply(&self, agreed: &Plan, report: Report<'_>) -> Result<Vec<Billed>, Problems> {
        let mut plan = agreed.clone();
        while !plan.observation.in_flight(self.settings).is_empty() {
            self.wait_for_operations(plan.observation, report).await?;
            plan = self.plan(agreed.goal.clone()).await?;
        }
        if let Some(change) = plan.harm_beyond(agreed) {
            let cause = format!("now that the operations have ended, {} needs a destructive change", change.resource);
            return Err(Problem::new(Code::Locked, cause, "run this again to see the new plan").into());
        }
        // As after an interrupted `down`: what was there when the checks ran has gone since.
        if plan.has_steps_beyond(agreed) {
            let answers = self.ask(Question::all_for(self.settings, &plan)).await;
            preflight::judge(self.settings, &plan, &answers).problems.or(())?;
        }
        if let Err(mut problems) = self.execute(&plan.steps, report).await {
            problems.extend(self.billed_meanwhile().await);
            return Err(problems);
        }
        if plan.goal.direction != Direction::Up {
            match self.gcloud.read(&bill::list_disks(self.settings)).await {
                Ok(disks) => plan.bill.extend(bill::of_disks(self.settings, &disks)),
                Err(failure) => {
                    report(Event::Warning { text: format!("could not look for disks: {}", failure.message) })
                }
            }
        }
        Ok(plan.bill)
    }

    async fn billed_meanwhile(&self) -> Option<Problem> {
        // As far as it can be read: this follows a failure, which it must not hide.
        let mut observation = Observation::default();
        self.list(&[Listing::Clusters, Listing::InstanceGroups, Listing::Filestores], &mut observation).await;
        let mut ours = observation.ours(self.settings);
        ours.sort_by_key(|found| found.id.kind != Kind::Pool);
        let bill: Vec<Billed> = ours.iter().filter_map(|found| bill::of_found(&observation, found)).collect();
        let cause = format!("still billed: {}", describe_bill(&bill));
        (!bill.is_empty())
            .then(|| Problem::new(Code::CloudFailed, cause, "`up` goes on from here, and `down` removes the cluster"))
    }
}
