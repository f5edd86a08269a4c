//! Reads gcloud's JSON, in which any field may be missing.

use serde_json::Value;

pub use crate::objects::json::{list, text};

/// Google's APIs write 64-bit numbers as strings, and quotas as floats.
pub fn number(value: &Value) -> Option<u32> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (number >= 0.0).then_some(number as u32)
}

/// The name at the end of a resource's address.
pub fn leaf(value: &Value) -> &str {
    text(value).rsplit('/').next().unwrap_or_default()
}
