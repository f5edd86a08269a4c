//! uv and py-spy: one pinned release of each, taken out of its wheel for this machine or for a node.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzEncoder;
use inspan_core::jobs::python::UV_VERSION;
use inspan_core::machines::PY_SPY_VERSION;
use reqwest::Url;

use super::cache::Cache;

/// System, architecture, the wheel's platform tag and its SHA-256. Those for Linux need no C library.
const UV_WHEELS: [(&str, &str, &str, &str); 4] = [
    ("linux", "x86_64", "musllinux_1_1_x86_64", "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18"),
    (
        "linux",
        "aarch64",
        "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64",
        "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77",
    ),
    ("macos", "aarch64", "macosx_11_0_arm64", "ad07db18d9b73584fdd080232756121175c8444f09a1c2198c5652f5ff28a796"),
    ("macos", "x86_64", "macosx_10_12_x86_64", "c3ca48aa0e7c8a9af3af6317f4e9c7be139df337a0bb3c6259512cc650f18680"),
];
const PY_SPY_WHEELS: [(&str, &str, &str); 2] = [
    (
        "x86_64",
        "manylinux1_x86_64.manylinux_2_5_x86_64",
        "286a9ab113d255ffc10bf7e7fe2ae78c82d0dedb95259888e72935cdbd8f41d2",
    ),
    (
        "aarch64",
        "manylinux2014_aarch64.manylinux_2_17_aarch64",
        "a91503bfd625a8ebb304f02ebfe34dd8a5e9873043e6e39138d310840cec18cb",
    ),
];
/// Everything works without py-spy, so an index that does not answer is not waited for.
const PY_SPY_PATIENCE: Duration = Duration::from_secs(20);

struct Wheel<'a> {
    program: &'a str,
    /// As in `uv-0.13.15`.
    release: String,
    tags: String,
    sha256: &'a str,
}

pub async fn uv(cache: &Cache, index: &str, system: &str, arch: &str) -> Result<PathBuf, String> {
    uv_wheel(system, arch)?.unpack(cache, index, &format!("uv-{UV_VERSION}-{system}-{arch}")).await
}

/// For Linux, compressed with gzip.
pub async fn packed_uv(cache: &Cache, index: &str, arch: &str) -> Result<PathBuf, String> {
    uv_wheel("linux", arch)?.unpack(cache, index, &format!("uv-{UV_VERSION}-linux-{arch}.gz")).await
}

fn uv_wheel(system: &str, arch: &str) -> Result<Wheel<'static>, String> {
    let known = UV_WHEELS.iter().find(|wheel| (wheel.0, wheel.1) == (system, arch));
    let (.., tag, sha256) = known.ok_or_else(|| format!("there is no uv for {system} on {arch}"))?;
    Ok(Wheel { program: "uv", release: format!("uv-{UV_VERSION}"), tags: format!("py3-none-{tag}"), sha256 })
}

/// For Linux, compressed with gzip.
pub async fn py_spy(cache: &Cache, index: &str, arch: &str) -> Result<PathBuf, String> {
    let known = PY_SPY_WHEELS.iter().find(|wheel| wheel.0 == arch);
    let (_, tag, sha256) = known.ok_or_else(|| format!("there is no py-spy for {arch}"))?;
    let (release, tags) = (format!("py_spy-{PY_SPY_VERSION}"), format!("py2.py3-none-{tag}"));
    let (wheel, name) =
        (Wheel { program: "py-spy", release, tags, sha256 }, format!("py-spy-{PY_SPY_VERSION}-{arch}.gz"));
    let late = |_| format!("{index} did not answer in time");
    tokio::time::timeout(PY_SPY_PATIENCE, wheel.unpack(cache, index, &name)).await.map_err(late)?
}

impl Wheel<'_> {
    /// The program becomes the cache's file `name`, compressed if that ends in `.gz`.
    async fn unpack(&self, cache: &Cache, index: &str, name: &str) -> Result<PathBuf, String> {
        let Self { program, release, .. } = self;
        let make = async |draft: &Path| {
            let wheel = cache.file(&self.locate(cache, index).await?, self.sha256).await?;
            let extract = || {
                let mut wheel = zip::ZipArchive::new(File::open(&wheel)?)?;
                let mut packed = wheel.by_name(&format!("{release}.data/scripts/{program}"))?;
                let mut file = File::options().create_new(true).write(true).mode(0o755).open(draft)?;
                match name.ends_with(".gz") {
                    true => std::io::copy(&mut GzEncoder::new(packed, Compression::default()), &mut file),
                    false => std::io::copy(&mut packed, &mut file),
                }
            };
            extract().map(drop).map_err(|error| format!("{program} could not be unpacked on this machine: {error}"))
        };
        Cache::made(name, make).await
    }

    /// Its link on the index's page for the program.
    async fn locate(&self, cache: &Cache, index: &str) -> Result<String, String> {
        let (page, file) = (format!("{index}/{}/", self.program), format!("{}-{}.whl", self.release, self.tags));
        let absent = || format!("{page} does not list {file}");
        let text = String::from_utf8_lossy(&cache.fresh(&page).await?.ok_or_else(absent)?).into_owned();
        let mut links = text.split(['"', '\'']).filter_map(|quoted| quoted.split('#').next());
        let link = links.find(|link| link.rsplit('/').next() == Some(&file)).ok_or_else(absent)?;
        Url::parse(&page).and_then(|page| page.join(link)).map(String::from).map_err(|_| absent())
    }
}
