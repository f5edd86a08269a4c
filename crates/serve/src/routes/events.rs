//! A cluster's history as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use utoipa::IntoParams;

use super::{Id, Named};
use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::history;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Keeps proxies from closing the stream, and finds clients that are gone.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Range {
    /// The id of the last event that the client has; 0 gives all. Default: from the start of the latest `up` or `down`.
    after: Option<u64>,
    /// With false, the stream ends at the newest event. Default: true.
    follow: Option<bool>,
}

/// Follow `up` and `down`, whoever runs them
///
/// Each event's data is JSON with `event` and `time`. A slow client only falls behind; it misses nothing.
#[utoipa::path(get, path = "/clusters/{id}/events",
    params(Id, Range, ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "As `after`, which it overrides")),
    responses((status = 200, description = "The stream", content_type = "text/event-stream")),
)]
pub async fn stream_events(
    Named(cluster): Named,
    Query(range): Query<Range>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let unfit =
        || Failure::new(StatusCode::BAD_REQUEST, "that is not the id of an event of this cluster", "leave it out");
    let resumed =
        headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(unfit));
    let store = Arc::clone(&cluster.store);
    let start = match resumed.transpose()?.or(range.after) {
        Some(offset) if offset > history::length(&store) => return Err(unfit()),
        Some(offset) => offset,
        None => spawn_blocking(move || history::latest_start(&store)).await.unwrap_or_default(),
    };
    let follows = range.follow.unwrap_or(true);
    // Nothing is read until the client has taken what came before.
    let events = stream::unfold(start, move |offset| next(Arc::clone(&cluster), offset, follows));
    let body = stream::iter(["retry: 1000\n\n".to_owned()]).chain(events).map(Ok::<_, Infallible>);
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(body)))
}

async fn next(cluster: Arc<Cluster>, mut offset: u64, follows: bool) -> Option<(String, u64)> {
    let start = Instant::now();
    while start.elapsed() < HEARTBEAT {
        if history::length(&cluster.store) > offset {
            let cluster = Arc::clone(&cluster);
            let read = move || history::events_after(&cluster.store, &cluster.suggestions(), offset);
            let (text, end) = spawn_blocking(read).await.ok()?;
            if !text.is_empty() {
                return Some((text, end));
            }
            if std::mem::replace(&mut offset, end) != end {
                continue;
            }
        }
        if !follows {
            return None;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Some((": still here\n\n".to_owned(), offset))
}
