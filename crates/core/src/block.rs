//! Edits to files that belong to someone else, such as `/etc/hosts`: one marked block, and nothing else touched.
//!
//! Files are handled as bytes, since other people's lines need not be UTF-8.

use crate::{Code, Problem};

const BEGIN: &[u8] = b"# BEGIN inspan";
const END: &[u8] = b"# END inspan";
/// Put before a line that was switched off.
const DISABLED: &[u8] = b"#inspan-off# ";
/// Ends the line that stands in for it.
const STAND_IN: &[u8] = b" #inspan-added#";

/// `current` with `lines` as its block. Loopback entries for `displaced` host names are switched off, because
/// resolvers prefer them wherever they stand in the file.
///
/// A new block goes last. An old one is replaced where it stands.
pub fn insert(current: &[u8], lines: &str, displaced: &[String]) -> Result<Vec<u8>, Problem> {
    let (before, after) = split(current)?;
    let mut text = displace(&before, displaced);
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend([BEGIN, b"\n", lines.as_bytes(), END, b"\n", &displace(&after, displaced)].concat());
    Ok(text)
}

/// `current` without anything that [`insert`] did to it.
pub fn remove(current: &[u8]) -> Result<Vec<u8>, Problem> {
    split(current).map(|(before, after)| [before, after].concat())
}

/// The owner's own lines before and after the block.
fn split(current: &[u8]) -> Result<(Vec<u8>, Vec<u8>), Problem> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let (mut inside, mut seen) = (false, false);
    for line in current.split_inclusive(|byte| *byte == b'\n') {
        match line.trim_ascii_end() {
            BEGIN if inside => break,
            BEGIN => (inside, seen) = (true, true),
            END => inside = false,
            text if inside || text.ends_with(STAND_IN) => {}
            _ => (if seen { &mut after } else { &mut before }).extend(line.strip_prefix(DISABLED).unwrap_or(line)),
        }
    }
    if inside {
        let fix = "put it back after the lines that inspan wrote";
        return Err(Problem::new(Code::Unreadable, "the `# END inspan` line is missing", fix));
    }
    Ok((before, after))
}

fn displace(text: &[u8], names: &[String]) -> Vec<u8> {
    // The first label also catches the fully qualified form of a name.
    let is_displaced = |word: &&str| names.iter().any(|name| word.split('.').next() == Some(name));
    let mut result = Vec::new();
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let readable = String::from_utf8_lossy(line);
        let words: Vec<&str> = readable.split('#').next().unwrap_or_default().split_whitespace().collect();
        let is_loopback = words.first().is_some_and(|address| address.starts_with("127.") || *address == "::1");
        if !is_loopback || !words.iter().any(is_displaced) {
            result.extend(line);
            continue;
        }
        let kept: Vec<&str> = words.into_iter().filter(|word| !is_displaced(word)).collect();
        if kept.len() > 1 {
            result.extend([kept.join(" ").as_bytes(), STAND_IN, b"\n"].concat());
        }
        result.extend([DISABLED, line].concat());
    }
    result
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn loopback_names_make_way_and_come_back() {
        let hosts = b"127.0.0.1 localhost gpu-01\n127.0.1.1\tgpu-01.lab gpu-01\n10.9.9.9 nas # caf\xe9\n";
        let edited = insert(hosts, "10.0.0.1 node-0 gpu-01\n", &["gpu-01".into()]).unwrap();
        let expected = "127.0.0.1 localhost #inspan-added#\n#inspan-off# 127.0.0.1 localhost gpu-01\n\
            #inspan-off# 127.0.1.1\tgpu-01.lab gpu-01\n10.9.9.9 nas # caf\u{fffd}\n\
            # BEGIN inspan\n10.0.0.1 node-0 gpu-01\n# END inspan\n";
        assert_eq!(String::from_utf8_lossy(&edited), expected);
        assert_eq!(remove(&edited).unwrap(), hosts);
    }

    #[test]
    fn later_edits_by_others_survive() {
        let edited = [insert(b"a", "ours\n", &[]).unwrap(), b"theirs\n".to_vec()].concat();
        assert_eq!(insert(&edited, "new\n", &[]).unwrap(), b"a\n# BEGIN inspan\nnew\n# END inspan\ntheirs\n");
        assert_eq!(remove(&edited).unwrap(), b"a\ntheirs\n");
    }

    #[test]
    fn an_open_block_does_not_swallow_the_rest_of_the_file() {
        assert!(remove(b"# BEGIN inspan\nours\nssh-ed25519 their-key\n").is_err());
    }

    proptest! {
        #[test]
        fn inserting_is_idempotent_and_reversible(text in r"((127\.0\.1\.1|::1|10\.0\.0\.9|#)( (gpu|localhost|gpu\.lab)){0,3}\n){0,6}") {
            let names = ["gpu".to_owned()];
            let once = insert(text.as_bytes(), "x\n", &names).unwrap();
            prop_assert_eq!(&insert(&once, "x\n", &names).unwrap(), &once);
            prop_assert_eq!(remove(&once).unwrap(), text.as_bytes());
        }
    }
}
