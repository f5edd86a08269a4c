//! What vouches for the files that a plan fetches from NVIDIA and k3s.

use inspan_core::machines::{Artifact, Kind, SigningKey, stacks};

use super::{GB200, H100, SANDBOX, VM, fleet};

const K3S: &str = "stack: kubernetes\npackages: {via: operator}";

fn artifacts(facts: &str, settings: &str) -> Vec<Artifact> {
    let resources = stacks::desired(&fleet(&[facts], settings).unwrap()).unwrap().into_iter();
    resources
        .flat_map(|own| if let Kind::Command(command) = own.kind { command.artifacts } else { Vec::new() })
        .filter(|artifact| !artifact.is_optional())
        .collect()
}

/// The start of each file's pinned checksum.
fn pins(facts: &str, settings: &str) -> Vec<String> {
    let pin = |artifact| match artifact {
        Artifact::Published(file) => Some(format!("{} {:.8}", file.file, file.sha256.as_deref().unwrap_or("listed"))),
        _ => None,
    };
    artifacts(facts, settings).into_iter().filter_map(pin).collect()
}

fn key(facts: &str, settings: &str) -> SigningKey {
    let key = |artifact| if let Artifact::Debs { key, .. } = artifact { Some(key) } else { None };
    artifacts(facts, settings).into_iter().find_map(key).unwrap()
}

#[test]
fn the_default_k3s_and_its_images_are_pinned_also_from_a_mirror() {
    for settings in [K3S.to_owned(), format!("{K3S}\nkubernetes: {{mirror: /data/k3s}}")] {
        assert_eq!(pins(H100, &settings), ["k3s 897acb21", "k3s-airgap-images-amd64.tar.zst 7f1cbfea"]);
        assert_eq!(pins(GB200, &settings), ["k3s-arm64 6176dd12", "k3s-airgap-images-arm64.tar.zst 2c7a2347"]);
    }
    let other = format!("{K3S}\nkubernetes: {{version: v1.34.3+k3s1}}");
    assert_eq!(pins(H100, &other), ["k3s listed", "k3s-airgap-images-amd64.tar.zst listed"]);
    assert_eq!(pins(H100, &format!("{K3S}\nkubernetes: {{sha256: '{}'}}", "a".repeat(64)))[0], "k3s aaaaaaaa");
}

#[test]
fn a_cluster_keeps_its_k3s_until_the_file_names_another() {
    let running = format!("{H100}\n@@ k3s\nversion=v1.35.1+k3s1\n");
    let release = |settings: &str| artifacts(&running, settings)[0].label();
    assert_eq!(release(K3S), "k3s of v1.35.1+k3s1");
    assert_eq!(release(&format!("{K3S}\nkubernetes: {{version: v1.35.9+k3s1}}")), "k3s of v1.35.9+k3s1");
}

#[test]
fn nvidias_key_is_pinned_unless_the_file_names_another() {
    let toolkit = |settings: &str| key(H100, &format!("{K3S}\nkubernetes: {{{settings}}}"));
    let mirrored = toolkit("toolkit_mirror: /data");
    assert_eq!((&*mirrored.location, mirrored.fingerprint), ("/data/gpgkey", toolkit("").fingerprint));
    assert!(mirrored.fingerprint.unwrap().ends_with("F796ECB0"));
    let own = toolkit("toolkit_key: /mine.asc");
    assert_eq!((&*own.location, own.fingerprint), ("/mine.asc", None));

    for (facts, file) in [(VM, "debian12/x86_64/3bf863cc"), (SANDBOX, "debian13/x86_64/8793F200")] {
        let key = key(&facts.replace("\nnvidia-smi\n", "\n"), "stack: none\ndriver: {version: 580.95.05}");
        assert!(key.location.ends_with(&format!("{file}.pub")), "{key:?}");
        assert!(key.fingerprint.unwrap().ends_with(&file[file.len() - 8..].to_uppercase()));
    }
}
