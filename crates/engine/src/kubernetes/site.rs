//! A cluster on Kubernetes once its API server has answered: the record that it keeps, and its pods.

use inspan_core::choice::Choice;
use inspan_core::kubernetes::health::{self, Scene};
use inspan_core::kubernetes::owned_by;
use inspan_core::kubernetes::plan::is_ours;
use inspan_core::kubernetes::record::Record;
use inspan_core::objects::item::Kind;
use inspan_core::problem::Problem;
use inspan_core::spec::StackName;
use inspan_core::spec::kubernetes::Settings;
use inspan_core::status::State;

use super::api::{Answer, Api};
use super::link::Link;
use super::watch;
use crate::error::Result;
use crate::store::Definition;

#[derive(Clone)]
pub struct Site {
    pub definition: Definition,
    pub settings: Settings,
    pub api: Api,
    /// `None` where inspan has made nothing.
    pub record: Option<Record>,
}

pub fn core(kind: &str) -> Kind {
    Kind::new("v1", kind)
}

impl Site {
    pub async fn reach(definition: &Definition, settings: &Settings, api: Api) -> Result<Self> {
        let name = &definition.cluster.name;
        let reference = Record::reference(name, &settings.namespace);
        let record = match api.get(&reference).await? {
            Some(found) if is_ours(&found, name) => Some(Record::read(&found)?),
            Some(_) => return Err(super::draft::foreign(&reference).into()),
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

    /// As it is running, since the file may have been edited.
    pub fn stack(&self) -> StackName {
        self.live().and_then(|record| StackName::from_word(&record.stack)).unwrap_or(self.definition.cluster.stack)
    }

    pub fn not_up(&self) -> Problem {
        Problem::new(format!("the cluster `{}` is not up", self.name()), "run `inspan up` with its file")
    }

    pub async fn save(&mut self, record: &Record) -> Answer<()> {
        self.api.apply(&record.object(self.name(), self.namespace()).body, false).await?;
        self.record = Some(record.clone());
        Ok(())
    }

    /// With only the cluster's own pods.
    pub async fn scene(&self) -> Answer<Scene> {
        let scene = watch::scene(&self.api, self.namespace(), &owned_by(self.name())).await?;
        Ok(Scene { autoscaling: self.settings.autoscaling, ..scene })
    }

    /// Ray's head or Slurm's login, if it runs.
    pub fn entrance_in(&self, scene: &Scene) -> Option<Link> {
        let group = self.live()?.groups.iter().find(|group| group.is_entrance)?;
        let running = scene.members(group).into_iter().filter(|pod| pod["status"]["phase"] == "Running");
        running.max_by_key(|pod| health::is_ready(pod)).map(|pod| Link::to(&self.api, pod, &group.container))
    }

    pub fn no_entrance(&self) -> Problem {
        let Some(record) = self.live() else { return self.not_up() };
        match record.groups.iter().find(|group| group.is_entrance) {
            Some(group) => Problem::new(format!("the {} pod does not run", group.role), "see `inspan status`"),
            None => Problem::new(
                "with `stack: none` there is no head or login",
                "use `inspan run`, or `inspan ssh --volume`",
            ),
        }
    }

    pub async fn entrance(&self) -> Result<Link> {
        Ok(self.entrance_in(&self.scene().await?).ok_or_else(|| self.no_entrance())?)
    }
}
