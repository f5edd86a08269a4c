use std::path::PathBuf;

use inspan_testbed::{Api, FullBed, Image, LightBed, chart, wait_until};

use crate::full::two_pools;
use crate::{fixture, has, tools};

fn install_slinky(bed: &Api) {
    bed.install_chart("cert-manager", "cert-manager", &["--set=crds.enabled=true"]);
    bed.install_chart("slurm-operator", "slinky", &[]);
    bed.install_chart("slurm", "slurm", &["--values", &fixture("slurm.values.yaml")]);
}

fn wait_for_ray(bed: &Api) {
    wait_until("Ray is up", || bed.get(&["raycluster", "train"])["status"]["state"] == "ready");
}

fn wait_for_slurm(bed: &Api) {
    let ready = |object| bed.try_kubectl(&["get", "-n", "slurm", object, "-o", "jsonpath={.status.readyReplicas}"]);
    let objects = ["statefulset/slurm-controller", "nodeset/slurm-worker-gpu", "deployment/slurm-login-main"];
    wait_until("Slurm is up", || objects.into_iter().all(|object| ready(object).is_ok_and(|count| count == "1")));
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_light_bed_places_the_pods_of_both_operators() {
    let bed = LightBed::start(&tools());
    let [system, gpu] = two_pools();
    bed.add_nodes([system, gpu.gpus(4)]);
    bed.start_stand_ins();
    bed.add_storage_class();
    let reference = std::env::var_os("INSPAN_REFERENCE_DATA").map(|data| PathBuf::from(data).join("crds"));
    if let Some(crds) = &reference {
        bed.load_crds(crds.join("kuberay-v1.7.0"));
        bed.load_crds(crds.join("slinky-v1.2.1"));
    } else {
        bed.install_chart("slurm-operator-crds", "slinky", &[]);
    }
    let early = bed.command("helm").args(["install", "early"]).arg(chart("slurm-operator")).output().unwrap();
    has(&String::from_utf8_lossy(&early.stderr), &["cert-manager.io/v1"]);
    install_slinky(&bed);
    let (older, skip) =
        (bed.packaged_chart("kuberay-operator", "1.3.1"), format!("--skip-crds={}", reference.is_some()));
    bed.helm(&["install", "kuberay", older.to_str().unwrap(), &skip]);
    bed.kubectl(&["apply", "--filename", &fixture("ray.yaml")]);
    wait_for_ray(&bed);
    wait_for_slurm(&bed);

    let places =
        |selector| bed.kubectl(&["get", "pods", "-A", "-l", selector, "-o", "jsonpath={.items[*].spec.nodeName}"]);
    for selector in ["ray.io/node-type=head", "app.kubernetes.io/name=slurmctld"] {
        assert_eq!(places(selector), "system-0");
    }
    for selector in ["ray.io/group=gpu", "app.kubernetes.io/component=worker"] {
        assert_eq!(places(selector), "gpu-0");
    }

    bed.kubectl(&["delete", "raycluster", "train", "--cascade=foreground"]);
    assert_eq!(bed.kubectl(&["get", "pods,services,secrets", "-l", "ray.io/cluster", "-o", "name"]), "");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_ray_job_runs_across_two_kubelets() {
    let bed = FullBed::start(&tools(), two_pools());
    bed.load_image(Image::Ray);
    bed.install_chart("kuberay-operator", "kuberay", &[]);
    bed.kubectl(&["apply", "--filename", &fixture("ray.yaml")]);
    wait_for_ray(&bed);

    let head = bed.kubectl(&["get", "pods", "-l", "ray.io/node-type=head", "-o", "jsonpath={.items[0].metadata.name}"]);
    bed.kubectl(&["cp", &fixture("ray_job.py"), &format!("{head}:/tmp/job.py")]);
    let submit = ["ray", "job", "submit", "--address=http://train-head-svc:8265", "--", "python", "/tmp/job.py"];
    let in_head = |words: &[&str]| bed.try_kubectl(&[&["exec", &head, "--"], words, &submit].concat());
    has(&in_head(&[]).unwrap(), &["ran on train-gpu-worker-", "of 1.0 CPU"]);
    has(&in_head(&["env", "RAY_AUTH_TOKEN=wrong"]).unwrap_err().to_lowercase(), &["token"]);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn sbatch_schedules_gpus_only_while_the_values_say_so() {
    let bed = FullBed::start(&tools(), two_pools());
    bed.load_image(Image::Slurm);
    bed.install_chart("slurm-operator-crds", "slinky", &[]);
    install_slinky(&bed);
    wait_for_slurm(&bed);
    let login = |line: &str| {
        bed.try_kubectl(&["exec", "-n", "slurm", "deployment/slurm-login-main", "-c", "login", "--", "sh", "-c", line])
    };

    wait_until("the worker is idle", || login("sinfo -h -o '%N %t %G'").is_ok_and(|said| said == "gpu-0 idle gpu:2"));
    let job =
        r#"sbatch --wait --gres=gpu:2 -o /tmp/said --wrap 'srun sh -c "echo \$CUDA_VISIBLE_DEVICES; nvidia-smi -L"'"#;
    login(job).unwrap();
    has(&bed.kubectl(&["exec", "-n", "slurm", "slurm-worker-gpu-0", "--", "cat", "/tmp/said"]), &["0,1\n", "GPU 1:"]);
    assert_eq!(login("srun --gpus=1 hostname").unwrap(), "gpu-0");

    bed.kubectl(&["delete", "pod", "-n", "slurm", "slurm-worker-gpu-0"]);
    wait_until("its successor is idle", || login("sinfo -h -o %t").is_ok_and(|said| said == "idle"));

    bed.install_chart(
        "slurm",
        "slurm",
        &["--values", &fixture("slurm.values.yaml"), "--set=controller.extraConfMap.GresTypes=null"],
    );
    let refused =
        || login("sbatch --test-only --gres=gpu:1 --wrap true").is_err_and(|why| why.contains("Invalid generic"));
    wait_until("GPUs are refused", refused);
}
