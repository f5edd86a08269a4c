//! The log files of containers give back the lines that were printed.

use std::io::{Read, Write};

use inspan_diagnose::saved;
use niffler::{Format, Level};
use proptest::prelude::*;
use serde_json::json;

fn text_of(file: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    saved::open(file).ok()?.text.read_to_end(&mut text).ok().map(|_| text)
}

fn record(is_docker: bool, is_error: bool, text: &str, ends: bool) -> String {
    let (time, stream) = ("2026-03-01T10:00:00.1+01:00", if is_error { "stderr" } else { "stdout" });
    match is_docker {
        true => format!(
            "{}\n",
            json!({ "time": time, "stream": stream, "log": text.to_owned() + if ends { "\n" } else { "" } })
        ),
        false => format!("{time} {stream} {} {text}\n", if ends { 'F' } else { 'P' }),
    }
}

#[test]
fn a_line_of_any_length_is_joined_and_an_unfinished_one_is_kept() {
    for is_docker in [true, false] {
        let part = "0123456789abcdef".repeat(1024);
        let text = text_of(record(is_docker, false, &part, false).repeat(40).as_bytes()).unwrap();
        assert!(text.trim_ascii() == part.repeat(40).as_bytes());
    }
}

#[test]
fn streams_that_were_appended_are_all_read() {
    for format in [Format::Gzip, Format::Bzip, Format::Lzma, Format::Zstd] {
        let mut file = Vec::new();
        for line in ["first line\n", "second line\n"] {
            let mut stream = niffler::get_writer(Box::new(&mut file), format, Level::One).unwrap();
            stream.write_all(line.as_bytes()).unwrap();
        }
        assert_eq!(text_of(&file).unwrap(), b"first line\nsecond line\n", "{format:?}");
    }
}

#[test]
fn what_only_looks_like_a_record_stays() {
    let log = "{\"log\": \"a\"}\n{\"log\": 1, \"stream\": \"stdout\"}\n2026-03-01T10:00:00Z stdout is closed\n(raylet) up\n{\"log\":\"torn";
    assert_eq!(text_of(log.as_bytes()).unwrap(), log.as_bytes());
}

proptest! {

    #[test]
    fn each_line_comes_whole_under_the_number_of_its_last_record(
        is_docker: bool,
        mut records in prop::collection::vec((any::<bool>(), r#"[a P{"\\é]{0,6}"#, any::<bool>()), 0..12),
    ) {
        records.extend([false, true].map(|is_error| (is_error, "end".to_owned(), true)));
        let (mut file, mut expected, mut partial) = (String::new(), String::new(), [String::new(), String::new()]);
        for (is_error, text, ends) in records {
            file += &record(is_docker, is_error, &text, ends);
            partial[usize::from(is_error)] += &text;
            if ends {
                expected += &std::mem::take(&mut partial[usize::from(is_error)]);
            }
            expected += "\n";
        }
        prop_assert_eq!(text_of(file.as_bytes()), Some(expected.into_bytes()));
    }

    #[test]
    fn any_bytes_are_read_or_refused(
        start in prop::sample::select(vec![&b""[..], b"\x1f\x8b\x08", b"BZh9", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ\0", b"\xff\xfe"]),
        rest in prop::collection::vec(any::<u8>(), 0..200),
    ) {
        let text = text_of(&[start, &rest].concat());
        prop_assert!(text.is_none_or(|text| !text.trim_ascii().is_empty()));
    }
}
