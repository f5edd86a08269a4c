//! This machine's half of `relay.pl`, which describes the frames.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use inspan_core::{Code, Problem, tail};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{ChildStdout, Command};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

const WINDOW: usize = 32;
const FRAME_BYTES: usize = 64 << 10;

pub struct Link {
    outbox: UnboundedSender<Vec<u8>>,
    connections: Connections,
    next: AtomicU64,
    /// Owns the relay's process.
    task: JoinHandle<()>,
    /// Whether something listened when the relay began.
    pub found_listener: bool,
}

#[derive(Clone, Default)]
struct Connections(Arc<Mutex<HashMap<u64, Connection>>>);

struct Connection {
    inbox: UnboundedSender<Heard>,
    credit: Arc<Semaphore>,
}

/// No more credit will come.
impl Drop for Connection {
    fn drop(&mut self) {
        self.credit.close();
    }
}

enum Heard {
    Data(Vec<u8>),
    End,
    Refused,
}

impl Connections {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, Connection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Link {
    /// The words that run the relay.
    pub fn words(port: u16, marker: &str) -> Vec<String> {
        ["perl", "-e", include_str!("relay.pl"), &port.to_string(), marker, &WINDOW.to_string()].map(Into::into).into()
    }

    /// `command` runs [`Self::words`].
    pub async fn open(mut command: Command, marker: &str) -> Result<Self, Problem> {
        let (process, mut input, output) = inspan_process::pipe(command.kill_on_drop(true))?;
        let mut output = BufReader::new(output);
        // A login may print a greeting first.
        let found_listener = loop {
            let mut line = Vec::new();
            if output.read_until(b'\n', &mut line).await.unwrap_or_default() == 0 {
                drop(input);
                let said = tail(&String::from_utf8_lossy(&process.wait().await?.stderr), 4);
                return Err(Problem::new(Code::Unreachable, said, ""));
            }
            if let Some(state) = line.strip_prefix(marker.as_bytes()) {
                break state == b" listening\n";
            }
        };
        let (connections, (outbox, mut frames)) = (Connections::default(), unbounded_channel::<Vec<u8>>());
        let theirs = connections.clone();
        let task = tokio::spawn(async move {
            let send = async {
                while let Some(frame) = frames.recv().await {
                    input.write_all(&frame).await?;
                }
                io::Result::Ok(())
            };
            tokio::select! { _ = send => {}, _ = receive(output, &theirs) => {} }
            // In this order, so that no connection joins a link that has ended.
            drop(frames);
            theirs.lock().clear();
            drop(process);
        });
        Ok(Self { outbox, connections, next: AtomicU64::new(0), task, found_listener })
    }

    pub fn is_open(&self) -> bool {
        !self.outbox.is_closed()
    }

    fn send(&self, kind: &str, id: u64, bytes: &[u8]) -> io::Result<()> {
        let frame = [format!("{kind} {id} {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
        self.outbox.send(frame).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Carries one connection to its end. False if nothing listened.
    pub async fn carry(&self, mut client: TcpStream) -> bool {
        let (id, credit) = (self.next.fetch_add(1, Ordering::Relaxed), Arc::new(Semaphore::new(WINDOW)));
        let (inbox, mut heard) = unbounded_channel();
        self.connections.lock().insert(id, Connection { inbox, credit: credit.clone() });
        let _only_slower = client.set_nodelay(true);
        let (mut from, mut to) = client.split();
        let send = async {
            self.send("open", id, &[])?;
            let mut buffer = vec![0; FRAME_BYTES];
            while let count @ 1.. = from.read(&mut buffer).await? {
                credit.acquire().await.map_err(io::Error::other)?.forget();
                self.send("data", id, &buffer[..count])?;
            }
            self.send("end", id, &[])?;
            // The relay forgets what it has not passed on when the connection is dropped.
            credit.acquire_many(WINDOW as u32).await.map(drop).map_err(io::Error::other)
        };
        let mut was_refused = false;
        let receive = async {
            loop {
                match heard.recv().await {
                    Some(Heard::Data(bytes)) => to.write_all(&bytes).await.and_then(|()| self.send("took", id, &[]))?,
                    Some(Heard::End) => return to.shutdown().await,
                    other => {
                        was_refused = other.is_some();
                        return Err(io::ErrorKind::ConnectionReset.into());
                    }
                }
            }
        };
        // Either side may hang up at any time.
        let _ = tokio::try_join!(send, receive);
        let _ = self.send("drop", id, &[]);
        self.connections.lock().remove(&id);
        !was_refused
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Until the relay ends, or says what is no frame.
async fn receive(mut output: BufReader<ChildStdout>, connections: &Connections) -> Option<()> {
    loop {
        let mut header = String::new();
        (&mut output).take(64).read_line(&mut header).await.ok()?;
        let mut words = header.split_whitespace();
        let (kind, id, length) = (words.next()?, words.next()?.parse().ok()?, words.next()?.parse::<usize>().ok()?);
        let mut bytes = vec![0; (length <= FRAME_BYTES).then(|| length + 1)?];
        output.read_exact(&mut bytes).await.ok()?;
        bytes.pop();
        let mut connections = connections.lock();
        let Some(connection) = connections.get(&id) else { continue };
        match kind {
            "took" => connection.credit.add_permits(1),
            "data" => drop(connection.inbox.send(Heard::Data(bytes))),
            "end" => drop(connection.inbox.send(Heard::End)),
            "refused" => drop(connection.inbox.send(Heard::Refused)),
            _ => drop(connections.remove(&id)),
        }
    }
}
