//! A job's port and its folder, where Ray or Slurm runs in pods.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;

use inspan_test_support::{Background, Cluster};
use inspan_testbed::wait_until;

pub fn come_back(cluster: &Cluster) {
    cluster.user.write("server/echo.pl", include_str!("../machines/scripts/echo.pl"));
    let line = "hostname >where; perl echo.pl 127.0.0.1:8888";
    let id = cluster.ask("run", &["--detach", "--workdir", "server", "--", line]).ok().trim().to_owned();
    wait_until("the job serves", || cluster.ask("logs", &[&id]).ok().contains("serving"));
    cluster.user.inspan(&["cp", &format!("{}:{id}/where", cluster.name), "."]).ok();

    let words = ["tunnel", &cluster.name, "--job", &id, "--port", "8888", "--local-port", "0"];
    let (mut tunnel, mut name) = (Background::start(&mut cluster.user.command(&words)), String::new());
    tunnel.wait_for("leads to the cluster");
    let server = TcpStream::connect(tunnel.so_far().stdout.trim().trim_start_matches("http://")).unwrap();
    BufReader::new(server).read_line(&mut name).unwrap();
    assert_eq!(name, std::fs::read_to_string(cluster.user.path("where")).unwrap());
    cluster.ask("cancel", &[&id]).ok();
    tunnel.finish().exits(0).says(&["is over"]);
}
