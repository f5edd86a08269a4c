//! Host lists, from the file to the arguments of `ssh`.

use inspan_test_support::{Run, User, has, reference_data};
use serde_json::{Value, json};

use crate::{user_of, utf16};

fn hosts(user: &User) -> Value {
    user.inspan(&["validate", "c.yaml", "--json"]).exits(0).json()["hosts"].take()
}

/// The arguments of the first login.
fn login(user: &User) -> String {
    user.write("calls", "");
    Run::of(user.command(&["ssh", "c.yaml", "--", "true"]).env("CALLS", user.path("calls")).env("LINK", "refused"));
    std::fs::read_to_string(user.path("calls")).unwrap()
}

#[test]
fn slots_are_no_port_and_a_doubtful_number_is_refused() {
    let user = user_of("inventory: hosts");
    user.write("hosts", "a:8\nb:8\n");
    let call = login(&user);
    assert!(call.contains(" -- a ") && !call.contains(" -p "), "{call}");
    user.write("hosts", "a:222\n");
    user.inspan(&["validate", "c.yaml"]).exits(2).says(&["hosts: line 1", "`a slots=222`, or `a port=222`"]);
}

#[test]
fn a_saved_cluster_keeps_the_port_that_it_was_made_with() {
    let user = user_of("inventory: hosts");
    let mut saved: Value = serde_json::from_str(include_str!("../fixtures/cluster-format-1.json")).unwrap();
    saved["text"] = json!(std::fs::read_to_string(user.path("c.yaml")).unwrap());
    saved["inventory"] = json!("a:222\n");
    user.write("state/clusters/demo/cluster.json", saved.to_string());
    Run::of(user.command(&["ssh", "demo", "--", "true"]).env("CALLS", user.path("calls"))).ok();
    has(&std::fs::read_to_string(user.path("calls")).unwrap(), &["-p 222 -- a "]);
}

#[test]
fn an_inventorys_key_reaches_ssh() {
    let user = user_of("inventory: hosts");
    user.write(
        "hosts",
        "gpu:\n  hosts:\n    a:\n  vars: {ansible_user: ops, ansible_ssh_private_key_file: 100% mine}\n",
    );
    user.inspan(&["plan", "c.yaml"]).exits(2).says(&["100% mine does not exist"]);
    user.write("100% mine", "");
    has(&login(&user), &[&format!("-o IdentityFile=\"{}\" -l ops -- a ", user.path("100%% mine").display())]);
}

#[test]
fn validate_shows_the_hosts_as_they_were_read() {
    let user = user_of("inventory: hosts");
    user.write(
        "hosts",
        utf16("[gpu]\r\nh ansible_host=10.0.0.9 ansible_port=2222\r\ng[10:49] ansible_user=ops\r\n", u16::to_le_bytes),
    );
    let table = "HOST             USER     PORT     KEY\n10.0.0.9 (head)  default  2222     default\ng[10-49]         ops      default  default\n";
    has(&user.inspan(&["validate", "c.yaml"]).ok(), &["41 nodes", table]);
    assert_eq!(hosts(&user)[40], json!({ "name": "g49", "user": "ops", "port": null, "key": null }));
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn published_host_lists_are_read() {
    let key = Some("/home/ops/.ssh/lab.pem");
    for (name, group, numbers, login, port, key) in [
        ("152-mpich-slots-as-port.txt", "all", &[11, 12, 13, 14][..], None, None, None),
        ("153-kubespray-key-file.ini", "k8s_cluster", &[5, 11, 12], Some("ops"), None, key),
        ("154-k3s-ansible-yaml.txt", "all", &[11, 12, 13], Some("ops"), Some(22), None),
    ] {
        let user =
            user_of(&format!("inventory: {}, group: {group}", json!(reference_data().join("public").join(name))));
        let host = |number| json!({ "name": format!("10.20.0.{number}"), "user": login, "port": port, "key": key });
        assert_eq!(hosts(&user), numbers.iter().map(host).collect::<Value>(), "{name}");
    }
}
