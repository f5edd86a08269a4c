use proptest::prelude::*;

use super::*;

fn read(text: &str, group: Option<&str>) -> Result<String, String> {
    let (hosts, keys) = hosts(text, group, false).map_err(|problem| problem.cause)?;
    let spell = |host: &Host| keys.get(&host.place()).map_or(host.to_string(), |key| format!("{host}<{key}>"));
    Ok(hosts.iter().map(spell).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_hostfile_keeps_its_order_and_counts_a_host_once() {
    let text = "# mine\nb slots=8\n\na:2222 slots=8 max_slots=8 # it's why\nb\nfd00::1\nc port=222 user=me\n";
    assert_eq!(read(text, None).unwrap(), "b a:2222 fd00::1 me@c:222");
    assert!(read("a\n10.0.0.1 gpu-1\n", None).unwrap_err().starts_with("line 2: `gpu-1` follows"));
}

#[test]
fn a_number_after_a_host_is_slots_or_a_port_as_the_file_shows() {
    for (text, hosts) in [
        ("a:8\nb:8\na:8\n", "a b"),
        ("g[1-2]:64\n[fd00::1]:4\nfd00::8\n", "g1 g2 fd00::1 fd00::8"),
        ("a:22\nb:2222\n", "a:22 b:2222"),
        ("a:8 slots=8\nme@b:222\n", "a:8 me@b:222"),
        ("[gpu]\na:8\n", "a:8"),
        ("a:222\nb ansible_user=me\n", "a:222 me@b"),
        ("g[1:2]:222\n", "g1:222 g2:222"),
    ] {
        assert_eq!(read(text, None).unwrap(), hosts, "{text}");
    }
    assert_eq!(
        read("a:8\nb:222", None).unwrap_err(),
        "line 2: in `b:222`, 222 may be a number of slots or an SSH port"
    );
}

#[test]
fn an_inventory_gives_users_ports_keys_and_groups() {
    let text = "[head]\nh ansible_host=10.0.0.1 ansible_user='own'\n[gpu]\ng[08:09]\n[web]\nw\n[train:children]\nhead\ngpu\ntrain\n\
        [gpu:vars]\nansible_port = 2222\n[train:vars]\nansible_port=1\nansible_user=near\n[all:vars]\nansible_user=far\n";
    assert_eq!(read(text, Some("train")).unwrap(), "own@10.0.0.1:1 near@g08:2222 near@g09:2222");
    assert!(read(text, None).unwrap().ends_with(" far@w"));
    assert!(read(text, Some("gpus")).unwrap_err().contains("no group"));
    let keys =
        "a ansible_private_key_file='my keys/#1' note='ansible_user=x'\nb\n[all:vars]\nansible_ssh_private_key_file=k";
    assert_eq!(read(keys, None).unwrap(), "a<my keys/#1> b<k>");
    assert_eq!(read("a ANSIBLE_PORT=2\n[all:vars]\nAnsible_User=me", None).unwrap(), "me@a:2");
    for (text, cause) in [
        ("a ansible_ssh_common_args='-J b'", "is not read"),
        ("a ansible_private_key_file='{{ home }}/k'", "is a template"),
        ("a ansible_host=x\nb ansible_host=x", "second name"),
        ("a ansible_host=x ansible_user = me", "follows the host"),
    ] {
        assert!(read(text, None).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn a_yaml_inventory_keeps_the_order_of_its_file() {
    let text = "all:\n  children:\n    z:\n      hosts:\n        n9:\n        n[01:02]: {ansible_port: 2222, disks: [1, {a: b}]}\n\
        \x20     vars: {ansible_user: near, ansible_become: yes, ansible_become_pass: !vault abc}\n    a:\n      hosts: {10.0.0.1: , 7: }\n    none:\n\
        \x20 hosts:\n    last:222:\n  vars:\n    ansible_user: far\n    ansible_ssh_private_key_file: ~/k\n";
    assert_eq!(read(text, Some("z")).unwrap(), "near@n9<~/k> near@n01:2222<~/k> near@n02:2222<~/k>");
    assert!(read(text, None).unwrap().ends_with(" far@10.0.0.1<~/k> far@7<~/k> far@last:222<~/k>"));
    assert!(read("---\ngpu:\n  host:\n    a:\n", None).unwrap_err().starts_with("line 3: unknown key `host`"));
    assert!(read("gpu:\n  hosts:\n    - a\n", None).unwrap_err().starts_with("line 3: expected keys"));
    assert!(read("plugin: aws_ec2\n", None).unwrap_err().starts_with("line 1: "));
}

proptest! {

    #[test]
    fn any_text_gives_hosts_or_an_error(text in r#"(---\n|a:\n hosts:\n  )?[a1\[\]:=@ \n#,'"{}é-]{0,40}"#) {
        prop_assert!(hosts(&text, None, false).map_or(true, |(hosts, _)| hosts.iter().all(|host| !host.name.starts_with('-'))));
    }

    #[test]
    fn every_form_gives_the_same_hosts(names in prop::collection::btree_set("[a-z]{1,3}[0-9]", 1..6).prop_map(Vec::from_iter).prop_shuffle(), slots in 1..22u8) {
        let each = |line: &dyn Fn(&String) -> String| names.iter().map(line).collect::<String>();
        for text in [
            each(&|name| format!("{name}:{slots}\n")),
            each(&|name| format!("\t{name}  slots={slots} # a: b\n\n")),
            format!("[gpu]\n{}", each(&|name| format!("alias-{name} ansible_host=\"{name}\"\n"))),
            format!("# mine\ngpu:\n  hosts:\n{}", each(&|name| format!("    {name}:\n"))),
            format!(r#"{{"gpu": {{"hosts": {{{}}}}}}}"#, each(&|name| format!(r#""{name}": null,"#)).trim_end_matches(',')),
        ] {
            prop_assert_eq!(read(&text, None), Ok(names.join(" ")), "{}", text);
        }
    }
}
