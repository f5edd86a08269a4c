//! `check`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use inspan_core::health::drain::Drains;
use inspan_core::health::parse::nccl;
use inspan_core::health::{LogHints, Ports, Report, Settings, Verdict, judge_logs};
use inspan_core::hostlist;
use inspan_core::spec::MAX_NODES;
use inspan_engine::check::{self, Checked, Options};
use inspan_engine::{Definition, Error, Result};

use crate::inputs::Inputs;
use crate::logs::Logs;
use crate::output::{Format, tell};
use crate::terminal::Terminal;

/// Far more than nccl-tests prints with its debugging on.
const MAX_LOG_BYTES: u64 = 512 << 20;

#[derive(Args)]
pub struct Check {
    /// The cluster's name, or the path of its file. With --from-log, only its floors are used
    #[arg(required_unless_present_any = ["from_log", "local"])]
    name: Option<String>,
    /// Also multiply matrices on each GPU, load the links and run collectives, on the nodes that have no job
    #[arg(long, conflicts_with = "from_log")]
    deep: bool,
    /// After a deep check, keep the GPUs under load for this long, as in 30m or 2h, and check them again
    #[arg(long, value_name = "TIME", value_parser = inspan_core::duration::parse, conflicts_with = "from_log")]
    burn_in: Option<Duration>,
    /// Check this machine by itself, with no cluster. It changes nothing
    #[arg(long, conflicts_with_all = ["name", "from_log", "nodelist", "install_probe", "image", "drain"])]
    local: bool,
    /// Only these nodes, as in node-[0-3,7]
    #[arg(short = 'w', long, conflicts_with = "from_log")]
    nodelist: Option<String>,
    /// First install PyTorch, in an environment of its own, for the collectives
    #[arg(long, conflicts_with = "from_log")]
    install_probe: bool,
    /// On plain Kubernetes and k3s: run the probes in pods of this image, as a job would
    #[arg(long, conflicts_with = "from_log")]
    image: Option<String>,
    /// Take suspects out of service, and return those that an earlier --drain took out and that now pass
    #[arg(long, conflicts_with = "from_log")]
    drain: bool,
    /// The most nodes that --drain may have out at once [default: a tenth, at least 1]
    #[arg(long, value_name = "N", requires = "drain")]
    max_drain: Option<usize>,
    /// Judge saved output of nccl-tests, in a file or a folder; `-` is standard input
    #[arg(long, value_name = "PATH")]
    from_log: Option<PathBuf>,
    /// How many nodes that run should have had
    #[arg(long, value_name = "N", requires = "from_log")]
    nodes: Option<u32>,
    /// How many GPUs on each
    #[arg(long, value_name = "G", requires = "from_log")]
    gpus_per_node: Option<u32>,
    /// Their model, as in H100, for a log that does not say
    #[arg(long, value_name = "MODEL", requires = "from_log")]
    gpu: Option<String>,
    /// Each node's RDMA ports and the Gb/s of each, as in 4x200
    #[arg(long, value_name = "NxRATE", requires = "from_log")]
    ports: Option<Ports>,
    /// Also write the result, with its charts, as one HTML file
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

pub async fn run(flags: Check, format: Format) -> Result<u8> {
    let definition = flags.name.as_deref().map(Definition::find).transpose()?;
    let subject = match (&flags.from_log, &definition) {
        (None, Some(definition)) => definition.cluster.name.clone(),
        _ if flags.local => "this machine".to_owned(),
        _ => "nccl-tests".to_owned(),
    };
    let logs = Logs::find(flags.from_log.as_slice())?;
    if let Some(path) = &flags.report {
        let cluster = definition.as_ref().zip(flags.name.as_deref());
        let inputs = cluster.map(|(definition, name)| Inputs::of(definition, name.as_ref())).unwrap_or_default();
        inputs.and(logs.paths()).spare(path, "--report")?;
        check_writable(path)?;
    }
    let (deep, burn_in) = (flags.deep || flags.burn_in.is_some(), flags.burn_in);
    let checked = match (&flags.from_log, definition) {
        (None, Some(definition)) => {
            let nodelist = hostlist::expand(&flags.nodelist.unwrap_or_default(), MAX_NODES)?;
            let Check { install_probe, image, drain, max_drain: most_drained, .. } = flags;
            let options = Options { deep, burn_in, nodelist, install_probe, image, drain, most_drained };
            check::check(&definition, &options, &Terminal::new(true)).await?
        }
        _ if flags.local => {
            Checked { report: check::check_local(deep, burn_in, &Terminal::new(true)).await?, drains: None }
        }
        (_, definition) => {
            let Check { nodes, gpus_per_node, gpu, ports, .. } = flags;
            let hints = LogHints { nodes, gpus_per_node, gpu, ports };
            let settings = definition.map_or_else(Settings::default, |definition| definition.cluster.check);
            Checked { report: judge_saved(&logs, &hints, &settings)?, drains: None }
        }
    };
    format.advise(&checked, || {
        format!("{}{}", checked.report, checked.drains.as_ref().map(describe).unwrap_or_default())
    });
    if let Some(path) = &flags.report {
        let page = inspan_serve::report_page(&subject, &checked.report, &crate::subject::suggestions());
        std::fs::write(path, page).map_err(|error| unwritable(path, &error))?;
        tell(format_args!("Wrote {}", path.display()));
    }
    Ok(checked.report.verdict.exit_code())
}

/// Before the check, which may take minutes. An earlier report stays until there is a new one.
fn check_writable(path: &Path) -> Result<()> {
    let existed = path.symlink_metadata().is_ok();
    let opened = std::fs::File::options().create(true).append(true).open(path);
    opened
        .and_then(|_| if existed { Ok(()) } else { std::fs::remove_file(path) })
        .map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &std::io::Error) -> Error {
    Error::usage(format!("{} cannot be written: {error}", path.display()), "give --report a file in a folder of yours")
}

fn judge_saved(logs: &Logs, hints: &LogHints, settings: &Settings) -> Result<Report> {
    let mut parsed = Vec::new();
    let unread = logs.read(|source, text| {
        let mut bytes = Vec::new();
        if text.take(MAX_LOG_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_LOG_BYTES {
            return Err(std::io::Error::other("it holds more than the limit of 512 MiB"));
        }
        parsed.push((source.name, nccl::parse(&String::from_utf8_lossy(&bytes))));
        Ok(())
    });
    let report = judge_logs(&parsed, hints, settings);
    unread.excuse_if(report.verdict == Verdict::Fail)?;
    Ok(report)
}

fn describe(drains: &Drains) -> String {
    let lines = [
        ("Drained", hostlist::fold(drains.drained.keys())),
        ("Returned to service", hostlist::fold(&drains.returned)),
        ("Left in service because of --max-drain", hostlist::fold(&drains.spared)),
        ("Left in service because most nodes have that fault", hostlist::fold(&drains.shared)),
    ];
    lines.iter().filter(|(_, nodes)| !nodes.is_empty()).map(|(what, nodes)| format!("{what}: {nodes}\n")).collect()
}
