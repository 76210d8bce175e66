//! Accepts connections and gives each its turns.

use crate::buffers::{Buffers, MAX_PIPES};
use crate::connection::{BOTH_WAYS, Connection, Context, Next};
use crate::host::Endpoint;
use crate::response::Failure;
use crate::route::Router;
use crate::socket::{Breaker, Socket};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use std::convert::Infallible;
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_CONNECTIONS: usize = 1024;
/// The client's socket, and one for the server or a name server.
const FDS_PER_CONNECTION: usize = 2;
/// The pipes, the listener, epoll, and a client that is being turned away.
const FIXED_FDS: usize = 2 * MAX_PIPES + 3;
/// The most fds that a server can put to use.
pub const MAX_FDS: usize = FIXED_FDS + FDS_PER_CONNECTION * MAX_CONNECTIONS;

/// A listener's token is this plus its index.
const FIRST_LISTENER: usize = MAX_CONNECTIONS;
const ACCEPTS_PER_TURN: usize = 64;
/// After a failed accept, since the listener's event comes only once for the clients that wait.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// After a round that moved this much, more data is left to gather for this long. A wake-up for
/// each packet would cost the sender more than the wait does.
const BULK_BYTES: usize = 64 << 10;
const BULK_PAUSE: Duration = Duration::from_micros(500);

/// A port whose connections all go to one target, with no request.
pub struct Forward {
    pub listener: std::net::TcpListener,
    pub target: Endpoint,
}

struct Listener {
    socket: Arc<TcpListener>,
    forward_to: Option<Endpoint>,
    /// Whether clients may be waiting.
    is_ready: bool,
}

pub struct Server {
    poll: Poll,
    listeners: Vec<Listener>,
    breaker: Breaker,
    router: Router,
    buffers: Buffers,
    /// A connection's token is its index.
    slots: Vec<Slot>,
    max_connections: usize,
    /// What gets a turn without an event.
    ready: Vec<Token>,
    /// No deadline is earlier than this.
    alarm: Option<Instant>,
}

#[derive(Default)]
struct Slot {
    connection: Option<Connection>,
    deadline: Option<Instant>,
    queued: bool,
}

impl Server {
    /// The server never holds more than `fds` fds, or than one connection takes.
    pub fn new(
        listener: std::net::TcpListener,
        forwards: Vec<Forward>,
        router: Router,
        fds: usize,
    ) -> io::Result<Self> {
        let for_connections = fds.saturating_sub(FIXED_FDS + forwards.len());
        let mut server = Self {
            poll: Poll::new()?,
            listeners: Vec::new(),
            breaker: Breaker::default(),
            router,
            buffers: Buffers::new(),
            slots: Vec::new(),
            max_connections: (for_connections / FDS_PER_CONNECTION).clamp(1, MAX_CONNECTIONS),
            ready: Vec::new(),
            alarm: None,
        };
        server.listen(listener, None)?;
        for Forward { listener, target } in forwards {
            server.listen(listener, Some(target))?;
        }
        Ok(server)
    }

    fn listen(
        &mut self,
        socket: std::net::TcpListener,
        forward_to: Option<Endpoint>,
    ) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        // Clients are on loopback, where the pacing timers of a host's BBR only cost time. Their
        // sockets inherit this, and every kernel offers Reno to every user.
        _ = rustix::net::sockopt::set_tcp_congestion(&socket, "reno");
        let mut socket = TcpListener::from_std(socket);
        let token = Token(FIRST_LISTENER + self.listeners.len());
        self.poll
            .registry()
            .register(&mut socket, token, Interest::READABLE)?;
        self.listeners.push(Listener {
            socket: self.breaker.watch(socket),
            forward_to,
            is_ready: false,
        });
        Ok(())
    }

    pub fn breaker(&self) -> Breaker {
        self.breaker.clone()
    }

    /// Serves the clients whose address `admit` accepts. A failure resets every connection.
    ///
    /// The thread must block or ignore SIGPIPE, which `splice` has no flag against.
    pub fn run(mut self, admit: impl Fn(SocketAddr) -> bool) -> io::Result<Infallible> {
        let mut events = Events::with_capacity(256);
        loop {
            let timeout = if self.has_work() {
                Some(Duration::ZERO)
            } else {
                self.alarm
                    .map(|alarm| alarm.saturating_duration_since(Instant::now()))
            };
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                other => other.inspect_err(|_| self.breaker.trip())?,
            }
            for event in &events {
                match event.token().0.checked_sub(FIRST_LISTENER) {
                    Some(index) => self.listeners[index].is_ready = true,
                    None => self.queue(event.token()),
                }
            }
            if self.alarm.is_some_and(|alarm| alarm <= Instant::now()) {
                self.alarm = None;
                self.queue_overdue();
                for listener in &mut self.listeners {
                    listener.is_ready = true;
                }
            }
            for token in std::mem::take(&mut self.ready) {
                self.give_turn(token);
            }
            for index in 0..self.listeners.len() {
                if self.listeners[index].is_ready {
                    self.listeners[index].is_ready = self.accept(index, &admit);
                }
            }
            let is_bulk = std::mem::take(&mut self.buffers.moved) >= BULK_BYTES;
            if is_bulk && !self.has_work() {
                std::thread::sleep(BULK_PAUSE);
            }
        }
    }

    fn has_work(&self) -> bool {
        !self.ready.is_empty() || self.listeners.iter().any(|listener| listener.is_ready)
    }

    fn queue(&mut self, token: Token) {
        if !std::mem::replace(&mut self.slots[token.0].queued, true) {
            self.ready.push(token);
        }
    }

    fn queue_overdue(&mut self) {
        let now = Instant::now();
        for index in 0..self.slots.len() {
            match self.slots[index].deadline {
                Some(deadline) if deadline <= now => self.queue(Token(index)),
                later => self.wake_by(later),
            }
        }
    }

    fn wake_by(&mut self, deadline: Option<Instant>) {
        self.alarm = self.alarm.into_iter().chain(deadline).min();
    }

    fn give_turn(&mut self, token: Token) {
        let Some(connection) = std::mem::take(&mut self.slots[token.0]).connection else {
            return;
        };
        let (connection, next) = connection.advance(&mut Context {
            router: &self.router,
            buffers: &mut self.buffers,
            breaker: &self.breaker,
            registry: self.poll.registry(),
            token,
        });
        match next {
            Next::Close => return,
            Next::AnotherTurn => self.queue(token),
            Next::Wait(deadline) => {
                self.slots[token.0].deadline = deadline;
                self.wake_by(deadline);
            }
        }
        self.slots[token.0].connection = Some(connection);
    }

    /// Returns whether more clients may be waiting.
    fn accept(&mut self, index: usize, admit: &impl Fn(SocketAddr) -> bool) -> bool {
        for _ in 0..ACCEPTS_PER_TURN {
            let listener = &self.listeners[index];
            match listener.socket.accept() {
                // A client that can't be registered is dropped, which closes its connection.
                Ok((client, address)) if admit(address) => {
                    _ = self.add(client, listener.forward_to.clone())
                }
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Err(_) => {
                    self.wake_by(Some(Instant::now() + ACCEPT_RETRY));
                    return false;
                }
            }
        }
        true
    }

    fn add(&mut self, mut client: TcpStream, forward_to: Option<Endpoint>) -> io::Result<()> {
        let free = self.slots.iter().position(|slot| slot.connection.is_none());
        let index = free.unwrap_or(self.slots.len());
        if index == self.max_connections {
            if forward_to.is_some() {
                Socket::new(client, &self.breaker).reset_on_close();
                return Ok(());
            }
            return client.write_all(&Failure::too_many(index).to_bytes());
        }
        client.set_nodelay(true)?;
        self.poll
            .registry()
            .register(&mut client, Token(index), BOTH_WAYS)?;
        if free.is_none() {
            self.slots.push(Slot::default());
        }
        let client = Socket::new(client, &self.breaker);
        self.slots[index].connection = Some(Connection::new(client, forward_to));
        Ok(())
    }
}
