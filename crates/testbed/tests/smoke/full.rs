use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use inspan_testbed::{Api, FullBed, Image, Node, wait_until};

use crate::{fixture, has, tools};

pub fn two_pools() -> [Node; 2] {
    let gpu = Node::named("gpu-0").label("pool", "gpu").gpus(2).fabric_nics(1).taint("nvidia.com/gpu:NoSchedule");
    [Node::named("system-0").label("pool", "system"), gpu]
}

fn read_through_port_forward(bed: &Api) -> String {
    let mut command = bed.command("kubectl");
    let mut forward = command.args(["port-forward", "greeter", ":8000"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(forward.stdout.take().unwrap()).lines();
    let first = said.next().unwrap().unwrap();
    let mut answer = String::new();
    TcpStream::connect(first.split(' ').nth(2).unwrap()).unwrap().read_to_string(&mut answer).unwrap();
    forward.kill().unwrap();
    forward.wait().unwrap();
    answer
}

#[test]
#[ignore = "run by scripts/test --all"]
fn pods_on_two_nodes_share_a_network_and_a_volume_and_reach_nothing_else() {
    let bed = FullBed::start(&tools(), two_pools());
    bed.tag_image(Image::Shell, "example.com/mine:1");
    bed.kubectl(&["apply", "--filename", &fixture("pods.yaml")]);
    bed.kubectl(&["wait", "--for=condition=Ready", "pods", "--all", "--timeout=120s"]);
    let visit = |line| bed.try_kubectl(&["exec", "visitor", "--", "sh", "-ec", line]);

    assert_eq!(bed.get(&["pod", "visitor"])["spec"]["nodeName"], "system-0");
    let gpus = bed.kubectl(&["logs", "greeter"]);
    assert!(gpus.lines().count() == 1 && gpus.contains("simulated"), "{gpus}");
    assert_eq!(visit("cat /shared/gpus").unwrap(), gpus);
    assert!(bed.claim_folder("default", "shared").join("gpus").exists());
    wait_until("the Service answers by name", || visit("socat -u TCP:greeter:80 -").is_ok_and(|said| said == "hello"));
    assert_eq!(read_through_port_forward(&bed), "hello\n");
    visit("touch /nfs/file; test ! -e /usr/bin/nvidia-smi").unwrap();

    assert_eq!(visit("ip route show default").unwrap(), "");
    has(&visit("grep ' /proc/sys ' /proc/mounts").unwrap(), &[" ro,"]);
    let container = bed.container("gpu-0");
    let podman = |args: &[&str]| Command::new("podman").args(args).output().unwrap();
    let routes = podman(&["exec", &container, "ip", "route", "show", "default"]);
    assert!(routes.status.success() && routes.stdout.is_empty(), "{routes:?}");

    drop(bed);
    assert!(!podman(&["container", "exists", &container]).status.success());
    assert!(!podman(&["network", "exists", container.trim_end_matches("-1")]).status.success());
}
