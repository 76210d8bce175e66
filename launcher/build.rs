//! Links the launcher without a C runtime, so that it is static however it is built.

fn main() {
    for argument in ["-nostdlib", "-static", "-no-pie", "-Wl,-z,norelro"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
