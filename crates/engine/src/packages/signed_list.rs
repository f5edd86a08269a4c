//! Whether the signed `InRelease` of an apt repository vouches for its list of packages.

use inspan_core::digest;
use pgp::composed::{CleartextSignedMessage, Deserializable, SignedPublicKey};
use pgp::types::KeyDetails;
use sha2::{Digest, Sha256, Sha512};

/// `key` is armored. With a `fingerprint`, it must be that very key that has signed; without, one of its subkeys may have.
pub(super) fn check(list: &[u8], release: &str, key: &str, fingerprint: Option<&str>) -> Result<(), String> {
    let (key, _) = SignedPublicKey::from_string(key).map_err(|_| "its key is not an armored OpenPGP public key")?;
    let found = digest::hex(key.fingerprint().as_bytes()).to_uppercase();
    if let Some(pinned) = fingerprint.filter(|pinned| *pinned != found) {
        return Err(format!("its key has the fingerprint {found}, not NVIDIA's {pinned}"));
    }
    let (release, _) = CleartextSignedMessage::from_string(release).map_err(|_| "its InRelease has no signature")?;
    let mut subkeys = key.public_subkeys.iter().filter(|_| fingerprint.is_none());
    if release.verify(&key).is_err() && !subkeys.any(|subkey| release.verify(subkey).is_ok()) {
        return Err(format!("its InRelease is not signed by the key {found}"));
    }
    // The CUDA repositories give the one sum, and the container toolkit's the other.
    let sums = [digest::hex(&Sha256::digest(list)), digest::hex(&Sha512::digest(list))];
    let names_list = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [sum, _, "Packages" | "./Packages"] => sums.iter().any(|own| own == sum),
        _ => false,
    };
    match release.signed_text().lines().any(names_list) {
        true => Ok(()),
        false => Err("its Packages is not the list that was signed".to_owned()),
    }
}
