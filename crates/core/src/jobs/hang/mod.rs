//! Jobs that hang. The sampler and the judge are scripts, since a job's own watcher must run them with no operator there.

use crate::{Sections, printable};

/// Perl for each node. Its rows go to [`JUDGE`].
pub const SAMPLER: &str = concat!(include_str!("sample.pl"), include_str!("recorder.py"));
pub const JUDGE: &str = include_str!("judge.pl");
/// The variable by which a job's processes are known. It holds the name of the job's record.
pub const MARK: &str = "INSPAN_JOB";
/// In seconds, for the watcher.
pub const TIMEOUT_VARIABLE: &str = "INSPAN_STALL_TIMEOUT";
/// The seconds with no progress that make a stall.
const STALL_SECONDS: i64 = 600;
/// No collective of a healthy job takes this long.
const COLLECTIVE_SECONDS: i64 = 60;

/// Bash that calls the function in its arguments: `look`, or `watch`.
pub fn script() -> String {
    let programs = [("sampler", SAMPLER), ("judge", JUDGE), ("ray_sampler", include_str!("sample_ray.py"))];
    let printers = programs.map(|(name, text)| format!("print_{name}() {{\n    cat <<'PROGRAM'\n{text}PROGRAM\n}}\n"));
    let functions = [include_str!("look.sh"), include_str!("watch.sh"), super::RAY_HTTP, super::RAY_NODES];
    format!("{}{}\"$@\"\n", functions.concat(), printers.concat())
}

/// The settings of PyTorch's flight recorder for the job `token`, less what `is_set` by the user.
pub fn variables(token: &str, is_set: impl Fn(&str) -> bool) -> Vec<(&'static str, String)> {
    // PyTorch renamed two of them, and a user's value under either name must count.
    let settings: [(&[&str], String); 4] = [
        (&["TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE"], "2000".to_owned()),
        (&["TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE"], format!("/tmp/inspan-{token}-trace-")),
        (&["TORCH_NCCL_DUMP_ON_TIMEOUT"], "1".to_owned()),
        // PyTorch ends if it cannot make the pipe, and NCCL needs this folder anyway.
        (&["TORCH_NCCL_DEBUG_INFO_PIPE_FILE"], format!("/dev/shm/inspan-{token}-rank-")),
    ];
    let free = settings.into_iter().filter(|(names, _)| !names.iter().any(|name| is_set(name)));
    let all = free.flat_map(|(names, value)| names.iter().map(move |name| (*name, value.clone())));
    // With this name set, every rank would print that it is deprecated.
    all.filter(|(name, _)| *name != "TORCH_NCCL_TRACE_BUFFER_SIZE").collect()
}

/// What the judge made of a running job.
#[derive(Debug, Clone)]
pub struct Snapshot {
    said: Sections,
    /// The seconds since it last printed, if known. Negative if it did so while it was looked at.
    quiet: Option<i64>,
}

impl Snapshot {
    /// From the output of `look`.
    pub fn parse(text: &str) -> Self {
        let said = Sections::parse(text);
        Self { quiet: said.value("log", "quiet").and_then(|seconds| seconds.parse().ok()), said }
    }

    /// Where the judge's output comes without that of `look`.
    pub fn quiet_for(self, quiet: Option<i64>) -> Self {
        Self { quiet, ..self }
    }

    fn verdict(&self, key: &str) -> &str {
        self.said.value("verdict", key).unwrap_or_default()
    }

    /// The less its stacks point at a hang, the longer it must have been quiet.
    pub fn hangs(&self) -> bool {
        match (self.verdict("state"), self.quiet) {
            ("stopped", _) => true,
            ("divided", quiet) => quiet.is_none_or(|seconds| seconds >= 0),
            ("waiting", Some(seconds)) => seconds >= COLLECTIVE_SECONDS,
            ("idle", Some(seconds)) => seconds >= STALL_SECONDS,
            _ => false,
        }
    }

    /// A rank that is only slow looks the same for a while.
    pub fn is_certain(&self) -> bool {
        self.verdict("state") == "stopped" || !self.nodes().is_empty() && self.quiet >= Some(STALL_SECONDS)
    }

    /// Why there is no verdict, if there is none.
    pub fn doubt(&self) -> Option<String> {
        let why = self.said.lines("notes").find(|note| note.ends_with("did not answer."));
        matches!(self.verdict("state"), "unknown" | "").then(|| printable(why.as_deref().unwrap_or(self.summary())))
    }

    /// Which ranks are where, the odd ones first.
    pub fn summary(&self) -> &str {
        self.verdict("summary")
    }

    /// Of the odd ranks.
    pub fn nodes(&self) -> Vec<String> {
        self.verdict("nodes").split_whitespace().map(printable).collect()
    }

    /// The silence, what PyTorch and NCCL say, and the start of the first few stacks.
    pub fn details(&self) -> Vec<String> {
        const STACKS: usize = 4;
        const FRAMES: usize = 8;
        let quiet =
            self.quiet.filter(|seconds| *seconds > 0).map(|seconds| format!("It last printed {seconds} s ago."));
        let lines: Vec<&str> = self.said.text("stacks").lines().collect();
        let stacks = lines.chunk_by(|_, next| next.starts_with(' ')).take(STACKS);
        let stacks = stacks.flat_map(|stack| stack.iter().take(1 + FRAMES)).map(|line| (*line).to_owned());
        quiet.into_iter().chain(self.said.lines("notes")).chain(stacks).map(|line| printable(&line)).collect()
    }
}
