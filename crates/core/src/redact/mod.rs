//! Masks tokens and passwords in text that is quoted from elsewhere, and keeps the words that explain a failure.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

const MASK: &str = "***";
const LONGEST_VALUE: usize = 8 << 10;

/// What is a secret by its shape or its place alone. The group is the secret.
const SHAPES: [&str; 12] = [
    r"\b((?:hf_|gh[oprsu]_|do[opr]_v1_|npm_)[A-Za-z0-9]{30,})",
    r"\b((?:github_pat_|glpat-|nvapi-|wandb_v1_|xox[abp]-|tskey-|pypi-AgE|AIza|ya29\.|sk-(?:proj-|ant-))[\w.-]{20,})",
    r"\b(sk-[A-Za-z0-9]{32,}|A[KS]IA[A-Z0-9]{16})\b",
    r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    // k3s.
    r"\bK10[0-9a-f]{64}::([\w:.-]+)",
    r"://[^\s/:]*:([^\s/]+)@",
    r"://([\w-]{20,})@",
    r#"(?i)authorization\\?["']?[:=] ?\\?["'\[]*(?:basic|bearer|token) ([^\s"'\\\]]+)"#,
    r"(?:\bsshpass|\b(?:docker|podman|registry) login\b[^\n]{0,120}?) -p ?(\S+)",
    r"\bcurl\b[^\n]{0,120}? (?:-u|--user) ?[^\s:]+:(\S+)",
    r"(?i)\bidentified by '([^'\n]+)'",
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END |\z)",
];
/// A name, what follows it, and the start of a value.
const NAMED: &str = concat!(
    r"(?i)((?:token|pass(?:word|wd|phrase)?|_pwd|secret|(?:api|access|secret|private|account|auth)[_-]?key|key-data",
    r#"|signature|[?&]sig|bearer|wandb login))(\\?["']?(?: ?= ?|: ?|, | +))(?:b?(\\?["'])|[^\s"'])"#,
);
/// Names that end like a secret's, and are not.
const INNOCENT_NAMES: &str = "bos_token eos_token pad_token unk_token sep_token cls_token mask_token image_token \
    video_token start_token end_token stop_token next_token first_token last_token per_token per-token";
/// Where a value might stand, these say what is wrong with it.
const EXPLANATIONS: &str = "none null nil true false yes no not is was has must cannot required missing empty invalid \
    incorrect wrong bad expired denied permission failed unset unknown unbound expected and or to for option argument";

static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let build = |patterns: &[&str]| {
        let bytes = syntax::Config::new().unicode(false).utf8(false);
        Regex::builder().syntax(bytes).build_many(patterns).expect("the patterns are tested")
    };
    [build(&SHAPES), build(&[NAMED])]
});

pub fn redact(text: &str) -> String {
    redact_part(text, 0..text.len())
}

/// A part of `text`, in which a secret is masked even if its name or its start lies outside the part.
pub fn redact_part(text: &str, part: Range<usize>) -> String {
    let (mut shown, mut at, end) =
        (String::new(), text.ceil_char_boundary(part.start), text.floor_char_boundary(part.end));
    for secret in secrets(text).into_iter().filter(|secret| secret.start < end) {
        if secret.end > at {
            shown += text.get(at..secret.start).unwrap_or_default();
            shown += if secret.start <= at && shown.ends_with(MASK) { "" } else { MASK };
            at = text.ceil_char_boundary(secret.end);
        }
    }
    shown + text.get(at..end).unwrap_or_default()
}

/// In the order of their starts. They may overlap.
fn secrets(text: &str) -> Vec<Range<usize>> {
    let [shapes, named] = &*PATTERNS;
    let mut found: Vec<_> =
        shapes.captures_iter(text).filter_map(|groups| Some(groups.get_group(1)?.range())).collect();
    let (mut groups, mut from) = (named.create_captures(), 0);
    loop {
        named.captures(regex_automata::Input::new(text).range(from..), &mut groups);
        let Some((name, separator)) = groups.get_group(1).zip(groups.get_group(2)) else { break };
        let quote = groups.get_group(3).map(|quote| quote.range());
        let value = value_of(text, name.range(), separator.range(), quote);
        from = value.as_ref().map_or(separator.end, |value| value.end);
        found.extend(value);
    }
    found.sort_by_key(|secret| secret.start);
    found
}

/// The secret after a name, if that is one. `ending` is the part of the name that matched.
fn value_of(
    text: &str,
    ending: Range<usize>,
    separator: Range<usize>,
    quote: Option<Range<usize>>,
) -> Option<Range<usize>> {
    let before = text[..ending.start].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let name = text[before.len()..ending.end].to_lowercase();
    let is_among = |words: &str, word: &str| words.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let is_password = name.contains("pass") || name.ends_with("_pwd");
    let is_own_word = !name.ends_with("pass") || name.ends_with("_pass") || name.ends_with("storagepass");
    if !is_own_word || INNOCENT_NAMES.split(' ').any(|innocent| name.ends_with(innocent)) {
        return None;
    }
    let start = quote.as_ref().map_or(separator.end, |quote| quote.end);
    let line = text[start..text.floor_char_boundary(start + LONGEST_VALUE)].lines().next()?;
    let sign = text[separator.clone()].trim_start_matches(['\\', '"', '\'']);
    // In a URL, other parameters follow.
    let ends_word = |c: char| {
        c.is_whitespace()
            || "\"'`".contains(c)
            || (c == '&' && (before.ends_with(['?', '&']) || name.contains(['?', '&'])))
    };
    let word = match &quote {
        Some(quote) => until_quote(line, &text[quote.clone()]),
        None => line.split(ends_word).next()?.trim_end_matches([',', ';', ')', '}', ']', '\\']),
    };
    let is_path = word.starts_with(['/', '~']) && !word.contains(char::is_uppercase);
    if !word.contains(char::is_alphanumeric)
        || is_path
        || word.starts_with(['$', '<', '{', '*']) && !is_random(word, 12)
        || is_among(EXPLANATIONS, word)
    {
        return None;
    }
    let (is_flag, rest) = (name.starts_with("--"), line[word.len()..].trim_start());
    let is_key = before.trim_end_matches([' ', '\t', '-']).chars().next_back().is_none_or(|c| c == '\n');
    // The more a separator is like prose, the more the value must look like a secret.
    let is_secret = match sign.trim() {
        // Kubernetes calls its objects `secret "name"`.
        "" if !is_flag => !name.ends_with("secret") && is_random(word, 16),
        "" => is_password || quote.is_some() || is_random(word, 6),
        "," => is_flag && quote.is_some() && !word.starts_with("--"),
        _ if quote.is_some() || sign == "=" => true,
        ":" if word.ends_with(':') => false,
        ":" if sign == ":" => is_random(word, 16),
        _ if is_password && is_key && !is_among(EXPLANATIONS, word.trim_end_matches(['.', ','])) => {
            return Some(start..start + line.trim_end().len());
        }
        _ => {
            is_random(word, 8) && !(name == "secret" && word.contains('-'))
                || is_password && (rest.is_empty() || rest.starts_with([',', '}']))
        }
    };
    is_secret.then_some(start..start + word.len())
}

fn until_quote<'a>(line: &'a str, quote: &str) -> &'a str {
    let end = line.match_indices(quote).find(|(at, _)| !line[..*at].ends_with('\\'));
    end.map_or(line, |(at, _)| &line[..at])
}

/// Unlike a word of a message, which does not mix letters and digits.
fn is_random(word: &str, least: usize) -> bool {
    let has = |kind: fn(char) -> bool| word.chars().skip(1).any(kind);
    let is_mixed = has(|c| c.is_ascii_digit()) && has(|c| c.is_ascii_alphabetic());
    word.len() >= least && is_mixed && !word.contains("://")
}

#[cfg(test)]
mod tests;
