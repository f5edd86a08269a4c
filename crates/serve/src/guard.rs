//! What every request passes: its `Host` and `Origin`, its token, and the size of its body.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use inspan_core::digest;
use inspan_core::spec::MAX_FILE_BYTES;
use serde::Serialize;
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use crate::failure::{self, Failure, Result};

const BODY_PATIENCE: Duration = Duration::from_secs(30);
/// A client that is cut off while it sends never reads why, so this much of a body is read and dropped.
const MOST_BYTES_DROPPED: usize = 64 << 20;
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const ON_EVERY_ANSWER: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Full,
    ReadOnly,
}

impl Role {
    pub fn require_full(self) -> Result<()> {
        let refusal = || Failure::new(StatusCode::FORBIDDEN, "this token is read-only", "use the server's full token");
        (self == Self::Full).then_some(()).ok_or_else(refusal)
    }
}

pub struct Guard {
    address: SocketAddr,
    hosts: Vec<String>,
    keys: [Key; 2],
}

/// Digests have one length, so comparing them does not tell a token's.
struct Key {
    role: Role,
    token_digest: String,
    cookie: String,
}

impl Guard {
    pub fn new(address: SocketAddr, hosts: Vec<String>, token: &str, read_token: &str) -> Self {
        let key =
            |role, token| Key { role, token_digest: digest::of(token), cookie: digest::of(format!("cookie {token}")) };
        Self { address, hosts, keys: [key(Role::Full, token), key(Role::ReadOnly, read_token)] }
    }

    /// For `Set-Cookie`. Without a role it removes the cookie.
    pub fn cookie(&self, role: Option<Role>, headers: &HeaderMap) -> String {
        let key = self.keys.iter().find(|key| Some(key.role) == role);
        let (value, end) = key.map_or(("", "; Max-Age=0"), |key| (&key.cookie, ""));
        let secure = if text(headers, header::ORIGIN).starts_with("https:") { "; Secure" } else { "" };
        format!("{}={value}; Path=/; HttpOnly; SameSite=Strict{secure}{end}", self.cookie_name())
    }

    /// Browsers keep one set of cookies for all ports of a host.
    fn cookie_name(&self) -> String {
        format!("inspan-{}", self.address.port())
    }

    fn check_place(&self, headers: &HeaderMap) -> Result<()> {
        let host = text(headers, header::HOST);
        let is_single = headers.get_all(header::HOST).iter().count() == 1 && !host.contains('@');
        if !is_single || !host.parse::<Authority>().is_ok_and(|authority| self.is_own(authority.host())) {
            let fix = "use the address that `inspan serve` printed, or start it with --allow-host NAME";
            return Err(Failure::new(StatusCode::FORBIDDEN, "the request's Host is not this server", fix));
        }
        let is_same = |origin: &HeaderValue| {
            ["http", "https"]
                .iter()
                .any(|scheme| origin.as_bytes().eq_ignore_ascii_case(format!("{scheme}://{host}").as_bytes()))
        };
        if !headers.get_all(header::ORIGIN).iter().all(is_same) {
            let fix = "use this server's own page, or a client that is not a browser";
            return Err(Failure::new(StatusCode::FORBIDDEN, "the request comes from another Origin", fix));
        }
        Ok(())
    }

    /// Any port is fine, since tunnels change it. Only names can be rebound to this machine by a stranger.
    fn is_own(&self, name: &str) -> bool {
        let bound = self.address.ip();
        let is_listened = |ip: IpAddr| ip.is_loopback() || ip == bound || bound.is_unspecified();
        name.trim_matches(['[', ']']).parse().is_ok_and(is_listened)
            || name.eq_ignore_ascii_case("localhost")
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }

    fn role(&self, request: &Request) -> Option<Role> {
        let headers = request.headers();
        if headers.contains_key(header::AUTHORIZATION) {
            let (scheme, token) = text(headers, header::AUTHORIZATION).split_once(' ')?;
            let offered = scheme.eq_ignore_ascii_case("bearer").then(|| digest::of(token.trim()))?;
            return self.matching(&offered, |key| &key.token_digest);
        }
        // SameSite takes another port of this host for the same site.
        let is_from_elsewhere =
            !matches!(text(headers, HeaderName::from_static("sec-fetch-site")), "" | "none" | "same-origin");
        if is_from_elsewhere || !(request.method().is_safe() || headers.contains_key(header::ORIGIN)) {
            return None;
        }
        let name = self.cookie_name();
        let cookies = text(headers, header::COOKIE).split(';').filter_map(|pair| pair.trim().split_once('='));
        cookies.filter(|(cookie, _)| *cookie == name).find_map(|(_, value)| self.matching(value, |key| &key.cookie))
    }

    fn matching(&self, offered: &str, expected: fn(&Key) -> &String) -> Option<Role> {
        let matches = self.keys.each_ref().map(|key| bool::from(expected(key).as_bytes().ct_eq(offered.as_bytes())));
        self.keys.iter().zip(matches).find_map(|(key, is_match)| is_match.then_some(key.role))
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Around every route, those without data too.
pub async fn at_the_door(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.check_place(request.headers()) {
        Ok(()) => failure::as_json(next.run(request).await).await,
        Err(failure) => failure.into_response(),
    };
    for (name, value) in ON_EVERY_ANSWER {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Around every route with data. The method decides who may call, so a new route cannot forget to.
pub async fn with_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response> {
    let fix = "send `Authorization: Bearer TOKEN`, with a token of `inspan serve`";
    let unknown = || Failure::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong", fix);
    let role = guard.role(&request).ok_or_else(unknown)?;
    if !request.method().is_safe() && request.uri().path() != "/session" {
        role.require_full()?;
    }
    let (mut parts, body) = request.into_parts();
    let slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body took more than 30 seconds", "send it again");
    let body = tokio::time::timeout(BODY_PATIENCE, read_within_limit(body)).await.map_err(slow)??;
    parts.extensions.insert(role);
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}

async fn read_within_limit(body: Body) -> Result<Vec<u8>> {
    let (mut chunks, mut bytes, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while length <= MOST_BYTES_DROPPED
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|_| Failure::new(StatusCode::BAD_REQUEST, "the body broke off", "send it again"))?;
        length += chunk.len();
        if length <= MAX_FILE_BYTES {
            bytes.extend(chunk);
        }
    }
    if length > MAX_FILE_BYTES {
        let fix = "send only the cluster file; ranges such as gpu-[001-500] keep host lists short";
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than the limit of 1 MiB", fix));
    }
    Ok(bytes)
}
