//! The pair built for musl, as on Alpine.

use crate::release::build;
use curfew_tests::{TestDir, assert_has, needs, needs_programs, needs_release_check, repository};
use serde_json::json;

#[test]
fn a_supervisor_built_for_musl_sees_its_arguments() {
    let rust = std::env::var("CURFEW_RELEASE_RUST");
    if !needs_release_check()
        || !needs_programs(&["musl-gcc"])
        || !needs("CURFEW_RELEASE_RUST, with rust-src", rust.is_ok())
    {
        return;
    }
    // Rust's standard library for musl is built from source, with gcc's unwinder in place of LLVM's.
    // That refers to a function of glibc's, which only a backtrace would call.
    let folder = format!("{}/musl", env!("CARGO_TARGET_TMPDIR"));
    let script = format!(
        r#"mkdir -p '{folder}'; ln -sf "$(gcc -print-file-name=libgcc_eh.a)" '{folder}/libunwind.a'
        export PATH='{}/bin':$PATH RUSTC_BOOTSTRAP=1 CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_LINKER=musl-gcc
        export RUSTFLAGS='-Clink-self-contained=no -Crelocation-model=static -L{folder}'
        cargo rustc -q --locked -Zbuild-std=std,panic_abort --target x86_64-unknown-linux-musl \
            --target-dir '{folder}' -p curfew-supervisor --bin supervisor -- -Clink-arg=-Wl,--defsym=_dl_find_object=abort"#,
        rust.unwrap()
    );
    build(repository(), &script);
    let supervisor = format!("{folder}/x86_64-unknown-linux-musl/debug/supervisor");
    let launcher = curfew_tests::staged("launcher");
    let flags = format!(
        "--json --launcher {} --profile agent --shell sh --confine write",
        launcher.display()
    );
    let result = TestDir::new()
        .run(&format!("{supervisor} {flags} -c 'echo hi; exit 3'"))
        .result();
    assert_has(&result, json!({"exit_code": 3, "stdout": "hi\n"}));
}
