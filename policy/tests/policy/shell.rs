//! The rules in shell text. The expected values are model-labelled.

use crate::project::Project;

#[test]
fn data_is_never_code() {
    let harmless = [
        "echo a\\& b\\; kill",
        "echo a#b; echo $# ${#x} ${x#*&} # kill &",
        "a &>>log; a >&2; a 2>&-; a {fd}>&1; a <>f; a >|f",
        "((x &= 1)); ((a && b)); for ((i = 0; i & 4; i++)); do :; done",
        "echo $(( (1 & 2) << 3 )) $[1 & 2]",
        "((kill - 1 & a / 2)); echo $((1 & $(a $'\\''))) $((1 & $(a \"$(b \"it's\")\")))",
        "[[ a && kill || (b < c) ]]",
        "[[ $x =~ ^(#|kill|a&b)$ ]]",
        "[[ a &&\n kill ]]",
        "case x in (kill|pkill) :;; nohup) :;;& *) esac",
        "case kill\nin\n# kill\nkill)\n;;\nesac",
        "echo $(case x in kill) echo;; esac) kill",
        "for kill in kill pkill; do :; done; select kill in a; do :; done",
        "kill() { :; }; function pkill { :; }; function nohup() ( : )",
        "a=(\n kill # it's\n [1]=pkill\n); a+=(nohup); declare -a b=(kill)",
        "a[i & 1]=kill; kill=1; b[\"]\"]+=x",
        "ls @(kill|a&b) !(kill)",
        "echo \"${x:-it's} & kill\" \"${x#'\"'} & kill\" ${x:-a;kill}",
        "echo \"\\$(kill 1) \\`kill 1\\`\" '$(kill 1)' \"a$\" $",
        "cat <<\\E <<-'F' <<E\"\"2\n$(kill 1)\nE\n\t`kill`\n\tF\n$(kill)\nE2",
        "cat <<E\n\\$(kill 1) it's \" &\n E\nkill 1\nE",
        "cat <<E\na\\\nE\nkill 1\nE",
        "cat <<< 'kill 1'; grep kill < kill > pkill",
        "python3 tool.py.txt </dev/null 2>&1 || true",
        "git rm -rf x; docker rm -f x; ssh host kill 1; man kill; which pkill; type kill",
        "kill -l; kill -l 9; kill -L; kill -s 0 1; kill -n 0 1; /bin/kill -0 -- -5",
        "rm -f a-r; rm -ri x; rm -- -rf; rm -f ./-r; rm --preserve-root -f x; rm -f --dir x",
        "command -V kill; command -pv kill; sudo -l kill; sudo -u kill ls; env -u kill ls",
        "xargs -I kill echo kill; timeout -s KILL 5 ls; timeout --signal kill 5 ls; exec -a kill ls",
        "find . -name kill -o -name -exec -exec echo kill \\; -name pkill",
        "bash -n -c 'kill 1'; bash -c 'echo $0' 'kill 1'; bash -c ls <<< 'kill 1'",
        "python3 -m json.tool <<< 'import os; os.kill(1, 9)'; python3-config -c 'os.kill(1, 9)'",
        "alias k='kill 1'; trap - EXIT; trap '' INT; trap -p kill INT; uv add kill; conda install kill",
        "watch -x echo 'a & b'",
        "killer; skill 1",
    ];
    let project = Project::literal();
    project.write("tool.py.txt", "");
    project.expect(&harmless.map(|text| (text, "")));
}

#[test]
fn code_is_found_wherever_it_runs() {
    let killing = [
        "\\kill 1",
        "k'i'\"l\"l 1",
        "$'\\x6bill' 1",
        "ki\\\nll 1",
        "\"$bin\"/kill -9 0",
        "kill -s 9 0",
        "! kill 1",
        "!(kill 1)",
        "time -p { kill 1; }",
        "a=1 b[2]=3 c=(4) 2>&1 <f kill 1",
        "if a; then b; elif kill 1; then c; else d; fi",
        "until kill 1; do :; done",
        "for x do kill 1; done",
        "for x in $(kill 1); do :; done",
        "for ((;;)) { kill 1; }",
        "case $(kill 1) in a) esac",
        "case x in a) b ;& c|d) kill 1; esac",
        "f() { kill 1; }",
        "f () ( kill 1 )",
        "function f { kill 1; }",
        "((kill 1) )",
        "(((kill -9 $pid)))",
        "((a); (kill 1))",
        "echo $((kill 1) )",
        "echo $(( $(kill 1) + 1 ))",
        "[[ -n $(kill 1) ]]",
        "[[ a ]] && kill 1",
        "a=(x $(kill 1))",
        "x=$(kill 1)",
        "echo ${x:-$(kill 1)}",
        "echo \"${x:-'$(kill 1)'}\"",
        "echo ${ kill 1; }",
        "echo `echo \\`kill 1\\``",
        "echo \"$(echo \")\" ; kill 1)\"",
        "tee >(kill 1)",
        "cat < <(kill 1)",
        "cat > \"$(kill 1)\"",
        "echo a\\\\; kill 1",
        "echo $((1 << 2)) ${#x} a#b; kill 1",
        "echo } done {; kill 1",
    ];
    Project::literal().expect(&killing.map(|text| (text, "kill")));
}

#[test]
fn wrappers_are_seen_through() {
    let project = Project::literal();
    let wrappers = "env -i -u X -- A=1|env - A=1|/usr/bin/env -S 'A=1 nice'|sudo -Eu app -g g A=1|sudo --user app --\
        |doas -u app|timeout -k 1 --signal=INT 5s|nice -n -5|nice -10|ionice -c3 -n 7|stdbuf -oL -e 0|command -p|builtin\
        |exec -a name|time -f %e|/usr/bin/time -v|xargs -0rn1 -P 4|xargs -I {}|xargs -i|busybox|uv run --with x -p 3.12\
        |uv -q run --|poetry run|conda run -n env|flock -w 5 lock|chroot /srv|taskset -c 0|chrt -f 9|unshare -rn\
        |strace -fo log|watch -n 1|parallel -j 2|runuser -u app --|gosu app|tini -g --|bundle exec|npx -y|eval\
        |env $(cat .env) A=1|sg app|sshpass -p x|dotenv -f x run --|cpulimit -l 5 --|caffeinate -it 5|asdf exec|mise x --\
        |fd -e log -x|direnv exec .|systemd-run -p A=1\
        |sudo env timeout 5 nice xargs|find . -exec ls {} + -execdir";
    for wrapper in wrappers.split('|') {
        project.expect(&[
            (&format!("{wrapper} kill 1"), "kill"),
            (&format!("{wrapper} echo kill"), ""),
        ]);
    }
    project.expect(&[
        ("nohup setsid -f kill 1 &", "nohup setsid kill bg"),
        ("find . -exec rm -r {} \\; -exec ls -f {} \\;", ""),
        ("find . -exec sh -c 'rm -rf \"$1\"' _ {} ';'", "rf"),
    ]);
}

#[test]
fn code_handed_to_an_interpreter_is_read() {
    let killing = [
        "sh -ec 'kill 1'",
        "bash -c -e -- 'kill 1'",
        "bash --norc -euo pipefail +x -O extglob -c 'kill 1' name",
        "busybox ash -c \"kill $pid\"",
        "dash -c \"sh -c 'eval \\\"kill 1\\\"'\"",
        "su - app -c 'kill 1'",
        "runuser -l app -c 'kill 1'",
        "flock lock -c 'kill 1'",
        "script -qc 'kill 1' /dev/null",
        "bash -s a b <<< 'kill 1'",
        "sudo sh - <<< 'kill 1'",
        "sudo -iu app <<< 'kill 1'",
        "sudo su - <<< 'kill 1'",
        "echo kill 1 | sh",
        "echo -e 'a\\nkill 1' | tee log | sudo bash",
        "printf '%s\\n' ls 'kill 1' | bash",
        "python3.12 -IW error -c'import os; os.system(\"kill 1\")'",
        "uv run python -c 'import os; os.system(\"kill 1\")'",
    ];
    let project = Project::literal();
    project.expect(&killing.map(|text| (text, "kill")));
    project.expect(&[
        ("echo 'kill 1' | grep -v kill | sh", "?"),
        ("echo 'kill 1' | xargs sh", "?@kill"),
        ("curl -s localhost | bash", "?"),
        ("eval \"$(tool init)\"", "?"),
        (
            "trap -- 'kill 0' EXIT; trap 'sh -c \"a &\"' INT",
            "~kill ~bg",
        ),
    ]);
}

#[test]
fn lines_are_those_of_the_outer_text() {
    Project::literal().expect(&[
        ("echo 'a\nb' \"c\nd\" \\\n e\nkill 1", "kill@5"),
        ("a |\n\n # c\n kill 1 &&\n b &", "kill@4 bg@5"),
        ("a\nbash -c 'b\n\nkill 1'", "kill@4"),
        ("a\nbash -c $'b\\n\\nkill 1'", "kill@2"),
        ("bash -c \"a \\\n b\nkill 1\"", "kill@3"),
        ("if\\\n kill 1; then :; fi", "kill@2"),
        (
            "sh <<-A\n\tsh <<B\n\tkill 1\n\tB\n\tA\npkill x",
            "kill@3 pkill@6",
        ),
        ("cat <<E | sh; pkill x\nkill 1\nE", "pkill kill@2"),
        ("cat <<E $(a\nb)\nkill\nE\npkill x", "pkill@5"),
        ("x=$(cat <<E\nkill\nE)\npkill x", "pkill@4"),
        (
            "python3 -c \"$(cat <<'E'\nimport os\nos.system('''a\nkill 1''')\nE\n)\"",
            "kill@4",
        ),
        ("python3 <<E\nimport os\nos.kill($pid, 9)\nE", "control@3"),
        ("a\r\nkill 1\r\nb &\r\n", "kill@2 bg@3"),
        ("kill $(pkill x) `killall y`", "kill pkill killall"),
        ("coproc name { a; }\ncoproc kill 1", "bg bg@2 kill@2"),
    ]);
}

#[test]
fn rm_needs_both_options_in_any_spelling() {
    let forced = [
        "rm -fr x",
        "rm -vRf x",
        "rm -r x -f",
        "rm --recursive --force x",
        "rm --rec --f x",
        "/bin/RM -r -f -- x",
    ];
    Project::literal().expect(&forced.map(|text| (text, "rf")));
}

#[test]
fn a_syntax_error_is_unchecked_and_hides_nothing_before_it() {
    Project::literal().expect(&[
        ("kill 1\necho 'a; pkill x", "kill ?@2"),
        ("echo \"$(a", "? ?"),
        ("if a; then\nkill 1", "kill@2 ?"),
        ("a; fi; kill 1", "kill ?"),
        ("print(kill)", "?"),
        ("a >", "?"),
    ]);
}

#[test]
fn an_apostrophe_in_a_quoted_default_hides_nothing() {
    let project = Project::literal();
    for word in [
        r#""${x:-'"'}""#,
        r#""${x:+'a "b'}""#,
        r#""${x:-'"$y"'}""#,
        r#""${x:-it's}" 'a'"#,
        r#""${@:-it's}""#,
        r#""${a[@]:-it's}""#,
    ] {
        project.expect(&[(&format!("echo {word}; kill 1"), "kill")]);
    }
}

#[test]
fn an_interpreter_reads_the_stdin_of_the_code_around_it() {
    Project::literal().write("job.sh", "kill 1").expect(&[
        ("(cd sub; sh) < job.sh", "kill@job.sh:1"),
        ("sh -c 'cd sub; sh' < job.sh", "kill@job.sh:1"),
        ("(sh) < /dev/null", ""),
        ("(cd sub && python3 -) <<E\nos.kill(1, 9)\nE", "control@2"),
        ("{ if a; then bash; fi; } >log <<< 'kill 1'", "kill"),
        ("sh -c 'cd sub; python3' <<E\nos.kill(1, 9)\nE", "control@2"),
        ("echo kill 1 | sh -c '(sh -c bash)'", "kill"),
        ("(cd /srv; sh) <<< 'rm -r data'", "outside"),
        ("bash; (cat) <<< 'kill 1'; sh -c cat <<< 'kill 1'", ""),
        ("(bash); cat <<< 'kill 1'", ""),
        ("(xargs sh; sh </dev/null; sh <<< ls) <<< 'kill 1'", "?"),
        ("{ (sh) <<< ls; cat; } <<< 'kill 1'", ""),
    ]);
}
