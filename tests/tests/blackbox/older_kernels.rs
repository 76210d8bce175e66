//! The shield where Landlock has no signal scope, and a `core_pattern` that pipes to a program.

use curfew_tests::{Guest, Kernel, TestDir, needs_guests};

const OTHER_ROUTES: &str = "-c 'reach probe-by-pidfd $PPID own $PPID own -$PPID own-ex $PPID own-by-ioctl $PPID join-group $PPID probe $$ own $$'";
const ALL_REFUSED: &str = "ENOSYS EPERM EPERM EPERM EPERM EPERM ok ok";

#[test]
fn without_landlock_no_route_leads_a_signal_to_the_supervisor() {
    let dir = TestDir::unprivileged();
    let run = |arguments: &str| {
        let line = format!("caller setsid deny landlock ENOSYS -- supervisor {arguments}");
        dir.run(&line).words()
    };
    assert_eq!(run(&format!("--same-group {OTHER_ROUTES}")), ALL_REFUSED);
    assert_eq!(run("--same-group reach probe 0"), "EPERM");
    assert_eq!(run("reach probe 0"), "ok");
}

#[test]
fn on_linux_6_1_a_job_cannot_kill_the_group_that_it_shares() {
    if !needs_guests() {
        return;
    }
    let script = format!(
        "setsid supervisor --policy off --same-group -c 'kill -9 0 2>/dev/null; echo $?' & wait $!; echo $?
        supervisor --same-group {OTHER_ROUTES}"
    );
    let finished = Guest::user(Kernel::Linux6_1).shell(&script);
    assert_eq!(finished.words(), format!("1 0 {ALL_REFUSED}"));
}

#[test]
fn a_piped_core_pattern_does_not_get_the_jobs_memory() {
    if !needs_guests() {
        return;
    }
    // With a pipe limit, the kernel waits for the program before the crash is over.
    let script = r#"cd /proc/sys/kernel; pattern=$(cat core_pattern)
        echo '|/bin/touch /work/dumped' >core_pattern; echo 1 >core_pipe_limit; cd /work
        supervisor job raise 11; ls; echo then; (ulimit -c 0; job raise 11); ls
        echo "$pattern" >/proc/sys/kernel/core_pattern; echo 0 >/proc/sys/kernel/core_pipe_limit"#;
    assert_eq!(
        Guest::root(Kernel::USUAL).shell(script).words(),
        "then dumped"
    );
}
