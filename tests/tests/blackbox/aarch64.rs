//! The pair from the aarch64 tarball, under emulation.

use crate::release::{build, unpack};
use curfew_tests::{
    assert_has, needs, needs_programs, needs_release_check, parse_result, repository,
};
use rustix::process::Signal;
use serde_json::{Value, json};

/// Arguments, and part of their result.
type Cases = Vec<(&'static str, Value)>;

#[rustfmt::skip]
fn cases() -> Cases {
    vec![
        ("--open-files 33 --cpu 7 -c 'ulimit -n; exit 3'", json!({"exit_status": 3, "stdout": "33\n", "controls": {"applied": {"cpu_seconds": 7}}})),
        ("job raise 11", json!({"signal": "SIGSEGV"})),
        ("absent", json!({"exit_status": 127})),
        ("python3 -c 'import os; os.setsid()'", json!({"outcome": "blocked"})),
        ("--wall 1 job fork 2 hang", json!({"limit": "wall_time"})),
        ("--cpu 1 job children 3 spin 20000", json!({"limit": "cpu_time"})),
        ("--memory 20M job alloc 40 hang", json!({"limit": "memory"})),
        ("--processes 3 job fork 5 hang", json!({"limit": "processes"})),
        ("--output 1k job out 2000 hang", json!({"limit": "output"})),
        ("--file-size 1k -c 'job out 2000 >file'", json!({"limit": "file_size"})),
    ]
}

/// What user-mode qemu refuses or ignores.
#[rustfmt::skip]
fn kernel_cases() -> Cases {
    vec![
        ("--address-space 50M --stack 1M -c 'ulimit -v; ulimit -s'", json!({"stdout": "51200\n1024\n"})),
        ("--no-network job socket 2 1 socket 1 1", json!({"stdout": "EPERM\nok\n"})),
        ("--user 1000 job create /new", json!({"stdout": "EACCES\n"})),
        ("-c 'job probe $PPID open /proc/1/environ'", json!({"stdout": "EPERM\nEACCES\n"})),
        ("--no-shield -c 'job probe $PPID open /proc/1/environ'", json!({"stdout": "ok\nok\n"})),
        ("job leave setsid ignore 15 settled hang then", json!({"cleanup_error": null, "usage": {"leftover_processes": 1}})),
    ]
}

#[test]
fn it_runs_under_user_mode_qemu() {
    let ready = needs_release_check() && needs_programs(&["qemu-aarch64-static"]);
    let Some(dir) = ready.then(|| unpack("aarch64")).flatten() else {
        return;
    };
    // With this wrapper the kernel need not know the foreign format.
    dir.script(
        "wrapper",
        "#!/bin/sh\nexec qemu-aarch64-static .local/bin/launcher \"$@\"\n",
    );
    let supervisor = "qemu-aarch64-static .local/bin/supervisor --launcher wrapper";
    for (arguments, expected) in cases() {
        assert_has(
            &dir.run(&format!("{supervisor} --json {arguments}"))
                .result(),
            expected,
        );
    }
    let running = dir.start_ready(&format!("{supervisor} job trap 15 ready hang"));
    running.signal(Signal::TERM);
    let finished = running.finish();
    assert_eq!((finished.status, &*finished.out()), (0, "got 15\n"));
}

#[test]
fn it_runs_on_an_aarch64_kernel() {
    let ready = needs_release_check()
        && needs(
            "CURFEW_ARM_IMAGES",
            std::env::var_os("CURFEW_ARM_IMAGES").is_some(),
        )
        && needs_programs(&["qemu-system-aarch64", "busybox"]);
    let Some(dir) = ready.then(|| unpack("aarch64")).flatten() else {
        return;
    };
    let cases = [cases(), kernel_cases()].concat();
    let mut init = String::from(
        "#!/bin/sh\nexport PATH=/.local/bin:/bin:/sbin\nmount -t proc proc /proc; cd /tmp\n",
    );
    for (arguments, _) in &cases {
        init += &format!("supervisor --json --quiet {arguments}\n");
    }
    // A survivor would add a line.
    init += "pidof job; poweroff -f\n";
    dir.script(".local/bin/init", init);
    dir.write(
        "job.c",
        std::fs::read(repository().join("tests/jobs/job.c")).unwrap(),
    );

    // The installer's image supplies the shell.
    let console = build(
        &dir.path(""),
        r#"aarch64-linux-gnu-gcc -static -pthread -o .local/bin/job job.c
        { cat "$CURFEW_ARM_IMAGES/initrd.gz"; find .local | busybox cpio -o -H newc | gzip -1; } >initrd
        timeout 900 qemu-system-aarch64 -machine virt -cpu cortex-a57 -m 1G -nodefaults -display none \
            -serial stdio -no-reboot -kernel "$CURFEW_ARM_IMAGES/linux" -initrd initrd \
            -append 'rdinit=/.local/bin/init loglevel=0 panic=-1'"#,
    );
    assert_eq!(console.lines().count(), cases.len(), "{console}");
    for (line, (_, expected)) in console.lines().zip(cases) {
        assert_has(&parse_result(format!("{line}\n").as_bytes()), expected);
    }
}
