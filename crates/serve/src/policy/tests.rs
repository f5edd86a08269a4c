use serde_json::json;

use super::*;

fn allowed() -> Allowed {
    Allowed {
        folder: "/srv".into(),
        ssh_configs: vec!["ssh_config".into()],
        contexts: vec!["lab".into()],
        files: vec!["/srv/token".into()],
        variables: vec!["HF_TOKEN".into()],
        sandbox: true,
        ..Allowed::default()
    }
}

fn status(allowed: &Allowed, rest: &str) -> u16 {
    let admitted = allowed.admit(format!("version: 1\nname: a\n{rest}").as_bytes());
    admitted.map_or_else(|failure| failure.status.as_u16(), |_| 200)
}

#[test]
fn only_what_was_allowed_is_read() {
    let sandbox = |rest: &str| status(&allowed(), &format!("target: {{sandbox: {{}}}}\nstack: ray\n{rest}"));
    for fine in ["env: {A: b, C: 1, D: {env: HF_TOKEN}, E: {file: ./token}}", "ray: {packages: ['torch[a]>=2.9,<3']}"] {
        assert_eq!(sandbox(fine), 200, "{fine}");
    }
    for refused in [
        "env: {A: {env: HOME}}",
        "env: {A: {file: token/../other}}",
        "env: {A: {file: ssh_config}}",
        "env: {A: {file: ~/token}}",
        "env: {<<: {A: {env: HOME}}}",
        "ray: {index: 'https://index.example'}",
        "ray: {packages: ['a @ /srv/a']}",
        "ray: {packages: a-1-py3-none-any.whl}",
        "ray: {packages: ['a==${HOME}']}",
    ] {
        assert_eq!(sandbox(refused), 403, "{refused}");
    }
}

#[test]
fn a_default_needs_leave_too() {
    let target = |allowed: &Allowed, target: &str| status(allowed, &format!("target: {target}"));
    assert_eq!(target(&allowed(), "{ssh: {hosts: a, config: /srv/ssh_config}}"), 200);
    assert_eq!(target(&allowed(), "{slurm: {login: a, config: ssh_config}}"), 200);
    for refused in
        ["{ssh: {hosts: a}}", "{ssh: {hosts: a, config: ~}}", "{ssh: {hosts: a, config: token}}", "{slurm: {login: a}}"]
    {
        assert_eq!(target(&allowed(), refused), 403, "{refused}");
    }
    let other = Allowed { default_ssh_config: true, sandbox: false, ..allowed() };
    assert_eq!(["{ssh: {hosts: a}}", "{slurm: {}}", "{sandbox: {}}"].map(|yaml| target(&other, yaml)), [200, 403, 403]);
    assert_eq!(target(&Allowed { keys: vec!["target.slurm".into()], ..other }, "{slurm: {}}"), 200);
}

#[test]
fn kubernetes_settings_and_unlisted_keys_are_held_to_the_list() {
    let passes = |mut section: Value| {
        section.as_object_mut().unwrap().entry("context").or_insert(json!("lab"));
        allowed().check(&json!({ "target": { "kubernetes": section } })).is_ok()
    };
    assert!(passes(json!({ "kubeconfig": "token", "charts": { "slurm": { "values": { "a": 1 } } } })));
    for refused in [
        json!({ "context": "prod" }),
        json!({ "context": null }),
        json!({ "kubeconfig": "/srv/other" }),
        json!({ "registry": { "password": { "env": "HOME" } } }),
        json!({ "registry": ["a", "b", { "env": "HOME" }] }),
        json!({ "charts": { "slurm": { "location": "/srv" } } }),
        json!({ "charts": { "slurm": { "repository": "https://charts.example" } } }),
        json!({ "tomorrow": 1 }),
    ] {
        assert!(!passes(refused.clone()), "{refused}");
    }
    assert!(allowed().check(&json!({ "kubernetes": { "images": ["/srv/token", "/srv/other"] } })).is_err());
    assert!(allowed().check(&json!({ "target": { "gke": {} } })).is_err());
}

#[test]
fn the_kubernetes_examples_need_only_their_context_and_secrets() {
    let kuberay = include_bytes!("../../../../examples/kuberay.yaml");
    let variables = ["NGC_API_KEY", "HF_TOKEN"].map(String::from).into();
    assert!(Allowed { contexts: vec!["prod".into()], variables, ..allowed() }.admit(kuberay).is_ok());
    assert!(Allowed { contexts: vec!["prod".into()], ..allowed() }.admit(kuberay).is_err());
    assert!(
        Allowed { default_ssh_config: true, ..allowed() }
            .admit(include_bytes!("../../../../examples/ssh-kubernetes.yaml"))
            .is_ok()
    );
}
