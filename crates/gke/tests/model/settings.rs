//! The file's section: what it refuses, and under which key.

use inspan_core::spec::gke::Section;
use inspan_core::spec::gke::machine::MACHINES;
use serde_json::{Value, json};

use crate::support::{assert_says, guide, section, settings};

#[test]
fn bad_input_is_refused_under_its_key() {
    let rdma = |last: &str| json!({ "ranges": { "rdma": ["10.0.1.0/24", "10.0.2.0/24", "10.0.3.0/24", last] } });
    let sub_block = "r/reservationBlocks/b/reservationSubBlocks/s";
    let cases = [
        (json!({ "project": "My_Project" }), "project", "not a project id"),
        (json!({ "project": "--help" }), "project", "not a project id"),
        (json!({ "zone": "us-central1" }), "zone", "is a region"),
        (json!({ "zone": "us-centrl1-b" }), "zone", "not a zone"),
        (json!({ "zone": "mars-north1-a" }), "zone", "not a zone"),
        (json!({ "machine": "a4x-highgpu-8g" }), "machine", "not a GPU machine"),
        (json!({ "nodes": 0 }), "nodes", "cannot be 0"),
        (json!({ "nodes": 253 }), "nodes", "has room for 252"),
        (json!({ "reservation": "" }), "reservation", "not a reservation"),
        (json!({ "reservation": "r/reservationBlocks" }), "reservation", "not a reservation"),
        (json!({ "reservation": "r/reservationSubBlocks/s" }), "reservation", "not a reservation"),
        (json!({ "reservation": "r --project=x" }), "reservation", "not a reservation"),
        (json!({ "reservation": "projects/X/reservations/r" }), "reservation", "not a project id"),
        (json!({ "reservation": sub_block, "nodes": 19 }), "reservation", "19 nodes need 2"),
        (json!({ "gke_version": "latest" }), "gke_version", "not a version"),
        (json!({ "gke_version": "1.32.3" }), "gke_version", "too old"),
        (json!({ "dra_version": "25.3" }), "dra_version", "not a version"),
        (json!({ "dra_version": "0.4.1", "machine": "a4-highgpu-8g" }), "dra_version", "no NVLink"),
        (json!({ "disk_gib": 1 }), "disk_gib", "cannot be 1"),
        (json!({ "head_machine": "n2-standard-8" }), "head_machine", "which is arm64"),
        (json!({ "system_machine": "big" }), "system_machine", "not a machine type"),
        (json!({ "service_account": "me@example.com" }), "service_account", "not a service account"),
        (json!({ "network": "My Network" }), "network", "not a name"),
        (json!({ "subnet": "a,b" }), "subnet", "not a name"),
        (json!({ "ranges": { "gvnic": "300.0.0.0/24" } }), "ranges.gvnic", "not an IPv4 range"),
        (json!({ "ranges": { "gvnic": "10.0.0.1/24" } }), "ranges.gvnic", "does not start"),
        (json!({ "ranges": { "gvnic": "8.8.8.0/24" } }), "ranges.gvnic", "not a private"),
        (json!({ "ranges": { "gvnic": "10.0.0.0/28" } }), "ranges.gvnic", "room for 12"),
        (json!({ "ranges": { "gvnic": "192.168.0.0/16" } }), "ranges.gvnic", "192.168.1.0/24 (a default) overlap"),
        (json!({ "ranges": { "rdma": ["10.0.0.0/24"] } }), "ranges.rdma", "4 RDMA interfaces"),
        (rdma("10.0.2.128/25"), "ranges.rdma.3", "overlap"),
        (json!({ "filestore": { "tier": "gold" } }), "filestore.tier", "not a tier"),
        (json!({ "filestore": { "size_gib": 1100 } }), "filestore.size_gib", "no size of 1100"),
        (json!({ "nfs": { "server": "a:/b", "path": "/b" } }), "nfs.server", "not an address"),
        (json!({ "nfs": { "server": "10.0.0.2", "path": "b" } }), "nfs.path", "not an absolute"),
        (json!({ "nfs": { "server": "a", "path": "/b" }, "filestore": {} }), "nfs", "both"),
    ];
    for (written, key, phrase) in cases {
        let mistake = section(written.clone()).validate("demo").expect_err(&written.to_string());
        assert_eq!(mistake.key, key, "{written}");
        assert_says(mistake.problem.cause, &[phrase]);
        assert!(written.pointer(&format!("/{}", key.replace('.', "/"))).is_some(), "the file has no {key}");
    }
}

#[test]
fn every_form_of_reservation_reaches_gke_as_written() {
    let own = ["r", "r/reservationBlocks/b", "r/reservationBlocks/b/reservationSubBlocks/s"];
    for form in own.map(String::from).into_iter().chain(own.map(|own| format!("projects/owner-1/reservations/{own}"))) {
        let reservation = settings(json!({ "reservation": form })).reservation;
        assert_eq!((reservation.to_string(), reservation.name.as_str()), (form, "r"));
    }
}

#[test]
fn the_beta_apis_are_on_only_where_the_driver_needs_them() {
    let needs = |written: Value| settings(written).needs_beta_apis();
    assert!(needs(guide()) && needs(json!({ "gke_version": "1.33", "dra_version": "0.4.1" })));
    assert!(needs(json!({ "dra_version": "25.3.0-rc.3" })));
    assert!(!needs(json!({})) && !needs(json!({ "gke_version": "1.34", "dra_version": "25.8.0" })));
    assert!(!needs(json!({ "gke_version": "1.32", "machine": "a4-highgpu-8g" })));
}

#[test]
fn an_image_is_refused_only_if_its_name_gives_the_wrong_architecture() {
    let (arm, x86) = (settings(json!({})), settings(json!({ "machine": "a4-highgpu-8g" })));
    let fits = |image: &str| (arm.check_image(image).is_ok(), x86.check_image(image).is_ok());
    assert_eq!(fits("rayproject/ray:2.44.1-py39-cu128-aarch64"), (true, false));
    assert_eq!(fits("example.com/train:v1-x86_64"), (false, true));
    assert_eq!(fits("amd64/ubuntu"), (false, true));
    assert_eq!(fits("example.com/farm64/ray:2.59.0"), (true, true));
}

#[test]
fn the_longest_cluster_name_still_gives_names_that_google_allows() {
    for machine in &MACHINES {
        let settings =
            section(json!({ "machine": machine.name, "nodes": 250, "filestore": {} })).validate(&"a".repeat(40));
        assert!(settings.unwrap().resources().iter().all(|resource| resource.id.name.len() <= 63));
    }
}

#[test]
fn yaml_may_give_a_version_as_a_number_but_no_unknown_key() {
    let read = |more: &str| {
        let head = "{project: my-project, zone: us-east4-a, machine: a4x-highgpu-4g, nodes: 2, reservation: r";
        serde_saphyr::from_str::<Section>(&format!("{head}, {more}}}"))
    };
    assert_eq!(read("gke_version: 1.40").unwrap().validate("demo").unwrap().gke_version.text, "1.40");
    assert_says(read("ranges: {gvnics: x}").err().unwrap(), &["gvnics"]);
    let schema = schemars::schema_for!(Section).to_value();
    assert_eq!(
        (&schema["additionalProperties"], &schema["properties"]["machine"]["enum"][0]),
        (&json!(false), &json!("a4x-highgpu-4g"))
    );
}

#[test]
fn shared_is_filestore_or_the_users_own_server_or_nothing() {
    let share =
        |written: Value, address| settings(written).share(address).map(|own| format!("{}:{}", own.server, own.path));
    assert_eq!(share(json!({ "filestore": {} }), None).unwrap(), "FILESTORE_ADDRESS:/shared");
    assert_eq!(share(json!({ "filestore": {} }), Some("10.0.0.2")).unwrap(), "10.0.0.2:/shared");
    assert_eq!(
        share(json!({ "nfs": { "server": "nas.example.com", "path": "/a" } }), None).unwrap(),
        "nas.example.com:/a"
    );
    assert_eq!(share(json!({}), None), None);
}
