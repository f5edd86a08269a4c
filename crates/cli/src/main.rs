//! The `inspan` program: arguments in, text or JSON out. Data goes to stdout and progress to stderr.

mod arguments;
mod commands;
mod inputs;
mod logs;
mod output;
mod subject;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use inspan_core::Kind;
use inspan_engine::{Error, Result};
use serde_json::json;

use crate::arguments::{Arguments, Command, Image};
use crate::commands::{access, file, jobs, kubernetes, lifecycle, sandbox};
use crate::output::Format;

/// The cluster shows a problem.
const PROBLEM: u8 = 1;
/// Bad usage or a bad file.
const USAGE: u8 = 2;
/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

#[tokio::main]
async fn main() -> ExitCode {
    let matches = Arguments::command().get_matches();
    let Arguments { command, json, verbose } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    subject::remember(&matches);
    output::trace(verbose);
    let format = if json { Format::Json } else { Format::Text };
    let error = match run(command, format).await {
        Ok(code) => return ExitCode::from(code),
        Err(error) => error,
    };
    output::tell(&error);
    let errors = if let Error::File(error) = &error { json!([error]) } else { json!(error.problems()) };
    format.show(&json!({ "errors": errors }), String::new);
    ExitCode::from(if error.is(Kind::Usage) { USAGE } else { PROBLEM })
}

async fn run(command: Command, format: Format) -> Result<u8> {
    match command {
        Command::Init(options) => file::init(&options, format),
        Command::Validate { file } => file::validate(&file, format),
        Command::Schema => file::schema(),
        Command::Completions { shell } => file::completions(shell),
        Command::Man { output } => file::man(output.as_deref()),
        Command::Plan { file, skip_unreachable } => lifecycle::plan(&file, skip_unreachable, format).await,
        Command::Render { file, output } => file::render(&file, &output, format),
        Command::Up { file, bundle, consent } => lifecycle::up(&file, bundle, &consent, format).await,
        Command::Bundle { file, output, os, arch } => {
            lifecycle::bundle(&file, &output, os, arch.as_deref(), format).await
        }
        Command::List { all } => lifecycle::list(all, format),
        Command::Status { cluster, watch: true } => commands::watch::run(&cluster.name, format).await,
        Command::Status { cluster, watch: false } => lifecycle::status(&cluster.name, format).await,
        Command::Usage(options) => commands::usage::run(options, format).await,
        Command::Down { cluster, consent } => lifecycle::down(&cluster.name, &consent, format).await,
        Command::Ssh { cluster, node, volume, words } => {
            access::ssh(&cluster.name, node.as_deref(), volume, &words).await
        }
        Command::Exec { cluster, nodelist, words } => {
            access::exec(&cluster.name, nodelist.as_deref(), &words, format).await
        }
        Command::Cp(paths) => access::copy(&paths).await,
        Command::Sync { paths, exclude } => access::sync(&paths, &exclude, format).await,
        Command::SshConfig { cluster } => access::ssh_config(&cluster.name, format).await,
        Command::Tunnel(options) => access::tunnel(&options, format).await,
        Command::Kubeconfig { cluster, output } => {
            kubernetes::kubeconfig(&cluster.name, output.as_deref(), format).await
        }
        Command::Image(Image::Build { file, push, builder }) => {
            kubernetes::build(&file, builder.as_deref(), push, format).await
        }
        Command::PodExec { address, line } => inspan_engine::kubernetes::relay(&address, &line).await,
        Command::RsyncShell { words } => inspan_engine::access::rsync_shell(&words).await,
        Command::Job(command) => jobs::dispatch(command, format).await,
        Command::Check(options) => commands::check::run(options, format).await,
        Command::Maintenance(command) => commands::maintenance::dispatch(command, format).await,
        Command::Diagnose(options) => commands::diagnose::run(options, format).await,
        Command::Report { name, output } => commands::report::run(&name, &output, format).await,
        Command::Serve(options) => commands::serve::run(options, format).await,
        Command::Sandbox(command) => sandbox::run(command, format).await,
    }
}
