//! An HTTP server on the loopback address, with one request to a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use http::request::Parts;

/// Returns the port. `answer` gives the status and the body, or `None` once it has used the connection itself.
pub fn serve(answer: impl Fn(&Parts, &[u8], &TcpStream) -> Option<(u16, String)> + Send + Sync + 'static) -> u16 {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            // A client may hang up at any time.
            std::thread::spawn(move || -> io::Result<()> {
                let (head, body) = read(&client)?;
                let Some((status, body)) = answer(&head, &body, &client) else { return Ok(()) };
                let (status, length) = (http::StatusCode::from_u16(status).unwrap(), body.len());
                let text = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}");
                (&client).write_all(text.as_bytes())
            });
        }
    });
    port
}

pub fn has_token(head: &Parts, token: &str) -> bool {
    head.headers.get("authorization").is_some_and(|given| *given == format!("Bearer {token}"))
}

fn read(client: &TcpStream) -> io::Result<(Parts, Vec<u8>)> {
    let mut reader = BufReader::new(client);
    let lines: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let words: Vec<&str> = lines.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').collect();
    let request = http::Request::builder().method(words[0]).uri(words[1]);
    let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
    let (head, ()) = headers.fold(request, |all, (name, value)| all.header(name, value)).body(()).unwrap().into_parts();
    let mut body = vec![0; head.headers.get("content-length").map_or(0, |own| own.to_str().unwrap().parse().unwrap())];
    reader.read_exact(&mut body).map(|()| (head, body))
}
