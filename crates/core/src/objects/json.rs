//! Objects are plain JSON, since most kinds are other projects' and change with them.
//! gcloud's answers are read the same way, since any of their fields may be missing.

use serde_json::Value;

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but a list.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Google's APIs write 64-bit numbers as strings, and quotas as floats.
pub fn number(value: &Value) -> Option<u32> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (number >= 0.0).then_some(number as u32)
}

/// The name at the end of a resource's address.
pub fn leaf(value: &Value) -> &str {
    text(value).rsplit('/').next().unwrap_or_default()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    list(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn holds(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

pub fn is_ending(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn has_finished(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

/// Lays `patch` over `base`. Entries of a list join it, or merge into the one with the same name.
pub fn merge(base: &mut Value, patch: &Value) {
    match (base, patch) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(patch)) => {
            patch.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(patch)) => {
            // One volume may be mounted twice.
            let key = |entry: &Value| entry.get("mountPath").or(entry.get("name")).unwrap_or(entry).clone();
            for entry in patch {
                match base.iter_mut().find(|existing| key(existing) == key(entry)) {
                    Some(existing) => merge(existing, entry),
                    None => base.push(entry.clone()),
                }
            }
        }
        (base, patch) => *base = patch.clone(),
    }
}

/// Without its nulls and empty lists, which stand for settings that were not made.
pub fn tidy(mut value: Value) -> Value {
    match &mut value {
        Value::Object(map) => {
            map.retain(|_, inner| !inner.is_null() && inner.as_array().is_none_or(|entries| !entries.is_empty()));
            map.values_mut().for_each(|inner| *inner = tidy(inner.take()));
        }
        Value::Array(entries) => entries.iter_mut().for_each(|inner| *inner = tidy(inner.take())),
        _ => {}
    }
    value
}

/// Kubernetes expands `$(NAME)` in commands and variables, and halves `$$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

pub fn to_yaml(value: &Value) -> String {
    // JSON is YAML too.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// The objects in a stream of YAML documents.
pub fn from_yaml(documents: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! { emit_comments: false, budget: None, with_snippet: false };
    let values: Vec<Value> =
        serde_saphyr::from_multiple_with_options(documents, options).map_err(|error| error.to_string())?;
    Ok(values.into_iter().filter(|value| value["kind"].is_string() && value["metadata"].is_object()).collect())
}

/// `None` for anything but one mapping. What is wrong with it is not told, since that might quote a secret.
pub fn from_mapping(text: &str) -> Option<Value> {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { emit_comments: false, budget: None })
        .ok()
        .filter(Value::is_object)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_replaces_entries_by_name_and_adds_the_rest() {
        let mut base = json!({"env": [{"name": "A", "value": "1"}], "add": ["IPC_LOCK"]});
        merge(&mut base, &json!({"env": [{"name": "A", "value": "2"}, {"name": "B"}], "add": ["IPC_LOCK", "X"]}));
        assert_eq!(base, json!({"env": [{"name": "A", "value": "2"}, {"name": "B"}], "add": ["IPC_LOCK", "X"]}));
    }

    #[test]
    fn words_that_older_yaml_reads_as_truths_are_quoted() {
        let yaml = to_yaml(&json!({"Default": "YES", "count": "8"}));
        assert!(!yaml.contains(": YES") && !yaml.contains(": 8"), "{yaml}");
    }
}
