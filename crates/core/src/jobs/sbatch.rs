//! What is asked of `sbatch`, from the cluster file and from flags.

use crate::Problem;

/// Where and for how long Slurm may run a job.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Placement {
    pub account: Option<String>,
    pub partition: Option<String>,
    pub time: Option<String>,
    pub qos: Option<String>,
    pub constraint: Option<String>,
    pub raw: Vec<String>,
}

/// inspan's records depend on these.
const RESERVED: [&str; 8] = ["--wrap", "--output", "-o", "--chdir", "-D", "--array", "-a", "--wait"];

impl Placement {
    pub fn check(&self) -> Result<(), Problem> {
        self.named().try_for_each(|(_, value)| check_word(value))?;
        self.time.as_deref().map(seconds).transpose()?;
        self.raw.iter().try_for_each(|argument| check_raw(argument))
    }

    /// These settings, with `defaults` where they say nothing.
    pub fn over(&self, defaults: &Self) -> Self {
        let defaults = defaults.clone();
        Self {
            account: self.account.clone().or(defaults.account),
            partition: self.partition.clone().or(defaults.partition),
            time: self.time.clone().or(defaults.time),
            qos: self.qos.clone().or(defaults.qos),
            constraint: self.constraint.clone().or(defaults.constraint),
            raw: [defaults.raw, self.raw.clone()].concat(),
        }
    }

    /// The raw arguments are last, so that they win.
    pub fn arguments(&self, name: &str, nodes: u32, gpus: u32) -> Vec<String> {
        let gres = (gpus > 0 && !self.names_gpus()).then(|| format!("--gres=gpu:{gpus}"));
        let named = self.named().map(|(flag, value)| format!("--{flag}={value}"));
        let basics = [format!("--job-name={name}"), format!("--nodes={nodes}")];
        basics.into_iter().chain(gres).chain(named).chain(self.raw.iter().cloned()).collect()
    }

    /// The partition that a raw argument or else the setting names.
    pub fn chosen_partition(&self) -> Option<&str> {
        let raw = self.raw.iter().rev().find_map(|raw| raw.strip_prefix("--partition=").or(raw.strip_prefix("-p")));
        raw.or(self.partition.as_deref())
    }

    pub fn shares_nodes(&self) -> bool {
        self.raw.iter().any(|raw| raw == "--oversubscribe" || raw == "-s")
    }

    fn names_gpus(&self) -> bool {
        self.raw.iter().any(|raw| ["--gres=", "--gpus", "-G"].iter().any(|flag| raw.starts_with(flag)))
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { account, partition, time, qos, constraint, .. } = self;
        [("account", account), ("partition", partition), ("time", time), ("qos", qos), ("constraint", constraint)]
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, value.as_deref()?)))
    }
}

/// Anything that must fit an `#SBATCH` line.
pub fn check_word(word: &str) -> Result<(), Problem> {
    if word.trim().is_empty() || word.chars().any(|c| c.is_control() || "\"\\".contains(c)) {
        let cause = format!("`{}` is empty, or has a line break, a quote or a backslash", word.escape_debug());
        return Err(Problem::invalid(cause, "write one plain value"));
    }
    Ok(())
}

/// A name in a registry, as Pyxis or Apptainer writes it, or a path on the cluster.
pub fn check_image(image: &str) -> Result<(), Problem> {
    let fix = "write it as in nvcr.io/nvidia/pytorch:TAG, or give the path of a .sqsh or .sif file on the cluster";
    let is_fit = check_word(image).is_ok() && !image.starts_with('-');
    is_fit.then_some(()).ok_or_else(|| Problem::invalid(format!("`{}` is not an image", image.escape_debug()), fix))
}

pub fn check_raw(argument: &str) -> Result<(), Problem> {
    check_word(argument)?;
    let flag = argument.split('=').next().unwrap_or_default();
    if !flag.starts_with('-') || flag.contains(' ') {
        return Err(Problem::invalid(format!("`{argument}` is not one sbatch argument"), "write each as --name=value"));
    }
    let short = flag.get(..2).unwrap_or(flag);
    match RESERVED.iter().find(|reserved| **reserved == flag || **reserved == short) {
        Some(&("--array" | "-a")) => {
            Err(Problem::invalid("an array needs a record for each member", "use `run --array`"))
        }
        Some(flag) => Err(Problem::invalid(format!("`{flag}` would keep inspan from following the job"), "remove it")),
        None => Ok(()),
    }
}

/// A time as Slurm writes it. `None` is no limit.
pub fn seconds(time: &str) -> Result<Option<u64>, Problem> {
    if ["infinite", "unlimited"].contains(&&*time.to_lowercase()) {
        return Ok(None);
    }
    let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
    let (days, clock) = time.split_once('-').map_or((None, time), |(days, clock)| (Some(number(days)), clock));
    let parts: Option<Vec<u64>> = clock.split(':').map(number).collect();
    let [days, hours, minutes, seconds] = match (days, parts.as_deref()) {
        (None, Some(&[minutes])) => [0, 0, minutes, 0],
        (None, Some(&[minutes, seconds])) => [0, 0, minutes, seconds],
        (None, Some(&[hours, minutes, seconds])) => [0, hours, minutes, seconds],
        (Some(Some(days)), Some(&[hours])) => [days, hours, 0, 0],
        (Some(Some(days)), Some(&[hours, minutes])) => [days, hours, minutes, 0],
        (Some(Some(days)), Some(&[hours, minutes, seconds])) => [days, hours, minutes, seconds],
        _ => {
            let fix = "write MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS, as in 4:00:00";
            return Err(Problem::invalid(format!("`{time}` is not a time that Slurm reads"), fix));
        }
    };
    Ok(Some(((days * 24 + hours) * 60 + minutes) * 60 + seconds).filter(|total| *total > 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_in_slurm() {
        let read = ["90", "1:30", "4:00:00", "1-2", "1-0:30", "UNLIMITED"].map(|time| seconds(time).unwrap());
        assert_eq!(read, [Some(5400), Some(90), Some(14_400), Some(93_600), Some(88_200), None]);
        assert!(["4h", "", "1:2:3:4", "-1"].iter().all(|time| seconds(time).is_err()));
    }

    #[test]
    fn flags_beat_the_file_and_raw_gpus_beat_ours() {
        let file = Placement { account: Some("lab".into()), time: Some("60".into()), ..Placement::default() };
        let flags = Placement { time: Some("5".into()), raw: vec!["--gpus=3".into()], ..Placement::default() };
        let arguments = flags.over(&file).arguments("x", 2, 8).join(" ");
        assert_eq!(arguments, "--job-name=x --nodes=2 --account=lab --time=5 --gpus=3");
    }
}
