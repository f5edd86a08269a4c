//! Vendors' images, laid over a sandbox machine.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use inspan_core::digest;

use super::Hardware;
use crate::{Cluster, Run, needs_program, podman, repository, scratch};

/// On a machine: what its stand-ins print.
pub const RECORDINGS: &str = "/srv/hardware/recordings";
pub(super) const STAND_INS: &str = "crates/test-support/src/profile/stand-ins";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Image {
    /// HPC-X, a marker in place of the distribution's MPI, and a pin against the distribution's Slurm.
    Azure,
    /// OFED 24.10, whose UCX conflicts with the distribution's, with its Open MPI.
    Oracle,
    /// An Open MPI that only login shells find, and that has its own list of interfaces.
    Aws,
    /// Ubuntu's cloud image with OFED's UCX, no MPI, and a driver that is out of persistence mode.
    Plain,
}

impl Image {
    /// The machine must have the user `ann`, and as many GPUs as the hardware.
    pub fn lay_over(self, cluster: &Cluster, machine: u32, hardware: &Hardware) {
        let folder = tempfile::tempdir().unwrap();
        hardware.write(folder.path());
        fs::write(folder.path().join("nvidia-smi"), hardware.nvidia_smi(RECORDINGS, "/dev")).unwrap();
        let copy = |from: &Path, to: &str| {
            podman(&["cp", from.to_str().unwrap(), &format!("{}:{to}", cluster.machine(machine))]);
        };
        copy(folder.path(), "/srv/hardware");
        copy(&repository(STAND_INS), "/srv/hardware/");
        copy(&built().join("programs"), "/srv/hardware/");
        if self != Self::Plain {
            copy(&built().join("mpi"), "/srv/hardware/");
        }
        let vendor = format!("{self:?}").to_lowercase();
        let rack = if hardware.rack.is_some() { "rack" } else { "" };
        let scripts = [include_str!("fit-hardware.sh"), include_str!("lay-image.sh")].concat();
        cluster.inside(machine, &format!("vendor={vendor} rack={rack}\n{scripts}"));
    }
}

/// The stand-in for the driver's library.
pub fn cuda_library() -> PathBuf {
    built().join("programs/libcuda.so.1")
}

/// A real Open MPI from conda-forge, and the stand-ins that are compiled.
fn built() -> PathBuf {
    let script = include_str!("build-programs.sh");
    let sources = [
        script,
        include_str!("build-cuda.sh"),
        include_str!("stand-ins/libcuda.h"),
        include_str!("stand-ins/libcuda.c"),
        include_str!("stand-ins/libcublas.c"),
        include_str!("stand-ins/nccl_tests.c"),
    ];
    let folder = scratch(&format!("profile-{:.12}", digest::of(sources.concat())));
    let lock = File::create(scratch("profile.lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("programs").exists() {
        needs_program("micromamba");
        let mut command = Command::new("sh");
        command.args(["-c", script, "sh"]).args([&folder, &repository(STAND_INS), &scratch("cache/conda")]);
        Run::of(&mut command).ok();
    }
    folder
}
