//! Package managers against indexes that the test serves, and a server that lasts from call to call.

use super::{Account, everywhere, passed};
use curfew_tests::{Running, needs_programs, needs_slow};

/// Serves `~/index` until it is dropped, and returns its URL.
fn serve(account: &Account) -> (Running, String) {
    let mut command = account.command(
        "supervisor --profile agent -- /usr/bin/python3 -m http.server -b 127.0.0.1 -d ../index 0",
    );
    let mut server = Running::start(&mut command);
    let port = server.line().split(' ').nth(5).unwrap().to_owned();
    (server, format!("http://127.0.0.1:{port}"))
}

#[test]
fn python_installs_from_its_configured_index() {
    if !needs_slow() || !needs_programs(&["uv"]) {
        return;
    }
    let uv = curfew_tests::find_program("uv").unwrap();
    everywhere(|account| {
        // The tools' own folder may be closed to the account.
        std::fs::copy(&uv, account.path("uv")).unwrap();
        account.bare(
            r#"mkdir -p ~/index/demo ~/w/demo-1.dist-info; cd ~/w; echo 'def main(): print("demo")' >demo.py
            cd demo-1.dist-info; printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1\n' >METADATA; touch RECORD
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >WHEEL
            printf '[console_scripts]\ndemo = demo:main\n' >entry_points.txt
            cd ..; /usr/bin/python3 -m zipfile -c ~/index/demo/demo-1-py3-none-any.whl *"#,
        );
        let (_server, url) = serve(account);
        account.bare(&format!(
            "mkdir -p ~/.config/{{pip,uv}}; cd ~/.config; url={url}
            printf '[global]\ndisable-pip-version-check = 1\nindex-url = %s\n' ${{url/\\/\\//\\/\\/me:SECRET@}} >pip/pip.conf
            echo \"index-url = '$url'\" >uv/uv.toml"
        ));
        account.passes("/usr/bin/python3 -m venv --without-pip .venv; /usr/bin/python3 -m pip --python .venv/bin/python install -q demo");
        let text = ".venv/bin/demo; ~/uv tool run -q --python /usr/bin/python3 demo";
        assert_eq!(account.passes(text), "demo\ndemo\n");
    });
}

#[test]
fn node_installs_from_its_configured_index() {
    if !needs_slow() || !needs_programs(&["npm"]) {
        return;
    }
    everywhere(|account| {
        account.bare(
            r#"mkdir ~/index ~/package; cd; printf '#!/usr/bin/env node\nconsole.log("demo")' >package/demo.js
            echo '{"name": "demo", "version": "1.0.0", "bin": "demo.js"}' >package/package.json; tar czf index/demo.tgz package"#,
        );
        let (_server, url) = serve(account);
        account.bare(&format!(
            r#"echo '{{"name": "demo", "dist-tags": {{"latest": "1.0.0"}}, "versions": {{"1.0.0": {{"name": "demo", "version": "1.0.0",
                "bin": {{"demo": "demo.js"}}, "dist": {{"tarball": "{url}/demo.tgz"}}}}}}}}' >~/index/demo
            printf 'registry={url}\naudit=false\nupdate-notifier=false\n//127.0.0.1/:_authToken=SECRET\n' >~/.npmrc"#
        ));
        let text =
            "npx demo; echo {} >package.json; npm install --silent demo; node_modules/.bin/demo";
        assert_eq!(account.passes(text), "demo\ndemo\n");
    });
}

#[test]
fn go_installs_from_its_configured_index() {
    if !needs_slow() || !needs_programs(&["go"]) {
        return;
    }
    everywhere(|account| {
        account.bare(
            r#"v=~/index/example.test/demo/@v; m=example.test/demo@v1.0.0; mkdir -p $v ~/$m; cd
            echo module example.test/demo | tee $m/go.mod >$v/v1.0.0.mod; echo package demo >$m/demo.go
            echo '{"Version": "v1.0.0"}' >$v/v1.0.0.info; /usr/bin/python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as z: [z.write(name) for name in sys.argv[2:]]' $v/v1.0.0.zip $m/*"#,
        );
        let (_server, url) = serve(account);
        let before = format!("export GOPROXY={url} GOSUMDB=off GOFLAGS=-modcacherw");
        let text =
            "set -e; go mod init m; go get example.test/demo@v1.0.0; go build example.test/demo";
        passed(account.job_after(&before, "", text));
        assert!(account.path("go/pkg/mod/example.test/demo@v1.0.0").exists());
    });
}
