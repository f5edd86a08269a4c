//! `target.gke` in a cluster file: the cloud's settings, those of the pods, and how both fit the stack.

use super::machine::Architecture;
use super::{DraVersion, INSTALLER, Mistake, Section, Settings};
use crate::Choice;
use crate::spec::kubernetes::{self, Head, Pull, RegistrySection, charts, check_one_login, names};
use crate::spec::{At, Cluster, Fault, Outline, StackName, checked};

#[derive(Debug, Clone, PartialEq)]
pub struct GkeTarget {
    pub cloud: Settings,
    /// Only what the file says. [`Self::kubernetes`] adds what the machines need.
    pub(crate) written: kubernetes::Settings,
}

impl GkeTarget {
    pub(crate) fn read(section: &Section, name: &str, file: &At<Outline>) -> Result<Self, Fault> {
        let locate = |Mistake { key, problem }| file.find(&format!("target.gke.{key}")).fault(problem);
        let cloud = section.validate(name).map_err(locate)?;
        Ok(Self { written: pods(section, &cloud)?, cloud })
    }

    pub fn namespace(&self) -> &str {
        &self.written.namespace
    }

    pub(crate) fn check_stack(&self, cluster: &Cluster, file: &At<Outline>) -> Result<(), Fault> {
        let cloud = &self.cloud;
        let on_gpu_nodes = [
            ("ray.image", &cluster.ray.image),
            ("slinky.image", &cluster.slinky.image),
            ("build.base", &cluster.build.base),
            ("target.gke.image", &self.written.job_image),
        ];
        for (key, image) in on_gpu_nodes {
            let fit = image.iter().try_for_each(|image| cloud.check_image(image));
            fit.map_err(|problem| file.find(key).fault(problem))?;
        }
        if self.written.job_image.is_some() && cluster.stack != StackName::None {
            let fix = "write `ray.image` or `slinky.image`";
            return Err(file.find("target.gke.image").refuse("`image` is for `stack: none`", fix));
        }
        let has_own_node = cluster.stack == StackName::Ray && cluster.ray.head == Head::Cpu;
        if cloud.head_machine.is_some() && !has_own_node {
            let cause = "`head_machine` is for a Ray head without GPUs, and would be billed for nothing";
            return Err(file.find("target.gke.head_machine").refuse(cause, "remove it"));
        }
        if has_own_node && !cloud.fits_cpu_head() {
            let needed = cloud.machine.architecture;
            let cause = format!("the head runs the workers' image, and no node without GPUs is {}", needed.word());
            let fix = format!("add `head_machine: {}` to `target.gke`", needed.cpu_machine());
            return Err(file.find("ray.head").refuse(cause, fix));
        }
        Ok(())
    }
}

impl Settings {
    /// Whether a node without GPUs can run the workers' image. If not, the head belongs on a GPU node.
    pub fn fits_cpu_head(&self) -> bool {
        self.head_machine.is_some() || Architecture::of_cpu_machine(&self.system_machine) == self.machine.architecture
    }
}

fn pods(section: &Section, cloud: &Settings) -> Result<kubernetes::Settings, Fault> {
    let namespace = checked(&section.namespace, names::namespace)?.unwrap_or_else(|| cloud.name.clone());
    let defaults = kubernetes::Settings::new(&namespace, cloud.nodes);
    let login = section.registry.as_ref().map(RegistrySection::validate).transpose()?;
    check_one_login(&section.registry, &section.pull_secret)?;
    let driver = cloud.dra_version.as_ref().map(DraVersion::chart);
    let known: Vec<&str> = kubernetes::CHARTS.into_iter().chain([INSTALLER]).chain(driver).collect();
    let settings = kubernetes::Settings {
        cpu: checked(&section.cpus, names::cpus)?,
        memory: checked(&section.memory, names::size)?,
        shared_memory: checked(&section.shared_memory, names::size)?,
        job_image: checked(&section.image, names::image)?,
        helper_image: checked(&section.helper_image, names::image)?.unwrap_or(defaults.helper_image.clone()),
        pull: login.or(checked(&section.pull_secret, names::object)?.map(Pull::Existing)),
        charts: charts(&section.charts, &known)?,
        worker_patches: section.pod.iter().cloned().collect(),
        ..defaults
    };
    settings.check_shared_memory(&section.shared_memory)?;
    // The cluster's APIs and the ComputeDomains depend on it.
    let versioned = driver.filter(|name| settings.charts.get(*name).is_some_and(|chart| chart.version.is_some()));
    match versioned.and_then(|name| section.charts.as_ref()?.get(name)) {
        Some(chart) => Err(chart.refuse("this chart takes no `version`", "write `dra_version` instead")),
        None => Ok(settings),
    }
}
