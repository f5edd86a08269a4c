//! Slurm-style host lists such as `gpu-[01-08,12],login`.

use std::collections::{BTreeMap, BTreeSet};

use crate::Problem;

/// Expands a list, refusing before it allocates if that would give more than `limit` names.
///
/// Commas and white space separate names. Brackets that hold a colon are an IPv6 address and stay as they are.
pub fn expand(list: &str, limit: usize) -> Result<Vec<String>, Problem> {
    let mut names = Vec::new();
    for pattern in split(list) {
        let mut expanded = vec![String::new()];
        for part in parts(pattern)? {
            if part.len().saturating_mul(expanded.len() as u64) > limit.saturating_sub(names.len()) as u64 {
                let cause = format!("`{pattern}` brings the list to more than {limit} names");
                return Err(Problem::invalid(cause, format!("narrow the range: at most {limit} nodes are supported")));
            }
            let texts = part.texts();
            expanded = expanded.iter().flat_map(|start| texts.iter().map(move |end| format!("{start}{end}"))).collect();
        }
        names.extend(expanded);
    }
    Ok(names)
}

/// The inverse of [`expand`] for names that are one prefix and a number.
pub fn compress(prefix: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    padded(prefix, numbers, 1)
}

fn padded(prefix: &str, numbers: impl IntoIterator<Item = u32>, width: usize) -> String {
    let mut runs: Vec<(u32, u32)> = Vec::new();
    for number in numbers.into_iter().collect::<BTreeSet<_>>() {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == number => *last = number,
            _ => runs.push((number, number)),
        }
    }
    let spell = |(first, last): &(u32, u32)| {
        if first == last { format!("{first:0width$}") } else { format!("{first:0width$}-{last:0width$}") }
    };
    match runs.as_slice() {
        [] => String::new(),
        [(first, last)] if first == last => format!("{prefix}{first:0width$}"),
        _ => format!("{prefix}[{}]", runs.iter().map(spell).collect::<Vec<_>>().join(",")),
    }
}

/// Any names as a short list, as in `gpu-[01-04],login`.
pub fn fold<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut groups = BTreeMap::<(String, usize), BTreeSet<u32>>::new();
    for name in names {
        let name = name.as_ref();
        let (prefix, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        match digits.parse() {
            Ok(number) => {
                let width = if digits.len() > 1 && digits.starts_with('0') { digits.len() } else { 1 };
                groups.entry((prefix.to_owned(), width)).or_default().insert(number);
            }
            Err(_) => drop(groups.entry((name.to_owned(), 0)).or_default()),
        }
    }
    let spell = |((prefix, width), numbers): ((String, usize), BTreeSet<u32>)| {
        if numbers.is_empty() { prefix } else { padded(&prefix, numbers, width) }
    };
    groups.into_iter().map(spell).collect::<Vec<_>>().join(",")
}

fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    list.split(move |c: char| {
        in_brackets = (in_brackets || c == '[') && c != ']';
        !in_brackets && (c == ',' || c.is_whitespace())
    })
    .filter(|pattern| !pattern.is_empty())
}

struct Range {
    first: u64,
    last: u64,
    width: usize,
}

enum Part<'a> {
    Text(&'a str),
    Numbers(Vec<Range>),
}

impl Part<'_> {
    fn len(&self) -> u64 {
        match self {
            Self::Text(_) => 1,
            Self::Numbers(ranges) => {
                ranges.iter().fold(0, |sum: u64, range| sum.saturating_add(range.last - range.first).saturating_add(1))
            }
        }
    }

    fn texts(&self) -> Vec<String> {
        match self {
            Self::Text(text) => vec![(*text).to_owned()],
            Self::Numbers(ranges) => ranges
                .iter()
                .flat_map(|&Range { first, last, width }| (first..=last).map(move |number| format!("{number:0width$}")))
                .collect(),
        }
    }
}

fn parts(pattern: &str) -> Result<Vec<Part<'_>>, Problem> {
    let malformed = |why: &str| {
        let shown: String = pattern.chars().take(80).collect();
        Problem::invalid(format!("`{shown}` {why}"), "write ranges like gpu-[01-08] or gpu-[1,3,10-12]")
    };
    if pattern.len() > 8192 || pattern.matches('[').count() > 8 {
        return Err(malformed("is too long"));
    }
    let mut parts = Vec::new();
    let mut rest = pattern;
    while let Some(open) = rest.find('[') {
        let close =
            rest.find(']').filter(|close| *close > open).ok_or_else(|| malformed("has an unmatched bracket"))?;
        let inside = &rest[open + 1..close];
        if inside.contains("::") || inside.matches(':').count() > 2 {
            parts.push(Part::Text(&rest[..=close]));
        } else {
            let ranges = inside.split(',').map(range).collect::<Result<_, _>>().map_err(malformed)?;
            parts.extend([Part::Text(&rest[..open]), Part::Numbers(ranges)]);
        }
        rest = &rest[close + 1..];
    }
    if rest.contains(']') {
        return Err(malformed("has an unmatched bracket"));
    }
    parts.push(Part::Text(rest));
    Ok(parts)
}

fn range(text: &str) -> Result<Range, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (first.trim(), last.trim());
    let number = |digits: &str| match digits.len() {
        1..=18 if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().map_err(|_| "has a bad number"),
        19.. => Err("has a number that is too long"),
        _ => Err("has a range that is not made of numbers"),
    };
    let range = Range { first: number(first)?, last: number(last)?, width: first.len() };
    if range.first > range.last { Err("has a range that runs backwards") } else { Ok(range) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn any_names_fold_and_expand_again() {
        let names = ["gpu-01", "gpu-02", "gpu-04", "login", "n10", "n9"];
        assert_eq!(fold(names), "gpu-[01-02,04],login,n[9-10]");
        assert_eq!(BTreeSet::from_iter(expand(&fold(names), 9).unwrap()), names.map(String::from).into());
    }

    #[test]
    fn expands_padding_lists_and_several_ranges() {
        assert_eq!(expand("gpu-[08-10], a\nb", 9).unwrap(), ["gpu-08", "gpu-09", "gpu-10", "a", "b"]);
        assert_eq!(expand("r[1-2]n[1, 3]", 9).unwrap(), ["r1n1", "r1n3", "r2n1", "r2n3"]);
        assert_eq!(expand("me@[fd00::1]:22", 9).unwrap(), ["me@[fd00::1]:22"]);
    }

    #[test]
    fn refuses_malformed_and_oversized_lists() {
        for (list, why) in [
            ("a[1-99999999]", "more than 10 names"),
            ("a[1-4]b[1-4]", "more than 10 names"),
            ("a[1-9],b[1-2]", "more than 10 names"),
            ("a[3-1]", "backwards"),
            ("a[1-3", "unmatched"),
            ("a]1[", "unmatched"),
            ("a[x]", "not made of numbers"),
            ("a[01:08]", "not made of numbers"),
            ("a[]", "not made of numbers"),
        ] {
            let cause = expand(list, 10).unwrap_err().cause;
            assert!(cause.contains(why), "{list}: {cause}");
        }
    }

    proptest! {
        #[test]
        fn expand_undoes_compress(numbers in proptest::collection::btree_set(0u32..200, 0..60)) {
            let names: Vec<_> = numbers.iter().map(|number| format!("node-{number}")).collect();
            prop_assert_eq!(expand(&compress("node-", numbers), 100).unwrap(), names);
        }

        #[test]
        fn never_exceeds_the_limit(list in r"[a-c0-9,:\[\] é-]{0,30}") {
            prop_assert!(expand(&list, 50).map_or(true, |names| names.len() <= 50));
        }
    }
}
