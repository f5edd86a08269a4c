//! One build of an environment: what the cluster is sent, its way out, and what uv says meanwhile.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::proxy::matcher::Matcher;
use inspan_core::jobs::python::{UV_VERSION, answer};
use inspan_core::spec::ray::PYPI;
use inspan_core::{Code, Problem, Sections, printable, tail};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::forward::Forward;
use super::proxy::{self, Proxy};
use super::source::Source;
use super::{SCRIPT, variables_line};
use crate::error::at;
use crate::jobs::job_store::JobStore;
use crate::packages::{self, Cache};
use crate::transport::Failure;
use crate::{Error, Reporter, Result, local};

/// The status with which `build.sh` says that uv refused.
const REFUSED: i32 = 3;
/// A pod takes only short arguments.
const READ_SCRIPT: &str = "IFS= read -r -d '' script && eval \"$script\"";

pub struct Build<'a> {
    pub store: &'a JobStore,
    /// The arguments of `identify`.
    pub runtime: [&'a str; 2],
    /// What `look` printed.
    pub found: &'a Sections,
    pub reporter: &'a dyn Reporter,
}

impl Build<'_> {
    pub async fn run(&self, mut source: Source) -> Result<()> {
        let uv = if self.found.flag("environment", "has_uv") { None } else { Some(self.fetch_uv(&source).await?) };
        let unreachable: Vec<String> = self.found.lines("unreachable").collect();
        let forward = if unreachable.is_empty() { Ok(None) } else { Forward::open(&self.store.transport).await };
        let forward = match forward {
            Ok(Some(forward)) => forward,
            Ok(None) => return self.send(&source, pack(&source, uv, "")?).await,
            // A mirror of the site's own may do.
            Err(problem) => {
                let built = self.send(&source, pack(&source, uv, "")?).await;
                if built.as_ref().is_err_and(|error| error.is(inspan_core::Kind::Transient)) {
                    let why = tail(&problem.cause, 1);
                    self.reporter.warn(format!(
                        "nothing can come through this machine without sshd's AllowTcpForwarding: {why}"
                    ));
                }
                return built;
            }
        };
        let password = local::random_hex(16)?;
        let is_cut_off = |host: &str| unreachable.iter().any(|server| server.split('/').next() == Some(host));
        let direct: Vec<&str> =
            source.servers.iter().map(|(host, _)| &**host).filter(|host| !is_cut_off(host)).collect();
        source.variables.set("INSPAN_DIRECT", direct.join(","));
        source.variables.set("INSPAN_RELAY", format!("http://{}:{password}@127.0.0.1:{}", proxy::USER, forward.port));
        source.hide(&password);
        let proxy = Proxy::new(&password, &source.servers, Matcher::from_env(), self.reporter);
        let built = tokio::select! {
            built = async { self.send(&source, pack(&source, uv, &trusted_certificates())?).await } => built,
            () = proxy.serve(&forward.listener) => {
                Err(Error::new(Code::LocalFailure, "this machine takes no more connections", "raise `ulimit -n`"))
            }
        };
        forward.close().await;
        built
    }

    /// Its checksum is known, so any index will do.
    async fn fetch_uv(&self, source: &Source) -> Result<PathBuf> {
        let (cache, arch) = (Cache::new(), self.found.value("environment", "arch").unwrap_or_default());
        let own = ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].into_iter().filter_map(|name| source.variables.get(name));
        let mut why = String::new();
        for index in own.chain([PYPI]) {
            match packages::packed_uv(&cache, index.trim_end_matches('/'), arch).await {
                Ok(file) => return Ok(file),
                Err(failure) => why = source.masked(&failure),
            }
        }
        let fix = "set UV_DEFAULT_INDEX to an index that this machine reaches, and that has uv";
        Err(Error::new(Code::Unreachable, format!("uv cannot be fetched for the cluster: {why}"), fix))
    }

    async fn send(&self, source: &Source, (archive, size): (File, u64)) -> Result<()> {
        let name = self.found.value("environment", "name").unwrap_or_default();
        let (size, start) = (size.to_string(), source.start.to_string_lossy());
        let start_of_words = ["bash", "-c", READ_SCRIPT, "inspan", &self.store.folder.path, "build"];
        let words = [&start_of_words[..], &self.runtime, &[name, UV_VERSION, &size, &start, &source.entry]].concat();
        let mut command = self.store.transport.open().await?.as_user(&words, false);
        let (mut process, mut input, mut greeting) = inspan_process::pipe(&mut command)?;
        let output = process.child.stderr.take();

        let opening = format!("{SCRIPT}\0{}", variables_line(&source.variables));
        let mut sent = opening.as_bytes().chain(tokio::fs::File::from_std(archive));
        let mut said = Vec::new();
        let listen = async {
            let Some(mut lines) = output.map(|output| BufReader::new(output).split(b'\n')) else { return };
            while let Ok(Some(line)) = lines.next_segment().await {
                let line = source.masked(&String::from_utf8_lossy(&line));
                if answer::is_progress(&line) {
                    self.reporter.stage(format!("  {}", printable(line.trim())));
                }
                said.push(line);
            }
        };
        // A script that stops reading says why. Its input stays open, since the end of that ends the build.
        let mut nowhere = tokio::io::sink();
        let _ =
            tokio::join!(tokio::io::copy(&mut sent, &mut input), tokio::io::copy(&mut greeting, &mut nowhere), listen);
        let last = tail(&said.join("\n"), 6);
        match process.wait().await?.status.code() {
            Some(0) => Ok(()),
            Some(REFUSED) => {
                let ray = self.found.value("environment", "ray").filter(|ray| !ray.is_empty());
                Err(answer::refusal(&source.label, &said, ray).into())
            }
            Some(1..128) => Err(Failure::Refused(last).explain("build the environment")),
            _ => {
                let cause = format!("the build of the environment was cut off\n{last}");
                Err(Problem::new(Code::Unreachable, cause.trim_end(), "run the command again").into())
            }
        }
    }
}

/// The archive has no name here, since it may hold credentials. Returns its size too.
fn pack(source: &Source, uv: Option<PathBuf>, certificates: &str) -> Result<(File, u64)> {
    let scratch = std::env::temp_dir();
    let mut archive = tar::Builder::new(tempfile::tempfile().map_err(at(&scratch))?);
    source.pack(&mut archive)?;
    let finish = || -> io::Result<(File, u64)> {
        uv.iter().try_for_each(|uv| archive.append_path_with_name(uv, "uv.gz"))?;
        for (name, text) in [("trust.pem", certificates), ("whole", "")] {
            archive.append_data(&mut local::tar_header(text.len() as u64, 0o600), name, text.as_bytes())?;
        }
        let mut file = archive.into_inner()?;
        let size = file.stream_position()?;
        file.rewind().map(|()| (file, size))
    };
    Ok(finish().map_err(at(&scratch))?)
}

/// TLS ends on the cluster, which must therefore trust what this machine's network presents.
fn trusted_certificates() -> String {
    let pem = |certificate: &[u8]| {
        let lines: String = certificate.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
        format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
    };
    rustls_native_certs::load_native_certs().certs.iter().map(|certificate| pem(certificate)).collect()
}
