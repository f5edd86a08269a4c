//! What stops `up` before it creates anything.

use inspan_core::Work;
use inspan_core::gke::resource::Kind;
use inspan_gke_mock::{Fault, compute};
use serde_json::json;

use super::{apply, cloud, mock, summaries};
use crate::support::{assert_says, settings};

#[tokio::test]
#[ignore = "run by scripts/test --all"]
async fn all_that_is_missing_is_reported_together() {
    let mock = mock();
    mock.disable("file");
    mock.set_roles(&["roles/editor"]);
    mock.set_quotas(&[("NETWORKS", 1)], &[("IN_USE_ADDRESSES", 8)]);
    mock.set_reservation("a4-highgpu-8g", 36);
    let sub_block = "zones/us-central1-b/reservations/my-reservation/reservationBlocks/b1/reservationSubBlocks/s1";
    mock.put(&compute(sub_block), json!({ "resource": { "count": 18, "inUseCount": 2 } }));
    mock.put(&compute("global/networks/demo-rdma"), json!({ "name": "demo-rdma" }));
    let reservation = "projects/my-project/reservations/my-reservation/reservationBlocks/b1/reservationSubBlocks/s1";
    let settings = settings(json!({ "filestore": {}, "gke_version": "1.33", "reservation": reservation }));

    let problems = cloud(&mock, &settings).plan_up(&Work::Idle).await.unwrap_err();
    let expected = [
        "network:demo-rdma exists in my-project, and inspan did not create it",
        "gcloud services enable file.googleapis.com",
        "--member=user:tester@example.com --role=roles/container.admin",
        "IN_USE_ADDRESSES of us-central1 has 8 of 8 left, and 20 are needed",
        "holds a4-highgpu-8g, not a4x-highgpu-4g",
        "has 16 of 18 machines free, and 18 are needed",
        "does not offer version 1.33",
    ];
    assert_says(&problems, &expected);
    assert_eq!(problems.0.len(), expected.len(), "{problems}");
    assert_eq!(mock.take_changes(), []);
}

#[tokio::test]
#[ignore = "run by scripts/test --all"]
async fn a_resource_of_our_name_is_neither_adopted_nor_deleted() {
    let mock = mock();
    // Neither of these stops a cluster that does not use it.
    mock.disable("file");
    mock.fault(":getAncestry", Fault::Refuse(403, "The caller does not have permission"));
    mock.fault("/reservationBlocks/b1", Fault::Refuse(403, "Required 'compute.reservationBlocks.get' permission"));
    let settings = settings(json!({ "reservation": "my-reservation/reservationBlocks/b1" }));
    let cloud = cloud(&mock, &settings);
    let mut plan = cloud.plan_up(&Work::Idle).await.unwrap();
    assert_eq!(plan.warnings.len(), 1, "{:?}", plan.warnings);
    assert_says(&plan.warnings[0], &["could not check the reservation's block", "compute.reservationBlocks.get"]);

    // Someone takes the name between the plan and its first step.
    let (path, theirs) =
        (compute("global/networks/demo-gvnic"), json!({ "name": "demo-gvnic", "description": "Mine" }));
    mock.put(&path, theirs.clone());
    plan.steps.truncate(3);
    assert_eq!(plan.steps[2].id, Kind::Subnet.named("demo-gvnic"));
    let (outcome, said) = apply(&cloud, &plan).await;
    assert_says(outcome.unwrap_err(), &["network:demo-gvnic exists in my-project, and inspan did not create it"]);
    for line in [
        "finished network:demo-rdma",
        "failed network:demo-gvnic",
        "skipped subnet:demo-gvnic",
        "did not create subnet:demo-gvnic, because a step before it failed",
    ] {
        assert!(said.contains(&line.to_owned()), "{said:?}");
    }
    mock.take_changes();

    let plan = cloud.plan_down(&Work::Idle, true).await.unwrap();
    assert_eq!(plan.warnings, ["network:demo-gvnic stays, because inspan did not create it"]);
    // The first answer says `not found` of something else, and the second is lost.
    mock.fault("DELETE .*/demo-rdma", Fault::Refuse(404, "The resource 'its-profile' was not found"));
    assert_says(apply(&cloud, &plan).await.0.unwrap_err(), &["could not delete network:demo-rdma"]);
    mock.fault("DELETE .*/demo-rdma", Fault::LoseAnswer(503, "Internal error. Please try again."));
    apply(&cloud, &plan).await.0.unwrap();
    assert_eq!(summaries(&mock.take_changes()), ["DELETE networks demo-rdma"; 3]);
    assert_eq!(mock.resources()[&path], theirs);
}

#[tokio::test]
#[ignore = "run by scripts/test --all"]
async fn a_missing_login_is_said_once_and_a_list_that_fails_is_not_an_empty_one() {
    let mock = mock();
    let settings = settings(json!({}));
    mock.fault("GET .*/global/networks$", Fault::Refuse(403, "Required 'compute.networks.list' permission"));
    let problems = cloud(&mock, &settings).plan_down(&Work::Idle, false).await.unwrap_err();
    assert_says(
        problems,
        &["could not list networks, because the account lacks a permission", "compute.networks.list"],
    );

    mock.log_out();
    let problems = cloud(&mock, &settings).plan_up(&Work::Idle).await.unwrap_err();
    assert_eq!(problems.to_string(), "gcloud is not logged in, or its login expired\n  fix: run `gcloud auth login`");
}

#[tokio::test]
async fn without_gcloud_both_programs_are_named() {
    let (settings, empty) = (settings(json!({})), tempfile::tempdir().unwrap());
    let cloud = inspan_gke::Cloud::new(&settings, inspan_gke::Gcloud::on_path(empty.path().into()));
    assert_says(
        cloud.plan_up(&Work::Idle).await.unwrap_err(),
        &["gcloud is not on PATH", "install gke-gcloud-auth-plugin"],
    );
}
