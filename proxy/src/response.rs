//! Reads the head of a server's response, and words the proxy's own.

use crate::allowlist::Refusal;
use crate::head::{CLOSE, Parsed, end_to_end, items, room_for_fields, upgrade_to};
use crate::host::Endpoint;
use crate::request::BadRequest;
use httparse::{ParserConfig, Status};
use std::fmt::Display;

pub const TUNNEL_OPEN: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";
pub const SWITCHING_PROTOCOLS: u16 = 101;
const MAX_HEAD: usize = 128 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// The head for the client.
    pub head: Vec<u8>,
}

impl Response {
    /// Parses the head that `bytes` start with. It is as lenient as common clients are.
    pub fn parse(bytes: &[u8]) -> Result<Parsed<Self>, String> {
        let bytes = &bytes[..bytes.len().min(MAX_HEAD)];
        let mut fields = room_for_fields(bytes);
        let mut head = httparse::Response::new(&mut fields);
        let parsed = ParserConfig::default()
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response(&mut head, bytes)
            .map_err(|error| format!("its answer is not HTTP/1 ({error})"))?;
        let (Status::Complete(size), Some(status), Some(minor_version)) =
            (parsed, head.code, head.version)
        else {
            if bytes.len() == MAX_HEAD {
                return Err(format!("its answer's head is over {MAX_HEAD} bytes"));
            }
            return Ok(None);
        };
        let reason = head.reason.unwrap_or_default();
        let line = format!("HTTP/1.{minor_version} {status:03} {reason}\r\n");
        let end = match status {
            SWITCHING_PROTOCOLS => upgrade_to(&items(head.headers, "upgrade").collect::<Vec<_>>()),
            ..200 => b"\r\n".into(),
            _ => CLOSE.into(),
        };
        let head = [line.into_bytes(), end_to_end(head.headers, &[]), end].concat();
        Ok(Some((Self { status, head }, size)))
    }
}

/// The answer to a request that is not passed on.
pub struct Failure {
    status: &'static str,
    text: String,
}

impl Failure {
    fn new(status: &'static str, text: impl Display) -> Self {
        let text = text.to_string();
        Self { status, text }
    }

    pub fn unreachable(peer: impl Display, why: impl Display) -> Self {
        Self::new(
            "502 Bad Gateway",
            format_args!("cannot reach {peer}: {why}"),
        )
    }

    /// Sending such a request on in the clear would show its secrets to the network.
    pub fn no_tls(target: &Endpoint) -> Self {
        let text = format!(
            "this proxy speaks no TLS, so the client must tunnel to {target} with CONNECT; \
             use curl or GNU wget in place of busybox's wget, \
             and give axios `proxy: false` and an httpsAgent from https-proxy-agent"
        );
        Self::new("501 Not Implemented", text)
    }

    pub fn too_slow() -> Self {
        Self::new("408 Request Timeout", "the request's head took too long")
    }

    pub fn too_many(connections: usize) -> Self {
        let text = format!("the proxy already has its limit of {connections} connections");
        Self::new("503 Service Unavailable", text)
    }

    /// The text is in the first line too, which is all that most clients show of a failed CONNECT.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { status, text } = self;
        let body = format!("curfew: {text}\n");
        format!(
            "HTTP/1.1 {status} (curfew: {text})\r\nContent-Type: text/plain\r\n\
             Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        )
        .into()
    }
}

impl From<BadRequest> for Failure {
    fn from(mistake: BadRequest) -> Self {
        match mistake {
            BadRequest::TooLarge => Self::new("431 Request Header Fields Too Large", mistake),
            _ => Self::new("400 Bad Request", mistake),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new("403 Forbidden", refusal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_meant_for_the_client_is_passed_on() {
        let many = format!("200 OK\n{}", "Set-Cookie: a=b\n".repeat(5000));
        for (head, expected) in [
            (
                "200 OK\nConnection: X-A\nx-a: 1\nX-B: 2\nKeep-Alive: 3\n",
                "200 OK\nX-B: 2\nConnection: close\n",
            ),
            (
                "200 OK\nConnection: transfer-encoding\nTransfer-Encoding: chunked\n",
                "200 OK\nTransfer-Encoding: chunked\nConnection: close\n",
            ),
            (
                " 200  OK\nA : b\r\n\tc\nno colon\n",
                "200 OK\nA: b c\nConnection: close\n",
            ),
            (
                "103 Hints\nConnection: a\nA: 1\nLink: b\n",
                "103 Hints\nLink: b\n",
            ),
            (
                "101 Yes\nUpgrade: websocket\nConnection: upgrade\nA: b\n",
                "101 Yes\nA: b\nUpgrade: websocket\nConnection: Upgrade\n",
            ),
            (&many, &format!("{many}Connection: close\n")),
        ] {
            let (response, _) = Response::parse(format!("HTTP/1.1 {head}\n").as_bytes())
                .unwrap()
                .unwrap();
            let expected = format!("HTTP/1.1 {expected}\n").replace('\n', "\r\n");
            assert_eq!(String::from_utf8(response.head).unwrap(), expected);
        }
    }

    #[test]
    fn an_endless_head_is_refused() {
        let head = format!("HTTP/1.1 200 OK\r\nA: {}", "a".repeat(MAX_HEAD));
        assert!(Response::parse(head.as_bytes()).is_err());
    }
}
