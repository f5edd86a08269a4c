//! What closes a Ray that has no token of its own, on every target: mutual TLS for its gRPC, and a guard for its HTTP.

/// Defines the bash function `certify`.
pub const CERTIFY: &str = include_str!("scripts/certify.sh");
/// A Python module, to be loaded at start.
pub const GUARD: &str = include_str!("scripts/guard.py");

/// For Ray and its clients, with what `certify` has written to `folder`.
pub(crate) fn variables(folder: &str) -> [(&'static str, String); 5] {
    [
        ("RAY_USE_TLS", "1".to_owned()),
        ("RAY_TLS_SERVER_KEY", format!("{folder}/key.pem")),
        ("RAY_TLS_SERVER_CERT", format!("{folder}/certificate.pem")),
        ("RAY_TLS_CA_CERT", format!("{folder}/authority.pem")),
        ("INSPAN_RAY_GUARD", "1".to_owned()),
    ]
}
