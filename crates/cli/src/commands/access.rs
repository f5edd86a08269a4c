//! `ssh`, `exec`, `cp`, `sync`, `ssh-config` and `tunnel`.

use std::io::IsTerminal;

use indicatif::HumanBytes;
use inspan_core::{counted, group, hostlist, quote, spec, without_controls};
use inspan_engine::access::{Access, Moved, Ran, Tool, Transfer, Way};
use inspan_engine::tunnel::Tunnel;
use inspan_engine::{Definition, Error, Result};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::PROBLEM;
use crate::arguments::{self, Paths};
use crate::output::{Format, tell};
use crate::terminal::Terminal;

async fn access(name: &str) -> Result<Box<dyn Access>> {
    Definition::find(name)?.backend().access().await
}

pub async fn ssh(name: &str, node: Option<&str>, volume: bool, words: &[String]) -> Result<u8> {
    let terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let access = if volume { Definition::find(name)?.backend().volume().await? } else { access(name).await? };
    access.ssh(node, words, terminal).await
}

pub async fn exec(name: &str, nodelist: Option<&str>, words: &[String], format: Format) -> Result<u8> {
    let results = access(name).await?.exec(nodelist, words).await?;
    format.show(&json!({ "results": results }), || fold(&results));
    Ok(if results.iter().all(|ran| ran.exit_code == 0) { 0 } else { PROBLEM })
}

fn fold(results: &[Ran]) -> String {
    let is_alike = |a: &&Ran, b: &&Ran| (a.exit_code, &a.stdout, &a.stderr) == (b.exit_code, &b.stdout, &b.stderr);
    let describe = |group: Vec<&Ran>| {
        let (ran, nodes) = (group[0], group.iter().map(|ran| &ran.node));
        let status = if ran.exit_code == 0 { String::new() } else { format!(" (exit status {})", ran.exit_code) };
        let lines: String =
            ran.stdout.lines().chain(ran.stderr.lines()).map(|line| without_controls(line) + "\n").collect();
        format!("--- {}{status}\n{lines}", hostlist::fold(nodes))
    };
    group::alike(results, is_alike).into_iter().map(describe).collect()
}

pub async fn copy(paths: &Paths) -> Result<u8> {
    transfer(paths, Tool::Copy).await.map(|_| 0)
}

pub async fn sync(paths: &Paths, excluded: &[String], format: Format) -> Result<u8> {
    let moved = transfer(paths, Tool::Sync { excluded }).await?;
    format.show(&moved, || match moved.files {
        0 => "Already up to date\n".to_owned(),
        files => format!("Updated {} ({})\n", counted(files, "file"), HumanBytes(moved.bytes)),
    });
    Ok(0)
}

async fn transfer(Paths { source, destination, node }: &Paths, tool: Tool<'_>) -> Result<Moved> {
    let (way, (cluster, remote), local) = match (on_cluster(source), on_cluster(destination)) {
        (None, Some(there)) => (Way::Up, there, source),
        (Some(there), None) => (Way::Down, there, destination),
        _ => {
            let fix = "write one as NAME:PATH; a local name that has a colon needs ./ before it";
            return Err(Error::usage("exactly one of the two paths must be on a cluster", fix));
        }
    };
    let (definition, reporter) = (&Definition::find(cluster)?, &Terminal::new(false));
    let transfer = Transfer { definition, cluster, way, local, remote, tool, reporter };
    definition.backend().access_for_copies().await?.transfer(node.as_deref(), &transfer).await
}

fn on_cluster(path: &str) -> Option<(&str, &str)> {
    let is_file = |name: &str| name.ends_with(".yaml") || name.ends_with(".yml");
    path.split_once(':').filter(|(name, _)| spec::check_name(name).is_ok() || is_file(name))
}

pub async fn ssh_config(name: &str, format: Format) -> Result<u8> {
    let config = access(name).await?.ssh_config().await?;
    format.show(&json!({ "config": config }), || config.clone());
    Ok(0)
}

pub async fn tunnel(options: &arguments::Tunnel, format: Format) -> Result<u8> {
    let (name, terminal) = (&options.cluster.name, Terminal::plain());
    let definition = Definition::find(name)?;
    let tunnel = match options.job.as_ref().zip(options.port) {
        Some((job, port)) => {
            Tunnel::open(definition.job_destination(name, job, port).await?, options.local_port).await?
        }
        None => Tunnel::open(definition.destination(options.to).await?, options.port).await?,
    };
    let introduction = &tunnel.introduction;
    let (url, example) = (&introduction.url, introduction.example);
    let export = |(name, value): (&&str, &String)| format!("export {name}={}\n", quote(value));
    // Ahead of the words that say so, Ctrl-C already ends it well.
    let mut interrupt = signal(SignalKind::interrupt()).ok();
    format.show(introduction, || match options.job {
        Some(_) => format!("{url}\n"),
        None => introduction.env.iter().map(export).collect(),
    });
    let advice = if example.is_empty() { "" } else { " With those variables set, try:\n  " };
    tell(format_args!("{url} leads to the cluster until Ctrl-C.{advice}{example}"));
    introduction.note.iter().for_each(tell);
    tokio::select! {
        why = tunnel.serve(&terminal) => tell(format_args!("The tunnel is closed: {why}")),
        Some(()) = async { interrupt.as_mut()?.recv().await } => {}
    }
    Ok(0)
}
