//! The HTTP proxy through which one build reaches its indexes from this machine.
//!
//! Invariant: it serves only who has its password, and of this machine's network only the servers that the user named.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use hyper_util::client::proxy::matcher::Matcher;
use inspan_core::digest;
use inspan_core::jobs::python::address::{self, Endpoint};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream, lookup_host};
use tokio::time::timeout;

use crate::Reporter;

pub const USER: &str = "inspan";
const MAX_HEAD_BYTES: u64 = 32 << 10;
const PATIENCE: Duration = Duration::from_secs(20);
const DEMAND: &str = "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"inspan\"";

pub struct Proxy<'a> {
    /// The digest of the header's value, so that comparing tells nothing.
    authorization: String,
    named: &'a BTreeSet<Endpoint>,
    /// This machine's own proxies.
    upstream: Matcher,
    reporter: &'a dyn Reporter,
    told: RefCell<BTreeSet<String>>,
}

impl<'a> Proxy<'a> {
    pub fn new(password: &str, named: &'a BTreeSet<Endpoint>, upstream: Matcher, reporter: &'a dyn Reporter) -> Self {
        let authorization = digest::of(format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{password}"))));
        Self { authorization, named, upstream, reporter, told: RefCell::default() }
    }

    /// Until it is dropped.
    pub async fn serve(&self, listener: &UnixListener) {
        let clients = stream::unfold((), |()| async { Some((listener.accept().await.ok()?.0, ())) });
        // Either side may hang up at any time, and uv says what it missed.
        clients.for_each_concurrent(None, async |client| drop(self.answer(client).await)).await;
    }

    async fn answer(&self, client: UnixStream) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let head = timeout(PATIENCE, read_head(&mut client)).await??;
        let status = match self.connect(&head).await {
            Ok((mut server, for_server)) => {
                match for_server {
                    Some(head) => server.write_all(head.as_bytes()).await?,
                    None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
                }
                return tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, 8 << 10, 256 << 10)
                    .await
                    .map(drop);
            }
            Err(status) => status,
        };
        client
            .write_all(format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").as_bytes())
            .await
    }

    /// The server and the request that it is to get, if any. The error is a status.
    async fn connect(&self, head: &[String]) -> Result<(TcpStream, Option<String>), &'static str> {
        let bad = "400 Bad Request";
        let (request, headers) = head.split_first().ok_or(bad)?;
        let headers = || headers.iter().filter_map(|header| header.split_once(':'));
        let given = headers().find(|(name, _)| name.eq_ignore_ascii_case("proxy-authorization"));
        given.filter(|(_, value)| digest::of(value.trim()) == self.authorization).ok_or(DEMAND)?;

        let [method, target, _] = request.split(' ').collect::<Vec<_>>()[..] else { return Err(bad) };
        let is_tunnel = method == "CONNECT";
        let url = if is_tunnel { format!("https://{target}") } else { target.to_owned() };
        let url: http::Uri = url.parse().map_err(|_| bad)?;
        let server = address::endpoint(url.authority().ok_or(bad)?.as_str(), 80).ok_or(bad)?;
        let addresses = self.admit(&server).await?;

        let is_ours =
            |name: &str| name.to_ascii_lowercase().starts_with("proxy-") || name.eq_ignore_ascii_case("connection");
        let mut passed: String =
            headers().filter(|(name, _)| !is_ours(name)).map(|(name, value)| format!("{name}:{value}\r\n")).collect();
        // A second request on this connection would pass unread, with the password.
        passed += if is_tunnel { "" } else { "Connection: close\r\n" };
        let (connected, head) =
            match self.upstream.intercept(&url).filter(|next| next.uri().scheme_str() == Some("http")) {
                Some(next) => {
                    let login = next.basic_auth().and_then(|login| login.to_str().ok());
                    passed.extend(login.map(|login| format!("Proxy-Authorization: {login}\r\n")));
                    let next = (
                        next.uri().host().unwrap_or_default().trim_matches(['[', ']']),
                        next.uri().port_u16().unwrap_or(80),
                    );
                    (timeout(PATIENCE, TcpStream::connect(next)).await, Some(format!("{request}\r\n{passed}\r\n")))
                }
                None => {
                    let path = url.path_and_query().map_or("/", |path| path.as_str());
                    let head = (!is_tunnel).then(|| format!("{method} {path} HTTP/1.1\r\n{passed}\r\n"));
                    (timeout(PATIENCE, TcpStream::connect(&*addresses)).await, head)
                }
            };
        let Ok(Ok(connected)) = connected else {
            self.once(format!("this machine cannot reach {} either", server.0), |text| self.reporter.warn(text));
            return Err("502 Bad Gateway");
        };
        self.once(format!("  Reaching {} through this machine", server.0), |text| self.reporter.stage(text));
        Ok((connected, head))
    }

    /// The addresses that were judged, so that a second look-up cannot give others. None, if only a proxy knows the name.
    async fn admit(&self, server: &Endpoint) -> Result<Vec<SocketAddr>, &'static str> {
        let (is_named, (host, port)) = (self.named.contains(server), server);
        let addresses: Vec<SocketAddr> = lookup_host((&**host, *port)).await.into_iter().flatten().collect();
        let may = |found: &SocketAddr| address::may_relay(found.ip(), *port, is_named);
        if (is_named || address::is_web(*port)) && addresses.iter().all(may) {
            return Ok(addresses);
        }
        let text = format!(
            "the build may not reach {host}:{port} through this machine: it is neither public nor named in the requirements"
        );
        self.once(text, |text| self.reporter.warn(text));
        Err("403 Forbidden")
    }

    fn once(&self, text: String, tell: impl FnOnce(String)) {
        if self.told.borrow_mut().insert(text.clone()) {
            tell(text);
        }
    }
}

async fn read_head(client: &mut BufReader<UnixStream>) -> io::Result<Vec<String>> {
    let (mut lines, mut head) = (client.take(MAX_HEAD_BYTES).lines(), Vec::new());
    while let Some(line) = lines.next_line().await? {
        if line.is_empty() {
            return Ok(head);
        }
        head.push(line);
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

#[cfg(test)]
mod tests {
    use inspan_core::Event;
    use tokio::net::TcpListener;

    use super::*;

    struct Deaf;

    impl Reporter for Deaf {
        fn report(&self, _: Event) {}
    }

    /// What a client gets from a proxy with the password `right`. The server at `PORT` answers with what it was sent.
    async fn ask(request: &str, password: &str, is_named: bool, is_upstream: bool) -> String {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = server.local_addr().unwrap().port();
        let named = BTreeSet::from_iter(is_named.then(|| ("127.0.0.1".to_owned(), port)));
        let upstream = if is_upstream { format!("http://up:stream@127.0.0.1:{port}") } else { String::new() };
        let proxy = Proxy::new("right", &named, Matcher::builder().all(upstream).build(), &Deaf);
        tokio::spawn(async move {
            let (mut input, mut output) = server.accept().await.unwrap().0.into_split();
            tokio::io::copy(&mut input, &mut output).await
        });
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        let login = BASE64_STANDARD.encode(format!("{USER}:{password}"));
        let request = request.replace("PORT", &port.to_string());
        ours.write_all(format!("{request} HTTP/1.1\r\nproxy-authorization: Basic {login}\r\n\r\nping").as_bytes())
            .await
            .unwrap();
        ours.shutdown().await.unwrap();
        proxy.answer(theirs).await.unwrap();
        let mut answer = String::new();
        ours.read_to_string(&mut answer).await.unwrap();
        answer.replace(&port.to_string(), "PORT")
    }

    #[tokio::test]
    async fn it_serves_only_its_own_build_and_only_the_named_servers() {
        let (tunnel, page) = ("CONNECT 127.0.0.1:PORT", "GET http://127.0.0.1:PORT/simple/");
        assert_eq!(ask(tunnel, "right", true, false).await, "HTTP/1.1 200 OK\r\n\r\nping");
        assert_eq!(ask(page, "right", true, false).await, "GET /simple/ HTTP/1.1\r\nConnection: close\r\n\r\nping");
        for request in [tunnel, page] {
            assert!(ask(request, "wrong", true, false).await.starts_with("HTTP/1.1 407 "));
            assert!(ask(request, "right", false, false).await.starts_with("HTTP/1.1 403 "));
        }
    }

    #[tokio::test]
    async fn this_machines_own_proxy_gets_its_own_password() {
        let expected = "CONNECT 127.0.0.1:PORT HTTP/1.1\r\nProxy-Authorization: Basic dXA6c3RyZWFt\r\n\r\nping";
        assert_eq!(ask("CONNECT 127.0.0.1:PORT", "right", true, true).await, expected);
    }
}
