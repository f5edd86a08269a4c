//! The image of a sandbox machine: a distribution's base, pulled or else built, with systemd and sshd and little more.

use std::path::Path;
use std::time::Duration;

use inspan_core::spec::Os;
use inspan_core::{Choice, Code, Problem, digest};
use tokio::process::Command;

use super::podman::{Host, podman};
use crate::error::at;
use crate::{Reporter, local};

const PACKAGES: &str = "systemd systemd-sysv dbus openssh-server iproute2 procps netcat-openbsd sudo ca-certificates";
const CONTEXT: [(&str, &str); 8] = [
    ("Containerfile", include_str!("image/Containerfile")),
    ("prepare.sh", include_str!("image/prepare.sh")),
    ("init.sh", include_str!("image/init.sh")),
    ("boot.sh", include_str!("image/boot.sh")),
    ("admit.sh", include_str!("image/admit.sh")),
    ("nvidia-smi.sh", include_str!("image/nvidia-smi.sh")),
    ("matmul.sh", include_str!("image/matmul.sh")),
    ("sandbox-boot.service", include_str!("image/sandbox-boot.service")),
];
const PULL_LIMIT: Duration = Duration::from_secs(300);

/// The name of the image, which is made if this machine lacks it.
pub async fn ensure(os: Os, host: &Host, reporter: &dyn Reporter) -> Result<String, Problem> {
    let recipe = digest::of(CONTEXT.iter().map(|(_, text)| *text).chain([PACKAGES]).collect::<String>());
    let image = format!("localhost/inspan-node:{}-{}", os.word(), &recipe[..12]);
    if exists(&image).await {
        return Ok(image);
    }
    reporter.stage(format!("Making the {} image, which takes a minute or two the first time", os.word()));
    let cache = local::cache()?;
    let _lock = local::lock(&cache.join(format!("image-{}.lock", os.word())), Duration::MAX).await?;
    if exists(&image).await {
        return Ok(image);
    }
    let context = tempfile::tempdir_in(&cache).map_err(at(&cache))?;
    let base = base(os, context.path(), reporter).await?;
    for (name, text) in CONTEXT {
        let path = context.path().join(name);
        std::fs::write(&path, text).map_err(at(&path))?;
    }
    let mut args: Vec<String> = ["build", "--quiet", "--network=host", "--layers=false"].map(Into::into).into();
    args.extend(host.flags());
    args.extend([format!("--build-arg=BASE={base}"), format!("--build-arg=PACKAGES={PACKAGES}")]);
    args.extend([format!("--tag={image}"), context.path().display().to_string()]);
    podman(args).await.map(|_| image)
}

async fn exists(image: &str) -> bool {
    podman(["image", "exists", image]).await.is_ok()
}

async fn base(os: Os, scratch: &Path, reporter: &dyn Reporter) -> Result<String, Problem> {
    let (published, suite, components) = match os {
        Os::Debian12 => ("debian:12", "bookworm", "main"),
        Os::Debian13 => ("debian:13", "trixie", "main"),
        Os::Ubuntu2204 => ("ubuntu:22.04", "jammy", "main,universe"),
        Os::Ubuntu2404 => ("ubuntu:24.04", "noble", "main,universe"),
    };
    let (published, built) = (format!("docker.io/library/{published}"), format!("localhost/inspan-base:{}", os.word()));
    for image in [&published, &built] {
        if exists(image).await {
            return Ok(image.clone());
        }
    }
    let why = match tokio::time::timeout(PULL_LIMIT, podman(["pull", "--quiet", &published])).await {
        Ok(Ok(_)) => return Ok(published),
        Ok(Err(problem)) => problem.cause,
        Err(_) => "it took too long".to_owned(),
    };
    reporter.stage(format!("{published} cannot be pulled, so it is built with mmdebstrap"));
    let archive = scratch.join("base.tar");
    let mut command = Command::new("mmdebstrap");
    command.args(["--variant=apt", &format!("--components={components}"), &format!("--include={PACKAGES}"), suite]);
    let fix = "install that distribution's archive keyring, and check that this machine reaches its packages";
    inspan_process::output(command.arg(&archive), fix).await.map_err(|problem| {
        let cause = format!("there is no image: {published} cannot be pulled ({why}), and {}", problem.cause);
        Problem::new(Code::CommandFailed, cause, problem.fix)
    })?;
    podman(["import".as_ref(), "--quiet".as_ref(), archive.as_os_str(), built.as_ref()]).await?;
    std::fs::remove_file(&archive).map_err(at(&archive))?;
    Ok(built)
}
