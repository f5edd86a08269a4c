//! Renders the templates that are compiled into the binary.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};

use crate::{Code, Problem};

pub(crate) fn render(template: &str, values: serde_json::Value) -> Result<String, Problem> {
    let bug = |error: minijinja::Error| {
        Problem::new(Code::LocalFailure, format!("a template failed: {error}"), "report this as a bug")
    };
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    let mut environment = Environment::new();
    environment.set_syntax(syntax.map_err(bug)?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.render_str(template, Serde(&values)).map_err(bug)
}
