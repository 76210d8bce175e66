//! What each kind of host gives the built-in profiles and the single flags.

use super::files::Level;
use super::limits::tests::USER;
use super::*;
use crate::cli::{Arguments, read};
use crate::host::{CommonFolders, Lacks};
use crate::settings::Rank;
use rustix::thread::CapabilitySet;

/// Each Linux release that brought a Landlock ABI that matters here. 0 stands for none.
const KERNELS: [(&str, u32); 7] = [
    ("5.10", 0),
    ("5.13", 1),
    ("5.19", 2),
    ("6.2", 3),
    ("6.7", 4),
    ("6.12", 6),
    ("7.1", 9),
];

/// A job in `/home/me/project`, with `~/.ssh` hidden if it is to be kept from files at all.
fn host(abi: u32, has_namespaces: bool, is_root: bool) -> Host {
    let uid = if is_root { 0 } else { 1000 };
    Host {
        landlock: if abi == 0 { Err(Errno::NOSYS) } else { Ok(abi) },
        lacks: Lacks {
            namespaces: (!has_namespaces).then(|| "refused".into()),
            ..Lacks::default()
        },
        uid,
        gid: uid,
        capabilities: if is_root {
            CapabilitySet::all()
        } else {
            CapabilitySet::empty()
        },
        callers_group: None,
        terminal: None,
        stdout_is_closed_terminal: false,
        accounting: crate::host::Accounting { uid, ..USER },
        cgroup: None,
        places: Places {
            cwd: "/home/me/project".into(),
            all: vec![Place::implied(
                Role::Root,
                "/home/me/project".into(),
                Kind::Folder,
            )],
            home: Some("/home/me".into()),
            temporary: Some("/tmp".into()),
            scratch: Some(Ok("/tmp/scratch".into())),
            common: CommonFolders {
                tmp: Some("/tmp".into()),
                shared_memory: Some("/dev/shm".into()),
                ..CommonFolders::default()
            },
            ..Places::default()
        },
    }
}

fn with(mut host: Host, places: &[(Role, &str)]) -> Host {
    let place = |(position, &(role, path)): (usize, &(Role, &str))| Place {
        rank: Rank { layer: 1, position },
        ..Place::implied(role, path.into(), Kind::Folder)
    };
    host.places.all.extend(places.iter().enumerate().map(place));
    host
}

fn planned(flags: &str, host: &Host) -> Result<Plan, Refusal> {
    plan(&read::settings(&Arguments::of(flags), &[]).unwrap(), host)
}

/// What holds `key` on each of the [`KERNELS`], by the first letters. `-` is a refusal, and `0` nothing.
fn holders(flags: &str, places: &[(Role, &str)], key: &str, has_namespaces: bool) -> String {
    let on = |abi, is_root| {
        let Ok(plan) = planned(flags, &with(host(abi, has_namespaces, is_root), places)) else {
            return "-".to_owned();
        };
        let holds = |evidence| !matches!(evidence, Evidence::Step(step) if !plan.attempts(step));
        let all = plan.promises.enforcement(holds);
        let by = &all.iter().find(|(name, _)| name == key).unwrap().1.by;
        let letter = |&name| match name {
            "landlock" => "L",
            "namespaces" => "N",
            "seccomp" => "S",
            "supervisor" => "K",
            _ => "",
        };
        Some(by.iter().map(letter).collect::<String>())
            .filter(|it| !it.is_empty())
            .unwrap_or("0".into())
    };
    let cells = KERNELS.map(|(release, abi)| {
        assert_eq!(
            on(abi, true),
            on(abi, false),
            "root and a user, {flags} on {release}"
        );
        on(abi, false)
    });
    cells.join(" ")
}

#[test]
#[rustfmt::skip]
fn what_holds_each_rule_from_linux_5_10_on() {
    let keys = &[(Role::Hide, "/home/me/.ssh")][..];
    let inside = &[(Role::Hide, "/home/me/project/secrets")][..];
    let socket = &[(Role::Socket, "/run/db")][..];
    // K is the keeper. The two columns are hosts with namespaces and without.
    for (flags, places, key, with_namespaces, without) in [
        ("",                                  &[][..], "shield",             "S S LS LS LS L L",          "S S LS LS LS L L"),
        ("--profile agent",                   keys,    "confine",            "N N LS L L L L",            "- LS LS L L L L"),
        ("--profile agent",                   keys,    "hide",               "N N L L L L L",             "- L L L L L L"),
        ("--profile agent",                   keys,    "sockets",            "0 0 0 0 0 0 L",             "- 0 0 0 0 0 L"),
        ("--profile agent",                   inside,  "hide",               "N N N N N N N",             "- - - - - - -"),
        ("--profile untrusted",               &[],     "confine",            "- LN LN LN LN LN LN",       "- LS LS L L L L"),
        ("--profile untrusted",               &[],     "no_sharing",         "- SN SN SN SN SN SN",       "- S S S S S S"),
        ("--profile untrusted",               &[],     "no_outside_sockets", "- S S S S S L",             "- S S S S S L"),
        ("--allow-socket /run/db",            socket,  "no_outside_sockets", "- - - - - - L",             "- - - - - - L"),
        ("--network none",                    &[],     "network",            "S S S S S S S",             "S S S S S S S"),
        ("--network loopback --isolate auto", &[],     "network",            "NS NS NS NS NS NS NS",      "- - - - LSK LSK LSK"),
        ("--allow-host a.test",               &[],     "allow_host",         "- - - - LSK LSK LSK",       "- - - - LSK LSK LSK"),
        ("--isolate always",                  &[],     "isolate",            "N N N N N N N",             "- - - - - - -"),
        ("--isolate auto",                    &[],     "isolate",            "N N N N N N N",             "0 0 0 0 0 0 0"),
    ] {
        let found = [true, false].map(|has_namespaces| holders(flags, places, key, has_namespaces));
        assert_eq!(found, [with_namespaces, without], "{key} under {flags}");
    }
}

#[test]
fn a_rule_that_nothing_holds_has_a_caveat() {
    for (_, abi) in KERNELS {
        for flags in ["--profile agent", "--profile untrusted", "--isolate auto"] {
            let Ok(plan) = planned(flags, &host(abi, false, false)) else {
                continue;
            };
            let unheld = plan
                .promises
                .enforcement(|_| true)
                .iter()
                .any(|(_, it)| it.by.is_empty());
            assert!(
                !unheld || !plan.promises.caveats(|_| true).is_empty(),
                "{flags}, ABI {abi}"
            );
        }
    }
}

#[test]
fn only_root_can_change_the_user_and_untrusted_leaves_it_no_capability() {
    assert!(matches!(
        planned("--user 7:7", &host(9, true, false)),
        Err(Refusal::User(_))
    ));
    for has_namespaces in [true, false] {
        let capabilities = |flags| {
            planned(flags, &host(9, has_namespaces, true))
                .unwrap()
                .credentials
                .capabilities
        };
        assert_eq!(
            ["--user 7:7", "--profile untrusted"].map(capabilities),
            [0, 0]
        );
        assert_eq!(
            capabilities("--profile agent"),
            curfew_common::DOCKER_CAPABILITIES
        );
    }
}

#[test]
fn a_host_without_a_listener_loses_the_broker_and_says_so() {
    let mut host = host(9, false, false);
    host.lacks.listener = Some("it is taken".into());
    let plan = planned("--profile untrusted", &host).unwrap();
    assert!(plan.services.is_empty() && plan.calls.contains(&CallRule::Metadata));
    assert!(
        plan.promises
            .caveats(|_| true)
            .iter()
            .any(|it| it.ends_with("it is taken"))
    );
    assert!(matches!(
        planned("--network loopback", &host),
        Err(Refusal::Network { .. })
    ));
}

#[test]
fn a_grant_inside_a_protection_is_an_exception_to_it() {
    let places = [
        (Role::Hide, "/home/me/.ssh"),
        (Role::Read, "/home/me/.ssh/public"),
        (Role::ReadOnly, "/home/me/project/.git"),
        (Role::Write, "/home/me/project/.git/objects"),
    ];
    let rules = planned("--profile agent", &with(host(9, true, false), &places))
        .unwrap()
        .files
        .unwrap();
    for (path, level) in [
        ("/etc/passwd", Level::Read),
        ("/home/me/.ssh/key", Level::Hidden),
        ("/home/me/.ssh/public/key", Level::Read),
        ("/home/me/.sshrc", Level::Read),
        ("/home/me/project/file", Level::Write),
        ("/home/me/project/.git/config", Level::Read),
        ("/home/me/project/.git/objects/pack", Level::Write),
        ("/dev/pts/3", Level::Closed),
    ] {
        assert_eq!(rules.level_at(path.as_ref()), level, "{path}");
    }
}
