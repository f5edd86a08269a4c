//! Kubernetes' amounts, such as `500m` and `64Gi`, as whole thousandths.

pub const ONE: i64 = 1000;
pub const MIB: i64 = ONE << 20;
pub const GIB: i64 = ONE << 30;

const SUFFIXES: [(&str, f64); 12] = [
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
    ("Pi", 1_125_899_906_842_624.0),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("", 1.0),
];

pub fn parse(text: &str) -> Option<i64> {
    let (number, factor) = SUFFIXES.iter().find_map(|(suffix, factor)| Some((text.strip_suffix(suffix)?, factor)))?;
    let thousandths = number.parse::<f64>().ok()? * factor * ONE as f64;
    (0.0..9e18).contains(&thousandths).then(|| thousandths.round() as i64)
}

pub fn of(value: &serde_json::Value) -> i64 {
    value.as_str().map_or_else(|| parse(&value.to_string()), parse).unwrap_or_default()
}

/// For CPUs and devices.
pub fn count(amount: i64) -> String {
    if amount % ONE == 0 { (amount / ONE).to_string() } else { format!("{amount}m") }
}

/// Rounded down to a MiB.
pub fn bytes(amount: i64) -> String {
    if amount % GIB == 0 { format!("{}Gi", amount / GIB) } else { format!("{}Mi", amount / MIB) }
}

pub fn spell(resource: &str, amount: i64) -> String {
    if matches!(resource, "memory" | "ephemeral-storage") { bytes(amount) } else { count(amount) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read_and_nonsense_is_not() {
        assert_eq!(["2", "1.5", "250m", "1Gi", "1e3"].map(parse), [2000, 1500, 250, GIB, 1_000_000].map(Some));
        assert_eq!(["", "Gi", "-1", "8GB", "inf", "NaN", "99999Pi"].map(parse), [None; 7]);
        assert_eq!([count(1500), bytes(2 * GIB), bytes(GIB + MIB)], ["1500m", "2Gi", "1025Mi"]);
    }
}
