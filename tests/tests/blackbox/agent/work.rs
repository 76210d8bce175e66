//! What an agent does from day to day.

use super::{by_default, everywhere, passed};
use crate::terminal::Terminal;
use curfew_tests::{Running, needs_programs, wait_until};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

#[test]
fn a_temporary_file_is_there_in_the_next_call() {
    everywhere(|account| {
        for before in ["", "unset TMPDIR"] {
            let file =
                passed(account.job_after(before, "", "f=$(mktemp); echo kept >$f; echo -n $f"));
            assert_eq!(
                passed(account.job_after(before, "", &format!("cat {file} && rm {file}"))),
                "kept\n"
            );
        }
    });
}

#[test]
fn git_works_from_a_subfolder_and_in_a_linked_worktree() {
    everywhere(|account| {
        let commit = "echo 2 >>a && git commit -qam next";
        assert_eq!(passed(account.job_after("cd src", "", commit)), "");
        account.passes(
            "git switch -qc fix HEAD~; echo 1 >b; git add b; git stash -q; git stash pop -q; git commit -qm b
            git rebase -q main; git commit -q --amend; git gc -q; git worktree add -q inner -b inner
            git init -q --bare $TMPDIR/r; git remote add origin $TMPDIR/r; git push -qu origin fix; rm -rf $TMPDIR/r",
        );
        account.bare("git worktree add -q ../linked");
        assert_eq!(
            passed(account.job_after("cd ../linked/src", "", commit)),
            ""
        );
        assert_eq!(
            account.bare("git config branch.fix.remote; git log -1 --format=%s linked"),
            "origin\nnext\n"
        );
    });
}

#[test]
fn a_job_that_does_nothing_leaves_home_as_it_was() {
    everywhere(|account| {
        let list = "find ~ | sort";
        let before = account.bare(list);
        account.passes("true");
        assert_eq!(account.bare(list), before);
    });
}

#[test]
fn caches_follow_their_variables() {
    everywhere(|account| {
        let before =
            "export GRADLE_USER_HOME=~/g PNPM_HOME=~/p GOPATH=~/one:~/two XDG_CACHE_HOME=~/c";
        let text =
            "cd; mkdir -p g/caches/x p/store/x one/pkg/mod c/pip .npm/_cacache .cargo/registry/x";
        passed(account.job_after(before, "", text));
        assert_eq!(
            account.bare("ls ~; stat -c %a ~/c"),
            "c\ndocs\ng\none\np\nproject\n755\n"
        );
    });
}

#[test]
fn a_cache_that_a_team_shares_stays_as_it_is() {
    by_default(|account| {
        passed(account.job_after("mkdir -m 1775 ~/team; export CCACHE_DIR=~/team", "", "true"));
        assert_eq!(account.bare("stat -c %a ~/team"), "1775\n");
    });
}

#[test]
fn no_program_waits_for_a_person() {
    by_default(|account| {
        let text = "git commit --allow-empty; git log; git rebase -i --root; read x; cat; ssh-keygen -qf k; ssh-keygen -pf k";
        assert_eq!(
            account.job_after("", "--wall 40", text)["outcome"],
            "exited"
        );
    });
}

#[test]
fn vim_is_usable_on_a_terminal() {
    if !needs_programs(&["vi"]) {
        return;
    }
    by_default(|account| {
        let line =
            "caller terminal -- env TERM=xterm supervisor --profile agent -i -- vi -u NONE -n note";
        let mut terminal = Terminal::start(&account.dir, line);
        // The screen is drawn, with its escapes, before any line has ended.
        terminal.send("", "\x1b[");
        terminal.send("", "[New");
        terminal.send("ihello\x1b:wq\r", "written");
        assert_eq!(terminal.running.status(), 0);
        assert_eq!(account.dir.read("note"), b"hello\n");
    });
}

/// The flags are those of the guide.
#[test]
fn a_key_pushes_and_signs_through_ssh_agent_and_is_never_read() {
    if !needs_programs(&["ssh-agent", "sshd"]) {
        return;
    }
    by_default(|account| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        account.bare(&format!(
            "cd; mkdir .ssh; for key in .ssh/id_ed25519 host; do ssh-keygen -qt ed25519 -N '' -f $key; done
            echo \"[127.0.0.1]:{port} $(cat host.pub)\" >.ssh/known_hosts
            echo \"test@example.test $(cat .ssh/id_ed25519.pub)\" >.ssh/allowed_signers
            git config --global gpg.format ssh; git config --global user.signingKey ~/.ssh/id_ed25519.pub
            git config --global gpg.ssh.allowedSignersFile ~/.ssh/allowed_signers
            git config --global core.sshCommand \"ssh -o UserKnownHostsFile=$HOME/.ssh/known_hosts\""
        ));
        let (remote, host_key) = (account.dir.path("remote"), account.dir.path("host"));
        std::fs::copy(account.path("host"), &host_key).unwrap();
        assert!(
            Command::new("git")
                .args(["init", "-q", "--bare"])
                .arg(&remote)
                .status()
                .unwrap()
                .success()
        );
        std::fs::create_dir_all("/run/sshd").unwrap();
        let mut server = Command::new("/usr/sbin/sshd");
        server
            .args(["-i", "-f", "/dev/null", "-o", "StrictModes=no", "-h"])
            .arg(host_key);
        server.arg(format!(
            "-oAuthorizedKeysFile={}",
            account.path(".ssh/id_ed25519.pub").display()
        ));
        std::thread::spawn(move || {
            let socket = OwnedFd::from(listener.accept().unwrap().0);
            server
                .stdin(socket.try_clone().unwrap())
                .stdout(socket)
                .stderr(Stdio::null())
                .status()
        });

        let _agent = Running::start(&mut account.command("ssh-agent -Da ../agent"));
        wait_until("the agent listens", || account.path("agent").exists());
        let before = "export SSH_AUTH_SOCK=~/agent; ssh-add -q ~/.ssh/id_ed25519";
        let flags = "--allow-env SSH_AUTH_SOCK --allow-socket \"$SSH_AUTH_SOCK\"";
        let text = format!(
            "git commit -qS --allow-empty -m signed && git push -q ssh://root@127.0.0.1:{port}{} main && git log -1 --format=%G? && ! cat ~/.ssh/id_ed25519 2>&-",
            remote.display()
        );
        assert_eq!(passed(account.job_after(before, flags, &text)), "G\n");
        assert!(remote.join("refs/heads/main").exists());
    });
}
