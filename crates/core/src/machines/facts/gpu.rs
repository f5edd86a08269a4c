//! A machine's NVIDIA GPUs: those that are there, and those that the driver answers for.

use crate::{Sections, counted, tail};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Gpus {
    /// `N` of each `/dev/nvidiaN`. Rented containers get numbers with gaps.
    devices: Vec<u32>,
    pub answering: usize,
    pub model: Option<String>,
    pub simulated: bool,
    /// How many the hardware shows, answering or not.
    pub present: usize,
    /// What `nvidia-smi` said besides listing GPUs.
    complaint: String,
}

impl Gpus {
    pub(super) fn parse(sections: &Sections, in_container: bool) -> Self {
        let (listed, other): (Vec<&str>, Vec<&str>) =
            sections.text("gpu_driver").lines().partition(|line| line.starts_with("GPU ") && line.contains("(UUID:"));
        let device_number = |path: &str| path.strip_prefix("/dev/nvidia")?.parse().ok();
        let mut devices: Vec<u32> = sections.text("gpu_devices").lines().filter_map(device_number).collect();
        devices.sort_unstable();
        // A container sees all of its host's PCI devices, including GPUs that it was not given.
        let on_bus = if in_container { devices.len() } else { sections.text("gpu_hardware").lines().count() };
        let model = listed.first().and_then(|line| Some(line.split_once(": ")?.1.rsplit_once(" (UUID:")?.0.to_owned()));
        let complaints: Vec<&str> =
            other.into_iter().filter(|line| !line.trim_start().starts_with("MIG ")).take(2).collect();
        Self {
            answering: listed.len().min(devices.len()),
            devices,
            simulated: model.as_deref().is_some_and(|model| model.contains("simulated")),
            model,
            present: on_bus.max(listed.len()),
            complaint: tail(&complaints.join("; "), 1),
        }
    }

    /// Those of `count` GPUs. Where a device file is missing, the number that a driver would give it.
    pub fn device_numbers(&self, count: usize) -> Vec<u32> {
        let unused = (0..).filter(|number| !self.devices.contains(number));
        let mut numbers: Vec<u32> = self.devices.iter().copied().chain(unused).take(count).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Why fewer than `expected` GPUs can be used, if so.
    pub fn shortfall(&self, expected: usize) -> Option<String> {
        let summary = match self.answering {
            answering if answering >= expected => return None,
            0 if self.present > 0 => format!("{} present, but no NVIDIA driver answers", counted(self.present, "GPU")),
            answering => format!("the NVIDIA driver answers for {answering} of {}", counted(expected, "GPU")),
        };
        Some(if self.complaint.is_empty() { summary } else { format!("{summary} ({})", self.complaint) })
    }
}
