//! `--network loopback`.

use super::lab::{Lab, WAYS, Way};
use curfew_tests::{Running, needs_programs, wait_until};
use serde_json::{Value, json};

#[test]
fn a_job_serves_and_connects_on_loopback_and_nowhere_else() {
    let Some(lab) = Lab::new() else { return };
    lab.expect(
        Way::User,
        "",
        &[
            ("connect('192.0.2.2', 80)", "ok"),
            ("connect('192.0.2.1', 8000)", "ok"),
        ],
    );
    for way in WAYS {
        let isolated = way == Way::Isolated;
        let result = lab.expect(
            way,
            "--network loopback",
            &[
                ("serve('127.0.0.1', 'localhost')", "ok"),
                ("serve('::1', '::1')", "ok"),
                ("serve('0.0.0.0', '0.0.0.0')", "ok"),
                ("serve('::', '::ffff:127.0.0.2')", "ok"),
                ("serve_async('127.0.0.1')", "ok"),
                ("serve_async('::1')", "ok"),
                ("usual_ways()", "ok"),
                ("full_queue()", "ok"),
                (
                    "connect('127.0.0.1', 8000)",
                    if isolated { "ECONNREFUSED" } else { "ok" },
                ),
                ("connect('192.0.2.2', 80)", "ENETUNREACH"),
                ("connect('192.0.2.1', 8000)", "ENETUNREACH"),
                ("connect('::ffff:192.0.2.2', 80)", "ENETUNREACH"),
                ("connect('2001:db8::2', 80)", "ENETUNREACH"),
                ("connect('a.example.test', 80)", "unresolved"),
                ("socket.socket().bind(('192.0.2.1', 0))", "EADDRNOTAVAIL"),
                ("socket.socket(socket.AF_VSOCK)", "EAFNOSUPPORT"),
            ],
        );
        let by = if isolated {
            json!(["namespaces", "seccomp"])
        } else {
            json!(["landlock", "seccomp", "supervisor"])
        };
        assert_eq!(
            result["enforcement"]["network"],
            json!({"value": "loopback", "by": by})
        );
        // In a network namespace, the kernel refuses them unseen.
        assert_eq!(
            result["denials"].as_array().unwrap().len(),
            if isolated { 0 } else { 3 }
        );
    }
    assert_eq!(lab.log(), "");
}

#[test]
fn no_datagram_leaves() {
    let Some(lab) = Lab::new() else { return };
    for way in WAYS {
        let [outside, by_interface, own] = match way {
            Way::Isolated => ["ENETUNREACH", "ok", "ok"],
            _ => ["EPIPE"; 3],
        };
        lab.expect(
            way,
            "--network loopback",
            &[
                ("datagram('192.0.2.2', 'leak')", outside),
                ("datagram_by_interface('192.0.2.2')", by_interface),
                ("datagram('127.0.0.1', 'own')", own),
            ],
        );
    }
    lab.expect(Way::User, "", &[("datagram('192.0.2.2', 'control')", "ok")]);
    wait_until("the control datagram arrives", || !lab.log().is_empty());
    assert_eq!(lab.log(), "datagram control\n");
}

#[test]
fn root_in_a_container_has_no_way_round_the_broker() {
    let Some(lab) = Lab::new() else { return };
    let fast_open = "socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('192.0.2.2', 80))";
    lab.expect(
        Way::Container,
        "--user 0 --no-shield --network loopback",
        &[
            ("serve('127.0.0.1', '127.0.0.1')", "ok"),
            (fast_open, "ENOTSUP"),
            (
                "socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'eth0')",
                "EPERM",
            ),
            (
                "socket.socket().setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, bytes(8))",
                "EPERM",
            ),
            (
                "socket.socket(proto=socket.IPPROTO_MPTCP)",
                "EPROTONOSUPPORT",
            ),
            (
                "socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP)",
                "EPERM",
            ),
            ("socket.socket(socket.AF_PACKET, socket.SOCK_RAW)", "EPERM"),
        ],
    );
}

#[test]
fn a_process_that_is_not_dumpable_is_refused_and_told_why() {
    let Some(lab) = Lab::new() else { return };
    let cases = [
        ("os.setuid(1000)", "ok"),
        ("connect('127.0.0.1', 8000)", "EACCES"),
        ("print('bye') or exit(1)", "bye"),
    ];
    let result = lab.expect(Way::Container, "--user 0 --network loopback", &cases);
    assert!(
        result["hints"].to_string().contains("not dumpable"),
        "{result}"
    );
}

#[test]
fn the_outside_cannot_reach_a_jobs_server() {
    let Some(lab) = Lab::new() else { return };
    let job = super::lab::probe(&["HELD.append(socket.create_server(('', 8001)))", "input()"]);
    for (flags, expected) in [("", "ok\n"), ("--network loopback", "ECONNREFUSED\n")] {
        let mut server = lab.supervise(Way::User, "", &format!("-i {flags} {job}"));
        assert_eq!(server.line(), "ok");
        let mut outside = lab.dir.command(&format!(
            "nsenter --net={} /usr/bin/python3 probe.py",
            lab.outside
        ));
        assert_eq!(
            Running::start(outside.arg("connect('192.0.2.1', 8001)"))
                .finish()
                .out(),
            expected
        );
        server.finish();
    }
}

fn counts(lab: &Lab, arguments: &str) -> Value {
    let result = lab.json(Way::User, arguments);
    serde_json::from_str(result["stdout"].as_str().unwrap()).unwrap()
}

#[test]
fn a_job_that_flips_its_address_or_fd_never_gets_through() {
    let Some(lab) = Lab::new() else { return };
    // The server that may be reached is the proxy, and the other is on loopback too.
    let flip =
        "--allow-host a.test -c 'connects flip 1000 127.0.0.1 ${HTTPS_PROXY##*:} 127.0.0.1 8000'";
    let rounds = [(); 10].map(|()| counts(&lab, flip));
    let total = |key| {
        rounds
            .iter()
            .map(|round| round[key].as_u64().unwrap())
            .sum::<u64>()
    };
    assert!(
        total("bad") == 0 && total("good") > 0 && total("refused") > 0,
        "{rounds:?}"
    );
    for _ in 0..10 {
        let swapped = counts(
            &lab,
            "--allow-host a.test connects swap 1000 127.0.0.1 8000",
        );
        assert_eq!(swapped, json!({"good": 0, "bad": 0, "refused": 1000}));
    }
}

#[test]
fn a_job_under_a_fast_timer_connects_unless_its_handler_asks_for_eintr() {
    let Some(lab) = Lab::new() else { return };
    let all = json!({"connected": 1000, "interrupted": 0});
    assert_eq!(
        counts(&lab, "--network loopback connects timer 1000 1"),
        all
    );
    assert_eq!(
        counts(
            &lab,
            "--network loopback --isolate always connects timer 1000 0"
        ),
        all
    );
    let some = counts(&lab, "--network loopback connects timer 1000 0");
    assert_eq!(
        some["connected"].as_u64().unwrap() + some["interrupted"].as_u64().unwrap(),
        1000
    );
}

#[test]
fn interfaces_can_be_listed_in_every_mode() {
    let Some(lab) = Lab::new().filter(|_| needs_programs(&["node"])) else {
        return;
    };
    for flags in [
        "--network none",
        "--network loopback",
        "--allow-host a.test",
    ] {
        let job = r#"-c 'ip -brief link show lo && node -e "os.networkInterfaces()"'"#;
        for way in [Way::User, Way::Isolated] {
            let result = lab.json(way, &format!("{flags} {job}"));
            assert_eq!(result["exit_status"], 0, "{result}");
        }
    }
}
