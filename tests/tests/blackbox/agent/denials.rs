//! The result's `denials`, and `--explain`.

use super::{by_default, everywhere, passed};
use serde_json::{Value, json};

/// The flags of all the denials, for a shell.
pub fn flags_of(result: &Value) -> String {
    let denials = result["denials"].as_array().unwrap().iter();
    let words = denials.flat_map(|denial| denial["allow"].as_array().unwrap());
    shell_words::join(words.map(|word| word.as_str().unwrap()))
}

#[test]
fn running_again_with_a_denials_flags_gets_past_it() {
    for text in [
        "touch ~/x | tail",
        "echo more >>~/docs/notes",
        "mkdir -p ~/.config/tool/deep",
        "rm ~/docs/notes",
        "mv ~/docs/notes ~/docs/old",
        "chmod 600 ~/docs/notes",
        "cp src/a ~/docs/'a b'",
        "sed -i s/m/n/ ~/docs/notes",
        "cd ~/docs && touch ../docs/new",
        "cat ~/.ssh/key",
        // In the words of .NET.
        r#"touch ~/docs/n 2>&- || ! echo "Access to the path '$HOME/docs/n' is denied.""#,
        "/usr/bin/python3 -c 'import os; open(os.path.expanduser(\"~/docs/p\"), \"w\")'",
    ] {
        everywhere(|account| {
            account.bare("mkdir ~/.ssh; echo SECRET >~/.ssh/key");
            // A name from another directory is no evidence, and only the trace sees it.
            let explain = if text.starts_with("cd") {
                "--explain"
            } else {
                ""
            };
            let result = account.job_after("", explain, text);
            assert!(
                result["hints"][0].is_string(),
                "{text} {}: {result}",
                account.flags
            );
            let flags = flags_of(&result);
            let again = account.job_after("", &flags, text);
            assert!(
                again["exit_status"] == 0 && again["denials"] == json!([]),
                "{text} {} {flags}: {again}",
                account.flags
            );
        });
    }
}

#[test]
fn an_error_that_curfew_did_not_cause_gets_no_entry() {
    by_default(|account| {
        for explain in ["", "--explain"] {
            let text = "cat ~/missing; touch /usr/x; touch src/no/x; chmod 0 src/a; cat src/a; ./src; echo '/etc/passwd: fine'";
            let result = account.job_after("", explain, text);
            assert_eq!(
                (&result["denials"], &result["hints"]),
                (&json!([]), &json!([])),
                "{result}"
            );
        }
    });
}

#[test]
fn explain_sees_silent_refusals_and_those_through_links() {
    everywhere(|account| {
        account.bare("mkdir ~/.ssh; echo SECRET >~/.ssh/key; ln -s ../docs/notes link");
        let text =
            "exec 2>&-; echo x >link; echo x >link; (cd ~/.ssh; cat key); cat src/a missing; true";
        let result = account.job_after("", "--explain", text);
        let (notes, key) = (account.path("docs/notes"), account.path(".ssh/key"));
        let expected = json!([
            {"operation": "write", "target": notes, "allow": ["--write", notes], "exact": true},
            {"operation": "read", "target": key, "allow": ["--read", key], "exact": true},
        ]);
        assert_eq!(result["denials"], expected, "{}", account.flags);
    });
}

#[test]
fn explain_sees_the_opens_that_go_to_the_broker() {
    everywhere(|account| {
        let text =
            "exec 2>&-; true <>~/docs/notes; true <>src/a; true <>/dev/ptmx; true <>/dev/null";
        let notes = account.path("docs/notes");
        let expected = json!([{"operation": "write", "target": notes, "allow": ["--write", notes], "exact": true}]);
        assert_eq!(
            account.job_after("", "--explain", text)["denials"],
            expected
        );
    });
}

#[test]
fn explain_changes_nothing_for_threads_signals_and_statuses() {
    by_default(|account| {
        let text = "job threads 8; trap 'echo caught' USR1; kill -USR1 $$; sleep 9 & kill -STOP $!; kill -KILL $!; wait $! 2>&-; echo $?";
        assert_eq!(
            passed(account.job_after("", "--explain", text)),
            "caught\n137\n"
        );
        assert_eq!(
            account.job_after("", "--explain", "kill -SEGV $$")["signal"],
            "SIGSEGV"
        );
        assert_eq!(
            account.job_after("", "--explain --wall 0.2", "sleep 40")["limit"],
            "wall_time"
        );
    });
}

#[test]
fn a_file_that_is_replaced_takes_its_folder() {
    by_default(|account| {
        let text = "git config --global a.b c";
        passed(account.job_after("", &flags_of(&account.job(text)), text));
    });
}
