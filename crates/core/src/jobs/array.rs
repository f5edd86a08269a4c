//! Job arrays: one command that runs once for each index. A member of the array `12` is `12_3`, as in Slurm.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::{Job, JobState};
use crate::{Choice, hostlist};

/// What Slurm takes unless its `MaxArraySize` was raised.
const MAX_MEMBERS: usize = 1001;
/// A member's record has six digits for it.
const MAX_INDEX: u32 = 999_999;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Array {
    pub indices: BTreeSet<u32>,
    /// How many may run at once.
    pub limit: Option<u32>,
}

impl Array {
    /// As `sbatch --array` reads it.
    fn read(text: &str, most: usize) -> Option<Self> {
        let number = |text: &str| text.trim().parse::<u32>().ok().filter(|number| *number <= MAX_INDEX);
        let positive = |text: &str| number(text).filter(|number| *number > 0);
        let (ranges, limit) = match text.split_once('%') {
            Some((ranges, limit)) => (ranges, Some(positive(limit)?)),
            None => (text, None),
        };
        let mut indices = BTreeSet::new();
        for part in ranges.split(',') {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let range = Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())?;
            indices.extend(range.step_by(positive(step)? as usize).take(most + 1));
            (indices.len() <= most).then_some(())?;
        }
        Some(Self { indices, limit })
    }

    /// For `sbatch --array`.
    pub fn spelled(&self) -> String {
        let ranges = hostlist::compress("", self.indices.iter().copied());
        format!(
            "{}{}",
            ranges.trim_matches(['[', ']']),
            self.limit.map(|limit| format!("%{limit}")).unwrap_or_default()
        )
    }

    /// What each member's record adds to the name of the array's, one a line.
    pub fn suffixes(&self) -> String {
        self.indices.iter().map(|index| format!("{index:06}\n")).collect()
    }
}

impl FromStr for Array {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fix = "as in 0-15, 1,3,8, 0-90:10 for every tenth, or 0-99%4 for four at a time";
        Self::read(text, MAX_MEMBERS)
            .ok_or_else(|| format!("write at most {MAX_MEMBERS} indices up to {MAX_INDEX}, {fix}"))
    }
}

/// What a user's id may mean of an array: all of it, or with `12_[3-6]` some members.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection<'a> {
    pub id: &'a str,
    pub indices: Option<BTreeSet<u32>>,
}

impl<'a> Selection<'a> {
    /// `None` for what no job is called.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (id, indices) = match text.strip_suffix(']').and_then(|text| text.split_once("_[")) {
            Some((id, ranges)) => (id, Some(Array::read(ranges, 10 * MAX_MEMBERS)?.indices)),
            None => (text, None),
        };
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.".contains(c));
        (is_plain && id.starts_with(|c: char| c.is_ascii_alphanumeric())).then_some(Self { id, indices })
    }

    /// The index of the member `id`, if it is selected.
    pub fn index_of(&self, id: &str) -> Option<u32> {
        let (array, index) = split(id)?;
        (array == self.id && self.indices.as_ref().is_none_or(|indices| indices.contains(&index))).then_some(index)
    }
}

/// A member's array and index.
pub fn split(id: &str) -> Option<(&str, u32)> {
    let (array, index) = id.rsplit_once('_')?;
    Some((array, index.parse().ok()?))
}

/// Members of one array as `12_[3-6]`.
pub fn fold_ids<'a>(ids: impl IntoIterator<Item = &'a str>) -> String {
    let members: Vec<_> = ids.into_iter().filter_map(split).collect();
    let array = members.first().map(|(array, _)| format!("{array}_")).unwrap_or_default();
    hostlist::compress(&array, members.iter().map(|(_, index)| *index))
}

/// Makes one line of neighbours that wait alike, as `squeue` does.
pub fn fold_waiting(jobs: &[Job]) -> Vec<Job> {
    let waiting = |job: &'_ Job| {
        let (array, _) = split(&job.id).filter(|_| job.state == JobState::Pending)?;
        Some((array.to_owned(), job.detail.clone()))
    };
    let fold = |alike: &[Job]| match alike {
        [first, _, ..] => Job { id: fold_ids(alike.iter().map(|job| &*job.id)), ..first.clone() },
        _ => alike[0].clone(),
    };
    jobs.chunk_by(|one, other| waiting(one).is_some() && waiting(one) == waiting(other)).map(fold).collect()
}

/// Several members as one job, which succeeds only if all do. `None` if there are none.
pub fn summarise(id: &str, members: &[Job]) -> Option<Job> {
    let with = |state| members.iter().filter(move |member| member.state == state);
    let order = [JobState::Running, JobState::Pending, JobState::Failed, JobState::Cancelled, JobState::Succeeded];
    let first = order.into_iter().find_map(|state| with(state).next())?;
    let count = |state: JobState| {
        let (count, ids) = (with(state).count(), fold_ids(with(state).map(|member| &*member.id)));
        (count > 0).then(|| format!("{count} of {} {} ({ids})", members.len(), state.word()))
    };
    let detail = match first.state {
        JobState::Pending if with(JobState::Pending).count() == members.len() => first.detail.clone(),
        JobState::Cancelled if with(JobState::Cancelled).count() == members.len() => String::new(),
        JobState::Failed | JobState::Cancelled => {
            [JobState::Failed, JobState::Cancelled].into_iter().filter_map(count).collect::<Vec<_>>().join(", ")
        }
        _ => String::new(),
    };
    let started = members.iter().filter_map(|member| member.started).min();
    let ended = members.iter().filter_map(|member| member.ended).max().filter(|_| first.state.is_over());
    Some(Job { id: id.to_owned(), detail, started, ended, ..first.clone() })
}

/// Puts a label before each line of one log among several. A line waits until it is whole.
#[derive(Debug, Clone, Default)]
pub struct Labeller {
    label: String,
    begun: Vec<u8>,
}

impl Labeller {
    pub fn new(label: impl std::fmt::Display) -> Self {
        Self { label: format!("[{label}] "), begun: Vec::new() }
    }

    pub fn add(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.begun.extend(bytes);
        let whole = self.begun.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<u8> = self.begun.drain(..whole).collect();
        // A progress bar would draw over the label, so only its last state is shown.
        let last_state = |line: &'_ [u8]| {
            let end = line.iter().rposition(|byte| !b"\r\n".contains(byte)).unwrap_or(0);
            line[..end].iter().rposition(|byte| *byte == b'\r').map_or(0, |start| start + 1)
        };
        self.begun.drain(..last_state(&self.begun));
        let label = |line: &[u8]| [self.label.as_bytes(), &line[last_state(line)..]].concat();
        lines.split_inclusive(|byte| *byte == b'\n').flat_map(label).collect()
    }

    /// Once the log has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        if self.begun.is_empty() { Vec::new() } else { self.add(b"\n") }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn member(index: u32, state: JobState, exit_code: Option<i32>) -> Job {
        Job { id: format!("3_{index}"), state, exit_code, ..Job::default() }
    }

    #[test]
    fn an_array_reads_as_in_sbatch() {
        let spelled = ["0-15", "7", "1,3,2", "0-9:4%2"].map(|text| text.parse::<Array>().unwrap().spelled());
        assert_eq!(spelled, ["0-15", "7", "1-3", "0,4,8%2"]);
        for text in ["", "5-1", "-1", "0-3:0", "0-3%0", "a", "0-1001", "0-4000000000", "1000000", "1,,2"] {
            assert!(text.parse::<Array>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_range_selects_members_as_slurm_prints_it() {
        let selection = Selection::parse("3_[3-6,9%2]").unwrap();
        assert_eq!(
            ["3_3", "3_9", "3_7", "33_3", "3"].map(|id| selection.index_of(id)),
            [Some(3), Some(9), None, None, None]
        );
        assert!(["../x", "", "3_[x]", "-3", "3 4"].iter().all(|id| Selection::parse(id).is_none()));
    }

    #[test]
    fn an_array_is_over_when_all_its_members_are() {
        use JobState::{Cancelled, Failed, Pending, Succeeded};
        let mut members = vec![member(0, Succeeded, Some(0)), member(1, Failed, Some(7)), member(2, Pending, None)];
        members.push(member(3, Pending, None));
        assert_eq!(summarise("3", &members).unwrap().state, Pending);
        assert_eq!(fold_waiting(&members).iter().map(|job| &*job.id).collect::<Vec<_>>(), ["3_0", "3_1", "3_[2-3]"]);
        (members[2].state, members[3].state) = (Cancelled, Cancelled);
        let over = summarise("3", &members).unwrap();
        assert_eq!((over.exit_status(), &*over.detail), (7, "1 of 4 failed (3_1), 2 of 4 cancelled (3_[2-3])"));
    }

    proptest! {
        #[test]
        fn what_is_spelled_reads_back(indices in prop::collection::btree_set(0..60u32, 1..40), limit in prop::option::of(1..9u32)) {
            let array = Array { indices, limit };
            prop_assert_eq!(array.spelled().parse(), Ok(array));
        }

        #[test]
        fn labels_do_not_depend_on_how_a_log_is_cut(log in "[ab\r\n]{0,30}", cut in 0..30usize) {
            let labelled = |parts: [&str; 2]| {
                let mut labeller = Labeller::new(1);
                [labeller.add(parts[0].as_bytes()), labeller.add(parts[1].as_bytes()), labeller.finish()].concat()
            };
            prop_assert_eq!(labelled(log.split_at(cut.min(log.len())).into()), labelled([&log, ""]));
        }
    }
}
