//! Takes the secrets out of a variable's value or a file of settings, and leaves what says where a tool is to go.

mod xml;

/// How the name of an option ends if its value is secret.
const SECRET_ENDINGS: [&str; 13] = [
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "credential",
    "credentials",
    "auth",
    "authorization",
    "cookie",
];

/// Values that are secret under no name. `changeit` opens Java's stock trust store.
const PUBLIC_VALUES: [&[u8]; 5] = [b"true", b"false", b"0", b"1", b"changeit"];

/// Whether a variable with this in its name may be a secret as a whole.
pub fn may_name_secret(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    let mut words = name.split(|char: char| !char.is_ascii_alphabetic());
    words.any(|word| {
        matches!(word, "otp" | "pat" | "username" | "authident")
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    })
}

/// `value` without the user, password, query and fragment of each URL in it, and with nothing as
/// the value of each option such as `-Dhttp.proxyPassword=…`.
pub fn remove(value: &[u8]) -> Vec<u8> {
    let has_url = find(value, b"://").is_some();
    let value = if has_url {
        clean_urls(value)
    } else {
        bare_address(value).into()
    };
    clean_options(&value)
}

/// A file of settings in INI, TOML, YAML or XML, without the settings that are secrets, and without
/// the secrets in its URLs. One that only names a variable stays.
pub fn remove_from_settings(text: &[u8]) -> Vec<u8> {
    let mut clean = Vec::with_capacity(text.len());
    let start = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let is_xml = start.trim_ascii_start().starts_with(b"<");
    let text = &if is_xml {
        xml::remove(text)
    } else {
        text.into()
    };
    for line in text.split_inclusive(|byte| b"\r\n".contains(byte)) {
        if !is_xml && is_secret_line(line) {
            clean.extend(line.last().filter(|byte| byte.is_ascii_whitespace()));
        } else {
            clean.extend(without_credentials_in_urls(line));
        }
    }
    clean
}

fn is_secret_line(line: &[u8]) -> bool {
    let equals = line.iter().position(|&byte| byte == b'=');
    // Yarn 1 has only a blank between a name and its quoted value.
    let blank = find(line, b" \"").filter(|&at| !line[..at].trim_ascii().contains(&b' '));
    let separators = [equals, find(line, b": "), blank];
    let separators = separators.into_iter().flatten();
    let is_section = line.trim_ascii_start().starts_with(b"[");
    !is_section
        && separators
            .min()
            .is_some_and(|at| is_secret(&line[..at], &line[at + 1..]))
}

fn is_secret(name: &[u8], value: &[u8]) -> bool {
    let unquoted = |text: &[u8]| -> Vec<u8> {
        let bytes = text.trim_ascii().iter().copied();
        bytes.filter(|byte| !b"\"'".contains(byte)).collect()
    };
    let (name, value) = (unquoted(name).to_ascii_lowercase(), unquoted(value));
    let is_public =
        value.is_empty() || value.starts_with(b"${") || PUBLIC_VALUES.contains(&&value[..]);
    // git's signing key is the name of a public one.
    let has_secret_name = ends_with_secret_name(&name) && !name.ends_with(b"signingkey")
        || name.ends_with(b"authident")
        || name.ends_with(b"extraheader");
    // Bundler names a setting after the server, and gives it `user:password`.
    let is_login =
        name.starts_with(b"bundle_") && value.contains(&b':') && find(&value, b"://").is_none();
    (has_secret_name || is_login) && !is_public
}

/// Each URL ends at a quote or a tag here, which are the file's own.
fn without_credentials_in_urls(line: &[u8]) -> Vec<u8> {
    let is_delimiter = |byte: &u8| b"\"'<\r\n".contains(byte);
    let clean = |piece: &[u8]| {
        let (text, end) =
            piece.split_at(piece.len() - usize::from(piece.last().is_some_and(is_delimiter)));
        [&clean_urls(text), end].concat()
    };
    line.split_inclusive(is_delimiter).flat_map(clean).collect()
}

fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    text.windows(part.len()).position(|window| window == part)
}

/// The start of `text`, up to the first of `stops` or the first blank.
fn up_to<'a>(text: &'a [u8], stops: &[u8]) -> &'a [u8] {
    let is_stop = |byte: &u8| stops.contains(byte) || byte.is_ascii_whitespace();
    text.split(is_stop).next().unwrap_or_default()
}

/// The host of `HOST` or `HOST:PORT`, with whether there is a port. `None` for any other text.
fn host_of(address: &[u8]) -> Option<(&[u8], bool)> {
    let digits = address
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let without_port = address[..address.len() - digits]
        .strip_suffix(b":")
        .filter(|_| digits > 0);
    let host = without_port.unwrap_or(address);
    let is_valid = match host {
        [b'[', .., b']'] => true,
        _ => host
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(byte)),
    };
    is_valid.then_some((host, without_port.is_some()))
}

/// Whether `text` starts with an address that has a port or a domain, unlike `v1.2` or `scope`.
fn starts_with_server(text: &[u8]) -> bool {
    host_of(up_to(text, b"/?#,|\"'")).is_some_and(|(host, has_port)| {
        let labels: Vec<_> = host.split(|&byte| byte == b'.').collect();
        let has_domain = matches!(labels[..], [_, .., [first, ..]] if first.is_ascii_alphabetic());
        has_port || has_domain || labels.len() == 4 || host == b"localhost"
    })
}

/// `proxy:3128` for `user:password@proxy:3128`. Anything else, such as a list of paths, is kept.
fn bare_address(value: &[u8]) -> &[u8] {
    let Some(at) = value.iter().rposition(|&byte| byte == b'@') else {
        return value;
    };
    let (user, server) = (up_to(&value[..at], b":"), value[at + 1..].trim_ascii());
    let Some((_, has_port)) = host_of(server.strip_suffix(b"/").unwrap_or(server)) else {
        return value;
    };
    let has_password =
        value[user.len()] == b':' && (starts_with_server(server) || !value[..at].contains(&b'/'));
    let is_user = !user.starts_with(b"-") && !user.contains(&b'/');
    if is_user && (has_port || has_password) {
        server
    } else {
        value
    }
}

fn clean_urls(mut rest: &[u8]) -> Vec<u8> {
    let mut clean = Vec::new();
    while let Some(at) = find(rest, b"://") {
        let (before, url) = rest.split_at(at + 3);
        clean.extend(before);
        let (user_info, located) = url.split_at(user_info_length(url));
        // For ssh the user is part of the destination, and a key is the secret.
        if before.ends_with(b"ssh://") && !user_info.is_empty() {
            clean.extend(up_to(&user_info[..user_info.len() - 1], b":"));
            clean.push(b'@');
        }
        let length = url_length(located);
        clean.extend(without_conda_token(up_to(&located[..length], b"?#")));
        rest = &located[length..];
    }
    clean.extend(rest);
    clean
}

/// `host/channel` for `host/t/TOKEN/channel`.
fn without_conda_token(location: &[u8]) -> Vec<u8> {
    let mut parts: Vec<_> = location.split(|&byte| byte == b'/').collect();
    if let [_host, b"t", _token, _channel, ..] = parts[..] {
        parts.drain(1..3);
    }
    parts.join(&b'/')
}

/// How much of `text` belongs to the URL that it continues, and not to the next in a list.
fn url_length(text: &[u8]) -> usize {
    let is_scheme = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let ends_at = |at: usize| {
        let after = &text[at + 1..];
        match text[at] {
            b',' | b'|' | b';' | b'=' => {
                let word = after.iter().take_while(|byte| is_scheme(byte)).count();
                after[word..].starts_with(b"://") || matches!(&after[..word], b"direct" | b"off")
            }
            b'"' | b'\'' => after.first().is_none_or(u8::is_ascii_whitespace),
            byte => byte.is_ascii_whitespace(),
        }
    };
    (0..text.len())
        .find(|&at| ends_at(at))
        .unwrap_or(text.len())
}

/// The length of the `user:password@` that follows a `://`. People leave `/`, `#`, `@` and blanks
/// in passwords unescaped, so the first `/` does not settle it.
fn user_info_length(url: &[u8]) -> usize {
    let own = &url[..url_length(url)];
    let authority = up_to(own, b"/?#");
    let last_at = |text: &[u8]| text.iter().rposition(|&byte| byte == b'@');
    let server = &authority[last_at(authority).map_or(0, |at| at + 1)..];
    let Some((host, has_port)) = host_of(server) else {
        // What looks like the server is the start of a password, which goes on to an `@`.
        let (mut length, mut searched) = (authority.len() - server.len(), authority.len());
        while let Some(next) = memchr::memchr(b'@', &url[searched..]) {
            let start = searched + next + 1;
            searched = start + url_length(&url[start..]);
            length = start + last_at(&url[start..searched]).map_or(0, |at| at + 1);
            if host_of(up_to(&url[length..searched], b"/?#")).is_some() {
                break;
            }
        }
        return length;
    };
    let Some(at) = last_at(own) else {
        return 0;
    };
    let (before, after) = (&own[..at], &own[at + 1..]);
    // As in `/@scope/name`, `/project@v1`, `?mail=me@example.org` and `file:///opt/python@3`.
    let is_after_server = authority.is_empty()
        || host.contains(&b'.') && before.contains(&b'?') && before.contains(&b'=')
        || !starts_with_server(after)
            && (before.ends_with(b"/") || host.contains(&b'.') && !has_port);
    if is_after_server {
        authority.len() - server.len()
    } else {
        at + 1
    }
}

fn ends_with_secret_name(text: &[u8]) -> bool {
    let end = String::from_utf8_lossy(&text[text.len().saturating_sub(16)..]).to_ascii_lowercase();
    SECRET_ENDINGS.iter().any(|ending| end.ends_with(ending))
}

/// Empties the value in `NAME=VALUE`, `--NAME VALUE` and the header `NAME: VALUE`, if NAME is a secret's.
fn clean_options(mut rest: &[u8]) -> Vec<u8> {
    let (mut clean, mut quote, mut word_start) = (Vec::new(), None, 0);
    while let [byte, after @ ..] = rest {
        let is_long_option = clean[word_start..].starts_with(b"--") && !after.starts_with(b"-");
        let secret = match (byte, after) {
            (b'=' | b':' | b' ', _) if !ends_with_secret_name(&clean) => &[][..],
            (b'=', _) => first_word(after, quote),
            (b' ', _) if is_long_option => first_word(after, quote),
            (b':', [b' ', ..]) => after
                .split(|&byte| Some(byte) == quote)
                .next()
                .unwrap_or_default(),
            _ => &[],
        };
        quote = quote_after(quote, *byte);
        clean.push(*byte);
        rest = after;
        if !secret.is_empty() && !PUBLIC_VALUES.contains(&secret) {
            rest = &after[secret.len()..];
            // Or else the option would take the next word for its value.
            if *byte == b' ' {
                clean.pop();
                clean.push(b'=');
            }
        } else if byte.is_ascii_whitespace() {
            word_start = clean.len();
        }
    }
    clean
}

fn quote_after(open: Option<u8>, byte: u8) -> Option<u8> {
    match (open, byte) {
        (None, b'"' | b'\'') => Some(byte),
        _ if open == Some(byte) => None,
        _ => open,
    }
}

/// The start of `text` up to an unquoted blank, or up to the end of the `outer` quotes that it is in.
fn first_word(text: &[u8], outer: Option<u8>) -> &[u8] {
    let (mut quote, mut is_escaped) = (None, false);
    let ends = |&byte: &u8| {
        if std::mem::replace(&mut is_escaped, byte == b'\\') {
            return false;
        }
        quote = quote_after(quote, byte);
        outer.map_or(quote.is_none() && byte.is_ascii_whitespace(), |outer| {
            byte == outer
        })
    };
    &text[..text.iter().position(ends).unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    fn remove(value: &str) -> String {
        String::from_utf8(super::remove(value.as_bytes())).unwrap()
    }

    #[test]
    fn the_destination_stays_and_the_secret_goes() {
        for (value, expected) in [
            ("https://TOKEN@h/simple", "https://h/simple"),
            ("https://TO/KEN@h.test/simple", "https://h.test/simple"),
            ("http://u:SEC/RET@h:3128", "http://h:3128"),
            ("http://u:123/RET@h", "http://h"),
            (
                "http://me@corp.test:S#E?C@R,E T@[::1]:3128/",
                "http://[::1]:3128/",
            ),
            ("http://u:a://b@h:1", "http://h:1"),
            ("https://u:p@h.test/@scope/x", "https://h.test/@scope/x"),
            (
                "https://h.test/x?token=SECRET&u=me@corp.test#f",
                "https://h.test/x",
            ),
            (
                "https://a/ https://u:p@b/?k=S https://c/",
                "https://a/ https://b/ https://c/",
            ),
            (
                "https://u:p@a,https://b?k=S,T|https://t@c,direct",
                "https://a,https://b|https://c,direct",
            ),
            ("name=https://u:p@a/simple", "name=https://a/simple"),
            ("https://h.test/t/SECRET/channel", "https://h.test/channel"),
            ("ssh://me:pw@h", "ssh://me@h"),
            ("me:SEC/R ET@proxy:3128", "proxy:3128"),
            ("me:pw@proxy", "proxy"),
            (
                "-Xmx1g -Dhttps.proxyPassword=S -Da=b",
                "-Xmx1g -Dhttps.proxyPassword= -Da=b",
            ),
            (
                r#"-Dx.token="S T" '-Dy.PASS=S T' -ea"#,
                "-Dx.token= '-Dy.PASS=' -ea",
            ),
            (
                "-Durl=\"jdbc:pg://h/d?password=S\" -ea",
                "-Durl=\"jdbc:pg://h/d\" -ea",
            ),
            (
                "-javaagent:a.jar=user=u,password=S -ea",
                "-javaagent:a.jar=user=u,password= -ea",
            ),
            ("--api-key S --quiet", "--api-key= --quiet"),
            ("Authorization: Bearer S", "Authorization:"),
        ] {
            assert_eq!(remove(value), expected, "{value}");
        }
    }

    #[test]
    fn a_file_keeps_its_settings() {
        for (file, expected) in [
            (
                "registry=https://r.test/\r\n//r.test/:_authToken=S\r\n_auth = S\nalways-auth=true",
                "registry=https://r.test/\r\n\r\n\nalways-auth=true",
            ),
            (
                "//r.test/:_authToken=${TOKEN}\n",
                "//r.test/:_authToken=${TOKEN}\n",
            ),
            (
                "[global]\nindex-url = https://u:S@p.test/simple\n",
                "[global]\nindex-url = https://p.test/simple\n",
            ),
            (
                "[url \"https://S@g.test/\"]\n\tsigningKey = AB12\n\textraHeader = A: S\n",
                "[url \"https://g.test/\"]\n\tsigningKey = AB12\n\n",
            ),
            (
                "index = \"sparse+https://c.test/\"\ntoken = \"S\"\n",
                "index = \"sparse+https://c.test/\"\n\n",
            ),
            (
                "npmAuthToken: S\nnpmRegistryServer: 'https://r.test'\n",
                "\nnpmRegistryServer: 'https://r.test'\n",
            ),
            (
                "<id>a</id><password>S</password><passphrase>T</passphrase>\n",
                "<id>a</id><password></password><passphrase></passphrase>\n",
            ),
            (
                "<password>\n  S\n</password>\n<name>Private-Token</name>\n<value>T</value><name>a</name><value>b</value>",
                "<password></password>\n<name>Private-Token</name>\n<value></value><name>a</name><value>b</value>",
            ),
            (
                r#"<add key="Username" value="a"/><add value='S>"' key="ClearTextPassword" /><fileCert password = "T"/>"#,
                r#"<add key="Username" value="a"/><add value='redacted' key="ClearTextPassword" /><fileCert password = ""/>"#,
            ),
            (
                r#"<apikeys><add key="h" value="S"/></apikeys><!-- it's --><add key="h" value="a"/><add key="Password" value="%P%"/>"#,
                r#"<apikeys><add key="h" value="redacted"/></apikeys><!-- it's --><add key="h" value="a"/><add key="Password" value="%P%"/>"#,
            ),
            (
                r#"<apikeys /><add key="h" value="a"/><password plain="1">S</password>"#,
                r#"<apikeys /><add key="h" value="a"/><password plain="1"></password>"#,
            ),
            ("<password>%S%</password>", "<password></password>"),
            (
                "registry \"https://r.test\"\n\"//r.test/:_authToken\" \"S\"\n",
                "registry \"https://r.test\"\n\n",
            ),
            (
                "BUNDLE_GEMS__TEST: \"u:S\"\nBUNDLE_JOBS: \"4\"\n",
                "\nBUNDLE_JOBS: \"4\"\n",
            ),
        ] {
            assert_eq!(
                String::from_utf8(super::remove_from_settings(file.as_bytes())).unwrap(),
                expected
            );
        }
    }

    #[test]
    fn a_value_without_a_secret_is_unchanged() {
        for value in [
            "me@corp.test",
            "--require @scope/x",
            "https://h:4873/@scope",
            "git+https://h.test/a/b@v1.2",
            "https://a.test,direct",
            "file:///opt/python@3.x",
            "unix:///run/user/1@x/docker.sock",
            "ssh://me@h:22",
            "/opt/python@3:/x",
            "src:/opt/python@3.11",
            "src:node_modules/@types",
            "-Djavax.net.ssl.trustStorePassword=changeit -DHAVE_GETPASS=1 -Cpasses=x",
        ] {
            assert_eq!(remove(value), value);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 3000,
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_punctuation_lets_a_password_through(password in "[!-/:-@Z]{0,8}") {
            let clean = remove(&format!("https://user:Z{password}Z@h.test:8443/simple"));
            prop_assert_eq!(clean, "https://h.test:8443/simple");
        }

        #[test]
        fn xml_with_no_secret_stays_as_it_is(text in "<(value|name|[<>/!='\" a]){0,24}") {
            prop_assert_eq!(super::xml::remove(text.as_bytes()), text.as_bytes());
        }

        #[test]
        fn no_value_panics(value in "(://|key|--|[:@/?#=,'\" a.1\\[\\]\\\\]){0,16}") {
            prop_assert!(remove(&value).len() <= value.len());
        }
    }
}
