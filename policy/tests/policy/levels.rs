//! The levels that `--rule` sets.

use curfew_policy::RuleLevel;

use crate::project::Project;

#[test]
fn the_rules_against_harm_are_on_by_default() {
    Project::new().expect(&[
        ("rm -r \"$HOME\"", "risky"),
        ("rm -r .git", "repository"),
        ("find / -delete", "risky repository"),
        ("dd of=/dev/sda", "device"),
        ("git push -f", "remote"),
        ("git reset --hard", "~discards"),
    ]);
}

#[test]
fn ksadks_rules_judge_only_what_the_code_spells_out() {
    let project = Project::new();
    project.write("stop.sh", "kill 1; rm -r \"$1\"\n");
    project.expect(&[
        ("d=/tmp/x; rm -r $d \"$(mktemp -d)\" /tmp/{a,b}", ""),
        ("d=/tmp/x; cd $d && rm -r y", ""),
        ("f=-f; rm -r $f build; k=kill; $k 1", "?"),
        ("c='sleep 1 & kill 1'; eval \"$c\"", "? ?"),
        ("echo /tmp/x | xargs rm -r", ""),
        ("p=5; eval \"kill $p\"", "kill"),
        ("for p in 1 2; do kill $p; done", "kill"),
        ("sh stop.sh /tmp/a; sh stop.sh /tmp/b", "kill@stop.sh:1"),
        (
            "s=stop.sh; sh $s a; sh stop.sh a",
            "kill@stop.sh:1 ?@stop.sh:1",
        ),
        ("trap 'rm -rf ~' EXIT", "risky ~rf ~outside"),
    ]);
    project.expect_python(&[
        ("import shutil\nd = '/tmp/x'\nshutil.rmtree(d)", ""),
        ("import os\nfor p in (1, 2):\n os.kill(p, 9)", "control@3"),
        (
            "import os\nfor p in ('a', 'b'):\n os.system(f'pkill {p}')",
            "pkill@3",
        ),
    ]);
}

#[test]
fn the_last_setting_counts() {
    let text = "git push -f; git reset --hard; kill 1";
    for (settings, expected) in [
        ("git=block", "remote discards kill"),
        (
            "git=block git.discards_work=warn shell=off",
            "remote ~discards",
        ),
        ("git.discards_work=warn git=off shell=warn", "~kill"),
    ] {
        Project::with_levels(settings).expect(&[(text, expected)]);
    }
}

#[test]
fn a_rule_can_block_only_where_there_is_no_shield() {
    let mut project = Project::with_levels("shell.blocked_command.pkill=block-unshielded");
    project.expect(&[("pkill x", "pkill")]);
    project.policy.levels.shielded = true;
    project.expect(&[("pkill x; killall x", "killall")]);
}

#[test]
fn a_rule_that_is_set_says_what_to_do_instead() {
    let project = Project::with_levels("path.risky_target=block");
    let verdict = project.shell("kill 1; rm -r \"$DIR/\"");
    let refusal = verdict.refusal_with(&project.policy.levels).unwrap();
    assert!(
        refusal.contains("`rm -r` of $DIR/ aims at a system folder if $DIR is empty; instead, "),
        "{refusal}"
    );
    assert!(!refusal.contains("--allow"), "{refusal}");
    let refusal = project
        .shell("kill 1")
        .refusal_with(&project.policy.levels)
        .unwrap();
    assert!(
        refusal.ends_with("pass --allow shell.blocked_command.kill"),
        "{refusal}"
    );
}

#[test]
fn a_setting_is_read_as_people_type_it() {
    assert_eq!(
        " Git = WARN ".parse::<RuleLevel>().unwrap().to_string(),
        "git=warn"
    );
    for text in ["", "git", "git=", "=off", "git=on", "gi=off", "git=off=off"] {
        assert!(text.parse::<RuleLevel>().is_err(), "{text}");
    }
}
