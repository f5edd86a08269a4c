//! Which failed downloads are worth another try, and how soon.

use std::error::Error;

use inspan_process::Backoff;
use reqwest::StatusCode;

const BACKOFF: Backoff = Backoff::millis(300, 10_000);

pub struct Failure {
    cause: String,
    /// How many tries in all a failure of this kind deserves.
    attempts: u32,
}

impl Failure {
    pub fn of(url: &str, error: reqwest::Error) -> Self {
        let attempts = match error.status() {
            Some(status) if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS => 1,
            // A machine that is offline should hear so soon.
            None if error.is_connect() || error.is_timeout() || error.is_redirect() => 3,
            // A source that is busy, or that broke off.
            _ => 7,
        };
        Self { cause: failure(url, &error.without_url()), attempts }
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, attempts: 1 }
    }
}

pub async fn retry<T, F: Future<Output = Result<T, Failure>>>(fetch: impl Fn() -> F) -> Result<T, String> {
    let fetched = inspan_process::retry(BACKOFF, fetch, |failure, attempts| attempts < failure.attempts).await;
    fetched.map_err(|failure| failure.cause)
}

pub fn failure(url: &str, error: &(dyn Error + 'static)) -> String {
    let deepest = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    format!("this machine could not fetch {url}: {deepest}")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    const WHOLE: &str = "200 OK\r\nContent-Length: 5\r\n\r\nwhole";

    /// From a source that gives these answers in turn.
    async fn fetched(answers: &'static [&'static str]) -> Result<String, String> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = &format!("http://{}/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for answer in answers {
                let mut stream = listener.accept().unwrap().0;
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.0 {answer}").unwrap();
            }
        });
        crate::local::choose_tls_provider();
        let client = &reqwest::Client::builder().no_proxy().build().unwrap();
        let get = || async move { client.get(url).send().await?.error_for_status()?.text().await };
        retry(|| async move { get().await.map_err(|error| Failure::of(url, error)) }).await
    }

    #[tokio::test]
    async fn a_busy_source_is_asked_again_and_one_that_refuses_is_not() {
        let busy = &["503 Busy\r\n\r\n", "429 Later\r\n\r\n", "200 OK\r\nContent-Length: 5\r\n\r\nwh", WHOLE];
        assert_eq!(fetched(busy).await.unwrap(), "whole");
        assert!(fetched(&["403 Forbidden\r\n\r\n", WHOLE]).await.unwrap_err().contains("403"));
    }
}
