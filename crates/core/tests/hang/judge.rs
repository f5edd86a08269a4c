use std::fmt::Write;

use inspan_core::jobs::hang::Snapshot;
use proptest::prelude::*;

use crate::judged;

const C10D: &str = "/v/lib/python3.12/site-packages/torch/distributed/distributed_c10d.py";
/// Use, memory's use, watts and the limit.
const SPINS: &str = "100\t0\t120.5\t700.00";

#[derive(Clone)]
struct Rank {
    frames: Vec<String>,
    state: char,
    cores: f64,
    is_there: bool,
}

/// Eight ranks a node, all in one all-reduce until `change` has had them.
fn rows(count: usize, change: impl Fn(usize, &mut Rank)) -> String {
    let mut text = String::new();
    for number in 0..count {
        let frames = vec![format!("all_reduce ({C10D}:3252)"), "step (/w/train.py:40)".to_owned()];
        let mut rank = Rank { frames, state: 'S', cores: 0.0, is_there: true };
        change(number, &mut rank);
        let (node, pid) = (format!("node-{}", number / 8), 100 + number);
        if rank.is_there {
            writeln!(text, "{node}\tprocess\t{pid}\tpython\t{number}\t{count}\t0\tpython").unwrap();
        }
        for time in [10.0, 13.0] {
            writeln!(text, "{node}\tseen\t{pid}\t{time}\t{}\t{}\t0\t0\tfutex_wait", rank.state, time * rank.cores)
                .unwrap();
            rank.frames.iter().for_each(|frame| writeln!(text, "{node}\tframe\t{pid}\t{time}\tmain\t{frame}").unwrap());
        }
    }
    text
}

fn one(count: usize, odd: usize, change: impl Fn(&mut Rank)) -> String {
    rows(count, |number, rank| {
        if number == odd {
            change(rank)
        }
    })
}

fn at(frame: &str) -> Vec<String> {
    vec![frame.to_owned()]
}

#[track_caller]
fn names(snapshot: &Snapshot, node: &str, start: &str) {
    assert!(snapshot.hangs() && snapshot.summary().starts_with(start), "{snapshot:#?}");
    assert_eq!(snapshot.nodes(), [node]);
}

#[test]
fn the_one_rank_of_512_that_is_elsewhere_is_named() {
    let asleep = judged(&one(512, 300, |rank| rank.frames = at("load (/w/data.py:7)")), 5);
    let others =
        "ranks 0-299,301-511 on node-0, node-1, node-10 and 61 more wait in step (train.py:40), calling all_reduce";
    names(&asleep, "node-37", &format!("rank 300 on node-37 is in load (data.py:7), while {others}"));
    assert!(!asleep.is_certain() && asleep.clone().quiet_for(Some(600)).is_certain());

    let skipped = one(512, 9, |rank| rank.frames = vec![format!("barrier ({C10D}:1)"), "save (/w/train.py:61)".into()]);
    names(&judged(&skipped, 5), "node-1", "rank 9 on node-1 waits in save (train.py:61), calling barrier, while");
    names(
        &judged(&one(512, 511, |rank| rank.state = 'T'), 0),
        "node-63",
        "rank 511 on node-63 is stopped by a signal in step",
    );
    let ended = judged(&one(512, 4, |rank| rank.is_there = false), 5);
    assert!(ended.hangs() && ended.summary().starts_with("rank 4 has ended or never begun, while ranks 0-3,5-511"));
}

#[test]
fn of_two_ranks_the_one_that_does_not_wait_is_named() {
    names(&judged(&one(2, 0, |rank| rank.frames = at("nap (/w/a.py:1)")), 5), "node-0", "rank 0 on node-0 is in nap");
}

#[test]
fn a_job_that_computes_or_prints_does_not_hang() {
    let evaluates = one(16, 0, |rank| (rank.frames, rank.cores) = (at("evaluate (/w/train.py:90)"), 0.9));
    assert!(!judged(&evaluates, 9000).hangs());
    let asleep = one(16, 0, |rank| rank.frames = at("nap (/w/train.py:90)"));
    assert!(!judged(&asleep, -1).hangs());
    let loads = "node-0\tprocess\t7\tother\t0\t16\t0\tpython\nnode-0\tseen\t7\t10\tR\t1\t0\t0\t0\nnode-0\tseen\t7\t13\tR\t4\t0\t0\t0\n";
    assert!(!judged(&format!("{asleep}{loads}"), 9000).hangs(), "its data loader works");
    assert!(!judged(&asleep.replace("100\t13\tS\t0\t0\t0", "100\t13\tS\t0\t5\t5"), 9000).hangs(), "it writes a file");
}

#[test]
fn ranks_that_are_all_alike_hang_only_after_a_long_silence() {
    let (waiting, asleep) = (rows(8, |_, _| ()), rows(8, |_, rank| rank.frames = at("nap (/w/a.py:1)")));
    let hangs = |rows| [30, 60, 600].map(|quiet| judged(rows, quiet).hangs());
    assert_eq!((hangs(&waiting), hangs(&asleep)), ([false, true, true], [false, false, true]));
    assert!(judged(&waiting, 600).nodes().is_empty());
}

/// NCCL's calls return at once, so its ranks wait in whatever next needs a result, and spin there.
#[test]
fn gpus_that_spin_in_nccl_are_told_from_gpus_that_compute() {
    let job = |odd_cores, gpu: &str| {
        let ranks = rows(8, |number, rank| {
            (rank.frames, rank.cores) =
                if number == 5 { (at("load (/w/data.py:7)"), odd_cores) } else { (at("log (/w/train.py:44)"), 1.0) };
        });
        judged(&format!("{ranks}node-0\tgpu\t0\t0\t70\t700\n{}", format!("node-0\tgpu\t{gpu}\n").repeat(7)), 700)
    };
    names(&job(0.0, SPINS), "node-0", "rank 5 on node-0 is in load (data.py:7), while ranks 0-4,6-7");
    assert!(!job(1.0, SPINS).hangs(), "the odd one computes on its processor");
    assert!(!job(0.0, "100\t45\t250\t700").hangs() && !job(0.0, "100\t1\t650\t700").hangs());
}

#[test]
fn the_recorders_and_ras_name_a_rank_whose_stack_is_like_the_others() {
    let alike = rows(16, |_, _| ());
    let recorded = |rank: usize| {
        format!(
            "node-{}\trecorded\t{}\t0\t{}\tnccl:all_reduce\tscheduled\n",
            rank / 8,
            100 + rank,
            812 - usize::from(rank == 11)
        )
    };
    let behind = judged(&(0..16).map(recorded).fold(alike.clone(), |all, row| all + &row), 5);
    names(&behind, "node-1", "rank 11 on node-1");
    assert!(behind.details().concat().contains("rank 11 on node-1 reached collective 811 (nccl:all_reduce)"));

    let ras = "node-0\tras\t#0-0 (27a079b828ff1a75) MISMATCH\n\
               node-0\tras\t  Rank 2 has launched up to operation 6649 -- GPU 2 managed by process 102 on node 10.0.0.1\n";
    let behind = judged(&format!("{alike}{ras}"), 5);
    names(&behind, "node-0", "rank 2 on node-0");
    assert!(behind.details().concat().contains("NCCL's RAS report: #0-0 (27a079b828ff1a75) MISMATCH"));
}

#[test]
fn a_node_that_was_not_heard_leaves_no_verdict() {
    let unheard = judged(&format!("node-7\tasked\n{}", rows(8, |_, _| ())), 9000);
    assert_eq!((unheard.hangs(), unheard.doubt().as_deref()), (false, Some("node-7 did not answer.")));
    assert_eq!(judged("", 9000).doubt().as_deref(), Some("no process of it was found"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]
    #[test]
    fn rows_that_are_cut_or_mixed_with_noise_still_get_a_verdict(cut: prop::sample::Index, noise in "[ -~\t\n]{0,200}") {
        let whole = one(4, 1, |rank| rank.state = 'T');
        let (start, end) = whole.split_at(cut.index(whole.len()));
        let said = crate::perl(&["-e", inspan_core::jobs::hang::JUDGE], &[start, &noise, end].concat());
        prop_assert!(said.starts_with("@@ verdict\nstate="), "{}", said);
    }
}
