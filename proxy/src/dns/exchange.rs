//! The questions for a name's IPv4 and IPv6 addresses, put to one server.

use super::message::{Answer, Question, TYPE_A, TYPE_AAAA};
use crate::connection::BOTH_WAYS;
use mio::net::{TcpStream, UdpSocket};
use mio::{Interest, Registry, Token};
use rustix::rand::{GetRandomFlags, getrandom};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

/// How long the IPv6 addresses are awaited once IPv4 ones have come.
const IPV6_WAIT: Duration = Duration::from_millis(300);
/// An answer over UDP should have at most 512 bytes, but some servers send more.
const READ_SIZE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Udp,
    Tcp,
}

pub struct Exchange {
    channel: Channel,
    unanswered: Vec<Question>,
    addresses: Vec<IpAddr>,
    truncated: bool,
    server_failed: bool,
    pub deadline: Instant,
}

enum Channel {
    Udp(UdpSocket),
    /// Each message has its length before it, in two bytes.
    Tcp {
        stream: TcpStream,
        unsent: Vec<u8>,
        received: Vec<u8>,
    },
}

impl Exchange {
    pub fn begin(
        name: &str,
        server: SocketAddr,
        protocol: Protocol,
        timeout: Duration,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        // A new port and random ids make an answer hard to forge.
        let mut channel = Channel::open(server, protocol, registry, token)?;
        let mut unanswered = Vec::new();
        for record_type in [TYPE_A, TYPE_AAAA] {
            let mut id = [0; 2];
            getrandom(&mut id, GetRandomFlags::empty())?;
            let question = Question::new(u16::from_ne_bytes(id), name, record_type);
            channel.send(&question.to_bytes())?;
            unanswered.push(question);
        }
        Ok(Self {
            channel,
            unanswered,
            addresses: Vec::new(),
            truncated: false,
            server_failed: false,
            deadline: Instant::now() + timeout,
        })
    }

    pub fn protocol(&self) -> Protocol {
        match self.channel {
            Channel::Udp(_) => Protocol::Udp,
            Channel::Tcp { .. } => Protocol::Tcp,
        }
    }

    /// Reads what has come, and returns whether there is no more to wait for.
    pub fn is_over(&mut self) -> bool {
        while !self.unanswered.is_empty() {
            let late = Instant::now() >= self.deadline;
            match self.channel.receive() {
                Ok(message) if self.note(&message) || !late => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock && !late => return false,
                _ => break,
            }
        }
        true
    }

    /// Both answers as one. `None` if the server was silent.
    pub fn into_answer(self) -> Option<Answer> {
        if self.truncated && !self.has_ipv4() {
            Some(Answer::Truncated)
        } else if !self.addresses.is_empty() {
            Some(Answer::Addresses(self.addresses))
        } else if self.server_failed {
            Some(Answer::ServerFailed)
        } else if self.unanswered.is_empty() {
            Some(Answer::Addresses(Vec::new()))
        } else {
            None
        }
    }

    fn has_ipv4(&self) -> bool {
        self.addresses.iter().any(IpAddr::is_ipv4)
    }

    /// Returns whether the message answers one of the questions.
    fn note(&mut self, message: &[u8]) -> bool {
        let mut questions = self.unanswered.iter().enumerate();
        let found =
            questions.find_map(|(index, question)| Some((index, question.read_answer(message)?)));
        let Some((index, answer)) = found else {
            return false;
        };
        self.unanswered.remove(index);
        match answer {
            Answer::Addresses(addresses) => self.addresses.extend(addresses),
            Answer::Truncated => self.truncated = true,
            Answer::ServerFailed => self.server_failed = true,
        }
        if self.has_ipv4() {
            self.deadline = self.deadline.min(Instant::now() + IPV6_WAIT);
        }
        true
    }
}

impl Channel {
    fn open(
        server: SocketAddr,
        protocol: Protocol,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        if protocol == Protocol::Tcp {
            let mut stream = TcpStream::connect(server)?;
            registry.register(&mut stream, token, BOTH_WAYS)?;
            return Ok(Self::Tcp {
                stream,
                unsent: Vec::new(),
                received: Vec::new(),
            });
        }
        let any: IpAddr = match server {
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let mut socket = UdpSocket::bind((any, 0).into())?;
        socket.connect(server)?;
        registry.register(&mut socket, token, Interest::READABLE)?;
        Ok(Self::Udp(socket))
    }

    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        match self {
            Self::Udp(socket) => socket.send(message).map(drop),
            Self::Tcp { unsent, .. } => {
                unsent.extend((message.len() as u16).to_be_bytes());
                unsent.extend(message);
                Ok(())
            }
        }
    }

    /// The next whole message.
    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut buffer = [0; READ_SIZE];
        let (stream, unsent, received) = match self {
            Self::Udp(socket) => return socket.recv(&mut buffer).map(|size| buffer[..size].into()),
            Self::Tcp {
                stream,
                unsent,
                received,
            } => (stream, unsent, received),
        };
        while !unsent.is_empty() {
            let written = stream.write(unsent)?;
            unsent.drain(..written);
        }
        loop {
            if let Some((&length, rest)) = received.split_first_chunk()
                && let Some((message, later)) =
                    rest.split_at_checked(u16::from_be_bytes(length).into())
            {
                let message = message.into();
                *received = later.into();
                return Ok(message);
            }
            match stream.read(&mut buffer)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                size => received.extend(&buffer[..size]),
            }
        }
    }
}
