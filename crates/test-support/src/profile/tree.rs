//! Hardware as a folder, in which the real probes run with their paths turned to it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::Hardware;
use super::image::STAND_INS;
use crate::{Run, repository};

const TURNED: [&str; 12] = [
    "/sys/",
    "/proc/driver",
    "/proc/net/route",
    "/proc/uptime",
    "/dev/nvidia",
    "/dev/infiniband",
    "/run/",
    "/.dockerenv",
    "/etc/nccl.conf",
    "/etc/environment",
    "/opt/",
    "/usr/local/cuda",
];

pub struct Tree {
    root: TempDir,
    pub env: Vec<(&'static str, &'static str)>,
}

impl Tree {
    pub fn of(hardware: &Hardware) -> Self {
        let tree = Self { root: TempDir::new().unwrap(), env: Vec::new() };
        hardware.write(tree.root.path());
        let recordings = tree.path("recordings").display().to_string();
        tree.program("bin/nvidia-smi", &hardware.nvidia_smi(&recordings, &tree.path("dev").display().to_string()));
        tree.program("bin/dmesg", &format!("#!/bin/sh\ncat {recordings}/dmesg"));
        tree.program("bin/ib_write_bw", &tree.turned(include_str!("stand-ins/ib_write_bw.sh")));
        (0..hardware.gpus).for_each(|minor| tree.put(&format!("dev/nvidia{minor}"), ""));
        tree.put("dev/infiniband/uverbs0", "");
        tree.put("proc/uptime", "200000.00 100.00\n");
        tree.put(
            "proc/net/route",
            "Iface\tDestination\tGateway\neth0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\n",
        );
        tree
    }

    /// Builds the stand-ins for the driver's library, which the loader finds, and for cuBLAS, which goes in `folder`.
    pub fn fit_cuda(&self, folder: &str) {
        let paths = [("RECORDINGS", "recordings"), ("DEVICES", "dev"), ("CONTEXTS", "contexts")];
        [folder, "lib"].into_iter().for_each(|folder| fs::create_dir_all(self.path(folder)).unwrap());
        let mut build = Command::new("sh");
        build.args(["-c", include_str!("build-cuda.sh"), "sh"]).args([self.path(folder), repository(STAND_INS)]);
        Run::of(build.args(paths.map(|(name, path)| format!("-D{name}={:?}", self.path(path))))).ok();
        fs::rename(self.path(folder).join("libcuda.so.1"), self.path("lib/libcuda.so.1")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn put(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn program(&self, name: &str, text: &str) {
        self.put(name, text);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Replaces the first `old`.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old:?}");
        self.put(name, &self.read(name).replacen(old, new, 1));
    }

    /// Gives a field of the first GPU that has it another value.
    #[track_caller]
    pub fn set_field(&self, name: &str, old: &str, new: &str) {
        let query = self.read("recordings/query");
        let is_it = |line: &&str| line.split_once(" : ").is_some_and(|(own, value)| (own.trim(), value) == (name, old));
        let line = query.lines().find(is_it).unwrap();
        self.edit("recordings/query", &format!("{line}\n"), &format!("{}{new}\n", line.strip_suffix(old).unwrap()));
    }

    /// With the stand-ins first on its path.
    pub fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let path = format!("{}:/usr/bin:/bin", self.path("bin").display());
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.path("home"))
            .env("LD_LIBRARY_PATH", self.path("lib"))
            .envs(self.env.iter().copied())
    }

    fn turned(&self, text: &str) -> String {
        let root = self.root.path().display().to_string();
        let marked = TURNED.iter().fold(text.to_owned(), |text, path| text.replace(path, &format!("\0{path}")));
        marked.replace('\0', &root)
    }

    /// Runs a script as a file. Its output names the paths as a real machine would.
    pub fn run(&self, script: &str, args: &[String]) -> Run {
        self.put("script", &self.turned(script));
        let mut command = Command::new("sh");
        command.arg(self.path("script")).args(args.iter().map(|arg| self.turned(arg))).current_dir(self.root.path());
        let run = Run::of(self.prepare(&mut command).env("INSPAN_NODE", "node-0"));
        Run { stdout: run.stdout.replace(&self.root.path().display().to_string(), ""), ..run }
    }
}
