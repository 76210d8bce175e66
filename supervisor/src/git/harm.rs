//! Which settings and rebase steps make git run a program, by git-config(1) and git-rebase(1).

use super::config::Setting;

/// Every key of these sections runs a program, or reads further settings.
const SECTIONS: [&str; 19] = [
    "browser",
    "credential",
    "difftool",
    "filter",
    "gui",
    "guitool",
    "hook",
    "imap",
    "include",
    "includeif",
    "instaweb",
    "man",
    "mergetool",
    "pager",
    "protocol",
    "sendemail",
    "tar",
    "uploadpack",
    "web",
];

/// How a key's name ends if it names a program, in any section. Other tools keep theirs here too.
const ENDINGS: [&str; 24] = [
    "args",
    "askpass",
    "browser",
    "clean",
    "cmd",
    "command",
    "driver",
    "editor",
    "exec",
    "external",
    "filter",
    "fsmonitor",
    "helper",
    "hook",
    "hookspath",
    "pager",
    "program",
    "receivepack",
    "smudge",
    "templatedir",
    "textconv",
    "tool",
    "uploadpack",
    "vcs",
];

const KEYS: [&str; 4] = [
    "core.gitproxy",
    "pull.octopus",
    "pull.twohead",
    "help.autocorrect",
];

/// Keys that only look as if they named one.
const HARMLESS_ENDINGS: [&str; 3] = [
    ".partialclonefilter",
    ".usehttppath",
    ".reschedulefailedexec",
];

/// An alias for one of these can name no program in plain words.
const PLAIN_COMMANDS: [&str; 12] = [
    "add", "branch", "checkout", "commit", "diff", "log", "reset", "restore", "show", "stash",
    "status", "switch",
];

pub fn runs_a_program(setting: &Setting) -> bool {
    let key = String::from_utf8_lossy(&setting.key);
    let value = String::from_utf8_lossy(setting.value.as_deref().unwrap_or_default());
    let (section, name) = (
        key.split('.').next().unwrap_or_default(),
        key.rsplit('.').next().unwrap_or_default(),
    );
    let is_switch = ["", "true", "false", "yes", "no", "on", "off"].contains(&&*value);
    match (section, name) {
        ("alias", _) => {
            let is_plain = value
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || " -=".contains(it));
            !(is_plain && PLAIN_COMMANDS.contains(&value.split(' ').next().unwrap_or_default()))
        }
        // As a program, `true` does nothing. As a path, it could be the job's own.
        ("core", "fsmonitor" | "pager" | "editor") | ("pager", _)
            if is_switch || value == "cat" && name != "fsmonitor" =>
        {
            false
        }
        ("core", "hookspath") if value == "/dev/null" => false,
        ("credential", "username") => false,
        ("submodule", "update") => value.starts_with('!'),
        ("lfs", "path") | ("branch", "mergeoptions") => true,
        _ if HARMLESS_ENDINGS.iter().any(|ending| key.ends_with(ending)) => false,
        _ => {
            let names_transport = value.starts_with("ext::") || key.starts_with("url.ext::");
            names_transport
                || SECTIONS.contains(&section)
                || KEYS.contains(&&*key)
                || ENDINGS.iter().any(|ending| name.ends_with(ending))
        }
    }
}

/// Whether a line of a rebase's list of steps runs a command.
pub fn is_exec_step(line: &[u8]) -> bool {
    let first = line
        .trim_ascii_start()
        .split(u8::is_ascii_whitespace)
        .next();
    matches!(first, Some(b"exec" | b"x"))
}

#[cfg(test)]
mod tests {
    fn runs(line: &str) -> bool {
        super::runs_a_program(&crate::git::config::parse(line.as_bytes()).unwrap()[0])
    }

    #[test]
    fn only_settings_that_run_a_program_are_harmful() {
        for line in [
            "[core]fsmonitor=./x",
            "[core]hooksPath=true",
            "[core]sshCommand=x",
            "[alias]st=!x",
            "[alias]st=-c a=b status",
            "[alias]r=rebase -x y",
            "[diff \"a.b\"]textconv=x",
            "[includeIf \"onbranch:a\"]path=x",
            "[remote \"o\"]url=ext::sh",
            "[remote \"o\"]uploadpack=x",
            "[submodule \"a\"]update=!x",
            "[gpg \"ssh\"]program=x",
            "[pager]log=x",
            "[lfs \"customtransfer.a\"]path=x",
        ] {
            assert!(runs(line), "{line}");
        }
        for line in [
            "[user]name=A",
            "[alias]st=status -s",
            "[remote \"o\"]url=https://a.test/b",
            "[branch \"command\"]merge=refs/heads/a",
            "[core]fsmonitor=false",
            "[core]hooksPath=/dev/null",
            "[pull]rebase",
            "[submodule \"a\"]update=rebase",
            "[remote \"o\"]partialclonefilter=blob:none",
            "[my]key=value",
        ] {
            assert!(!runs(line), "{line}");
        }
    }
}
