//! The data of Secrets. It is read here, goes to the API server, and is never shown.

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::objects::{Item, Object, SecretSource};
use inspan_core::{Code, Problem};
use serde_json::{Value, json};

use crate::{Definition, local};

/// The object as it is sent. `live` is how the cluster has it, which keeps a random value from changing.
pub fn filled(definition: &Definition, object: &Object, live: Option<&Value>) -> Result<Value, Problem> {
    let Some(secret) = &object.secret else { return Ok(object.body.clone()) };
    let stored = live.and_then(|live| BASE64_STANDARD.decode(live["data"][secret.key].as_str()?).ok());
    if let Some(kept) = stored.filter(|_| secret.source == SecretSource::Random) {
        return Ok(with_data(object, [(secret.key, &*kept)]));
    }
    let value = read(definition, &secret.source).map_err(|problem| problem.on(object.reference()))?;
    let content = match &secret.login {
        Some((server, user)) => {
            json!({ "auths": { server: { "auth": BASE64_STANDARD.encode(format!("{user}:{value}")) } } }).to_string()
        }
        None => value,
    };
    Ok(with_data(object, [(secret.key, content.as_bytes())]))
}

pub fn first_missing<'a>(definition: &Definition, items: impl IntoIterator<Item = &'a Item>) -> Option<Problem> {
    items
        .into_iter()
        .find_map(|item| if let Item::Object(object) = item { filled(definition, object, None).err() } else { None })
}

pub fn with_data<'a>(object: &Object, data: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Value {
    let mut body = object.body.clone();
    body["data"] = data.into_iter().map(|(key, bytes)| (key, BASE64_STANDARD.encode(bytes))).collect();
    body
}

fn read(definition: &Definition, source: &SecretSource) -> Result<String, Problem> {
    match source {
        SecretSource::Random => local::random_hex(32),
        SecretSource::Env(name) => std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(|| {
            let cause = format!("the variable {name} is not set here");
            Problem::new(Code::MissingSecret, cause, format!("run `export {name}=...` first"))
        }),
        SecretSource::File(path) => {
            let path = definition.resolve(path);
            let fix = "put the value in that file; its path is relative to the cluster file";
            let refusal = |why: String| Problem::new(Code::MissingSecret, format!("{} {why}", path.display()), fix);
            local::read_value(&path).map_err(refusal)
        }
    }
}
