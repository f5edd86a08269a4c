//! The page's cookie, which keeps the token away from its scripts and its address.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use crate::guard::Role;

#[derive(Serialize, ToSchema)]
pub struct Session {
    role: Role,
}

/// Show what the caller may do
#[utoipa::path(get, path = "/session", responses((status = 200, description = "The role", body = Session)))]
pub async fn get_session(Extension(role): Extension<Role>) -> Json<Session> {
    Json(Session { role })
}

/// Trade a token for a cookie with the same role
#[utoipa::path(post, path = "/session", responses((status = 200, description = "The role, with the cookie", body = Session)))]
pub async fn open_session(State(app): Shared, Extension(role): Extension<Role>, sent: HeaderMap) -> impl IntoResponse {
    ([(header::SET_COOKIE, app.guard.cookie(Some(role), &sent))], Json(Session { role }))
}

/// Remove the cookie from this browser
#[utoipa::path(delete, path = "/session", responses((status = 204, description = "It is removed")))]
pub async fn close_session(State(app): Shared, headers: HeaderMap) -> impl IntoResponse {
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, app.guard.cookie(None, &headers))])
}
