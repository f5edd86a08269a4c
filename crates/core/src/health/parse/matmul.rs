//! What `scripts/matmul.py` prints.

use std::collections::BTreeMap;

use super::{quantity, short};

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// Every value was right. `library` is the version of cuBLAS.
    Done {
        tflops: f64,
        library: String,
    },
    Faulty(String),
    /// The program did not get as far as the hardware.
    Unstarted(String),
}

/// By each GPU's address on the PCI bus.
pub fn parse(text: &str) -> BTreeMap<String, Outcome> {
    let gpu = |line: &str| {
        let (bus, said) = line.split_once(' ')?;
        let outcome = match said.split_once(' ')? {
            ("done", rest) => {
                let (tflops, library) = rest.split_once(' ')?;
                Outcome::Done { tflops: quantity(tflops).filter(|tflops| *tflops > 0.0)?, library: short(library) }
            }
            ("faulty", why) => Outcome::Faulty(short(why)),
            ("unstarted", why) => Outcome::Unstarted(short(why)),
            _ => return None,
        };
        let is_address = bus.contains(':') && bus.chars().all(|c| c.is_ascii_hexdigit() || ":.".contains(c));
        is_address.then(|| (short(bus), outcome))
    };
    text.lines().filter_map(gpu).collect()
}
