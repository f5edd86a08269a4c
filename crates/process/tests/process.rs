#![allow(clippy::unwrap_used)]

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use inspan_process::{Backoff, output, poll, retry, run};
use tokio::process::Command;
use tokio::time::Instant;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

// One test, since tracing caches for the whole process whether anyone listens.
#[tokio::test]
async fn programs_are_fed_explained_and_traced_without_their_secrets() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
    subscriber.with_writer(move || writer.clone()).init();

    let mut command = Command::new("sh");
    command.args(["-c", "cat; echo $KEY hush-script; exit 3", "--repo=https://me:hush/@x@charts.example/a?sig=hush"]);
    let input = "hush-input ".repeat(100_000);
    let ran = run(command.env("KEY", "hush-variable"), input.as_bytes()).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), format!("{input}hush-variable hush-script\n"));
    let traced = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(traced.contains("sh -c <34 bytes> --repo=https://charts.example/a ("), "{traced}");
    assert!(traced.contains(" s, exit status: 3)") && !traced.contains("hush"), "{traced}");

    let failed = output(Command::new("sh").args(["-c", "echo why >&2; false"]), "so").await.unwrap_err();
    assert_eq!((&*failed.cause, &*failed.fix), ("sh failed: why", "so"));
    assert_eq!(output(&mut Command::new("no-such-program"), "").await.unwrap_err().fix, "install no-such-program");
}

#[tokio::test(start_paused = true)]
async fn a_retry_doubles_its_pause_up_to_the_longest_and_stops_when_told() {
    let start = Instant::now();
    let result: Result<(), _> = retry(Backoff::millis(100, 300), || async { Err("no") }, |_, tries| tries < 5).await;
    assert_eq!((result, start.elapsed()), (Err("no"), Duration::from_millis(100 + 200 + 300 + 300)));
}

#[tokio::test(start_paused = true)]
async fn a_poll_ends_with_what_it_finds_with_an_error_or_at_its_timeout() {
    let (backoff, limit, mut looks) = (Backoff::millis(100, 1000), Duration::from_secs(60), 0);
    let third = async || {
        looks += 1;
        Ok::<_, ()>((looks == 3).then_some(looks))
    };
    assert_eq!(poll(backoff, limit, third).await, Ok(Some(3)));
    assert_eq!(poll(backoff, limit, async || Err::<Option<()>, _>("no")).await, Err("no"));
    let start = Instant::now();
    assert_eq!(poll(backoff, limit, async || Ok::<Option<()>, ()>(None)).await, Ok(None));
    assert_eq!(start.elapsed().as_secs(), 60);
}
