//! What vendors' images and real hardware change in a plan.

use inspan_core::machines::plan::{Op, Plan};
use inspan_core::machines::{Artifact, Content, Kind, stacks};

use crate::{GB200, H100, VM, first_plan, fleet, has, shown};

const BASE: &str = "stack: none";

fn without_mpi(more: &str) -> String {
    H100.replace("mpirun\n", "") + more
}

/// Of the head.
pub fn file(plan: &Plan, path: &str) -> Option<String> {
    plan.steps.iter().filter(|step| step.node.0 == 0).find_map(|step| match &step.op {
        Op::Write { file, .. } if file.path == path => match &file.content {
            Content::Text(text) => Some(text.to_string()),
            Content::Secret(_) => None,
        },
        _ => None,
    })
}

fn plan<T: AsRef<str>>(texts: &[T], settings: &str) -> Plan {
    first_plan(&fleet(texts, settings).unwrap())
}

#[test]
fn a_vendors_mpi_is_used_and_one_that_would_remove_ofeds_ucx_is_left_out() {
    let vendors = without_mpi("@@ mpi\nelsewhere=/usr/mpi/gcc/openmpi-4.1.7/bin\nlibucx0=ucx\n");
    let text = shown(&[&vendors, &vendors], "");
    assert!(!text.contains("openmpi-bin") && !text.contains("OMPI_MCA_"), "{text}");
    has(&text, &["libpmix2", "MpiDefault=pmix"]);
    let wrapper = file(&plan(&[&vendors, &vendors], BASE), "/usr/local/bin/mpirun").unwrap();
    has(&wrapper, &["folder=/usr/mpi/gcc/openmpi-4.1.7/bin subnet=10.15.0.0/16"]);

    let text = shown(&[without_mpi("@@ mpi\nlibucx0=ucx\n")], BASE);
    has(&text, &["warning: node-0 will have no mpirun", "the image's `ucx`", "mpi: false"]);
    assert_eq!(text.matches("openmpi-bin").count(), 1);
    has(&shown(&[without_mpi("")], BASE), &["install packages on node-0: openmpi-bin"]);
}

#[test]
fn the_probes_pytorch_suits_the_oldest_driver() {
    let chosen = |texts: &[String]| {
        let mut fleet = fleet(texts, BASE).unwrap();
        fleet.cluster.check.install_probe = true;
        let wheels = stacks::desired(&fleet).unwrap().into_iter().filter_map(|resource| match resource.kind {
            Kind::Command(command) => command.artifacts.into_iter().next(),
            _ => None,
        });
        wheels
            .filter(|artifact| !artifact.is_optional())
            .map(
                |wheels| {
                    if let Artifact::Wheels(wheels) = wheels { wheels.requirements.concat() } else { String::new() }
                },
            )
            .collect::<Vec<_>>()
    };
    let with = |text: &str, branch: u32| format!("{text}@@ system\ndriver_branch={branch}\n");
    assert_eq!(chosen(&[with(H100, 580), with(H100, 595)]), ["torch==2.14.1"; 2]);
    assert_eq!(chosen(&[with(H100, 580), with(H100, 570)]), ["torch==2.10.0"; 2]);
    assert_eq!(chosen(&[with(&H100.replace("H100 80GB HBM3", "V100-SXM2"), 580)]), ["torch==2.10.0"]);
    assert_eq!(chosen(&[with(GB200, 570)]), ["torch==2.14.1"], "the older one has no CUDA on arm64");
}

#[test]
fn a_lone_machine_never_takes_dockers_bridge_or_a_dead_link_for_its_network() {
    let public = H100.replace("inet 10.15.", "");
    let unplugged = H100.replace("src 10.15.0.10", "src 10.15.0.10 linkdown");
    for facts in
        [public.clone(), public.replace(" linkdown", ""), public.replace("docker0", "br-0123456789ab"), unplugged]
    {
        has(
            &file(&plan(&[facts], ""), "/etc/inspan/cluster.env").unwrap(),
            &["MASTER_ADDR=127.0.0.1", "NCCL_SOCKET_IFNAME=lo\n"],
        );
    }
    has(&fleet(&[public], "stack: kubernetes").unwrap_err().fix, &["wireguard"]);
}

#[test]
fn nccl_is_told_the_whole_name_where_another_begins_with_it() {
    let variables = |interfaces: &str| {
        file(&plan(&[format!("{H100}@@ interfaces\n{interfaces}")], BASE), "/etc/inspan/cluster.env").unwrap()
    };
    has(&variables("ens7\nens70np0\n"), &["NCCL_SOCKET_IFNAME==ens7\nGLOO_SOCKET_IFNAME=ens7\n"]);
    has(&variables("ens7\nens8\n"), &["NCCL_SOCKET_IFNAME=ens7\n"]);
}

#[test]
fn a_b200_gets_what_its_switches_need() {
    let bare = H100.replace("(UUID:", "") + "@@ switch_bridges\npci 0000:05:00.0\n@@ system\nkernel=6.8.0-1-aws\n";
    let text = shown(&[bare], "stack: none\ndriver: {version: 580.95.05}");
    has(&text, &["infiniband-diags", "linux-modules-extra-6.8.0-1-aws", "nvidia-fabricmanager", "nvlsm", "+ib_umad"]);
    has(&text, &["start   unit:nvidia-fabricmanager.service", "start   unit:nvidia-persistenced.service"]);
}

/// Device numbers 4 to 7 are on the first processor.
fn placed(answering: impl Fn(u32) -> bool) -> String {
    let uuid = |gpu: u32| format!("GPU-00000000-0000-4000-8000-{gpu:012}");
    let places: String = (0..8).map(|gpu| format!("{}|{}|{}\n", (gpu + 4) % 8, uuid(gpu), gpu / 4)).collect();
    let listed = H100.lines().filter(|line| (0..8).all(|gpu| answering(gpu) || !line.contains(&uuid(gpu))));
    format!("{}\n@@ gpu_places\n{places}", listed.collect::<Vec<_>>().join("\n"))
}

#[test]
fn slurm_gets_the_gpus_that_answer_and_the_cores_beside_them() {
    let gres = |facts: String, settings| file(&plan(&[facts], settings), "/etc/slurm/gres.conf").unwrap();
    has(&gres(placed(|_| true), ""), &["nvidia3 Cores=52-103 ", "nvidia4 Cores=0-51 "]);
    let fewer = gres(placed(|gpu| gpu != 7), "hardware: [{gpus: 7}]");
    assert!(fewer.contains("nvidia7") && !fewer.contains("nvidia3") && !fewer.contains("Cores="), "{fewer}");
    assert!(!gres(placed(|_| true).replace("|1\n", "|0\n"), "").contains("Cores="), "all are on one processor");
    assert!(!gres(placed(|_| true), "hardware: [{cpus: 16}]").contains("Cores="));
}

fn in_rack(rack: u32) -> String {
    let memory = "memory_kib=1774995456\ncpu_memory_kib=1003243520";
    GB200.replace("memory_kib=926000000", &format!("{memory}\nnvlink_domain=9f00aa0{rack}.32766"))
}

#[test]
fn racks_of_18_and_6_each_get_an_imex_and_nodes_only_their_own_memory() {
    let racks: Vec<String> = (0..24).map(|node| in_rack(node / 18)).collect();
    for stack in ["stack: slurm", "stack: ray"] {
        let plan = plan(&racks, stack);
        assert_eq!(file(&plan, "/etc/nvidia-imex/nodes_config.cfg").unwrap().lines().count(), 18);
        let last = plan.steps.iter().find(|step| step.node.0 == 23 && step.resource == "proof:imex").unwrap();
        let Op::Prove(script) = &last.op else { unreachable!() };
        assert_eq!((script.args.len(), &*script.args[0], last.needs.len()), (6, "node-18=10.128.0.28", 6));
    }
    has(&shown(&racks[..2], ""), &["RealMemory=946176 "]);
    has(&shown(&racks[..2], "stack: ray"), &["--memory=694"]);
    assert!(!shown(&racks[..2], "stack: kubernetes").contains("imex"));
    let providers = in_rack(0) + "@@ system\nimex_running=yes\n";
    let plan = plan(&[&providers, &providers], "");
    assert!(file(&plan, "/etc/nvidia-imex/nodes_config.cfg").is_none());
    assert!(plan.steps.iter().any(|step| step.resource == "proof:imex"));
}

#[test]
fn containers_get_their_profile_and_library_and_pyxis_no_task_prolog() {
    let noble = format!("{GB200}@@ system\nuserns_restricted=yes\n");
    let text = shown(&[&noble], "slurm: {containers: enroot}");
    has(
        &text,
        &["/opt/inspan/enroot/bin/enroot-nsenter flags=(unconfined)", "NVIDIA's container library", "spank_prolog.so"],
    );
    assert!(!text.contains("TaskProlog=/"));
    has(&shown(&[&noble], "slurm: {containers: apptainer}"), &["profile inspan-apptainer ", "TaskProlog=/"]);
    let text = shown(&[VM], "slurm: {containers: enroot}");
    assert!(!text.contains("apparmor") && !text.contains("container library"), "{text}");
}

#[test]
fn rays_workers_keep_off_nemo_rls_ports_and_their_fence_off_sshds() {
    let facts = format!("{}@@ system\nnet_admin=yes\n", H100.replace("ssh_port=22", "ssh_port=2222"));
    let text = shown(&[facts], "stack: ray\nray: {version: 2.49.2}");
    has(&text, &["--min-worker-port=2050", "--max-worker-port=2999", "tcp dport 2050-2999 tcp dport != 2222"]);
}

#[test]
fn flannels_fence_names_no_tcp_port_and_a_firewall_lets_pods_in() {
    let facts = format!("{}@@ system\nnet_admin=yes\nfirewall=yes\n", H100.replace("ssh_port=22", "ssh_port=2222"));
    has(&shown(&[facts], "stack: kubernetes"), &["guarded='udp dport 8472'", "links='cni0 flannel.1'"]);
}
