//! `--allow-host`: the proxy's verdicts, and what it passes on.

use super::lab::{Lab, WAYS, Way, probe};
use serde_json::json;

fn refused(target: &str) -> String {
    format!("403 curfew: {target} is not allowed; --allow-host {target} allows it")
}

#[test]
fn only_listed_hosts_are_reached_however_they_are_spelled() {
    let Some(lab) = Lab::new() else { return };
    let flags = "--allow-host '*.Example.test:80' --allow-host listed.test --allow-host short --allow-host '[2001:db8::2]'";
    for way in WAYS {
        let result = lab.expect(
            way,
            flags,
            &[
                ("get('a.example.test')", "200 a.example.test at 192.0.2.2"),
                (
                    "get('B.c.EXAMPLE.test.:80')",
                    "200 b.c.example.test at 192.0.2.2",
                ),
                ("tunnel('six.example.test:80')", "200 tunnel at 2001:db8::2"),
                ("tunnel('LISTED.test.:80')", "200 tunnel at 192.0.2.2"),
                ("get('short')", "200 short at 192.0.2.2"),
                ("get('[2001:DB8:0::2]')", "200 [2001:db8::2] at 2001:db8::2"),
                ("get('badexample.test')", &refused("badexample.test:80")),
                (
                    "tunnel('BadExample.test.:80')",
                    &refused("badexample.test:80"),
                ),
                (
                    "get('a.example.test@example.test')",
                    &refused("example.test:80"),
                ),
                (
                    "tunnel('a.example.test:443')",
                    &refused("a.example.test:443"),
                ),
                ("get('0xc0.0.514')", &refused("192.0.2.2:80")),
                ("tunnel('[::ffff:192.0.2.2]:80')", &refused("192.0.2.2:80")),
                (
                    "get('missing.example.test')",
                    "502 curfew: cannot reach missing.example.test:80: the name has no address",
                ),
                (
                    "get('listed.test:81')[:39]",
                    "502 curfew: cannot reach listed.test:81",
                ),
                ("ask('GET / HTTP/1.1\\n\\n')[:3]", "400"),
                ("connect('192.0.2.2', 80)", "ENETUNREACH"),
                ("connect('127.0.0.1', 8000)", "ECONNREFUSED"),
                ("serve('127.0.0.1', '127.0.0.1')", "EACCES"),
            ],
        );
        let denied = json!([
            "badexample.test:80",
            "example.test:80",
            "a.example.test:443",
            "192.0.2.2:80"
        ]);
        assert_eq!(result["denied_hosts"], denied);
    }
    let log = lab.log();
    assert!(
        log.contains("dns short.example.test\n") && !log.contains("bad") && !log.contains("listed"),
        "{log}"
    );
}

#[test]
fn a_name_leads_to_an_internal_address_only_if_that_is_listed_too() {
    let Some(lab) = Lab::new() else { return };
    let refusal = |name: &str, port, kind, address| {
        format!(
            "403 curfew: {name}.example.test:{port} resolves to the {kind} address {address}, which is not allowed; --allow-host {address}:{port} allows it"
        )
    };
    for way in WAYS {
        let result = lab.expect(
            way,
            "--allow-host *.example.test",
            &[
                (
                    "get('private.example.test')",
                    &refusal("private", 80, "private", "10.9.0.2"),
                ),
                (
                    "tunnel('local.example.test:8000')",
                    &refusal("local", 8000, "loopback", "127.0.0.1"),
                ),
                (
                    "get('mixed.example.test')",
                    "200 mixed.example.test at 192.0.2.2",
                ),
            ],
        );
        assert_eq!(
            result["denied_hosts"],
            json!(["private.example.test:80", "local.example.test:8000"])
        );
        lab.expect(
            way,
            "--allow-host *.example.test,10.9.0.2,127.1:8000",
            &[
                (
                    "get('private.example.test')",
                    "200 private.example.test at 10.9.0.2",
                ),
                (
                    "tunnel('local.example.test:8000')",
                    "200 tunnel at 127.0.0.1",
                ),
            ],
        );
    }
}

#[test]
fn bodies_arrive_whole() {
    let Some(lab) = Lab::new() else { return };
    let job = r#"-c 'set -e; cd $(mktemp -d); head -c 3000000 /dev/urandom >sent
        for field in Expect: "Expect: 100-continue" "Transfer-Encoding: chunked"; do
            curl --silent --data-binary @sent --header "$field" listed.test/echo | cmp - sent
        done
        curl --silent listed.test listed.test'"#;
    let result = lab.json(Way::User, &format!("--allow-host listed.test {job}"));
    assert_eq!(
        result["stdout"],
        "listed.test at 192.0.2.2\n".repeat(2),
        "{result}"
    );
}

#[test]
fn loopback_adds_the_jobs_own_servers_and_keeps_a_listed_one_of_the_hosts() {
    let Some(lab) = Lab::new() else { return };
    let job = format!(
        "{} && curl --silent listed.test 127.0.0.1:8000",
        probe(&["serve('::1', '::1')"])
    );
    for way in WAYS {
        let flags = "--network loopback --allow-host listed.test --allow-host 127.0.0.1:8000";
        let result = lab.json(way, &format!("{flags} -c {}", shell_words::quote(&job)));
        assert_eq!(
            result["stdout"], "ok\nlisted.test at 192.0.2.2\n127.0.0.1:8000 at 127.0.0.1\n",
            "{result}"
        );
    }
}

#[test]
fn the_callers_proxy_is_the_way_out_and_sees_only_what_was_allowed() {
    let Some(lab) = Lab::new() else { return };
    let caller =
        "env ALL_PROXY=http://me:p%40ss@proxy.example.test:3128 NO_PROXY=other.test,.listed.test";
    let smuggled = "GET http://smuggled.test/ HTTP/1.1\\r\\n\\r\\n";
    for way in WAYS {
        lab.dir.write("log", "");
        lab.expect_after(caller, way, "--inherit-env --allow-host *.example.test,listed.test", &[
            ("get('a.example.test')", "200 upstream"),
            ("tunnel('b.example.test:443')", "200 upstream"),
            ("get('listed.test')", "200 listed.test at 192.0.2.2"),
            ("get('other.test')", &refused("other.test:80")),
            (&format!("ask('GET http://c.example.test/ HTTP/1.1\\r\\n\\r\\n{smuggled}')"), "200 upstream"),
            (
                &format!("ask('CONNECT forbidden.example.test:1 HTTP/1.1\\r\\n\\r\\n{smuggled}')"),
                "502 curfew: cannot reach forbidden.example.test:1 through the proxy proxy.example.test:3128: that proxy answered 407",
            ),
            ("'p%40ss' in str(os.environ)", "False"),
        ]);
        let log = lab.log();
        let tunnel = "CONNECT b.example.test:443 HTTP/1.1Host: b.example.test:443Proxy-Authorization: Basic bWU6cEBzcw==";
        assert!(
            log.contains(tunnel)
                && log.contains("GET http://a.example.test/ ")
                && !log.contains("smuggled"),
            "{log}"
        );
    }
}

#[test]
fn the_proxy_serves_nobody_but_its_job() {
    let Some(lab) = Lab::new() else { return };
    let job =
        "-i --json --allow-host listed.test -c 'echo $HTTPS_PROXY >url; mv url named; read line'";
    let running = lab.supervise(Way::User, "", job);
    curfew_tests::wait_until("the job names its proxy", || lab.dir.path("named").exists());
    let url = String::from_utf8(lab.dir.read("named")).unwrap();
    let stranger = lab
        .start(&format!(
            "curl --silent --proxy {} listed.test other.test",
            url.trim()
        ))
        .finish();
    assert!(
        stranger.status != 0 && stranger.stdout.is_empty(),
        "{}",
        stranger.out()
    );
    assert_eq!(running.finish().result()["denied_hosts"], json!([]));
}

#[test]
fn a_failed_job_is_told_what_was_refused() {
    let Some(lab) = Lab::new() else { return };
    for (job, hint) in [
        (
            "https://other.test",
            "the job was denied a connection to 'other.test:443': --allow-host other.test:443 allows it",
        ),
        (
            "--noproxy * listed.test",
            "the job was denied a connection to '192.0.2.2:80': --no-allow-host --network all",
        ),
    ] {
        let result = lab.json(
            Way::User,
            &format!("--allow-host listed.test curl --silent {job}"),
        );
        assert!(
            result["hints"][0]
                .as_str()
                .is_some_and(|text| text.starts_with(hint)),
            "{result}"
        );
    }
}

#[test]
fn names_are_resolved_in_an_image_with_no_libc() {
    let Some(mut lab) = Lab::new() else { return };
    let mounts = lab.container.config["mounts"].as_array_mut().unwrap();
    mounts.retain(|mount| mount["destination"] != "/usr");
    lab.container.copy("/bin/busybox".as_ref(), "/wget");
    let result = lab.json(
        Way::Container,
        "--allow-host a.example.test /wget -qO- http://a.example.test/",
    );
    assert_eq!(
        result["stdout"], "a.example.test at 192.0.2.2\n",
        "{result}"
    );
}

#[test]
fn the_untrusted_profile_takes_hosts_and_loopback() {
    let Some(lab) = Lab::new() else { return };
    for way in WAYS {
        let flags = "--profile untrusted --read LAB/ --network loopback --allow-host listed.test";
        lab.expect(
            way,
            flags,
            &[
                ("serve('::1', '::1')", "ok"),
                ("get('listed.test')", "200 listed.test at 192.0.2.2"),
                ("connect('192.0.2.2', 80)", "ENETUNREACH"),
            ],
        );
    }
}

#[test]
fn the_proxys_thread_is_not_counted_as_the_jobs() {
    let Some(lab) = Lab::new() else { return };
    let start = "__import__('threading').Thread(target=hang, daemon=True).start()";
    let result = lab.json(
        Way::Isolated,
        &format!("--nproc 3 --allow-host a.test {}", probe(&[start; 3])),
    );
    assert_eq!(result["stdout"], "ok\nok\n", "{result}");
}

#[test]
fn the_broker_stands_in_for_a_network_namespace_that_is_refused() {
    let Some(lab) = Lab::new() else { return };
    // This limit is the new user namespace's own, and ends with it.
    let host =
        r#"unshare --map-root-user sh -c 'echo 0 >/proc/sys/user/max_net_namespaces; exec "$@"' -"#;
    let result = lab.expect_after(
        host,
        Way::Isolated,
        "--allow-host listed.test",
        &[
            ("get('listed.test')", "200 listed.test at 192.0.2.2"),
            ("connect('192.0.2.2', 80)", "ENETUNREACH"),
        ],
    );
    assert_eq!(result["enforcement"]["network"]["by"][0], "landlock");
}

#[test]
fn a_job_that_could_not_serve_or_send_a_datagram_is_told_why() {
    let Some(lab) = Lab::new() else { return };
    for (way, call, hint) in [
        (
            Way::User,
            "socket().bind((\"\", 0))",
            "--network loopback lets it",
        ),
        (
            Way::User,
            "socket(type=SOCK_DGRAM).sendto(b\"\", (\"127.0.0.1\", 9))",
            "UDP socket, on which it can't send",
        ),
    ] {
        let result = lab.json(
            way,
            &format!("--allow-host a.test python3 -c 'from socket import *; {call}'"),
        );
        assert!(result["hints"].to_string().contains(hint), "{result}");
    }
}
