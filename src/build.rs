//! The build script. Most of the memory that Stratum uses is its own binary, so this packs its relocations.
//! On Windows it also sizes the main thread's stack.

use std::env::var;
use std::process::Command;

/// An older loader would crash on packed relocations.
const LEAST_GLIBC: [u32; 2] = [2, 36];
/// What Linux and macOS give the main thread, where the runtime runs. Windows gives 1 MiB.
const STACK_BYTES: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    let text = |name| var(name).unwrap_or_default();
    if text("CARGO_CFG_TARGET_OS") == "windows" {
        let is_msvc = text("CARGO_CFG_TARGET_ENV") == "msvc";
        let option = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={option}{STACK_BYTES}");
    }
    // Another linker may not take the option.
    let has_own_linker = !text("RUSTC_LINKER").is_empty()
        || ["link", "fuse-ld"].iter().any(|flag| text("CARGO_ENCODED_RUSTFLAGS").contains(flag));
    let is_usual = text("TARGET") == "x86_64-unknown-linux-gnu" && text("HOST") == text("TARGET");
    if has_own_linker || !is_usual || text("PROFILE") != "release" {
        return;
    }
    if glibc().is_some_and(|version| version[..] >= LEAST_GLIBC[..]) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<Vec<u32>> {
    let answer =
        String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout)
            .ok()?;
    answer.trim().strip_prefix("glibc ")?.split('.').map(|part| part.parse().ok()).collect()
}
