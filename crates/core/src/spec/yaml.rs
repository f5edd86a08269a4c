//! Reads YAML within limits, remembering the line of every value and explaining every failure.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer};
use serde_saphyr::{Error, Location, Spanned};

use super::MAX_FILE_BYTES;
use crate::{Choice, Problem, encoding, nearest};

/// A problem and its place in the file.
#[derive(Debug)]
pub(crate) struct Fault {
    pub line: u64,
    pub column: u64,
    pub problem: Problem,
}

impl Fault {
    fn on_line(line: usize, cause: impl Into<String>, fix: &str) -> Self {
        Self { line: line as u64, column: 1, problem: Problem::invalid(cause, fix) }
    }

    fn at(location: Location, problem: Problem) -> Self {
        Self { line: location.line().max(1), column: location.column().max(1), problem }
    }
}

/// Turns the bytes of a file into text with plain line ends.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Fault> {
    if bytes.len() > MAX_FILE_BYTES {
        let fix = "check that this is a cluster file; ranges such as gpu-[001-500] keep host lists short";
        return Err(Fault::on_line(1, "the file is larger than the limit of 1 MiB", fix));
    }
    let not_text = |line| Fault::on_line(line, "the file is not UTF-8 text", "save it with the encoding UTF-8");
    let mut decoded = Vec::new();
    encoding::decode(bytes).read_to_end(&mut decoded).map_err(|_| not_text(1))?;
    let text = str::from_utf8(&decoded)
        .map_err(|error| not_text(decoded[..error.valid_up_to()].split(|byte| *byte == b'\n').count()))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // The parser would take a NUL for the end of the file and drop the rest.
    match text.split_once('\0') {
        Some((before, _)) => Err(not_text(before.split('\n').count())),
        None => Ok(text),
    }
}

pub(super) fn read<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#') || line == "---") {
        return Err(Fault::on_line(1, "the file is empty", "`inspan init` writes a file to start from"));
    }
    let options = || {
        serde_saphyr::options! {
            strict_booleans: true,
            with_snippet: false,
            emit_comments: false,
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 20_000 },
        }
    };
    let fault = |error: Error| Fault::at(error.location().unwrap_or(Location::UNKNOWN), explain(&error));
    // A first pass with no types reports broken YAML as such, before any complaint about its keys.
    serde_saphyr::from_str_with_options::<de::IgnoredAny>(text, options()).map_err(fault)?;
    serde_saphyr::from_str_with_options(text, options()).map_err(fault)
}

fn explain(error: &Error) -> Problem {
    match error.without_snippet() {
        Error::AliasError { error, .. } => explain(error),
        Error::SerdeUnknownField { field, expected, .. } => {
            let guess = nearest(field, expected.iter().copied()).map(|key| format!("did you mean `{key}`?"));
            let fix = guess.unwrap_or_else(|| format!("the keys here are {}", expected.join(", ")));
            Problem::invalid(format!("unknown key `{field}`"), fix)
        }
        Error::SerdeMissingField { field, .. } => Problem::invalid(
            format!("the key `{field}` is missing"),
            format!("add `{field}:`; `inspan init` shows how"),
        ),
        Error::DuplicateMappingKey { key, .. } => {
            Problem::invalid(format!("duplicate key `{}`", key.as_deref().unwrap_or("?")), "keep one of the two")
        }
        Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. }
        | Error::Budget { .. } => Problem::invalid(
            "the file's YAML aliases or nesting expand beyond the limit",
            "write the values out, without `&anchors` and `*aliases`",
        ),
        Error::MultipleDocuments { .. } => {
            Problem::invalid("the file holds more than one YAML document", "give each cluster a file of its own")
        }
        Error::InvalidBooleanStrict { .. } => Problem::invalid("this is not a boolean", "write `true` or `false`"),
        Error::InvalidScalar { ty: "u32", .. } => {
            Problem::invalid("this is not a whole number, or it is out of range", "write digits only, as in `8`")
        }
        Error::NullIntoString { .. } => Problem::invalid("the value is missing", "give the key a value, or remove it"),
        Error::Unexpected { expected, .. } if expected.contains("mapping") => Problem::invalid(
            "expected keys and values here",
            "write them indented on the next lines, or as {key: value}; `inspan schema` lists them",
        ),
        Error::Unexpected { expected, .. } if expected.contains("sequence") => {
            Problem::invalid("expected a list here", "start each entry with `- `")
        }
        other => {
            let rendered = other.to_string();
            let cause = rendered.split(" at line ").next().unwrap_or_default().trim_start_matches("error: ");
            Problem::invalid(
                cause.lines().next().unwrap_or_default(),
                "check the indentation (spaces, not tabs) and the value's type, and put quotes around a value with `[` or `: `",
            )
        }
    }
}

/// A value and where it stands.
#[derive(Debug)]
pub(crate) struct At<T> {
    pub value: T,
    location: Location,
}

impl<T> At<T> {
    pub fn fault(&self, problem: Problem) -> Fault {
        Fault::at(self.location, problem)
    }

    pub fn refuse(&self, cause: impl Into<String>, fix: impl Into<String>) -> Fault {
        self.fault(Problem::invalid(cause, fix))
    }

    /// Only the place.
    pub fn place(&self) -> At<()> {
        At { value: (), location: self.location }
    }

    pub fn line(&self) -> u64 {
        self.location.line()
    }

    pub fn position(&self) -> (u64, u64) {
        (self.location.line(), self.location.column())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(|spanned| Self { value: spanned.value, location: spanned.referenced })
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// The fix for a word that is none of the `known` ones, which are called `plural`.
pub(super) fn choices(word: &str, plural: &str, known: &[&str]) -> String {
    let guess = nearest(word, known.iter().copied()).map(|near| format!("did you mean `{near}`? "));
    format!("{}the {plural} are {}", guess.unwrap_or_default(), known.join(", "))
}

/// A [`Choice`] as it was typed.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Word<T>(At<String>, #[serde(skip)] PhantomData<T>);

impl<T: Choice> Word<T> {
    pub fn at(&self) -> &At<String> {
        &self.0
    }

    pub fn choice(&self, setting: &str) -> Result<T, Fault> {
        let word = &self.0.value;
        let cause = format!("`{word}` is not a choice for `{setting}`");
        T::from_word(word).ok_or_else(|| self.0.refuse(cause, choices(word, "choices", &T::words())))
    }
}

impl<T: Choice> JsonSchema for Word<T> {
    fn schema_name() -> Cow<'static, str> {
        "Word".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": T::words() })
    }
}

/// A mapping in the order in which it was written.
pub(super) struct Ordered<T>(pub Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Ordered<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Ordered<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Self)
    }
}

/// A list of strings, or one string in its place.
pub(crate) struct OneOrMany(pub At<Vec<At<String>>>);

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let At { value, location } = At::<Entries>::deserialize(deserializer)?;
        let entries = match value {
            Entries::One(value) => vec![At { value, location }],
            Entries::Many(entries) => entries,
        };
        Ok(Self(At { value: entries, location }))
    }
}

// Not `#[serde(untagged)]`, which would lose the line of each entry.
enum Entries {
    One(String),
    Many(Vec<At<String>>),
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntriesVisitor)
    }
}

struct EntriesVisitor;

impl<'de> de::Visitor<'de> for EntriesVisitor {
    type Value = Entries;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of names, or names with commas between them")
    }

    fn visit_str<E>(self, text: &str) -> Result<Entries, E> {
        Ok(Entries::One(text.to_owned()))
    }

    fn visit_unit<E>(self) -> Result<Entries, E> {
        Ok(Entries::Many(Vec::new()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Entries, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Entries::Many)
    }
}

impl JsonSchema for OneOrMany {
    fn schema_name() -> Cow<'static, str> {
        "OneOrMany".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["array", "string"], "items": { "type": "string" } })
    }
}
