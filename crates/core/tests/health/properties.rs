//! Each parser gives back what was printed, and no text makes one panic or makes a check pass.

use inspan_core::health::parse::{dcgm, df, matmul, nccl, network, nvlink, perftest, rdma, smi, xid};
use inspan_core::health::{Check, LogHints, Ports, Settings, Verdict, judge_log};
use proptest::prelude::*;

use crate::fixtures::*;

const HOSTILE: [&str; 10] =
    ["", "é\u{0}", "18446744073709551615", "4294967295", "-1", "nan", "1e999", "0", "\n", "\x1b["];

/// `text` with some of its words replaced by hostile ones.
fn mangled(text: String) -> impl Strategy<Value = String> {
    prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&HOSTILE[..])), 0..60).prop_map(
        move |edits| {
            let mut words: Vec<&str> = text
                .split_inclusive([' ', '\n', '=', ':'])
                .flat_map(|word| <[&str; 2]>::from(word.split_at(word.len() - 1)))
                .collect();
            for (place, hostile) in edits {
                *place.get_mut(&mut words) = hostile;
            }
            words.concat()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(128) })]

    #[test]
    fn noise_holds_nothing(text in "(\\PC|[\n\t:(){}%#])*") {
        prop_assert!(smi::parse(&text).gpus.is_empty());
        prop_assert!(xid::parse(&text).is_empty() && rdma::parse(&text).is_empty() && matmul::parse(&text).is_empty());
        prop_assert!(nvlink::parse(&text).iter().all(|gpu| gpu.active.is_empty()) && network::paths(&text).is_empty());
        prop_assert!(dcgm::parse(&text).is_empty() && df::parse(&text).is_empty() && perftest::parse(&text).is_none());
        prop_assert_eq!(judge_log(&text, &LogHints::default(), &Settings::default()).verdict, Verdict::Unknown);
    }

    #[test]
    fn a_mangled_probe_gives_a_report_that_is_safe_to_show(text in mangled(Probe::healthy(&cluster(2), 1).text())) {
        let mut said = outputs(&cluster(2), |_, _| ());
        said.insert(name(1), Ok(text));
        let mut check = Check::deep(cluster(2), Settings::default()).unwrap();
        while check.next_round().is_some() {
            check.record(&said, ELAPSED);
        }
        let report = check.finish();
        prop_assert!(report.verdict != Verdict::Pass && !report.to_string().contains(['\x1b', '\0']));
    }

    #[test]
    fn a_mangled_log_gives_finite_figures(
        text in mangled(nccl_log(&[name(0), name(1)], 2, H100, true, 90.0)),
        nodes: Option<u32>,
        gpus_per_node: Option<u32>,
    ) {
        let report = judge_log(&text, &LogHints { nodes, gpus_per_node, ..LogHints::default() }, &Settings::default());
        let figures = report.results.iter().flat_map(|result| [result.measured, result.expected]);
        prop_assert!(figures.flatten().all(f64::is_finite) && !report.to_string().contains(['\x1b', '\0']));
    }

    #[test]
    fn nccl_tables(nodes in 1..5_usize, each in 2..9_usize, hundredths in 100..99_999_u32, all_reduce: bool) {
        let bus = f64::from(hundredths) / 100.0;
        let runs = nccl::parse(&nccl_log(&(0..nodes).map(name).collect::<Vec<_>>(), each, H100, all_reduce, bus));
        let peak = runs[0].peak().unwrap();
        prop_assert_eq!((runs.len(), runs[0].ranks.len(), runs[0].rows.len()), (1, nodes * each, 7));
        prop_assert_eq!((peak.out_of_place.bus_bandwidth, peak.reduces), (bus, all_reduce));
    }

    #[test]
    fn smi_fields(gpus in 1..10_usize, padding in 1..40_usize, errors: u64) {
        let text = query(gpus).replace("Correctable : 12", &format!("Correctable : {errors}"));
        let parsed = smi::parse(&text.replace(" : ", &format!("{}: ", " ".repeat(padding))));
        let counts: Vec<_> = parsed.gpus.iter().map(|gpu| gpu.number("ECC Errors/Volatile/DRAM Correctable")).collect();
        prop_assert_eq!(counts, vec![Some(errors); gpus]);
    }

    #[test]
    fn nvlinks(up in prop::collection::vec(any::<bool>(), 0..19)) {
        let line = |up: &bool| if *up { "\t Link 0: 25 GB/s\n" } else { "\t Link 0: <inactive>\n" };
        let links: String = up.iter().map(line).collect();
        let gpu = &nvlink::parse(&format!("GPU 0: X\n{links}"))[0];
        prop_assert_eq!(gpu.active.len(), up.iter().filter(|up| **up).count());
        prop_assert_eq!(gpu.some_inactive, up.contains(&false));
    }

    #[test]
    fn xids(code: u32, at: u32, message in "[ -~]*") {
        let event = &xid::parse(&format!("[{at:5}.000001] NVRM: Xid (PCI:0000:0f:00): {code}, {message}"))[0];
        prop_assert_eq!((event.code, event.at, &*event.bus), (code, Some(at.into()), "0000:0f:00"));
    }

    #[test]
    fn rdma_ports(device in "[a-z][a-z0-9_]{0,12}", rate in 1..2000_u32, active: bool) {
        let state = if active { "ACTIVE" } else { "DOWN" };
        let read = &rdma::parse(&port(&device, state, "LinkUp", &rate.to_string(), "Ethernet"))[0];
        prop_assert_eq!((&read.name, read.rate, read.is_active()), (&format!("{device}:1"), rate.into(), active));
    }

    #[test]
    fn typed_ports(count in 1..=64_u16, rate in 10..2000_u16, times in " ?[xX*] ?", unit in " ?(G|Gb/s|Gbps)?", noise: String) {
        prop_assert_eq!(format!("{count}{times}{rate}{unit}").parse(), Ok::<Ports, _>(format!("{count}x{rate}").parse().unwrap()));
        let is_refused = |text: String| text.parse::<Ports>().is_err();
        prop_assert!(is_refused(format!("0x{rate}")) && is_refused(format!("{count}x{rate}x{noise}")), "it was taken");
    }

    #[test]
    fn disks(source in "[a-z :/]{1,12}", used: u64, free: u64, mount in "/[a-z]{1,5}( [a-z]{1,5})?") {
        let usage = &df::parse(&format!("{source} 7 {used} {free} 50% {mount}"))[0];
        prop_assert_eq!((usage.used, usage.free, &usage.mount, usage.percent() <= 100), (used, free, &mount, true));
    }

    #[test]
    fn paths_and_names(peer in "[a-z0-9.-]{1,20}", mtu: u32, address: std::net::Ipv4Addr) {
        let path = network::Path { peer: peer.clone(), reach: network::Reach::SmallOnly, mtu };
        prop_assert_eq!(network::paths(&format!("{peer} small-only {mtu}")), [path]);
        prop_assert_eq!(network::names(&format!("{peer} {address}")), [(peer, vec![address])]);
    }

    #[test]
    fn products_of_gpus(bus in "[0-9A-F]{4}:[0-9A-F]{2}:00\\.0", tflops in 1..9999_u32, why in "[a-z]{1,9}( [a-z0-9]{1,9}){0,3}") {
        let read = |said: String| matmul::parse(&format!("a warning\n\n{bus} {said}\n")).remove(&bus);
        let done = matmul::Outcome::Done { tflops: tflops.into(), library: "120901".into() };
        prop_assert_eq!(read(format!("done {tflops}.000 120901")), Some(done));
        prop_assert_eq!(read(format!("faulty {why}")), Some(matmul::Outcome::Faulty(why.clone())));
        prop_assert_eq!(read(format!("done -{tflops} {why}")), None);
    }

    #[test]
    fn perftest_averages(hundredths in 0..99_999_u32) {
        let rate = f64::from(hundredths) / 100.0;
        let text = format!(" 1 2 3 4 5\n #bytes BW average[Gb/sec]\nnote\n 65536 50 0.00 {rate:.2} 0.7\n");
        prop_assert_eq!(perftest::parse(&text), Some(rate));
    }

    #[test]
    fn dcgm_results(statuses in prop::collection::vec("Pass|Warn|Fail|Skip", 0..9), key in "DCGM( GPU)? Diagnostic") {
        let results: Vec<_> = statuses.iter().map(|status| serde_json::json!({"status": status})).collect();
        let document = serde_json::json!({key: {"test_categories": [{"tests": [{"name": "x", "results": results}]}]}});
        let parsed = dcgm::parse(&format!("note\n{document:#}\nnote"));
        prop_assert_eq!(parsed.into_iter().map(|outcome| outcome.status).collect::<Vec<_>>(), statuses);
    }
}
