//! Every refusal, as JSON with a cause and a fix.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use inspan_core::{Code, Kind, Problem};
use inspan_engine::Error;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Failure {
    pub status: StatusCode,
    pub trouble: Trouble,
}

/// What went wrong, and what to do about it.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Error)]
pub struct Trouble {
    /// Stable. The command line's code or, for the server's own refusals, the status as a word such as `not_found`.
    #[serde(default)]
    pub code: String,
    /// One line or more; several nodes may each have their own.
    pub cause: String,
    pub fix: String,
    /// For a mistake in a cluster file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

impl Failure {
    pub fn new(status: StatusCode, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        let code = status.canonical_reason().unwrap_or_default().to_lowercase().replace(' ', "_");
        Self { status, trouble: Trouble { code, cause: cause.into(), fix: fix.into(), line: None } }
    }

    pub fn conflict(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, cause, fix)
    }

    pub fn unanswered() -> Self {
        let fix = "ask again shortly; if it lasts, check that this machine reaches the cluster";
        Self::new(StatusCode::GATEWAY_TIMEOUT, "the cluster has not answered yet", fix)
    }
}

/// A bare problem comes from this machine's own state.
impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..Error::from(problem).into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = error.problems()[0].code;
        let status = match code {
            Code::UnknownJob => StatusCode::NOT_FOUND,
            _ if error.is(Kind::Usage) => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::BAD_GATEWAY,
        };
        let mut fixes: Vec<&str> = error.problems().iter().map(advice).collect();
        fixes.dedup();
        let line = if let Error::File(error) = &error { Some(error.line) } else { None };
        Self {
            status,
            trouble: Trouble { code: <&str>::from(code).into(), cause: error.causes(), fix: fixes.join("\n"), line },
        }
    }
}

/// The engine's advice names flags and commands, which are parameters and routes here.
fn advice(problem: &Problem) -> &str {
    match problem.code {
        Code::NeedsForce => "wait for that work to end, or send it with force=true",
        Code::NeedsDeleteData => "send it with delete_data=true",
        Code::NeedsSkipUnreachable => "bring it back; if it is gone for good, send it with skip_unreachable=true",
        Code::UnknownJob => "see the cluster's jobs",
        _ => &problem.fix,
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.trouble)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// The router's and the extractors' own refusals are plain text, or empty.
pub async fn as_json(response: Response) -> Response {
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || response.status().as_u16() < 400 {
        return response;
    }
    let (parts, body) = response.into_parts();
    let said = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
    let cause = match parts.status {
        StatusCode::NOT_FOUND => "there is no such route".into(),
        StatusCode::METHOD_NOT_ALLOWED => "this route does not take that method".into(),
        _ if said.is_empty() => "the request is malformed".into(),
        _ => String::from_utf8_lossy(&said),
    };
    let mut response = Failure::new(parts.status, cause, "/openapi.json describes every route").into_response();
    response.headers_mut().extend(parts.headers.get(header::ALLOW).map(|methods| (header::ALLOW, methods.clone())));
    response
}
