//! Real output of the programs, which belongs to others and is kept outside the project. `INSPAN_REFERENCE_DATA`
//! names the folder that holds `outputs/`, and the right values are read from `outputs/SOURCES.md`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use inspan_core::health::Verdict::{Fail, Pass, Unknown, Warn};
use inspan_core::health::parse::{dcgm, nccl, nvlink, smi, xid};
use inspan_core::health::{LogHints, Settings, judge_log};

use crate::fixtures::*;

struct Sample {
    name: String,
    text: String,
    values: String,
}

impl Sample {
    #[track_caller]
    fn has(&self, value: &str) {
        let is_whole = |(at, _)| {
            !self.values[..at].ends_with(char::is_numeric)
                && !self.values[at + value.len()..].starts_with(char::is_numeric)
        };
        assert!(self.values.match_indices(value).any(is_whole), "{}: {value:?} is not in {:?}", self.name, self.values);
    }

    /// Each item occurs as often as the values say, and they name no other.
    #[track_caller]
    fn counts(&self, items: impl IntoIterator<Item = String>) {
        let mut counts = BTreeMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_insert(0) += 1);
        counts.iter().for_each(|(item, count)| self.has(&format!("{count} x {item}")));
        assert_eq!(counts.len(), self.values.matches(" x ").count(), "{}", self.name);
    }
}

fn samples(prefix: &str) -> Vec<Sample> {
    let folder = env::var_os("INSPAN_REFERENCE_DATA").expect("this test needs INSPAN_REFERENCE_DATA");
    let read = |name: &str| fs::read_to_string(Path::new(&folder).join("outputs").join(name)).expect(name);
    let sample = |line: &str| {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let name = cells.get(1).filter(|name| name.starts_with(prefix))?;
        Some(Sample { name: name[prefix.len()..].to_owned(), text: read(name), values: cells.get(4)?.to_string() })
    };
    let samples: Vec<Sample> = read("SOURCES.md").lines().filter_map(sample).collect();
    assert!(!samples.is_empty(), "there is no sample {prefix}*");
    samples
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn nccl_tests_values() {
    for sample in samples("nccl-tests/") {
        let runs = nccl::parse(&sample.text);
        let [run] = &runs[..] else { panic!("{} holds {} runs", sample.name, runs.len()) };
        sample.has(&format!("{} rows", run.rows.len() - run.mended_rows));
        sample.has(&format!("printed average {}", run.average.map_or("absent".into(), |average| average.to_string())));
        match run.ranks.last() {
            Some(last) => {
                sample.has(&format!("{} Rank lines (highest {}), {}", run.ranks.len(), last.number, last.gpu))
            }
            None => sample.has("no Rank lines"),
        }
        match run.out_of_bounds {
            Some(count) => sample.has(&format!("bounds {count}")),
            None => assert!(!sample.values.contains("bounds"), "{}", sample.name),
        }
        if let Some(peak) = run.peak() {
            let in_place = run.rows.iter().map(|row| row.in_place.bus_bandwidth).fold(0.0, f64::max);
            let (bus, bytes) = (peak.out_of_place.bus_bandwidth, peak.bytes);
            sample.has(&format!("peak busbw {bus:.2} out-of-place (at {bytes} B), {in_place:.2} in-place"));
            sample.has(&format!("busbw/algbw {:.3}", bus / peak.out_of_place.algorithm_bandwidth));
        }
    }
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn nccl_tests_verdicts() {
    for sample in samples("nccl-tests/") {
        let wanted = match sample.name.trim_end_matches(".txt") {
            "aks-slow" | "derived-truncated" | "derived-wrong-values" | "mpirun-not-enough-slots" => Fail,
            "a100-8-old-layout" => Warn,
            name if name.contains("no-footer") || sample.values.contains("no Rank lines") => Unknown,
            _ => Pass,
        };
        let report = judge_log(&sample.text, &LogHints::default(), &Settings::default());
        assert_eq!(report.verdict, wanted, "{}: {report}", sample.name);
        report.results[0].measured.inspect(|peak| sample.has(&format!("peak busbw {peak:.2}")));
    }
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn nvidia_smi_queries() {
    for sample in samples("nvidia-smi/q-") {
        let query = smi::parse(&sample.text);
        sample.has(&format!("{} x {}", query.gpus.len(), query.gpus[0].name()));
        sample.has(&format!("Attached GPUs {}; driver {}", query.attached.unwrap(), query.driver.unwrap()));
        match query.gpus.iter().filter(|gpu| gpu.get("Remapped Rows/Pending") == Some("No")).count() {
            0 => sample.has("remap pending: n/a"),
            count => sample.has(&format!("remap pending: {count} x No")),
        }
        let mut alone = cluster(1);
        alone.nodes[0].gpus = query.attached;
        let said = outputs(&alone, |_, probe| {
            probe.set("gpus", &sample.text, 0);
        });
        let report = judge(alone, Settings::default(), &said);
        // Those eight GPUs were caught with their power brake on.
        assert_eq!(
            report.verdict,
            if sample.name.contains("driver535") { Warn } else { Pass },
            "{}: {report}",
            sample.name
        );
    }
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn lost_gpus() {
    for sample in samples("nvidia-smi/lost-") {
        assert_names(&with_one(|probe| probe.set("gpus", &sample.text, 15)), "gpu-driver", Fail, "device handle");
    }
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn nvlinks() {
    for sample in samples("nvidia-smi/nvlink-") {
        let gpus = nvlink::parse(&sample.text);
        sample.has(&format!("{} GPU", gpus.len()));
        sample.counts(gpus.iter().flat_map(|gpu| &gpu.active).map(|speed| format!("{speed} GB/s")));
        assert_eq!(gpus[0].some_inactive, sample.values.contains("A fault"));
    }
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn xids() {
    for sample in samples("dmesg/") {
        let events = xid::parse(&sample.text);
        assert_eq!(events.iter().any(|event| event.from_switch), sample.values.contains("SXid"));
        sample.counts(
            events
                .iter()
                .filter(|event| !event.from_switch)
                .map(|event| format!("Xid {} on {}", event.code, event.bus)),
        );
        let is_harmless = sample.name.starts_with("xid-13") || events.is_empty();
        assert_eq!(
            with_one(|probe| probe.set("kernel_log", &sample.text, 0)).verdict,
            if is_harmless { Pass } else { Fail }
        );
    }
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn dcgm_results() {
    for sample in samples("dcgm/") {
        sample.counts(dcgm::parse(&sample.text).into_iter().map(|outcome| outcome.status));
    }
}

/// inspan reads sysfs and not `ibstat`, but these are the ports of real machines.
#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn real_sets_of_rdma_ports() {
    for sample in samples("rdma/ibstat-") {
        let as_sysfs = |adapter: &str| {
            let field = |name| adapter.lines().find_map(|line| line.trim().strip_prefix(name));
            let state = field("State: ")?.to_uppercase();
            Some(port(
                adapter.split('\'').next()?,
                &state,
                field("Physical state: ")?,
                field("Rate: ")?,
                field("Link layer: ")?,
            ))
        };
        let ports: String = sample.text.split("CA '").filter_map(as_sysfs).collect();
        let report = with_all(|probe| probe.set("rdma", &ports, 0));
        assert_eq!(
            report.verdict,
            if sample.values.starts_with("6 x") { Warn } else { Pass },
            "{}: {report}",
            sample.name
        );
    }
}
