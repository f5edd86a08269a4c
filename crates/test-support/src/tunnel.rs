//! Ray's dashboard through `inspan tunnel`.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::{Background, User, has};

/// The cluster must have run `spread.py`.
pub fn the_tunnel_wants_the_token(user: &User, name: &str) {
    let mut tunnel = Background::start(&mut user.command(&["tunnel", name, "--port", "0", "--json"]));
    tunnel.wait_for("leads to the cluster");
    let said = tunnel.so_far().json();
    let get = |header: &str| {
        let mut connection = TcpStream::connect(said["url"].as_str().unwrap().trim_start_matches("http://")).unwrap();
        write!(connection, "GET /api/jobs/ HTTP/1.0\r\nUser-Agent: test\r\n{header}\r\n").unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        answer
    };
    let token = std::fs::read_to_string(said["env"]["RAY_AUTH_TOKEN_PATH"].as_str().unwrap()).unwrap();
    has(&get(""), &[" 401 "]);
    // The guard's status, and Ray's own.
    let refusal = get("Authorization: Bearer wrong\r\n");
    assert!([" 401 ", " 403 "].iter().any(|status| refusal.contains(status)), "{refusal}");
    has(&get(&format!("Authorization: Bearer {token}\r\n")), &[" 200 ", "spread.py"]);
    tunnel.interrupt().exits(0);
}
