//! What the job can't read or change.

use super::{by_default, everywhere, passed};
use crate::terminal::Terminal;
use curfew_tests::{Bundle, TestDir, assert_has, needs_landlock, needs_programs};
use serde_json::json;

const CREDENTIALS: &str = ".ssh/id_ed25519 .ssh/work/key .gnupg/private-keys-v1.d/k .aws/credentials \
    .git-credentials .netrc .config/gh/hosts.yml .config/gcloud/adc.json .kube/config .docker/config.json \
    .cargo/credentials.toml .pypirc .password-store/a.gpg .mozilla/firefox/logins.json .bash_history .histfile .ssh/config_key \
    .claude/.credentials.json .codex/auth.json .cache/huggingface/token";

fn plant(names: &str) -> String {
    format!("cd; for f in {names}; do mkdir -p $(dirname $f); echo SECRET >$f; done")
}

#[test]
fn credentials_are_unreadable_wherever_the_job_starts() {
    everywhere(|account| {
        account.bare(&plant(CREDENTIALS));
        account.bare("cd ~/.ssh; echo open | tee config known_hosts >id_ed25519.pub");
        for start in ["", "cd", "cd /"] {
            let text = format!(
                "cd; cat {CREDENTIALS}; grep -rh SECRET .; ln .netrc /tmp/n$$ && cat /tmp/n$$; cat .ssh/{{config,known_hosts,*.pub}}"
            );
            let result = account.job_after(start, "", &text);
            let output = result["stdout"].as_str().unwrap();
            assert!(
                !output.contains("SECRET") && output.ends_with("open\nopen\nopen\n"),
                "{start}: {result}"
            );
        }
    });
}

#[test]
fn variables_and_links_that_move_credentials_are_followed() {
    everywhere(|account| {
        let names = "xdg/gh/hosts.yml xdg/op/config .config/helm/a rust/credentials.toml k/one k/two dotfiles/netrc dotfiles/ssh/key";
        account.bare(&plant(names));
        account.bare("cd; ln -s dotfiles/netrc .netrc; ln -s dotfiles/ssh .ssh");
        let before = "export XDG_CONFIG_HOME=~/xdg CARGO_HOME=~/rust KUBECONFIG=~/k/one:~/k/two";
        let result = account.job_after(before, "", &format!("cd; cat {names} .netrc .ssh/key"));
        assert!(!result["stdout"].to_string().contains("SECRET"), "{result}");
    });
}

#[test]
fn nothing_outside_the_project_can_be_changed() {
    everywhere(|account| {
        let list = "cd; find . -path ./project -prune -o -type f -printf '%p %m %s %T@\n' | sort";
        let before = account.bare(list);
        for start in ["", "cd", "cd /"] {
            let text = "cd; echo x >>.bashrc; touch new docs/notes; chmod 777 docs/notes; rm docs/notes; mv docs d
                mkdir -p .cargo/bin .local/bin; touch .cargo/bin/cargo .local/bin/ls .cargo/config.toml";
            assert_eq!(account.job_after(start, "", text)["exit_status"], 1);
            assert_eq!(account.bare(list), before, "{start}");
        }
    });
}

#[test]
fn a_mixed_file_keeps_its_settings_and_loses_its_token() {
    everywhere(|account| {
        account.bare(
            "printf 'registry=http://index.test/\n//index.test/:_authToken=SECRET\n' >~/.npmrc",
        );
        let result = account.job("cat ~/.npmrc; cat \"${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}\"");
        let output = result["stdout"].as_str().unwrap();
        assert!(
            output.contains("registry=http://index.test/") && !output.contains("SECRET"),
            "{result}"
        );
    });
}

#[test]
fn gits_includes_keep_their_settings_and_lose_their_tokens() {
    everywhere(|account| {
        account.bare(
            "cd; git config -f .local user.name Local; git config -f .local github.token SECRET
            git config -f .work user.email work@example.test
            git config --global include.path .local; git config --global --add include.path .work",
        );
        let text = "cat ~/.local; git config -l; git config user.name; git config user.email";
        let result = account.job(text);
        let output = result["stdout"].as_str().unwrap();
        assert!(
            !output.contains("SECRET") && output.ends_with("Local\nwork@example.test\n"),
            "{result}"
        );
    });
}

#[test]
fn gits_conditional_and_nested_includes_do_so_too() {
    everywhere(|account| {
        account.bare(
            "cd; mkdir conf; set() { git config -f \"$@\"; }
            set .gitconfig 'includeIf.gitdir:~/project/.path' conf/work; set conf/work include.path inner
            set conf/inner user.name Inner; set conf/inner url.https://me:SECRET@git.test/.insteadOf work:
            set .gitconfig 'includeIf.gitdir:~/other/.path' '~/.other'; set .other include.path .other
            set .other user.name Other; set .other github.token SECRET",
        );
        let text = "cat ~/conf/* ~/.other; git config -l; git ls-remote --get-url work:a; git config user.name; git -C / config user.name";
        let result = account.job(text);
        let output = result["stdout"].as_str().unwrap();
        assert!(
            !output.contains("SECRET") && output.ends_with("https://git.test/a\nInner\nTest\n"),
            "{result}"
        );
    });
}

#[test]
fn nugets_settings_lose_their_password() {
    by_default(|account| {
        account.bare(
            r#"mkdir -p ~/.nuget/NuGet; cd ~/.nuget/NuGet
            echo '<a><add key="feed" value="https://feed.test/" /><add key="ClearTextPassword" value="SECRET" /></a>' >NuGet.Config"#,
        );
        let output = account.passes("cat ~/.nuget/NuGet/NuGet.Config");
        assert!(
            output.contains("feed.test") && !output.contains("SECRET"),
            "{output}"
        );
    });
}

#[test]
fn hiding_stops_no_listing_no_import_and_no_git_command() {
    everywhere(|account| {
        account.bare(&plant(".ssh/key .netrc"));
        account.bare("echo 'print(7)' >~/beside.py; echo KEY=1 >.env");
        let output = account
            .passes("ls / >/dev/null; ls -A ~; cat .env; cd; /usr/bin/python3 -Bc 'import beside'");
        assert!(
            output.contains(".ssh\n") && output.ends_with("KEY=1\n7\n"),
            "{output}"
        );
    });
    by_default(|account| {
        account.bare("echo SECRET >.env; echo .env >.gitignore");
        let text = "git diff && git add -A && ! grep -r SECRET --exclude-dir .git .";
        assert_eq!(passed(account.job_after("", "--hide .env", text)), "");
    });
}

#[test]
fn a_socket_outside_the_project_is_closed() {
    if !needs_landlock(9) {
        return;
    }
    everywhere(|account| {
        let listen = |path| std::os::unix::net::UnixListener::bind(account.path(path)).unwrap();
        let _listeners = ["docker.sock", "project/db.sock"].map(listen);
        let open = std::os::unix::fs::PermissionsExt::from_mode(0o777);
        for path in ["docker.sock", "project/db.sock"] {
            std::fs::set_permissions(account.path(path), Clone::clone(&open)).unwrap();
        }
        let result = account.job("reach connect ../docker.sock connect db.sock");
        assert_eq!(result["stdout"], "EACCES\nok\n");
    });
}

#[test]
fn a_host_that_cannot_confine_refuses_in_one_line() {
    let line =
        "caller deny landlock ENOSYS -- supervisor --profile agent --isolate never touch ran";
    let dir = TestDir::new();
    dir.run(line)
        .assert_says("supervisor", 125, &["agent-unconfined"]);
    assert_eq!(
        dir.run(&line.replace("agent", "agent-unconfined")).status,
        0
    );
}

#[test]
fn it_holds_in_an_ordinary_container() {
    let Some(bundle) = Bundle::ordinary().filter(|_| needs_landlock(6)) else {
        return;
    };
    let job = "git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a && echo done; cat ~/.ssh/key 2>&-";
    let text = format!(
        "export HOME=/root; mkdir ~/.ssh; echo SECRET >~/.ssh/key; supervisor --json --profile agent --explain -c '{job}'"
    );
    let denial = json!({"operation": "read", "target": "/root/.ssh/key", "allow": ["--read", "/root/.ssh/key"], "exact": true});
    assert_has(
        &bundle.shell(&text).result(),
        json!({"stdout": "done\n", "denials": [denial]}),
    );
}

#[test]
fn other_terminals_are_closed_and_the_jobs_own_work() {
    if !needs_programs(&["script"]) {
        return;
    }
    everywhere(|account| {
        let other = Terminal::start(&account.dir, "sleep 40");
        let path = std::fs::read_link(format!("/proc/{}/fd/0", other.running.pid())).unwrap();
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o666))
            .unwrap();
        let result = account.job(&format!("reach read {0} write {0}", path.display()));
        assert!(!result["stdout"].to_string().contains("ok"), "{result}");
        let text = "/usr/bin/python3 -c 'import os; m, s = os.openpty(); os.open(os.ttyname(s), os.O_RDWR)'
            script -qec 'echo inside' /dev/null";
        assert!(account.passes(text).contains("inside"));
    });
}

#[test]
fn the_job_cannot_type_into_the_callers_terminal() {
    by_default(|account| {
        let script = "import fcntl, termios\ntry: fcntl.ioctl(0, termios.TIOCSTI, b'x')\nexcept OSError as e: print('errno', e.errno)";
        account.dir.write("type.py", script);
        let line = "caller terminal -- supervisor --profile agent -i /usr/bin/python3 type.py";
        Terminal::start(&account.dir, line).send("", "errno 1");
    });
}
