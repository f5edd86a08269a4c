//! The cluster that this command is about, for the commands that its messages suggest.

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::OnceLock;

use clap::ArgMatches;
use inspan_core::{Suggestions, spec};
use inspan_engine::Store;

/// A name or a path, as the user gave it.
static GIVEN: OnceLock<Option<String>> = OnceLock::new();

pub fn remember(matches: &ArgMatches) {
    GIVEN.get_or_init(|| given(matches));
}

fn given(matches: &ArgMatches) -> Option<String> {
    if let Some((_, inner)) = matches.subcommand() {
        return given(inner);
    }
    let raw = |id| matches.try_get_raw(id).ok()??.next()?.to_str();
    let place = |id| raw(id)?.split_once(':').map(|(cluster, _)| cluster);
    raw("file").or_else(|| raw("name")).or_else(|| place("source")).or_else(|| place("destination")).map(str::to_owned)
}

pub fn suggestions() -> Suggestions {
    let Some(given) = GIVEN.get().and_then(Option::as_deref) else { return Suggestions::default() };
    let saved = spec::check_name(given).ok().and_then(|()| Store::of(given).ok()?.load().ok()??.definition().ok());
    // A path leads to the cluster even if this machine does not know its name.
    let by_path = || Suggestions { name: Some(given.into()), file: Path::new(given).is_file().then(|| given.into()) };
    saved.map_or_else(by_path, |definition| definition.suggestions())
}

pub fn completed(text: String) -> String {
    if Suggestions::are_in(&text) { suggestions().complete(&text) } else { text }
}
