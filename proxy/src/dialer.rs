//! Connects to the first of a route's addresses that answers.

use crate::connection::{BOTH_WAYS, Context};
use crate::route::Destination;
use crate::socket::Socket;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// For an address that is not the last one to try.
const SHORT_CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Dialer {
    untried: std::vec::IntoIter<Destination>,
    attempt: Option<(Socket, Instant)>,
}

impl Dialer {
    pub fn new(destinations: Vec<Destination>) -> Self {
        Self {
            untried: destinations.into_iter(),
            attempt: None,
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.attempt.as_ref().map(|&(_, deadline)| deadline)
    }

    /// The connection, once it stands. The error is that of the last address.
    pub fn advance(&mut self, context: &Context<'_>) -> io::Result<Option<Socket>> {
        loop {
            match self.try_one(context) {
                Err(_) if self.untried.len() > 0 => {}
                other => return other,
            }
        }
    }

    fn try_one(&mut self, context: &Context<'_>) -> io::Result<Option<Socket>> {
        let (server, deadline) = match self.attempt.take() {
            Some(attempt) => attempt,
            None => self.begin(context)?,
        };
        if server.stream().peer_addr().is_ok() {
            return Ok(Some(server));
        }
        match server.stream().take_error()? {
            // The server did accept, and what it sent before its reset can still be read.
            Some(error)
                if matches!(
                    error.kind(),
                    ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
                ) =>
            {
                server.note(&error);
                Ok(Some(server))
            }
            Some(error) => Err(error),
            None if Instant::now() >= deadline => Err(ErrorKind::TimedOut.into()),
            None => {
                self.attempt = Some((server, deadline));
                Ok(None)
            }
        }
    }

    fn begin(&mut self, context: &Context<'_>) -> io::Result<(Socket, Instant)> {
        let destination = self.untried.next().ok_or(ErrorKind::NotFound)?;
        let mut server = context.router.connect(destination)?;
        context
            .registry
            .register(&mut server, context.token, BOTH_WAYS)?;
        server.set_nodelay(true)?;
        let timeout = match self.untried.len() {
            0 => CONNECT_TIMEOUT,
            _ => SHORT_CONNECT_TIMEOUT,
        };
        Ok((
            Socket::new(server, context.breaker),
            Instant::now() + timeout,
        ))
    }
}
