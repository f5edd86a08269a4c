//! The URLs in requirements and settings: where they lead, and the credentials that they hold.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Range;

/// A host in lower case, without the brackets of IPv6, and a port.
pub type Endpoint = (String, u16);

/// The scheme of each URL, and the place of what stands between `://` and its path.
fn authorities(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.match_indices("://").map(|(at, _)| {
        let scheme = text[..at].rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        let rest = &text[at + 3..];
        let length = rest.find(|c: char| c.is_whitespace() || "/?#\"".contains(c)).unwrap_or(rest.len());
        (scheme, at + 3..at + 3 + length)
    })
}

/// From `HOST` or `HOST:PORT`.
pub fn endpoint(authority: &str, default_port: u16) -> Option<Endpoint> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
        _ => (authority, default_port),
    };
    let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
    (is_plain && !host.is_empty()).then_some((host, port))
}

/// The web servers that `text` names.
pub fn endpoints(text: &str) -> BTreeSet<Endpoint> {
    let server = |(scheme, place): (&str, Range<usize>)| {
        let authority = text[place].rsplit('@').next()?.trim_end_matches(['\'', ';', ',']);
        endpoint(authority, [("http", 80), ("https", 443)].iter().find(|known| known.0 == scheme)?.1)
    };
    authorities(text).filter_map(server).collect()
}

/// The password of each URL, or its user where that is all, as a token is.
pub fn credentials(text: &str) -> impl Iterator<Item = &str> {
    let secret = |(scheme, place): (&str, Range<usize>)| {
        let (login, _) = text[place].rsplit_once('@').filter(|_| scheme != "ssh")?;
        Some(login.split_once(':').map_or(login, |(_, password)| password))
    };
    authorities(text).filter_map(secret).filter(|secret| !secret.is_empty())
}

pub fn without_credentials(text: &str) -> String {
    let (mut plain, mut done) = (String::new(), 0);
    for (_, place) in authorities(text) {
        if let Some(at) = text[place.clone()].rfind('@') {
            plain.push_str(&text[done..place.start]);
            done = place.start + at + 1;
        }
    }
    plain + &text[done..]
}

/// Whether a build may reach `address` through the operator's machine. Only a server that the user named may be inside
/// that machine's network, and none may be a cloud's metadata service.
pub fn may_relay(address: IpAddr, port: u16, is_named: bool) -> bool {
    let address = address.to_canonical();
    let (is_link_local, is_private) = match address {
        IpAddr::V4(address) => {
            let [first, second, ..] = address.octets();
            (address.is_link_local(), address.is_private() || first == 0 || (first, second >> 6) == (100, 1))
        }
        IpAddr::V6(address) => (
            address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2],
            address.is_unique_local() || address.is_unspecified(),
        ),
    };
    !is_link_local && (is_named || is_web(port) && !is_private && !address.is_loopback())
}

pub fn is_web(port: u16) -> bool {
    matches!(port, 80 | 443)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn servers_are_found_in_every_spelling() {
        let text = "-i https://me:p@ss@Index.example/simple\nx @ git+https://git.example:8443/x@main\n\
                    -f 'http://[::1]:81'\ny @ git+ssh://git@other.example/y\nz @ file:///z";
        let expected = [("::1", 81), ("git.example", 8443), ("index.example", 443)];
        assert_eq!(endpoints(text), expected.map(|(host, port)| (host.to_owned(), port)).into());
        assert_eq!(credentials(text).collect::<Vec<_>>(), ["p@ss"]);
    }

    #[test]
    fn only_a_named_server_may_be_in_the_operators_network() {
        let may = |address: &str, port, is_named| may_relay(address.parse().unwrap(), port, is_named);
        for inside in
            ["10.1.2.3", "192.168.0.1", "100.100.1.1", "127.0.0.1", "0.0.0.0", "::1", "::ffff:10.0.0.1", "fd12::1"]
        {
            assert!(may(inside, 3141, true) && !may(inside, 443, false), "{inside}");
        }
        assert!(may("198.51.100.7", 443, false) && !may("198.51.100.7", 22, false));
        assert!(!may("169.254.1.1", 80, true) && !may("fe80::1", 80, true));
    }

    proptest! {
        #[test]
        fn a_password_is_found_and_leaves_no_trace(password in "[a-zA-Z0-9%:@!'_-]{1,20}", around in "[ -.é]{0,9}") {
            let text = format!("{around} https://me:{password}@host/a@b {around}");
            prop_assert_eq!(credentials(&text).collect::<Vec<_>>(), [&password]);
            prop_assert_eq!(without_credentials(&text), format!("{around} https://host/a@b {around}"));
        }

        #[test]
        fn any_text_gives_plain_hosts(text in "(https?|://|[]\\[@:/ é$`a1]){0,24}") {
            prop_assert!(without_credentials(&text).len() <= text.len());
            prop_assert!(endpoints(&text).iter().all(|(host, _)| !host.contains(['$', '`', ' ', '/', '@'])));
        }
    }
}
