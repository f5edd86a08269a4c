//! Puts the cluster into the commands that an answer suggests.

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::middleware::Next;
use axum::response::Response;
use inspan_core::Suggestions;
use serde_json::Value;

use super::Shared;

pub async fn complete(State(app): Shared, request: Request, next: Next) -> Response {
    let named = request.uri().path().split('/').nth(2).unwrap_or_default().to_owned();
    let response = next.run(request).await;
    if response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != "application/json") {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let suggesting = str::from_utf8(&bytes).ok().filter(|text| Suggestions::are_in(text));
    let Some(mut answer) = suggesting.and_then(|text| serde_json::from_str::<Value>(text).ok()) else {
        return Response::from_parts(parts, bytes.into());
    };
    let fill = |value: &mut Value| {
        // A list and a creation have no cluster in their path.
        let name = if named.is_empty() { value["id"].as_str().unwrap_or_default() } else { &named };
        app.clusters.find(name).map(|cluster| cluster.suggestions()).unwrap_or_default().complete_json(value);
    };
    match answer.get_mut("clusters") {
        Some(Value::Array(clusters)) => clusters.iter_mut().for_each(fill),
        _ => fill(&mut answer),
    }
    parts.headers.remove(CONTENT_LENGTH);
    Response::from_parts(parts, Body::from(answer.to_string()))
}
