//! A job's output: its pods' own logs and, for the pods that Kubernetes has deleted, what the job's keeper printed.
//!
//! The keeper is a small Job of its own, which the job owns. Its pod also has the job's watcher.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::JobSpec;
use crate::jobs::hang;
use crate::objects::{Object, Pod, Reference, literal};

/// The label with a job's id, on its keeper.
pub const KEEPS: &str = "inspan/output-of";
/// The variable with which a job's pods prove themselves to its keeper.
pub const KEY: &str = "INSPAN_KEEPER_KEY";
const PORT: u16 = 7000;
const WATCHER_PORT: u16 = 7001;
/// The kubelet serves only the last 10 MiB of the keeper's own log.
const KEPT_BYTES: u32 = 8 << 20;

impl JobSpec<'_> {
    fn kept_bytes(&self) -> String {
        (KEPT_BYTES / self.nodes.max(1)).max(17 << 10).to_string()
    }

    pub(super) fn copying_fields(&self) -> Value {
        let env = json!([
            { "name": "INSPAN_KEEPER", "value": format!("{}-output:{PORT}", self.id) },
            { "name": "INSPAN_WATCHER_ADDRESS", "value": format!("{}-output:{WATCHER_PORT}", self.id) },
            { "name": "INSPAN_NODE_NAME", "valueFrom": { "fieldRef": { "fieldPath": "spec.nodeName" } } },
            { "name": "INSPAN_KEPT_BYTES", "value": self.kept_bytes() },
            { "name": "INSPAN_POD", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } },
        ]);
        json!({ "container": { "env": self.keeper_image.map(|_| env) } })
    }

    /// Its Service and its Job.
    pub fn keeper(&self) -> Vec<Value> {
        let Some(image) = self.keeper_image else { return Vec::new() };
        let (labels, settings) = (json!({ KEEPS: self.id }), self.settings);
        let (count, script) = (self.nodes.to_string(), hang::script());
        let watcher = [include_str!("watch-pods.pl"), &WATCHER_PORT.to_string(), &count, &script].map(literal);
        let keeper = [include_str!("keep-output.pl"), &PORT.to_string(), &count, &self.kept_bytes()].map(literal);
        let start = ["sh", "-c", include_str!("start-keeper.sh"), "inspan"].map(literal);
        let from_job = |name| json!({ "name": name, "valueFrom": { "secretKeyRef": { "name": self.id, "key": name, "optional": true } } });
        // Kueue may put it in the namespace's default queue, which admits what asks for nothing.
        let resources =
            json!({ "requests": { "cpu": "1m", "memory": "16Mi" }, "limits": { "cpu": "1", "memory": "256Mi" } });
        let pod = Pod::placed(self.cluster, settings, &settings.management).with(json!({
            "metadata": { "labels": labels, "annotations": { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" } },
            "spec": {
                "tolerations": crate::kubernetes::pod::worker_pool(settings).tolerations,
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "securityContext": { "runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": { "type": "RuntimeDefault" } },
            },
            "container": {
                "name": "keeper",
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "command": ([start, watcher, keeper].concat()),
                "env": [
                    { "name": KEY, "valueFrom": { "secretKeyRef": { "name": self.id, "key": KEY } } },
                    from_job(hang::TIMEOUT_VARIABLE),
                    from_job("INSPAN_STALL_SECONDS"),
                    // An image made for GPUs would be given all of a node's.
                    { "name": "NVIDIA_VISIBLE_DEVICES", "value": "void" },
                ],
                "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
                "resources": self.queue.is_none().then_some(resources),
            },
        }));
        let job =
            json!({ "metadata": { "labels": labels }, "spec": { "backoffLimit": 0, "template": pod.template() } });
        let reference = Reference::new("batch/v1", "Job", &settings.namespace, &format!("{}-output", self.id));
        let service = json!({ "spec": { "clusterIP": "None", "publishNotReadyAddresses": true, "selector": labels } });
        vec![self.part("v1", "Service", "-output", service).body, Object::new(&reference, job).body]
    }
}

/// How far a job's output has been given out.
#[derive(Debug, Clone, Default)]
pub struct Reader {
    /// By pod.
    cursors: BTreeMap<String, Cursor>,
    /// By pod: the number, the second and the text of each line that the keeper has printed.
    kept: BTreeMap<String, Vec<(usize, i64, String)>>,
    /// The pods whose output has ended with their kept lines.
    finished: BTreeSet<String>,
    /// Each with its time.
    new: Vec<(String, String)>,
}

impl Reader {
    /// From when to ask for a pod's log.
    pub fn since(&self, pod: &str) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_second(self.cursors.get(pod)?.second()?).ok()
    }

    pub fn has_kept(&self, pod: &str) -> bool {
        self.kept.contains_key(pod)
    }

    /// `log` has timestamps. A line with no end waits, unless `is_whole`.
    pub fn read(&mut self, pod: &str, log: &str, is_whole: bool) {
        if self.finished.contains(pod) {
            return;
        }
        let lines = self.cursors.entry(pod.to_owned()).or_default().advance(log, is_whole);
        self.new.extend(lines.into_iter().map(|(time, line)| (time.to_owned(), line.to_owned())));
    }

    pub fn read_keeper(&mut self, keeper: &str, log: &str) {
        for (_, line) in self.cursors.entry(keeper.to_owned()).or_default().advance(log, false) {
            let [pod, number, second, text] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { continue };
            if let (Ok(number), Ok(second)) = (number.parse(), second.parse()) {
                self.kept.entry(pod.to_owned()).or_default().push((number, second, text.to_owned()));
            }
        }
    }

    /// All that is new, by its times. A pod's kept lines count only once its own log has gone.
    pub fn take(&mut self, has_own_log: impl Fn(&str) -> bool) -> Vec<u8> {
        for (pod, lines) in self.kept.extract_if(.., |pod, _| !has_own_log(pod)) {
            self.finished.insert(pod.clone());
            let cursor = self.cursors.entry(pod.clone()).or_default();
            // Where the kubelet had dropped the start of a log, only the times tell what was read.
            let (given, from) = (cursor.given, cursor.second().unwrap_or_default() - 1);
            let time = |second| format!("{:.9}", jiff::Timestamp::from_second(second).unwrap_or_default());
            if let Some((first, second, _)) = lines.first().filter(|(first, ..)| given == 0 && *first > 1) {
                self.new
                    .push((time(*second), format!("inspan: the first {} lines of {pod} were not kept.\n", first - 1)));
            }
            let unread = lines.into_iter().filter(|(number, second, _)| *number > given && *second >= from);
            self.new.extend(unread.map(|(_, second, text)| (time(second), text)));
        }
        self.new.sort_by(|one, other| one.0.cmp(&other.0));
        // `copy-output.pl` ends a progress bar so, to get it through.
        self.new.drain(..).flat_map(|(_, line)| line.replace("\x1f\n", "").into_bytes()).collect()
    }
}

/// How far one pod's log has been read. Kubernetes resumes a log by the second, so lines come twice.
#[derive(Debug, Clone, Default)]
struct Cursor {
    /// The time of the last line, to the nanosecond.
    time: String,
    /// How many lines had that very time.
    lines: usize,
    given: usize,
}

impl Cursor {
    fn second(&self) -> Option<i64> {
        self.time.parse().ok().map(jiff::Timestamp::as_second)
    }

    /// The new lines, each with its time.
    fn advance<'a>(&mut self, log: &'a str, is_whole: bool) -> Vec<(&'a str, &'a str)> {
        let lines = log.split_inclusive('\n').filter(|line| is_whole || line.ends_with('\n'));
        let (mut new, mut repeats) = (Vec::new(), self.lines);
        for (time, line) in lines.filter_map(|line| line.split_once(' ')) {
            if time == self.time && repeats > 0 {
                repeats -= 1;
            } else if time >= self.time.as_str() && time.starts_with(|c: char| c.is_ascii_digit()) {
                (self.lines, repeats) = (if time == self.time { self.lines + 1 } else { 1 }, 0);
                time.clone_into(&mut self.time);
                new.push((time, line));
            }
        }
        self.given += new.len();
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is its tenth of a second, and its text.
    fn log(lines: &str) -> String {
        lines
            .split_inclusive('\n')
            .map(|line| format!("1970-01-01T00:00:10.{}00000000Z{}", &line[..1], &line[1..]))
            .collect()
    }

    #[test]
    fn a_log_that_is_read_again_gives_each_line_once() {
        let mut reader = Reader::default();
        let mut read = |lines, is_whole| {
            reader.read("a", &log(lines), is_whole);
            String::from_utf8(reader.take(|_| true)).unwrap()
        };
        assert_eq!(read("1 a\n2 b\n2 c", false), "a\nb\n");
        assert_eq!(read("1 a\n2 b\n2 c\n3 d", true), "c\nd");
        assert_eq!(read("2 b\n2 c\n3 d", true), "");
    }

    #[test]
    fn kept_lines_go_on_where_a_deleted_pod_was_last_read() {
        let mut reader = Reader::default();
        reader.read("a", &log("1 one\n"), false);
        reader.read_keeper("keeper", &log("5 a 1 10 one\n5 a 2 10 two\n5 b 8 9 late\n"));
        assert_eq!(reader.take(|_| true), b"one\n");
        let rest = String::from_utf8(reader.take(|_| false)).unwrap();
        assert_eq!(rest, "inspan: the first 7 lines of b were not kept.\nlate\ntwo\n");
        reader.read("a", &log("1 one\n2 two\n"), true);
        assert_eq!(reader.take(|_| false), b"");
    }
}
