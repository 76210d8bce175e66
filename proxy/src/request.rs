//! Reads a client's request, and writes the one that goes on.

use crate::head::{CLOSE, Parsed, end_to_end, is_among, items, room_for_fields, upgrade_to};
use crate::host::{BadHost, Endpoint, Host};
use httparse::{Header, Status};

pub const HTTP_PORT: u16 = 80;
pub const HTTPS_PORT: u16 = 443;
pub const MAX_HEAD: usize = 32 << 10;

/// Another proxy could switch to one of these itself, and then take requests that got no verdict.
const OTHER_FORMS_OF_HTTP: [&str; 4] = ["h2", "h2c", "http", "tls"];

#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub target: Endpoint,
    /// Whether the target's name ended with a dot.
    pub is_absolute: bool,
    pub kind: Kind,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Kind {
    /// CONNECT.
    Tunnel,
    /// A request for a URL.
    Plain(Plain),
    /// A connection to a forwarded port, which starts with no request.
    Forwarded,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Plain {
    method: String,
    pub is_https: bool,
    /// With its query.
    path: String,
    minor_version: u8,
    /// The head from its third line on.
    fields: Vec<u8>,
    /// The body's length. `None` if it comes in chunks.
    pub length: Option<u64>,
    /// Whether it asks for a switch to another protocol, such as WebSocket.
    pub upgrades: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRequest {
    #[error("the request is not HTTP/1")]
    Syntax,
    #[error("the request's head is over {MAX_HEAD} bytes")]
    TooLarge,
    #[error("ask for an http:// URL, or CONNECT to HOST:PORT")]
    NotForProxy,
    #[error("the request's host is not valid: {0}")]
    Host(BadHost),
    #[error("the length of the request's body is ambiguous")]
    Length,
}

impl Request {
    /// Parses the head that `bytes` start with.
    pub fn parse(bytes: &[u8]) -> Result<Parsed<Self>, BadRequest> {
        let bytes = &bytes[..bytes.len().min(MAX_HEAD)];
        let mut fields = room_for_fields(bytes);
        let mut head = httparse::Request::new(&mut fields);
        let size = match head.parse(bytes) {
            Ok(Status::Complete(size)) => size,
            Ok(Status::Partial) if bytes.len() < MAX_HEAD => return Ok(None),
            Ok(Status::Partial) => return Err(BadRequest::TooLarge),
            Err(_) => return Err(BadRequest::Syntax),
        };
        let (Some(method), Some(url), Some(minor_version)) = (head.method, head.path, head.version)
        else {
            return Err(BadRequest::Syntax);
        };
        let (authority, default_port, kind) = if method == "CONNECT" {
            (url, None, Kind::Tunnel)
        } else {
            let (is_https, authority, path) = split_url(url)?;
            let length = body_length(head.headers, minor_version)?;
            let protocols = upgrade_protocols(head.headers);
            let upgrades = minor_version == 1 && length.is_some() && !protocols.is_empty();
            // The URL says where a request goes, and the server must not be told otherwise.
            let mut fields = end_to_end(head.headers, &["host"]);
            fields.extend(if upgrades {
                upgrade_to(&protocols)
            } else {
                CLOSE.into()
            });
            let plain = Plain {
                method: method.into(),
                is_https,
                path,
                minor_version,
                fields,
                length,
                upgrades,
            };
            (authority, Some(plain.scheme().1), Kind::Plain(plain))
        };
        let (host, port) = Host::parse_with_port(authority).map_err(BadRequest::Host)?;
        let port = port.or(default_port).ok_or(BadRequest::NotForProxy)?;
        let request = Self {
            is_absolute: host.is_absolute_in(authority),
            target: Endpoint { host, port },
            kind,
        };
        Ok(Some((request, size)))
    }

    /// Whether the client leaves it to a proxy to speak TLS to the server.
    pub fn needs_tls(&self) -> bool {
        matches!(&self.kind, Kind::Plain(plain) if plain.is_https)
    }

    /// The head for the server itself. Only a request for a URL has one.
    pub fn for_origin(&self) -> Vec<u8> {
        match &self.kind {
            Kind::Plain(plain) => plain.head("", &self.authority(false), ""),
            Kind::Tunnel | Kind::Forwarded => Vec::new(),
        }
    }

    /// The head for another proxy. `credentials` is a whole field with its line end, or empty.
    pub fn for_proxy(&self, credentials: &str) -> Vec<u8> {
        let authority = self.authority(self.is_absolute);
        match &self.kind {
            Kind::Plain(plain) => {
                let origin = format!("{}://{authority}", plain.scheme().0);
                plain.head(&origin, &authority, credentials)
            }
            Kind::Tunnel | Kind::Forwarded => {
                format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{credentials}\r\n")
                    .into()
            }
        }
    }

    /// The host, and the port unless the scheme implies it.
    fn authority(&self, with_dot: bool) -> String {
        let Endpoint { host, port } = &self.target;
        let dot = if with_dot { "." } else { "" };
        match &self.kind {
            Kind::Plain(plain) if plain.scheme().1 == *port => format!("{host}{dot}"),
            _ => format!("{host}{dot}:{port}"),
        }
    }
}

impl Plain {
    /// Its name and its port.
    fn scheme(&self) -> (&'static str, u16) {
        if self.is_https {
            ("https", HTTPS_PORT)
        } else {
            ("http", HTTP_PORT)
        }
    }

    fn head(&self, origin: &str, authority: &str, credentials: &str) -> Vec<u8> {
        let Self {
            method,
            path,
            minor_version,
            ..
        } = self;
        let start = format!(
            "{method} {origin}{path} HTTP/1.{minor_version}\r\nHost: {authority}\r\n{credentials}"
        );
        [start.as_bytes(), &self.fields].concat()
    }
}

/// Whether a URL is one for TLS, its host and port, and its path.
fn split_url(url: &str) -> Result<(bool, &str, String), BadRequest> {
    let (scheme, rest) = url.split_once("://").ok_or(BadRequest::NotForProxy)?;
    let is_https = match scheme.to_ascii_lowercase().as_str() {
        "http" | "ws" => false,
        "https" | "wss" => true,
        _ => return Err(BadRequest::NotForProxy),
    };
    let rest = rest.split_once('#').map_or(rest, |(before, _)| before);
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let authority = authority
        .rsplit_once('@')
        .map_or(authority, |(_, host)| host);
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
    Ok((is_https, authority, path))
}

/// The protocols that a request offers to switch to, of those that may be passed on.
fn upgrade_protocols<'a>(fields: &[Header<'a>]) -> Vec<&'a [u8]> {
    if !items(fields, "connection").any(|option| option.eq_ignore_ascii_case(b"upgrade")) {
        return Vec::new();
    }
    let is_http = |protocol: &[u8]| {
        let mut words = protocol.split(|byte| !byte.is_ascii_alphanumeric());
        words.any(|word| {
            OTHER_FORMS_OF_HTTP
                .iter()
                .any(|form| word.eq_ignore_ascii_case(form.as_bytes()))
        })
    };
    items(fields, "upgrade")
        .filter(|protocol| !is_http(protocol))
        .collect()
}

/// Takes only what every server reads alike. Otherwise another proxy could find, inside what is
/// passed on as a body, a second request that got no verdict.
fn body_length(fields: &[Header<'_>], minor_version: u8) -> Result<Option<u64>, BadRequest> {
    let values = |name| {
        let named = fields.iter().filter(|field| is_among(field, &[name]));
        named.map(|field| field.value).collect::<Vec<_>>()
    };
    match (
        &values("content-length")[..],
        &values("transfer-encoding")[..],
    ) {
        ([], []) => Ok(Some(0)),
        ([digits], []) if digits.iter().all(u8::is_ascii_digit) => {
            let length = String::from_utf8_lossy(digits).parse();
            length.map(Some).map_err(|_| BadRequest::Length)
        }
        ([], [coding]) if minor_version == 1 && coding.eq_ignore_ascii_case(b"chunked") => Ok(None),
        _ => Err(BadRequest::Length),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn parse(text: &str) -> Result<Request, BadRequest> {
        Request::parse(text.as_bytes()).map(|parsed| parsed.unwrap().0)
    }

    #[test]
    fn the_url_decides_where_a_request_goes() {
        let request = parse(
            "POST HTTP://b.test@A.test.:80?q#f HTTP/1.1\r\nHost: b.test\r\nContent-Length: 2\r\n\
             Proxy-Authorization: x\r\nconnection: keep-alive\r\n\r\n",
        )
        .unwrap();
        assert_eq!(request.target.to_string(), "a.test:80");
        assert_eq!(
            String::from_utf8(request.for_origin()).unwrap(),
            "POST /?q HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\nConnection: close\r\n\r\n"
        );
    }

    #[test]
    fn only_what_is_meant_for_the_server_is_passed_on() {
        let many = "A: b\n".repeat(2000);
        for (fields, expected) in [
            (
                "Connection: x-a ,X-B\nX-A: 1\nx-b: 2\nX-C: 3\nconnection: x-d\nX-D: 4\n",
                "X-C: 3\nConnection: close",
            ),
            (
                "Connection: content-length\nContent-Length: 9\n",
                "Content-Length: 9\nConnection: close",
            ),
            (
                "Connection: keep-alive, Upgrade\nUpgrade: h2c, websocket\n",
                "Upgrade: websocket\nConnection: Upgrade",
            ),
            (
                "Connection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: A\n",
                "Connection: close",
            ),
            (
                "Connection: upgrade\nUpgrade: TLS/1.2, HTTP/2.0\n",
                "Connection: close",
            ),
            ("Upgrade: websocket\n", "Connection: close"),
            (&many, &format!("{many}Connection: close")),
        ] {
            let request = parse(&format!("GET ws://a.test HTTP/1.1\n{fields}\n")).unwrap();
            assert_eq!(
                String::from_utf8(request.for_origin()).unwrap(),
                format!("GET / HTTP/1.1\nHost: a.test\n{expected}\n\n").replace('\n', "\r\n")
            );
        }
    }

    #[test]
    fn mistakes_are_named() {
        let post = |fields| format!("POST http://a.test/ HTTP/1.1\r\n{fields}");
        for (head, mistake) in [
            ("\x16\x03\x01".into(), BadRequest::Syntax),
            ("GET / HTTP/1.1".into(), BadRequest::NotForProxy),
            ("GET ftp://a.test/ HTTP/1.1".into(), BadRequest::NotForProxy),
            ("CONNECT a.test HTTP/1.1".into(), BadRequest::NotForProxy),
            (
                "CONNECT a.test:0 HTTP/1.1".into(),
                BadRequest::Host(BadHost::Port),
            ),
            (post("Content-Length: +1"), BadRequest::Length),
            (
                post("Content-Length: 1\r\nContent-Length: 1"),
                BadRequest::Length,
            ),
            (
                post("Content-Length: 1\r\nTransfer-Encoding: chunked"),
                BadRequest::Length,
            ),
            (post("Transfer-Encoding: gzip"), BadRequest::Length),
            (post(&"A".repeat(MAX_HEAD)), BadRequest::TooLarge),
        ] {
            assert_eq!(
                parse(&format!("{head}\r\n\r\n")),
                Err(mistake),
                "{head:.80}"
            );
        }
    }

    const HOST: &str =
        r"([a-bA-B]{1,2}\.){1,2}(test|TEST\.)|(0x7f|127|0177)\.(0\.)?1|\[::(ffff:7f00:)?1\]";
    const FIELDS: &str =
        "((Host|Connection|Upgrade|X-A|Proxy-Authorization): ([a-z.]{0,8}|upgrade|x-a)\r?\n){0,4}";

    fn heads() -> impl Strategy<Value = String> {
        let line = format!(
            "(CONNECT ({HOST}):[1-9]{{1,4}}|(GET|PUT) (http|ws)s?://(u:p@)?({HOST})(:(80)?80)?([/?][!-~]{{0,9}})?)"
        );
        let head = format!("{line} HTTP/1\\.[01]\r\n{FIELDS}\r\n");
        proptest::string::string_regex(&head).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_head_is_read_once_it_is_whole_and_no_further(head in heads(), after: Vec<u8>) {
            for cut in 0..head.len() {
                prop_assert_eq!(Request::parse(&head.as_bytes()[..cut]), Ok(None));
            }
            let followed = Request::parse(&[head.as_bytes(), &after].concat());
            prop_assert_eq!(followed, Ok(Some((parse(&head).unwrap(), head.len()))));
        }

        #[test]
        fn what_goes_on_is_the_request_that_was_judged(
            head in heads(),
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3),
        ) {
            let mut head = head.into_bytes();
            for (place, byte) in damage {
                *place.get_mut(&mut head) = byte;
            }
            if let Ok(Some((request, _))) = Request::parse(&head) {
                let sent = request.for_proxy("");
                prop_assert_eq!(Request::parse(&sent), Ok(Some((request, sent.len()))));
            }
        }
    }
}
