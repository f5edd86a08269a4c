//! The distribution's Prometheus, Alertmanager and node exporter on rented machines, with a receiver on the head.

use std::collections::BTreeMap;

use inspan_test_support::{Cluster, FILE, NO_TOOLS, has, podman, wait_until};
use serde_json::{Value, json};

use crate::jobs::Jobs;
use crate::ray_sub::put;

const HOOK: &str = "http://127.0.0.1:8099/hook?key=hidden-from-all";
const NAME: &str = "<!channel>{{.}}&'x";
const MONITORING: &str =
    "monitoring: {webhook: {env: HOOK}, slack: {file: slack}, heartbeat: {env: BEAT}, idle_minutes: 1}";
const INVENTORY: &str = include_str!("scripts/inventory.sh");

struct Site {
    cluster: Cluster,
    target: String,
}

impl Site {
    fn rent(tag: &str, nodes: u32) -> Self {
        let mut cluster = Cluster::named(tag);
        let config = cluster.rent(nodes, 2);
        cluster.user.env = vec![("HOOK", HOOK.into()), ("BEAT", "http://127.0.0.1:8099/beat".into())];
        cluster.user.write("slack", "http://127.0.0.1:8099/slack\r\n");
        let target = format!("target: {{ssh: {{hosts: '{}-[0-{}]', config: '{config}'}}}}", cluster.name, nodes - 1);
        Self { cluster, target }
    }

    fn up(&self, rest: &str) {
        self.cluster.define(&format!("{}\n{NO_TOOLS}\n{MONITORING}\n{rest}", self.target));
        self.cluster.up(&["--force"]).exits(0);
        put(&self.cluster, "/shared/receiver.py", include_str!("scripts/receiver.py"));
        self.cluster.inside(0, ": >/root/received; systemctl -q is-active receiver || systemd-run -q -u receiver python3 /shared/receiver.py");
    }

    fn get(&self, machine: u32, address: &str, path: &str, token: &str) -> String {
        let request = format!(
            "GET {path} HTTP/1.0\\r\\nAuthorization: Basic $({{ printf inspan:; cat {token}; }} | base64 -w0)\\r\\n\\r\\n"
        );
        podman(&[
            "exec",
            &self.cluster.machine(machine),
            "bash",
            "-c",
            &format!("exec 3<>/dev/tcp/{address}; echo -en \"{request}\" >&3; cat <&3; true"),
        ])
    }

    fn query(&self, query: &str) -> Vec<Value> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let answer = self.get(
            0,
            "127.0.0.1/6390",
            &format!("/api/v1/query?query={encoded}"),
            "/etc/inspan/monitoring/login-token",
        );
        let body: Value = serde_json::from_str(answer.lines().last().unwrap()).unwrap();
        body["data"]["result"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn reads(&self, query: &str, value: &str) {
        wait_until(query, || self.query(query).first().is_some_and(|series| series["value"][1] == value));
    }

    fn received(&self, path: &str) -> Vec<Value> {
        let all = self.cluster.inside(0, "cat /root/received");
        let requests = all.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        requests
            .filter(|request| request["path"].as_str().unwrap().starts_with(path))
            .map(|request| request["body"].clone())
            .collect()
    }

    /// The states and summaries that the webhook got of one alert. `label` is `NAME=VALUE`.
    fn told(&self, alert: &str, label: &str) -> Vec<(String, String)> {
        let (name, value) = label.split_once('=').unwrap();
        let alerts = self.received("/hook").into_iter().flat_map(|body| body["alerts"].as_array().unwrap().clone());
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let meant = alerts.filter(|each| each["labels"]["alertname"] == alert && each["labels"][name] == value);
        meant.map(|each| (text(&each["status"]), text(&each["annotations"]["summary"]))).collect()
    }

    #[track_caller]
    fn is_told(&self, alert: &str, label: &str, words: &[&str]) {
        wait_until(&format!("{alert} {label} fires"), || !self.told(alert, label).is_empty());
        has(&self.told(alert, label)[0].1, words);
    }

    #[track_caller]
    fn is_over(&self, alert: &str, label: &str) {
        wait_until(&format!("{alert} {label} is over"), || self.told(alert, label).len() > 1);
        assert_eq!(
            Vec::from_iter(self.told(alert, label).into_iter().map(|told| told.0)),
            ["firing", "resolved"],
            "{alert}"
        );
    }
}

#[test]
#[ignore = "run by scripts/test --all"]
fn each_kind_of_alert_comes_once_and_usage_agrees_with_sacct() {
    let site = Site::rent("alerts", 4);
    let before = site.cluster.inside(1, INVENTORY);
    site.up("stack: slurm\nslurm: {accounting: true, users: [{name: cleo}]}");
    assert_eq!(site.cluster.changes(), [""; 0]);
    alerts_come_and_go(&site);
    it_is_closed(&site);
    usage_agrees_with_sacct(&site);
    dcgms_exporter_is_preferred(&site);

    site.cluster.inside(0, "systemctl stop receiver; rm /root/received");
    site.cluster.down(&["--force"]).exits(0);
    let left = |machine| {
        site.cluster.inside(machine, "ls -d /etc/inspan /opt/inspan /run/inspan-monitoring /etc/systemd/system/*prometheus* /etc/systemd/system/inspan* /var/lib/inspan-monitoring/* 2>/dev/null || true; grep -l '^prometheus' /proc/*/comm || true")
    };
    assert_eq!(left(0).replace("/var/lib/inspan-monitoring/", ""), "history\nstalls\nusage.json");
    assert_eq!(left(1), "");
    let after = site.cluster.inside(1, INVENTORY);
    // A user's home stays, and so do the backups that useradd made.
    let is_of_the_user = |line: &str| ["/home/cleo", "/etc/subuid-", "/etc/subgid-"].iter().any(|it| line.contains(it));
    assert_eq!(Vec::from_iter(after.lines().filter(|line| !before.contains(line) && !is_of_the_user(line))), [""; 0]);
}

fn alerts_come_and_go(site: &Site) {
    let (cluster, jobs) = (&site.cluster, Jobs::on(&site.cluster));
    cluster.inside(
        0,
        "systemctl set-environment INSPAN_STALL_SECONDS=10; echo 80 >/run/nvidia0.use; echo 80 >/run/nvidia1.use",
    );
    let oom = "echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB'; exit 1";
    let failed = jobs.detach(&format!("-w node-1 --job-name {NAME}"), oom);
    let stalled = jobs.detach("-w node-0 --gpus-per-node 1 -e INSPAN_STALL_SECONDS=5", "exec sleep 3000");
    let plain =
        cluster.on(0, "cd /tmp; runuser -u cleo -- sbatch --parsable -w node-0 --gres=gpu:1 --wrap 'sleep 3000'");
    let idle = jobs.detach("-w node-1", "while sleep 5; do echo on; done");
    cluster.inside(1, "mkdir /data; mount -t tmpfs -o size=10m none /data; head -c 9900k /dev/zero >/data/file");
    cluster.inside(3, "echo ecc >/run/nvidia1.fault; scontrol update NodeName=node-3 State=DRAIN Reason='a new fan'");
    podman(&["kill", &cluster.machine(2)]);

    let [failed, stalled, plain, idle] = [failed, stalled, plain, idle].map(|id| (format!("job_id={id}"), id));
    site.is_told("JobFailed", &failed.0, &[NAME, "status 1", "(cuda-out-of-memory)", "Tried to allocate"]);
    site.is_told("JobStalled", &stalled.0, &["rank 0 on node-0 is in the kernel's"]);
    site.is_told("JobStalled", &plain.0, &["of cleo"]);
    site.is_told("GpusIdle", &idle.0, &["2 of its GPUs"]);
    site.is_told("GpuFault", "node=node-3", &["GPU 1 has 2 uncorrectable ECC errors"]);
    site.is_told("NodeDrained", "node=node-3", &["a new fan"]);
    site.is_told("NodeLost", "node=node-2", &[]);
    site.is_told("DiskFilling", "disk=/data", &["on node-1"]);
    let slack = json!(site.received("/slack")).to_string();
    assert!(slack.contains("&lt;!channel&gt;{{.}}&amp;'x") && !slack.contains("<!channel>"), "{slack}");
    assert!(site.received("/beat").len() > 1);
    site.reads("inspan_gpu_power_watts * on (node, gpu) group_left (user) inspan_gpu_holder{user='cleo'}", "550");

    // Neither daemon's restart tells of anything again.
    cluster.inside(0, "systemctl restart inspan-prometheus inspan-alertmanager");
    wait_until("Alertmanager has them again", || {
        let known = site.get(0, "127.0.0.1/6391", "/api/v2/alerts", "/etc/inspan/monitoring/token");
        ["NodeLost", "NodeDrained", "GpusIdle", "/data"].iter().all(|word| known.contains(word))
    });
    cluster.inside(1, "rm /data/file");
    cluster.inside(3, "rm /run/nvidia1.fault; scontrol update NodeName=node-3 State=UNDRAIN");
    podman(&["start", &cluster.machine(2)]);
    [&stalled, &plain, &idle].iter().for_each(|job| jobs.cancel(&job.1));
    for (alert, label) in [
        ("JobStalled", &*stalled.0),
        ("JobStalled", &plain.0),
        ("GpusIdle", &idle.0),
        ("GpuFault", "node=node-3"),
        ("NodeDrained", "node=node-3"),
        ("NodeLost", "node=node-2"),
        ("DiskFilling", "disk=/data"),
    ] {
        site.is_over(alert, label);
    }
    assert_eq!(site.told("JobFailed", &failed.0).len(), 1);
    cluster.inside(1, "umount /data; rmdir /data");
}

/// node-2 has booted since the packages came, which would have started their own units.
fn it_is_closed(site: &Site) {
    let cluster = &site.cluster;
    let listening = |machine| cluster.inside(machine, "ss -Hltunp | awk '/prometheus/ { print $5 }' | sort | xargs");
    let address = |node: usize| cluster.status().json()["nodes"][node]["address"].as_str().unwrap().to_owned();
    assert_eq!(listening(0), format!("{}:6392 127.0.0.1:6390 127.0.0.1:6391", address(0)));
    assert_eq!(listening(2), format!("{}:6392", address(2)));
    for place in ["127.0.0.1/6390".to_owned(), "127.0.0.1/6391".to_owned(), format!("{}/6392", address(2))] {
        has(&site.get(0, &place, "/metrics", "/dev/null"), &["401 Unauthorized"]);
    }
    let seen = "runuser -u cleo -- grep -rsl -e hidden-from-al[l] -e $(cat /etc/inspan/monitoring/token) /etc/inspan /run/inspan-monitoring /var/lib/inspan* || true";
    assert_eq!(cluster.inside(0, seen), "");
    assert_eq!(cluster.inside(0, "journalctl -q | grep -c 'hidden-from-al[l]' || true"), "0");
    // A second operator, who lacks the address.
    let plan = cluster.user.command(&["plan", FILE]).env_remove("HOOK").output().unwrap();
    has(&String::from_utf8_lossy(&[plan.stdout, plan.stderr].concat()), &["Nothing to change", "the head keeps"]);
}

fn usage_agrees_with_sacct(site: &Site) {
    let cluster = &site.cluster;
    // One is over between two runs of the collector.
    cluster.on(0, "cd /tmp; runuser -u cleo -- srun -N2 --gres=gpu:2 sleep 3; runuser -u cleo -- srun -w node-0 --gres=gpu:2 sleep 70");
    let mut held = BTreeMap::<String, f64>::new();
    wait_until("both agree", || {
        held.clear();
        for line in cluster.on(0, "sacct -anXP -S now-1days -o User,ElapsedRaw,AllocTRES").lines() {
            let [user, seconds, tres] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let gpus = tres.split(',').find_map(|each| each.strip_prefix("gres/gpu=")).unwrap_or("0");
            *held.entry(user.to_owned()).or_default() += seconds.parse::<f64>().unwrap() * gpus.parse::<f64>().unwrap();
        }
        let usage = cluster.user.inspan(&["usage", &cluster.name, "--json"]).exits(0).json();
        let seconds = |user: &Value, key: &str| user[key].as_f64().unwrap() * 3600.0;
        let agrees = |user: &Value| (seconds(user, "held") - held[user["user"].as_str().unwrap()]).abs() < 0.1;
        let users = usage["users"].as_array().unwrap();
        eprintln!("{held:?} {users:?}");
        users.len() == 2
            && users.iter().all(agrees)
            && users
                .iter()
                .any(|user| user["user"] == "cleo" && seconds(user, "used") > 50.0 && seconds(user, "lost") > 0.0)
            && seconds(&usage["unheld"], "lost") > 100.0
    });
}

fn dcgms_exporter_is_preferred(site: &Site) {
    put(&site.cluster, "/shared/dcgm.py", include_str!("scripts/dcgm_exporter.py"));
    site.cluster.inside(0, "systemd-run -q -u dcgm python3 /shared/dcgm.py");
    site.reads("inspan_gpu_utilization_ratio{node='node-0', gpu='1'}", "0.37");
    site.reads("inspan_gpu_memory_total_bytes{node='node-0', gpu='1'} / 2^20", "81559");
    site.cluster.inside(0, "systemctl stop dcgm");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_base_and_ray_carry_it_too() {
    let site = Site::rent("carried", 2);
    let jobs = Jobs::on(&site.cluster);
    let actor = "python -c 'import ray, time; ray.get(ray.remote(num_gpus=2)(lambda: time.sleep(3000)).remote())'";
    for (stack, flags, holds) in [("none", "-w node-1", "sleep 3000"), ("ray", "", actor)] {
        site.up(&format!("stack: {stack}"));
        let holder = jobs.detach(&format!("{flags} --job-name holder -e INSPAN_STALL_SECONDS=20"), holds);
        let failed = jobs.detach("", "python3 -c '{}[\"token=0123456789abcdef\"]' 2>&1 || exit 3");
        site.reads(&format!("count(inspan_gpu_holder{{job_id='{holder}', job_name='holder', user='root'}})"), "2");
        site.is_told("JobFailed", &format!("job_id={failed}"), &["It ended with status 3"]);
        site.is_told("JobStalled", &format!("job_id={holder}"), &[]);
        jobs.cancel(&holder);
        site.is_over("JobStalled", &format!("job_id={holder}"));
        assert!(!json!(site.received("/hook")).to_string().contains("0123456789abcdef"));
    }
}
