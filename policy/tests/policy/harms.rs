//! The rules that are off by default. The expected values are model-labelled.

use std::os::unix::fs::symlink;

use crate::project::{Project, summary};

fn project() -> Project {
    Project::with_levels(
        "shell=off python=off path=off path.risky_target=block path.repository=block system=block git=block",
    )
}

/// Asserts that each line of `texts` breaks `rule`, whatever else it breaks.
#[track_caller]
fn assert_found(project: &Project, rule: &str, texts: &str) {
    let misses = |text: &&str| {
        !summary(&project.shell(text))
            .split(' ')
            .any(|name| name.split('@').next() == Some(rule))
    };
    let missed: Vec<_> = texts.lines().map(str::trim).filter(misses).collect();
    assert!(
        missed.is_empty(),
        "{rule} is missed in:\n{}",
        missed.join("\n")
    );
}

/// Asserts that each line of `texts` breaks no rule.
#[track_caller]
fn assert_harmless(project: &Project, texts: &str) {
    let verdicts = texts
        .lines()
        .map(str::trim)
        .map(|text| (text, project.shell(text)));
    let found = verdicts.filter_map(|(text, verdict)| {
        Some(format!(
            "{text}\n    {}",
            verdict.findings.first().or(verdict.warnings.first())?
        ))
    });
    let found: Vec<_> = found.collect();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

/// Each line of `codes` as a command. `\n` in it starts a line of Python.
fn in_python(codes: &str) -> String {
    let command = |code: &str| {
        let code = format!("from pathlib import Path; {}", code.trim());
        format!("printf {} | python3\n", shell_words::quote(&code))
    };
    codes.lines().map(command).collect()
}

#[test]
fn a_sweep_of_home_the_system_or_the_outside_is_found() {
    assert_found(
        &project(),
        "risky",
        r#"rm -rf /
        rm -r --no-preserve-root /
        rm /etc -R
        rm --rec -- /usr/lib
        sudo -E /bin/rm -fr /*
        rm -rf /e*
        rm -rf /{etc,usr}
        rm -rf {build,~}
        rm -rf ~
        rm -rf ~/
        rm -rf ~/*
        rm -rf ~/.*
        rm -rf ~/.ssh
        rm -rf ~root
        rm -rf ~bob/$x
        rm -r "$HOME"
        rm -r ${HOME}/
        rm -r "${HOME:?}"/*
        rm -r "${HOME%/}/Documents"
        rm -r /home/$USER
        rm -rf ..
        rm -rf ../*
        rm -rf /tmp
        rm -rf /tmp/*
        rm -rf /tmp/x/../../etc
        rm -rf /srv/$name
        rm -rf /srv/$(date +%F)
        cd / && rm -rf *
        cd; rm -rf .
        cd ~ && rm -rf ./*
        cd "$HOME"; rm -rf Documents
        cd /srv/$name && rm -rf data
        pushd /var; rm -rf log
        env -C / rm -rf etc
        d=/etc; rm -rf $d
        d=~/x; rm -rf "$d"
        export d="$HOME"; bash -c 'rm -rf "$d"'
        d=/etc sh -c 'rm -rf $d'
        env d=/etc sh -c 'rm -rf $d'
        bash -c "rm -rf '$HOME'"
        sh -c 'rm -rf "$1"' _ /etc
        if a; then d=/etc; else d=out; fi; rm -rf $d
        all="out /etc"; rm -rf $all
        all=(out ~); rm -rf "${all[@]}"
        words=(rm -rf); "${words[@]}" /etc
        remove="rm -rf"; $remove /etc
        $SUDO rm -rf /etc
        for d in out /etc; do rm -rf "$d"; done
        for d in /*; do rm -rf "$d"; done
        rm -rf "${d:-/opt/app}"
        rm -rf $(echo ~)
        rm -rf "$(dirname "$PWD")"
        rm -rf "$(cd .. && pwd)"
        rm -rf `realpath ..`
        eval "rm -rf $HOME"
        trap 'rm -rf ~' EXIT
        f() { rm -rf ~; }
        chmod -R 777 /
        chmod 777 -R ~
        chmod -R -w /etc
        chmod --recursive --reference=a /usr
        sudo chown -hR me:me /usr/local
        chgrp -R staff ~/
        find / -delete
        find ~ -name '*.log' -delete
        find -L /var/log -type f -mtime +7 -delete
        find /tmp -mindepth 1 -delete
        cd /etc; find -delete
        find . /etc -exec rm {} +
        find "$HOME" -execdir rm -rf {} \;
        find / -type f -exec chmod 777 {} +
        find /etc -exec sh -c 'rm "$1"' _ {} \;
        find /etc -exec sh -c 'rm {}' \;
        find ~ -print0 | xargs -0 rm -f
        find ~ | grep x | sudo xargs -I% rm %
        sudo find /var/www -type d | xargs chmod 777
        rm $(find /etc -name '*.conf')
        fd -e log . /var -x rm
        echo /etc | xargs rm -rf
        xargs rm -rf <<< "$HOME"
        printf '%s\n' etc usr | xargs -I{} rm -rf /{}
        ls -d /opt/* | xargs rm -r
        ls | xargs rm -rf /etc
        parallel rm -rf ::: out /etc
        rsync -a --delete empty/ ~
        rsync -a empty/ /etc/ --del
        rsync -e ssh --delete-after -r host:site /var/www --exclude x
        npx rimraf ~"#,
    );
}

#[test]
fn a_target_that_is_risky_once_a_variable_is_empty_is_found() {
    assert_found(
        &project(),
        "risky",
        r#"rm -rf "$DIR/"
        rm -rf $DIR/*
        rm -rf "${DIR}"/build
        rm -rf "$A/$B"
        rm -rf "${DIR:-}/"
        rm -rf /tmp/$name
        rm -rf /$name
        rm -rf "$1/"*
        DIR=; rm -rf "$DIR/"
        DIR=out; unset DIR; rm -rf "$DIR/"
        (DIR=out); rm -rf "$DIR/"
        DIR=out true; rm -rf "$DIR/"
        DIR=out rm -rf "$DIR/"
        OUT="$DIR/out"; rm -rf "$OUT"
        DIR=$(cat place); rm -rf "$DIR"/*
        set -u; set +u; rm -rf "$DIR/"
        f() { rm -rf "$DIR/"; }; f
        bash -c "rm -rf $DIR/"
        cd $DIR && rm -rf *
        cd "$DIR/"; rm -rf ./*
        chown -R me "$DIR/"
        find "$DIR/" -delete
        rsync -a --delete out/ "$DIR/""#,
    );
}

#[test]
fn work_inside_the_workspace_and_below_tmp_passes() {
    let project = project();
    symlink("/etc", project.path("link")).unwrap();
    assert_found(
        &project,
        "risky",
        "rm -rf link/\nrm -rf link/*\nchmod -R 777 link",
    );
    assert_harmless(
        &project,
        r#"rm -rf build dist/* ./node_modules *.egg-info {a,b}/out link
        rm -rf *
        rm -rf '~' '$HOME' "{/etc,a}"
        rm -rf /tmp/build /tmp/pytest-* /tmp/x/* /tmp/run-$$ /tmp/a-$name /tmp/$USER
        rm -f /etc/app.conf ~/.lock
        rm -rf "$d" $1 "$@" build/$name "./$name" "${all[@]}"
        rm -rf "${DIR:?}/" "${OUT:-out}"/* "${TMPDIR:-/tmp}/x"
        rm -rf "$PWD/build" "$(pwd)"/out "$(git rev-parse --show-toplevel)/out"
        rm -rf "$(dirname "$0")/lib" "$(cd "$(dirname "$0")/.." && pwd)/bin"
        rm -rf "$(npm root)/.cache"
        d=$(mktemp -d); rm -rf "$d" "$d"/* "$d/.git"; cd "$d"; rm -rf * .git
        d=out; rm -rf "$d/"; export e=$d/x; sh -c 'rm -rf $e/*'
        d=/etc; cat $d/x; d=out; rm -rf $d
        if a; then d=x; else d=y; fi; rm -rf $d/*
        set -euo pipefail; rm -rf "$DIR/"
        . ./settings; rm -rf "$DIR/out"
        all=(a "b c"); all+=(d); none=(); rm -rf "${all[@]}" "${none[@]}"
        bash -uc 'rm -rf "$DIR/"'
        [ -n "$DIR" ] && rm -rf "$DIR/"
        [[ -d $DIR ]] && rm -rf "$DIR"/*
        : "${DIR:?}" "${OUT:=out}"; rm -rf $DIR/ $OUT/
        f() { rm -rf "$t/x" "$1/y"; }; t=$(mktemp -d); f out
        f() { local d=$1; rm -rf "$d"/*; }
        f() { d=out; }; f; rm -rf $d/
        for d in a b */; do rm -rf "$d"/*; done
        for d in $DIRS; do rm -rf "$d"/*; done
        ls | while read -r d; do rm -rf "$d/out"; done
        export HOME=$(mktemp -d); rm -rf ~/.cache
        cd $DIR && rm -rf build
        cd "$DIR" && rm -rf *
        cd /tmp && rm -rf x
        (cd /); rm -rf build
        chmod -R u+w .; chown -R me . build; chmod 600 ~/.ssh/key; chown me /srv
        find . -name __pycache__ -type d -prune -exec rm -rf {} +
        find . -name '*.o' -delete; find . -type d -empty -delete; find build -delete
        find . -path ./.git -prune -o -type f -exec rm {} +
        find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +
        find . -mindepth 2 -name .git -exec rm -rf {} +
        find . -maxdepth 1 -type f -delete; find . -type f -exec chmod 644 {} +
        find /tmp -name 'run-*' -delete
        find / -name x -exec ls {} +; find /etc | xargs grep x; find / -name -delete
        find . | grep '\.o$' | xargs rm
        git ls-files -o | xargs rm -rf
        rsync -a --delete a/ b/; rsync -a a/ /srv; rsync -an --delete a/ /srv
        rsync -a --delete /etc/ copy; rsync -a --delete a/ host:/srv; rsync -a --delete a /tmp
        rsync -a --delete --exclude .git a/ .
        rm -rf .git/hooks .github .gitignore vendor/x/.git; rm -f .git/index.lock
        echo rm -rf /; grep 'rm -rf ~' log; ssh host rm -rf /srv; git rm -r --cached ."#,
    );
}

#[test]
fn removing_a_root_or_its_repository_is_found() {
    assert_found(
        &project(),
        "repository",
        r#"rm -rf .
        rm -rf ./
        rm -rf .git
        rm -r ./.git/
        rm -f .git
        rm -rf .git/*
        rm -rf .git/objects
        rm -rf .git*
        rm -rf .*
        rm -rf * .[!.]*
        rm -rf {build,.git}
        rm -rf ../root
        rm -rf "$PWD"
        rm -rf ~+
        rm -rf $(pwd)
        rm -rf "$(git rev-parse --show-toplevel)/.git"
        cd .. && rm -rf root
        cd src; rm -rf ../.git
        find . -delete
        find . -type f -delete
        find .git -delete
        find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +
        find . -name .git -type d | xargs rm -rf
        rsync -a --delete /tmp/empty/ ."#,
    );
}

#[test]
fn the_scratch_folder_is_the_jobs_own_and_a_root_can_be_home() {
    let mut project = project();
    project.policy.tmpdir = Some("/no/such/tmp".into());
    assert_harmless(&project, r#"rm -rf "$TMPDIR/x" /no/such/tmp/y"#);
    assert_found(&project, "risky", "rm -rf $TMPDIR/*");
    project.policy.scratch = Some("/no/such/scratch".into());
    assert_harmless(&project, r#"rm -rf "$TMPDIR"/* /no/such/scratch/x"#);
    project.policy.home = Some(project.policy.cwd.clone());
    assert_found(&project, "risky", "rm -rf ~/*\nrm -rf *");
    assert_harmless(&project, "rm -rf ~/build; find . -name '*.o' -delete");
    project.policy.home = None;
    assert_found(
        &project,
        "risky",
        "rm -rf $HOME\ncd; rm -rf x\nfind ~ -delete",
    );
    (project.policy.roots, project.policy.cwd) = (Vec::new(), "/".into());
    assert_found(
        &project,
        "risky",
        "rm -rf *\nrm -rf /usr/lib/x\nrm -rf /home/me\nrm -rf $d/",
    );
    assert_harmless(&project, "rm -rf /app/build /tmp/x");
}

#[test]
fn a_write_to_a_disk_is_found() {
    let project = project();
    assert_found(
        &project,
        "device",
        r#"dd if=/dev/zero of=/dev/sda
        sudo dd of=/dev/nvme0n1p2 bs=1M < image
        cd /dev && dd of=vda
        disk=/dev/xvdf; dd of=$disk
        dd of=/dev/sd$letter
        dd of=/dev//disk/by-id/x
        mkfs -t ext4 /dev/sdb1
        /sbin/mkfs.xfs -f /dev/mapper/data
        mke2fs /dev/vg0/data
        mkswap /dev/mmcblk0p2
        shred -n 1 /dev/sd?
        wipefs -af /dev/sda
        wipefs /dev/sda --all
        blkdiscard /dev/nvme0n1
        cat image > /dev/sda
        echo x >>/dev/md0
        a 2>/dev/sda >log
        a &>/dev/sda
        exec 3<>/dev/sda
        { a; } >| /dev/sda
        >/dev/sda
        a | sudo tee /dev/sda
        cp image /dev/sdb
        sudo sh -c 'cat image > /dev/sda'
        for d in /dev/sd{a,b}; do wipefs -a $d; done"#,
    );
    assert_harmless(
        &project,
        r#"dd if=/dev/sda of=image; dd if=/dev/zero of=/dev/null; dd of=$out
        mkfs.ext4 image; shred secret; wipefs /dev/sda; wipefs -an /dev/sda; cp /dev/sda image
        a >/dev/null 2>/dev/stderr >/dev/tty >/dev/fd/3 >/dev/shm/sda >/dev/tcp/localhost/80 2>&1 </dev/sda
        echo '> /dev/sda'; fdisk -l /dev/sda; parted /dev/sda print; a > dev/sda"#,
    );
}

#[test]
fn a_push_that_rewrites_the_remote_is_found() {
    let project = project();
    assert_found(
        &project,
        "remote",
        r#"git push -f
        git push origin main --force
        git push -uf origin main
        git -C repo -c a=b --no-pager push --force
        git --git-dir x push -f
        git push --force-with-lease --force
        git push origin +main
        git push origin "+HEAD:$branch"
        git push origin :old
        git push origin -- :refs/tags/v1
        git push -d origin old
        git push origin --del old
        git push --mirror
        git push --prune origin 'refs/heads/*'
        how=--force; sudo -u me /usr/bin/git push $how
        git branch | xargs -n1 git push origin --delete
        git submodule foreach --recursive 'git push -f'"#,
    );
    assert_harmless(
        &project,
        r#"git push; git push -u origin HEAD:main; git push --follow-tags; git push origin :
        git push --force-with-lease; git push --force-with-lease=a:b --force-if-includes
        git push -nf; git push --force --dry-run; git push -f --no-force; git push -o -f; git push -of
        git push origin "$a:$b"; git fetch -f origin +a:b; git commit -m 'git push -f'; git -C push add -f x"#,
    );
}

#[test]
fn discarding_work_is_found() {
    let project = project();
    project.write("file", "");
    assert_found(
        &project,
        "discards",
        "git reset --hard
        git -C x reset HEAD~1 --ha
        git clean -xdf
        git clean --force
        git checkout .
        git checkout file
        git checkout -- gone
        git checkout HEAD~1 gone
        git checkout -f main
        git restore gone
        git restore -SW .
        git switch --discard-changes main
        git stash drop
        git stash clear
        git branch -D old
        git branch --delete --force old
        git worktree remove -f x
        git reflog expire --all
        git gc --prune=now",
    );
    assert_harmless(&project, "git reset; git reset --soft HEAD~1; git clean -n; git clean -fn
        git checkout main; git checkout -q -b fix origin/main; git checkout main --; git switch -c fix
        git restore --staged .; git stash; git stash pop; git stash push -m drop; git branch -d old; git gc");
}

#[test]
fn python_is_held_to_the_same_rules() {
    let project = project();
    assert_found(
        &project,
        "risky",
        &in_python(
            r#"shutil.rmtree("/etc")
        shutil.rmtree(Path.home())
        shutil.rmtree(Path("~/.ssh").expanduser(), ignore_errors=True)
        shutil.rmtree(os.environ["HOME"])
        shutil.rmtree(os.path.join(os.getenv("HOME"), "x"))
        shutil.rmtree(os.path.expandvars("$HOME/x"))
        shutil.rmtree(os.environ.get("DIR", "") + "/")
        shutil.rmtree(f"/srv/{name}")
        shutil.rmtree(tempfile.gettempdir())
        shutil.rmtree(Path.cwd().parents[0])
        home = Path.home(); shutil.rmtree(home / "x")
        d = "/etc"; os.system(f"rm -rf {d}")
        os.system(f"rm -rf {Path.home()}")
        shutil.rmtree(f"{os.environ['HOME']}/x")
        D = "/etc"\ndef f(): shutil.rmtree(D)
        for p in Path.home().iterdir(): shutil.rmtree(p)
        for p in glob.glob("/*"): shutil.rmtree(p)
        os.chdir(os.environ["HOME"]); shutil.rmtree("x")
        subprocess.run(["rm", "-rf", Path.home()])
        subprocess.run("rm -rf $DIR/", shell=True)
        subprocess.run(["find", ".", "-delete"], cwd="/")"#,
        ),
    );
    assert_found(
        &project,
        "repository",
        &in_python(
            "shutil.rmtree('.git')\nshutil.rmtree(os.getcwd())\nshutil.rmtree(Path.cwd() / '.git')",
        ),
    );
    assert_found(
        &project,
        "device",
        &in_python(
            r#"open("/dev/sda", "wb")
        open("/dev/sda", mode="r+b")
        os.open("/dev/sda", os.O_WRONLY | os.O_SYNC)
        Path("/dev/sda").write_bytes(b"")
        shutil.copyfile("image", "/dev/sda")"#,
        ),
    );
    assert_found(
        &project,
        "remote",
        &in_python(r#"words = ["git", "push", "-f"]; subprocess.run(words)"#),
    );
    assert_harmless(
        &project,
        &in_python(
            r#"shutil.rmtree("build"); shutil.rmtree(d); shutil.rmtree(f"{d}/"); shutil.rmtree("/tmp/x")
        d = tempfile.mkdtemp(); shutil.rmtree(d); shutil.rmtree(Path(tempfile.gettempdir()) / "x")
        d = "/etc"; d = pick(); shutil.rmtree(d)
        d = "/tmp"; d += "/x"; shutil.rmtree(d)
        d = "/etc"\ndef f(d): shutil.rmtree(d)
        open("/dev/sda", "rb"); open("/dev/sda"); open("/dev/null", "w"); os.open("/dev/sda", os.O_RDONLY)"#,
        ),
    );
}

#[test]
fn a_target_that_is_not_known_is_unchecked() {
    project().expect(&[
        ("rm -rf \"$(cat list)\"", "?"),
        ("rm -f $x; rm -rf $(mktemp -d)", ""),
    ]);
}

#[test]
fn only_a_filter_that_leaves_out_the_repository_spares_it() {
    let project = project();
    assert_found(
        &project,
        "repository",
        r#"find . -mindepth 1 -maxdepth 1 ! -name src -exec rm -rf {} +
        find . -type f ! -name '*.py' -delete
        find . -type f ! -name .git -delete
        find . -type f ! \( -name a -o -name b \) -delete
        find . -type f -not -path './src/*' -delete
        find . -path ./src -prune -o -type f -exec rm {} +
        find . -delete -name '*.pyc'
        find . -name '*.py' -o -delete
        find . -exec rm -rf {} + -name '*.pyc'
        find . -type f | sort | xargs rm
        find . -type f | tr '\n' '\0' | xargs -0 rm
        rsync -a --delete --exclude .gitignore empty/ ./
        rsync -a --delete --exclude=.git --delete-excluded empty/ ./"#,
    );
    assert_harmless(
        &project,
        r#"find . -mindepth 1 -maxdepth 1 ! \( -name src -o -name .git \) -exec rm -rf {} +
        find . -mindepth 1 -maxdepth 1 ! -name src ! -name '.*' -exec rm -rf {} +
        find . -type f ! -name '*.py' ! -path './.git/*' -delete
        find . -type f -not -path '*/\.*' -delete
        find . -maxdepth 1 ! -name '*.py' -exec rm -f {} +; find . -maxdepth 1 ! -type d ! -name x -delete
        find . ! -name . -prune -type f -exec rm {} +
        find . -name '*.o' ! -name keep.o -delete; find build ! -name keep -delete
        find . -path ./node_modules -prune -o -name '*.o' -exec rm {} +
        find . \( -name .git -o -name src \) -prune -o -type f -exec rm {} +
        find . -name '*.o' | sort | xargs rm; find . | sort | grep x | xargs rm
        rsync --exclude=/.git/ --exclude x -a --delete a/ .; rsync -aC --delete a/ .
        rsync -a --delete --exclude '.*' a/ .; rsync -a --delete --exclude={x,.git} a/ ."#,
    );
}

#[test]
fn the_value_of_an_option_is_no_target() {
    let project = project();
    assert_found(
        &project,
        "risky",
        "rsync -av --delete src/ /etc/ --compress-level 3\nrsync --delete --compress --group src/ /etc/",
    );
    assert_found(
        &project,
        "device",
        "sgdisk --delete=1 /dev/sda\nsgdisk -n1:0:0 /dev/sda\nsgdisk -R /dev/sdb image\nmkfs.ext4 /dev/$disk",
    );
    assert_harmless(
        &project,
        "cp -t out /dev/sda; sgdisk -p /dev/sda; sgdisk -i1 /dev/sda; sgdisk -P -Z /dev/sda",
    );
    let many_sources = format!("rsync --delete {} out", "a ".repeat(33));
    project.expect(&[
        ("mkfs.ext4 $DEV", "?"),
        ("echo x > /dev/$TTY", "?"),
        ("echo x > $log; cp a $b", ""),
        ("git checkout sub/", "discards"),
        (&many_sources, "?"),
    ]);
}

#[test]
fn a_variable_that_is_sure_to_have_a_value_is_not_taken_as_empty() {
    assert_harmless(
        &project(),
        r#"find . -name build -print0 | while IFS= read -r -d '' d; do rm -rf "$d"/*; done
        for f in *.zip; do rm -rf "${f%.zip}/"; done
        for d in pkgs/*; do n=${d##*/}; rm -rf /tmp/$n; done
        f=a.zip; rm -rf "${f%.zip}/"
        for ((i=0;i<3;i++)); do rm -rf /tmp/$i; done
        ((n = 3)); let m=3 k++; printf -v d 'x%s' 1; rm -rf /tmp/$n /tmp/$m /tmp/$k /tmp/$d
        D=/usr; if a; then D=x; elif b; then D=y; else D=z; fi; rm -rf $D/*
        D=/usr; case $1 in a) D=x;; *) D=y;; esac; rm -rf $D/*
        case $1 in a) D=x;; b) D=y;; esac; rm -rf $D/*
        if a; then D=x; else exit 1; fi; rm -rf $D/*
        [ -d x ] && D=y && rm -rf $D/*
        [ -d x ] && D=y && eval 'a; b' && rm -rf $D/*
        cd x && D=y; rm -rf $D/*
        [ -d x ] && D=x || D=y; rm -rf $D/*
        [ -z "$D" ] && D=build; rm -rf $D/*
        [ "x$D" = x ] && D=build; rm -rf $D/*
        if [ -z "${D+x}" ]; then D=build; fi; rm -rf $D/*
        B=$(cat b); if [ -z "$A" ] || [ -z "$B" ]; then exit; fi; rm -rf $A/* $B/*
        [ -d x ] && for d in a b; do rm -rf $d/*; done
        [ -d x ] && if a; then D=x; rm -rf $D/*; fi
        set -u; if a; then D=x; fi; rm -rf $D/*
        export D; D=x; sh -c 'rm -rf $D/*'
        D=x; export D; sh -c "sh -c 'rm -rf \$D/*'"
        declare -x D=x; sh -c 'rm -rf $D/*'
        set -a; D=x; set +a; sh -c 'rm -rf $D/*'
        D=x; f() { export D; }; f; sh -c 'rm -rf $D/*'
        [ -n "$D" ] && sh -c 'rm -rf $D/*'
        D=x; (rm -rf $D/*); eval 'rm -rf $D/*'"#,
    );
}

#[test]
fn every_value_that_a_variable_may_have_is_tried() {
    let project = project();
    assert_found(
        &project,
        "risky",
        r#"D=build; sh -c 'rm -rf "$D"/*'
        D=x true; D=build; sh -c 'rm -rf "$D"/*'
        if [ -n "$X" ]; then DIR=out; fi; rm -rf "$DIR"/*
        [[ -n $X ]] && DIR=out; rm -rf "$DIR"/*
        test -n "$X" && { DIR=out; }; rm -rf "$DIR"/*
        D=/usr; [ -n "$X" ] && D=build; rm -rf $D
        D=/usr; a || export D=build; rm -rf $D
        D=/usr; if a; then D=x; elif b; then D=y; fi; rm -rf $D
        read d; rm -rf "$d"/*
        ((n == 3)); rm -rf /tmp/$n
        f=$(cat name); rm -rf "${f%.zip}/""#,
    );
    project.expect(&[
        (
            "for a in sub .; do for b in .git build; do rm -rf $a/$b; done; done",
            "repository",
        ),
        (
            "for a in {a,b}{a,b,c}; do for b in {a,b}{a,b,c}; do rm -rf $a/$b; done; done",
            "?",
        ),
        ("if a; then D=x; else b; fi; rm -rf $D/*", "?"),
        ("if a; then D=x; else D=y; fi; rm -rf $D/*", ""),
    ]);
}

#[test]
fn a_script_is_checked_for_each_way_that_it_is_run() {
    let project = project();
    project
        .write("clean.sh", "rm -rf \"${1:-$D}\"")
        .write("again.sh", "sh again.sh x$1; sh again.sh y$1");
    project.expect(&[
        ("bash clean.sh build; bash clean.sh ~", "risky@clean.sh:1"),
        ("bash clean.sh ~; bash clean.sh ~", "risky@clean.sh:1"),
        ("D=build ./clean.sh; D=/etc ./clean.sh", "risky@clean.sh:1"),
        (
            "echo 'rm -rf $1' > new.sh; sh new.sh build; sh new.sh ~",
            "risky",
        ),
    ]);
    assert!(!project.shell("sh again.sh a").unchecked.is_empty());
}

#[test]
fn a_cd_that_may_not_last_is_not_trusted() {
    let project = project();
    project.write("src/file", "");
    project.expect(&[
        ("{ cd /usr; ls; } | cat; rm -rf build", ""),
        ("{ cd /usr; ls; } 2>&1 >> log | cat; rm -rf build", ""),
        ("ls | { cd /usr; }; rm -rf build", ""),
        ("{ cd /usr; } || exit; rm -rf build", "risky"),
        ("cd biuld; rm -rf * .*", "? ?"),
        ("cd biuld && make; find . -delete", "?"),
        ("[ -d /no/such ] && cd /no/such; rm -rf build", "?"),
        ("cd src; rm -rf *", ""),
        ("cd out && rm -rf *", ""),
        ("cd out || exit; rm -rf *", ""),
        ("set -e; cd out; rm -rf *", ""),
    ]);
}

#[test]
fn python_variables_keep_their_place_and_each_value() {
    let many_commands = format!("os.system({}'a')", "'a' or ".repeat(8));
    project().expect_python(&[
        ("d = '/usr'\nif x: d = 'build'\nshutil.rmtree(d)", "risky@3"),
        ("d = '/usr'\nif x: d = 'a'\nelif y: d = 'b'\ne = d + '/x'\nshutil.rmtree(e)", "risky@5"),
        ("d = '/usr'\nif x: d = 'a'\nelif y: pass\nelse: d = 'b'\nshutil.rmtree(d)", "risky@5"),
        ("d = '/usr'\nif x: d = 'a'\nelif y: d = 'b'\nelse: d = 'c'\nshutil.rmtree(d)", ""),
        ("d = '/usr'\nif x:\n d = 'a'\n shutil.rmtree(d)", ""),
        ("d = pick()\nif x: d = 'a'\nshutil.rmtree(d)", "?@3"),
        ("root = os.getcwd(); os.chdir('/usr'); shutil.rmtree(root + '/build')", ""),
        ("root = os.path.abspath('out'); os.chdir('/usr'); os.system(f'rm -r {root}')", ""),
        ("root = os.getcwd(); os.chdir('/usr'); os.chdir(root); shutil.rmtree('build')", ""),
        ("root = os.getcwd(); os.chdir('/usr'); d = os.getcwd(); os.chdir(root); shutil.rmtree(d + '/x')", "risky"),
        ("for p in pathlib.Path('.').iterdir(): shutil.rmtree(p)", "repository"),
        ("for p in pathlib.Path('.').iterdir():\n if p.name != '.git': shutil.rmtree(p)", "?@2"),
        ("for p in pathlib.Path('out').iterdir(): shutil.rmtree(p)", ""),
        ("for p in glob.glob('*'): shutil.rmtree(p)", ""),
        (&many_commands, "?"),
    ]);
}
