//! `image build`: the Dockerfiles that `render` writes, built by Podman or Docker.

use std::process::Stdio;

use inspan_core::kubernetes::images::{self, Recipe};
use inspan_core::{Code, Problem};
use tokio::process::Command;

use crate::error::at;
use crate::{Definition, Error, Reporter, Result, local};

const BUILDERS: [&str; 2] = ["podman", "docker"];

/// Returns the images' names. Without a `builder`, the first that this machine has is used.
pub async fn build(
    definition: &Definition,
    builder: Option<&str>,
    push: bool,
    reporter: &dyn Reporter,
) -> Result<Vec<String>> {
    let cluster = &definition.cluster;
    let recipes = if cluster.target.is_kubernetes() { images::recipes(cluster)? } else { Vec::new() };
    let named: Vec<(&str, &Recipe)> =
        recipes.iter().filter_map(|recipe| Some((recipe.image.as_deref()?, recipe))).collect();
    if named.is_empty() {
        let fix = "for Ray or Slurm on Kubernetes, set `ray.image` or `slinky.image` to a name in your registry";
        return Err(Error::usage("the file names no image to build", fix));
    }
    if let Some((image, _)) = named.iter().find(|(image, _)| image.contains('@')) {
        return Err(Error::usage(format!("{image} has a digest, which only a finished image can"), "give it a tag"));
    }
    let builder = builder.map_or_else(installed, Ok)?;
    let architecture = cluster.target.architecture();
    // Empty, since nothing is copied in, and the cluster file's folder may hold secrets.
    let context = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
    for (image, recipe) in &named {
        local::write_whole(&context.path().join("Dockerfile"), recipe.dockerfile.as_bytes())?;
        reporter.stage(format!("Building {image} with {builder}"));
        let mut command = Command::new(builder);
        command.args(["build", "--tag", image]);
        // For the nodes and not for this machine, which may be a Mac.
        let kind = images::architecture(image).or(architecture.filter(|_| recipe.role != "login")).unwrap_or("amd64");
        command.arg(format!("--platform=linux/{kind}")).arg(context.path());
        run(&mut command, "its output is above; `inspan render -o DIR` writes the Dockerfile").await?;
        if push {
            reporter.stage(format!("Pushing {image}"));
            let fix = format!("log in with `{builder} login`, and check the name");
            run(Command::new(builder).args(["push", image]), &fix).await?;
        }
    }
    Ok(named.into_iter().map(|(image, _)| image.to_owned()).collect())
}

fn installed<'a>() -> Result<&'a str, Problem> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found =
        BUILDERS.into_iter().find(|name| std::env::split_paths(&path).any(|folder| folder.join(name).is_file()));
    found.ok_or_else(|| {
        let cause = "neither Podman nor Docker is installed on this machine";
        Problem::new(Code::MissingProgram, cause, "install one of them")
    })
}

/// A build takes long, so its own progress goes to the user's standard error.
async fn run(command: &mut Command, fix: &str) -> Result<(), Problem> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let verb = command.as_std().get_args().next().unwrap_or_default().to_string_lossy().into_owned();
    let process = inspan_process::spawn(command.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true))?;
    if process.wait().await?.status.success() {
        return Ok(());
    }
    Err(Problem::new(Code::CommandFailed, format!("{program} {verb} failed"), fix))
}
