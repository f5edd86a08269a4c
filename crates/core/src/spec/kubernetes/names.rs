//! The spellings that Kubernetes accepts. Checking them here gives a mistake its line.

use serde_json::{Value, json};

use crate::Problem;
use crate::objects::{quantity, tidy};
use crate::spec::{accept, numbers};

fn is_word(text: &str, limit: usize, inside: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    let is_allowed = |c: char| is_plain(c) || inside.contains(c);
    text.len() <= limit && text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(is_allowed)
}

pub(crate) fn namespace(text: &str) -> Result<String, Problem> {
    let is_fit = is_word(text, 63, "-") && text == text.to_lowercase();
    accept(text, is_fit, "a namespace", "use up to 63 lower-case letters, digits and hyphens")
}

pub(crate) fn object(text: &str) -> Result<String, Problem> {
    let is_fit = is_word(text, 253, "-.") && text == text.to_lowercase();
    accept(text, is_fit, "a name in Kubernetes", "use lower-case letters, digits, hyphens and dots")
}

pub(super) fn label_key(text: &str) -> Result<String, Problem> {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    let is_fit = object(prefix).is_ok() && is_word(name, 63, "-_.");
    accept(text, is_fit, "the key of a label or taint", "write it as in pool or example.com/pool")
}

pub(super) fn label_value(text: &str) -> Result<String, Problem> {
    let is_fit = text.is_empty() || is_word(text, 63, "-_.");
    accept(text, is_fit, "the value of a label or taint", "use up to 63 letters, digits, `-`, `_` and `.`")
}

pub(super) fn interface(text: &str) -> Result<String, Problem> {
    accept(text, is_word(text, 15, "-_."), "a network interface", "write its name, as in eth1")
}

/// Anything that must not look like an option or break a line.
pub(super) fn plain(text: &str) -> Result<String, Problem> {
    let is_fit = !text.is_empty() && !text.starts_with('-') && !text.chars().any(char::is_control);
    accept(text, is_fit, "a plain value", "write it on one line, with no hyphen at its start")
}

pub fn check_image(text: &str) -> Result<(), Problem> {
    image(text).map(drop)
}

pub(crate) fn image(text: &str) -> Result<String, Problem> {
    let is_fit = is_word(text, 400, "-_./:@") && !text.contains("//");
    accept(text, is_fit, "the name of an image", "write it as in registry.example.com/team/image:1.0")
}

pub(crate) fn cpus(text: &str) -> Result<i64, Problem> {
    let refusal = || Problem::invalid(format!("`{text}` is not a number of CPUs"), "write it as in 64 or 500m");
    quantity::parse(text).filter(|amount| (1..=4096 * quantity::ONE).contains(amount)).ok_or_else(refusal)
}

pub(crate) fn size(text: &str) -> Result<i64, Problem> {
    let refusal = || Problem::invalid(format!("`{text}` is not a size"), "write it with its unit, as in 512Gi or 2Ti");
    quantity::parse(text).filter(|amount| *amount >= quantity::MIB).ok_or_else(refusal)
}

/// From a taint as `kubectl taint` spells it. What is left out matches anything.
pub(super) fn toleration(text: &str) -> Result<Value, Problem> {
    let (pair, effect) = text.split_once(':').map_or((text, None), |(pair, effect)| (pair, Some(effect)));
    if let Some(effect) = effect.filter(|effect| !["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(effect)) {
        let fix = "write KEY[=VALUE][:EFFECT], with NoSchedule, PreferNoSchedule or NoExecute";
        return Err(Problem::invalid(format!("`{effect}` is not the effect of a taint"), fix));
    }
    let (key, value) = pair.split_once('=').map_or((pair, None), |(key, value)| (key, Some(value)));
    let (key, value) = (label_key(key)?, value.map(label_value).transpose()?);
    let operator = if value.is_some() { "Equal" } else { "Exists" };
    Ok(tidy(json!({ "key": key, "operator": operator, "value": value, "effect": effect })))
}

/// The server and the path.
pub(super) fn export(text: &str) -> Result<(String, String), Problem> {
    match text.split_once(":/").filter(|(server, _)| is_word(server, 253, "-.")) {
        Some((server, path)) if !path.starts_with('/') => Ok((server.to_owned(), plain(&format!("/{path}"))?)),
        _ => Err(Problem::invalid(format!("`{text}` is not an NFS export"), "write it as in 10.0.0.5:/exports/shared")),
    }
}

pub(crate) fn split_tag(image: &str) -> (&str, Option<&str>) {
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or((image, None), |(name, tag)| (name, Some(tag)))
}

/// The version in the tag of one of Ray's own images.
pub(crate) fn ray_version(image: &str) -> Option<&str> {
    let (name, tag) = split_tag(image);
    let version = tag?.split('-').next()?;
    (name.contains("rayproject/ray") && numbers(version)?.len() == 3).then_some(version)
}
