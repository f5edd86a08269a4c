//! Where a key stands in the file, for checks that work on plain values and name the key that they refuse.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer};

use super::yaml::{self, At, Fault};

/// The entries of a mapping or a list, without their values.
#[derive(Default)]
pub(crate) struct Outline(Vec<(String, At<Outline>)>);

impl At<Outline> {
    pub(super) fn of(text: &str) -> Result<Self, Fault> {
        yaml::read(text)
    }

    /// `path` is as in `target.gke.ranges.rdma.2`. Where the file lacks it, the nearest entry above it.
    pub fn find(&self, path: &str) -> &Self {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        self.value.0.iter().find(|(name, _)| name == key).map_or(self, |(_, entry)| entry.find(rest))
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

macro_rules! leaves {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, _: $kind) -> Result<Outline, E> {
            Ok(Outline::default())
        }
    )*};
}

impl<'de> de::Visitor<'de> for OutlineVisitor {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    leaves!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Outline, E> {
        Ok(Outline::default())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Outline, A::Error> {
        let entries = std::iter::from_fn(|| list.next_element().transpose()).enumerate();
        entries.map(|(index, entry)| Ok((index.to_string(), entry?))).collect::<Result<_, _>>().map(Outline)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Outline, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Outline)
    }
}
