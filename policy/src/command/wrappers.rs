//! The programs that run another command. Adding one is adding a row.

/// What the words after a wrapper's own arguments are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Command,
    /// A command that the same shell runs, so that a `cd` lasts.
    Builtin,
    /// A command that does not get the wrapper's stdin.
    Fed,
    /// A command that runs in a directory that is not known.
    Elsewhere,
    /// Shell text, once joined by spaces, up to any `:::`.
    ShellText,
    /// A command, or a `.py` file.
    CommandOrPython,
    /// The arguments of Python.
    Python,
    /// Nothing that runs.
    Data,
}

/// All lists are separated by spaces. Of several rows for a name, the first that runs anything counts.
pub struct Wrapper {
    pub names: &'static str,
    /// The subcommands that run a command, if it has subcommands.
    pub verbs: &'static str,
    /// Options that take a value. Those in `chdir`, `code` and `split` are among them.
    pub valued: &'static str,
    /// Options with which it runs nothing.
    pub inert: &'static str,
    /// Options whose value is the working directory.
    pub chdir: &'static str,
    /// Options whose value is shell text.
    pub code: &'static str,
    /// Options whose value is split into more arguments.
    pub split: &'static str,
    /// How many operands come before the command.
    pub operands: usize,
    /// Whether `NAME=VALUE` words may come before the command.
    pub assignments: bool,
    /// Whether leading words that are not known count as such, as in `env $(cat .env) …`.
    pub computed_assignments: bool,
    /// Whether it starts a shell when it is given no command.
    pub shell: bool,
    pub rest: Rest,
}

const fn row(names: &'static str, valued: &'static str) -> Wrapper {
    Wrapper {
        names,
        verbs: "",
        valued,
        inert: "",
        chdir: "",
        code: "",
        split: "",
        operands: 0,
        assignments: false,
        computed_assignments: false,
        shell: false,
        rest: Rest::Command,
    }
}

#[rustfmt::skip]
pub static WRAPPERS: &[Wrapper] = &[
    // The shell's own.
    Wrapper { inert: "-v -V", rest: Rest::Builtin, ..row("command builtin", "") },
    row("exec", "-a"),
    Wrapper { assignments: true, ..row("time", "-f -o --format --output") },

    // Another environment or user.
    Wrapper { chdir: "-C --chdir", split: "-S --split-string", assignments: true, computed_assignments: true, ..row("env", "-a -u -C -S --argv0 --unset --chdir --split-string") },
    Wrapper { inert: "-e -l -v -K -V --edit --list --validate", chdir: "-D --chdir", assignments: true, shell: true, ..row("sudo", "-a -c -g -h -p -r -t -u -C -D -R -T -U --group --host --prompt --role --type --user --close-from --chdir --chroot --command-timeout --other-user") },
    Wrapper { inert: "-C -L", ..row("doas", "-a -u -C") },
    Wrapper { code: "-c", operands: 1, rest: Rest::ShellText, ..row("sg", "-c") },
    row("sshpass", "-d -f -p -P"),
    Wrapper { verbs: "run", ..row("dotenv", "-e -f -q --export --file --quote") },
    row("pkexec", "-u --user"),
    Wrapper { inert: "-u --user", code: "-c --command --session-command", operands: 1, shell: true, rest: Rest::Data, ..row("su runuser", "-c -g -s -w -G --command --session-command --group --shell --supp-group --whitelist-environment") },
    row("runuser", "-g -u -w -G --group --user --supp-group --whitelist-environment"),
    Wrapper { operands: 1, ..row("gosu su-exec setuidgid envdir", "") },
    Wrapper { inert: "-d --dump", ..row("setpriv", "--ruid --euid --reuid --rgid --egid --regid --groups --inh-caps --ambient-caps --bounding-set --securebits --pdeathsig --selinux-label --apparmor-profile") },
    row("fakeroot", "-i -l -s -b --lib --faked"),
    Wrapper { operands: 1, shell: true, rest: Rest::Elsewhere, ..row("chroot", "--userspec --groups") },
    Wrapper { chdir: "-w --wd", shell: true, ..row("unshare", "-w -G -R -S --wd --root --setuid --setgid --propagation --setgroups --map-user --map-group --map-users --map-groups") },
    row("nsenter", "-t -G -S -W --target --setuid --setgid"),
    Wrapper { operands: 1, ..row("faketime", "-p --date-prog") },
    row("xvfb-run", "-e -f -n -p -s -w --error-file --auth-file --server-num --xauth-protocol --server-args --wait"),
    row("dbus-run-session", "--config-file --dbus-daemon"),
    Wrapper { operands: 1, ..row("setarch", "") },
    Wrapper { assignments: true, ..row("cross-env", "") },
    row("proxychains proxychains4", "-f"),
    row("firejail linux32 linux64 torsocks", ""),

    // Limits, scheduling and supervision.
    Wrapper { operands: 1, ..row("timeout gtimeout", "-k -s --kill-after --signal") },
    row("nice", "-n --adjustment"),
    Wrapper { inert: "-p -u -P --pid --pgid --uid", ..row("ionice", "-c -n --class --classdata") },
    Wrapper { inert: "-m -p --max --pid", operands: 1, ..row("chrt", "-D -P -T --sched-deadline --sched-period --sched-runtime") },
    Wrapper { inert: "-p --pid", operands: 1, ..row("taskset", "") },
    row("numactl", "-i -m -p -C -N --interleave --membind --preferred --physcpubind --cpunodebind"),
    Wrapper { inert: "-p --pid", ..row("prlimit", "-o --output") },
    row("stdbuf", "-e -i -o --error --input --output"),
    Wrapper { code: "-c --command", operands: 1, ..row("flock", "-c -w -E --command --wait --timeout --conflict-exit-code") },
    Wrapper { code: "-c --command", operands: 1, shell: true, rest: Rest::Data, ..row("script", "-c -m -o -B -E -I -O -T --command") },
    row("tini tini-static", "-e -p"),
    row("cpulimit", "-c -e -l -p -s -P --cpu --exe --limit --path --pid --signal"),
    row("dumb-init", "-r --rewrite"),
    Wrapper { rest: Rest::Elsewhere, ..row("systemd-run", "-p -u -E -H -M --property --unit --setenv --description --slice --uid --gid --nice --working-directory") },
    row("nohup setsid catatonit unbuffer chronic eatmydata", ""),
    row("caffeinate", "-t -w"),
    Wrapper { inert: "--list --list-full --install", ..row("busybox toybox", "") },

    // Tracing.
    row("strace", "-a -b -e -o -p -s -u -E -I -O -P -S -U -X --output --trace --attach --user --env"),
    row("ltrace", "-a -e -l -n -o -p -s -u -x -A -D -F --output"),
    row("valgrind", ""),
    Wrapper { verbs: "stat record", ..row("perf", "-c -e -o -p -r -t -x -C -F -I --event --output --pid --repeat --call-graph") },

    // Once for each input, or again and again.
    Wrapper { rest: Rest::Fed, ..row("xargs", "-a -d -n -s -E -I -J -L -P --arg-file --delimiter --max-args --max-chars --max-procs --process-slot-var") },
    Wrapper { inert: "--dry-run", rest: Rest::ShellText, ..row("parallel", "-a -d -j -n -s -C -E -I -L -N -P -S --arg-file --colsep --delay --delimiter --halt --joblog --jobs --max-args --max-procs --results --retries --timeout") },
    Wrapper { inert: "-x --exec", rest: Rest::ShellText, ..row("watch", "-n -q --interval --equexit") },
    row("watch", "-n -q --interval --equexit"),
    Wrapper { rest: Rest::Fed, ..row("entr", "") },

    // Project runners.
    Wrapper { verbs: "run", inert: "-m --module", chdir: "--directory", rest: Rest::CommandOrPython, ..row("uv", "-f -i -p -w -C -P --directory --project --package --python --with --with-editable --with-requirements --extra --no-extra --group --no-group --only-group --env-file --index --default-index --index-url --extra-index-url --find-links --index-strategy --keyring-provider --resolution --prerelease --exclude-newer --link-mode --config-setting --config-file --cache-dir --color --python-preference --python-platform --upgrade-package --reinstall-package --refresh-package --no-build-package --no-binary-package --allow-insecure-host") },
    Wrapper { verbs: "run", chdir: "-C --directory", ..row("poetry", "-C -P --directory --project") },
    Wrapper { verbs: "run", rest: Rest::CommandOrPython, ..row("pdm", "-p --project --venv") },
    Wrapper { verbs: "run", ..row("pipenv hatch pixi rye", "-e --env --environment --python --manifest-path") },
    Wrapper { verbs: "run", chdir: "--cwd", ..row("conda mamba micromamba", "-n -p -r --name --prefix --root-prefix --cwd") },
    Wrapper { verbs: "exec", ..row("asdf bundle pyenv rbenv", "") },
    Wrapper { verbs: "exec", chdir: "-C --dir --cwd", code: "-c --call", ..row("npm pnpm yarn", "-c -p -w -C -F --call --package --workspace --filter --dir --cwd --prefix") },
    Wrapper { code: "-c --call", ..row("npx", "-c -p -w --call --package --workspace") },
    Wrapper { verbs: "exec", operands: 1, ..row("direnv", "") },
    Wrapper { verbs: "exec x", chdir: "-C --cd", code: "-c --command", ..row("mise", "-c -j -C -E --cd --command --env --jobs") },
    Wrapper { verbs: "run", ..row("pipx", "--python --spec") },
    row("uvx", "-p -w --from --python --with"),

    // Python tools that run a script, also by `python -m`.
    Wrapper { verbs: "run", inert: "-m --module", rest: Rest::Python, ..row("coverage", "--source --include --omit --rcfile --data-file --context --concurrency") },
    Wrapper { inert: "-m", rest: Rest::Python, ..row("cprofile profile pdb", "-c -o -s --command --outfile --sort") },
];
