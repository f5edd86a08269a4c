//! A cluster on Kubernetes once its API server has answered: the record that it keeps, and its pods.

use inspan_core::kubernetes::health::{self, PodSnapshot};
use inspan_core::kubernetes::plan::is_ours;
use inspan_core::kubernetes::planner::foreign;
use inspan_core::kubernetes::{Record, job, owned_by};
use inspan_core::objects::Kind;
use inspan_core::spec::kubernetes::Settings;
use inspan_core::{Choice, Code, Problem, StackName, State};

use super::api::{Answer, Api};
use super::exec::PodExec;
use super::watch;
use crate::{Definition, Result};

#[derive(Clone)]
pub struct KubeSession {
    pub definition: Definition,
    pub settings: Settings,
    pub api: Api,
    /// `None` where inspan has made nothing.
    pub record: Option<Record>,
}

pub fn core(kind: &str) -> Kind {
    Kind::new("v1", kind)
}

impl KubeSession {
    pub async fn reach(definition: &Definition, settings: &Settings, api: Api) -> Result<Self> {
        let name = &definition.cluster.name;
        let reference = Record::reference(name, &settings.namespace);
        let record = match api.get(&reference).await? {
            Some(found) if is_ours(&found, name) => Some(Record::read(&found)?),
            Some(_) => return Err(foreign(&reference).into()),
            None => None,
        };
        Ok(Self { definition: definition.clone(), settings: settings.clone(), api, record })
    }

    pub fn name(&self) -> &str {
        &self.definition.cluster.name
    }

    pub fn namespace(&self) -> &str {
        &self.settings.namespace
    }

    /// Unless it was taken down, and only tells what was kept.
    pub fn live(&self) -> Option<&Record> {
        self.record.as_ref().filter(|record| record.state != State::Terminated)
    }

    pub fn record_or_new(&self) -> Record {
        self.record.clone().unwrap_or_else(|| Record::new(self.definition.cluster.stack.word()))
    }

    /// As it is running, since the file may have been edited.
    pub fn stack(&self) -> StackName {
        self.live().and_then(|record| StackName::from_word(&record.stack)).unwrap_or(self.definition.cluster.stack)
    }

    pub async fn save(&mut self, record: &Record) -> Answer<()> {
        self.api.apply(&record.object(self.name(), self.namespace()).body, false).await?;
        self.record = Some(record.clone());
        Ok(())
    }

    /// With only the cluster's own pods.
    pub async fn snapshot(&self) -> Answer<PodSnapshot> {
        let snapshot = watch::snapshot(&self.api, self.namespace(), &owned_by(self.name())).await?;
        Ok(PodSnapshot { autoscaling: self.settings.autoscaling, ..snapshot })
    }

    /// With only the pods of one job.
    pub async fn job_snapshot(&self, id: &str) -> Answer<PodSnapshot> {
        watch::snapshot(&self.api, self.namespace(), &format!("{}={id}", job::ID)).await
    }

    /// Ray's head or Slurm's login, if it runs.
    pub fn login_pod_in(&self, snapshot: &PodSnapshot) -> Option<PodExec> {
        let group = self.live()?.groups.iter().find(|group| group.is_entrance)?;
        let running = snapshot.members(group).into_iter().filter(|pod| pod["status"]["phase"] == "Running");
        running.max_by_key(|pod| health::is_ready(pod)).map(|pod| PodExec::to(&self.api, pod, &group.container))
    }

    pub fn no_login_pod(&self) -> Problem {
        let Some(record) = self.live() else { return self.definition.not_up() };
        match record.groups.iter().find(|group| group.is_entrance) {
            Some(group) => {
                Problem::new(Code::NotReady, format!("the {} pod does not run", group.role), "see `inspan status`")
            }
            None => Problem::preflight(
                "with `stack: none` there is no head or login",
                "use `inspan run --image IMAGE -- CMD`, or `inspan ssh --volume`",
            ),
        }
    }
}
