//! No plan for machines ends work, or deletes k3s's datastore, without saying so.

use inspan_core::machines::facts::Facts;
use inspan_core::machines::fleet::Roster;
use inspan_core::machines::plan::{self, NodeState, Observation};
use inspan_core::{Change, NodeName};
use serde_json::{Value, json};

use super::convergence::{Wish, installed, wish};
use super::{VM, has};

const SLURM: &str = "stack: slurm";
const RAY: &str = "stack: ray";
const RAY_ENV: &str = "stack: ray\nray: {env: {A: b}}";
const K3S: &str = "stack: kubernetes";
const NONE: &str = "stack: none";
const SLURMCTLD_STOPPED: &str = "@@ slurm_nodes\nit is not running\n";
const DASHBOARD_DEAD: &str = "@@ ray_nodes\n";
const API_DOWN: &str = "@@ k3s_server\n";

/// Three nodes that `up` has set up. One whose `sections` are `None` does not answer.
struct Cluster {
    states: Vec<NodeState>,
    sections: [Option<String>; 3],
}

impl Cluster {
    fn new(settings: &str, head: &str) -> Self {
        Self { states: installed(&wish(3, settings)), sections: [head, "", ""].map(|text| Some(text.to_owned())) }
    }

    fn with(mut self, node: usize, sections: Option<&str>) -> Self {
        self.sections[node] = sections.map(str::to_owned);
        self
    }

    fn on_head(mut self, change: impl Fn(&mut Observation)) -> Self {
        change(&mut self.states[0].observation);
        self
    }

    /// One line for each change that is harmful. The plan must change something.
    #[track_caller]
    fn harms(&self, wish: &Wish) -> String {
        let roster = self.states[0].observation.files[Roster::PATH].content.as_deref().unwrap();
        let facts = |node: usize| {
            let facts = Facts::parse(&format!("{VM}\n{}", self.sections[node].as_ref()?), 0).unwrap();
            let roster = Roster::parse(std::str::from_utf8(roster).unwrap()).unwrap().filter(|_| node == 0);
            Some(Facts { record: self.states[node].record.clone(), roster, ..facts })
        };
        let state = |node: usize| {
            let (name, observation) = (NodeName(node as u32), self.states[node].observation.clone());
            Some((name, NodeState::new(&facts(0)?, name, &facts(node)?, observation)))
        };
        let nodes = (0..3).filter_map(state).collect::<plan::Nodes>();
        let desired: Vec<_> = wish.resources.iter().filter(|own| nodes.contains_key(&own.node)).cloned().collect();
        let changes = plan::plan(&desired, &nodes, &wish.secrets, false).unwrap().changes();
        assert!(!changes.is_empty());
        let line = |change: &Change| {
            Some(format!("{} {}: {}\n", change.target, change.resource, change.harm.as_ref()?.describe()))
        };
        changes.iter().filter_map(line).collect()
    }

    #[track_caller]
    fn up(&self, nodes: usize, settings: &str) -> String {
        self.harms(&wish(nodes, settings))
    }

    #[track_caller]
    fn down(&self) -> String {
        self.harms(&Wish::default())
    }
}

fn queue(jobs: &str) -> String {
    format!("@@ slurm_nodes\nnode-0|idle|none\n@@ slurm_jobs\n{jobs}\n")
}

fn dashboard(jobs: &Value, actors: &Value, total: usize) -> String {
    let actors = json!({"data": {"result": {"total": total, "num_after_truncation": 2, "result": actors}}});
    format!("@@ ray_nodes\n@@ ray_jobs\nHTTP/1.0 200 OK\n\n{jobs}\n@@ ray_actors\nHTTP/1.0 200 OK\n\n{actors}\n")
}

#[test]
fn ray_without_its_dashboard_is_judged_by_its_processes() {
    let busy = Cluster::new(RAY, &format!("{DASHBOARD_DEAD}@@ ray_traces\njob-1f\nray::JobSupervisor\n"));
    for harms in [busy.down(), busy.up(2, RAY), busy.up(3, RAY_ENV), busy.up(3, SLURM)] {
        has(&harms, &["may end jobs", "dashboard does not answer", "job-1f"]);
    }
    let idle = Cluster::new(RAY, &format!("{DASHBOARD_DEAD}@@ ray_traces\nray::_StatsActor\n"));
    assert_eq!(idle.down() + &idle.up(2, RAY) + &idle.up(3, RAY_ENV), "");
}

#[test]
fn the_dashboard_comes_back_with_no_harm_to_a_job() {
    let cluster = Cluster::new(RAY, &format!("{DASHBOARD_DEAD}@@ ray_traces\njob-1f\n"))
        .on_head(|head| assert!(head.satisfied.remove("command:ray-dashboard")));
    assert_eq!(cluster.up(3, RAY), "");
}

#[test]
fn any_restart_of_rays_head_ends_the_work_of_every_node() {
    let cluster = Cluster::new(RAY, DASHBOARD_DEAD).with(2, Some("@@ ray_traces\nray::Model\n"));
    let cluster = cluster.on_head(|head| drop(head.files.remove("/etc/inspan/ray/node.sh")));
    has(&cluster.up(3, RAY), &["node-0 unit:inspan-ray.service: may end jobs", "ray::Model"]);
}

#[test]
fn a_detached_actor_is_work_unless_it_is_rays_own() {
    let ended = json!([{"job_id": "01", "status": "SUCCEEDED"}]);
    let actor = |class: &str, name: &str| json!({"class_name": class, "name": name, "job_id": "01"});
    let harms = |jobs, actors, total| Cluster::new(RAY, &dashboard(jobs, &actors, total)).up(3, RAY_ENV);
    has(&harms(&ended, json!([actor("Model", "holder"), actor("Cache", "")]), 2), &["(actor holder, actor Cache)"]);
    assert_eq!(harms(&ended, json!([actor("_StatsActor", "stats"), actor("JobSupervisor", "")]), 2), "");
    has(&harms(&json!([{"job_id": "01", "status": "RUNNING"}]), json!([actor("Model", "")]), 2), &["1 job (01)"]);

    let cut_short = dashboard(&ended, &json!([]), 20_000) + "@@ ray_traces\nray::Model\n";
    has(&Cluster::new(RAY, &cut_short).down(), &["ray::Model"]);
}

#[test]
fn a_stopped_slurmctld_keeps_its_saved_queue() {
    let team = "stack: slurm\nslurm: {users: [{name: cleo}]}";
    let stopped = |traces: &str| {
        Cluster::new(team, &format!("{SLURMCTLD_STOPPED}@@ slurm_traces\n{traces}"))
            .on_head(|head| assert!(head.units.remove("slurmctld.service").is_some()))
    };
    let busy = stopped("8\n7\n");
    for harms in [busy.down(), busy.up(2, team), busy.up(3, SLURM), busy.up(3, NONE)] {
        has(&harms, &["slurmctld does not answer, and the node has traces of 8, 7"]);
    }
    assert_eq!(busy.up(3, team), "", "starting it ends nothing");
    assert_eq!(busy.up(3, &team.replace("{users", "{conf: {KillWait: 7}, users")), "");
    assert_eq!(stopped("").down() + &stopped("").up(2, SLURM), "");
}

#[test]
fn a_failed_query_is_no_empty_queue() {
    has(&Cluster::new(SLURM, &queue("@@ slurm_jobs_failed")).down(), &["may end jobs", "squeue failed"]);
    let pods = format!("{API_DOWN}@@ k3s_nodes\n@@ k3s_pods\n@@ k3s_pods_failed\n");
    has(&Cluster::new(K3S, &pods).up(2, K3S), &["node-2 unit:k3s-agent.service: may end jobs"]);
}

#[test]
fn a_user_is_dropped_freely_only_without_jobs() {
    let team = |names: &str| format!("stack: slurm\nslurm: {{users: [{names}]}}");
    let both = team("{name: cleo}, {name: dan}");
    let cluster = Cluster::new(&both, &queue("4|RUNNING|node-1|cleo|gpu|1|\n5|PENDING||cleo|gpu|1|"));
    has(&cluster.up(3, &team("{name: dan, uid: 2001}")), &["node-0 command:user:cleo: ends 2 jobs (4, 5)"]);
    assert_eq!(cluster.up(3, &team("{name: cleo}")), "");
    assert_eq!(cluster.up(2, &both), "", "her account on a node that leaves is no loss");
}

#[test]
fn a_shrink_names_the_queued_jobs_that_could_never_run() {
    let jobs = "1|PENDING||ann|gpu|1|node-2\n2|PENDING||ann|gpu|3|\n3|PENDING||ann|gpu|2|node-1\n4|PENDING||ann|gpu|9|";
    let harms = Cluster::new(SLURM, &queue(jobs)).up(2, SLURM);
    assert_eq!(harms, "node-0 file:/etc/slurm/slurm.conf: ends 2 jobs (1, 2)\n");
}

#[test]
fn jobs_end_with_their_partition() {
    let short = "stack: slurm\nslurm: {partitions: {short: {nodes: node-1}}}";
    let jobs = "1|RUNNING|node-1|ann|short|1|\n2|PENDING||ann|short,gpu|1|\n3|RUNNING|node-2|ann|gpu|1|";
    assert_eq!(Cluster::new(short, &queue(jobs)).up(3, SLURM), "node-0 file:/etc/slurm/slurm.conf: ends 1 job (1)\n");
}

#[test]
fn the_head_speaks_for_a_worker_that_does_not_answer() {
    let heads = [
        (SLURM, queue("6|RUNNING|node-[1-2]|ann|gpu|2|"), "6"),
        (K3S, format!("{API_DOWN}@@ k3s_nodes\n@@ k3s_pods\nnode-2|Job|default/a\n"), "default/a"),
        (RAY, dashboard(&json!([{"submission_id": "job-a", "status": "RUNNING"}]), &json!([]), 0), "job-a"),
        (NONE, "@@ bare_logins\nnode-2|job-b\n".to_owned(), "job-b"),
    ];
    for (stack, head, job) in heads {
        let cluster = Cluster::new(stack, &head).with(2, None);
        has(&cluster.up(2, stack), &[&format!("node-0 file:{}: ends 1 job ({job})", Roster::PATH)]);
    }
    for (stack, head) in [(SLURM, SLURMCTLD_STOPPED), (K3S, API_DOWN), (RAY, DASHBOARD_DEAD)] {
        let cluster = Cluster::new(stack, head).with(2, None);
        has(&cluster.up(2, stack), &["neither does node-2"]);
        assert_eq!(cluster.down(), "", "an interrupted `down` has such workers too");
    }
    let elsewhere = Cluster::new(SLURM, &queue("6|RUNNING|node-1|ann|gpu|1|"));
    assert_eq!(elsewhere.with(2, None).up(2, SLURM), "");
    let there = Cluster::new(SLURM, &queue("6|RUNNING|node-2|ann|gpu|1|")).with(2, None);
    has(&(there.down() + &there.up(3, NONE)), &["node-0 unit:slurmd.service: ends 1 job (6)"]);
}

#[test]
fn k3s_without_its_api_is_judged_by_its_containers() {
    let busy = Cluster::new(K3S, API_DOWN).with(2, Some("@@ k3s_traces\ndefault/train\ndefault/train\n"));
    has(&busy.down(), &["API server does not answer, and the node has traces of default/train\n"]);
    has(&busy.up(2, K3S), &["default/train"]);
    assert_eq!(busy.on_head(|head| assert!(head.units.remove("k3s.service").is_some())).up(3, K3S), "");
    let waiting = format!("{API_DOWN}@@ k3s_nodes\n@@ k3s_pods\n|Job|default/next\nnode-1|DaemonSet|default/agent\n");
    assert_eq!(Cluster::new(K3S, &waiting).down(), "node-0 unit:k3s.service: ends 1 job (default/next)\n");
}

#[test]
fn another_stack_deletes_the_datastore_only_when_told_to() {
    let idle = Cluster::new(K3S, API_DOWN);
    assert_eq!(idle.up(3, SLURM), "node-0 command:k3s: deletes k3s's datastore, with every object in Kubernetes\n");
    assert_eq!(idle.down() + &idle.up(2, K3S), "");
}

#[test]
fn a_job_keeps_its_shared_folder_and_its_network() {
    let busy = |settings| Cluster::new(settings, "").with(1, Some("@@ bare_jobs\njob-c\n"));
    assert_eq!(busy(NONE).up(3, "stack: none\nshared: none"), "node-1 unit:shared.mount: ends 1 job (job-c)\n");
    let mesh = "stack: none\nshared: none\nnetwork: {wireguard: true}";
    has(&busy(mesh).up(3, "stack: none\nshared: none"), &["node-1 unit:inspan-mesh.service: ends 1 job (job-c)"]);
    assert_eq!(busy(NONE).up(3, SLURM), "");
}
