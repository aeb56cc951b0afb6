//! Builds the files of a release: for Linux and for Windows, a wheel and an archive with the same program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use xtask::{repository, run, toolchains};

use crate::install;

const LINUX: &str = "x86_64-unknown-linux-gnu";
const WINDOWS: &str = "x86_64-pc-windows-gnu";

/// Each shell, and where it looks for completions below a prefix.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/fatbundle"),
    ("fish", "share/fish/vendor_completions.d/fatbundle.fish"),
    ("zsh", "share/zsh/site-functions/_fatbundle"),
];

/// `folder` appears only when all of it is built.
pub fn build(folder: &Path) -> Result<()> {
    if folder.exists() {
        bail!(
            "{} exists; remove it, or name another folder",
            folder.display()
        );
    }
    install::for_release()?;
    let folder = std::path::absolute(folder)?;
    let (parent, stage) = (folder.parent().unwrap_or(&folder), tempfile::tempdir()?);
    fs::create_dir_all(parent)?;
    let files = tempfile::tempdir_in(parent)?;
    let output = files.path().join("files");
    let linux = linux(stage.path(), &output)?;
    windows(stage.path(), &output, &linux)?;
    run(Command::new("sh")
        .args(["-c", "sha256sum -- * > SHA256SUMS"])
        .current_dir(&output))?;
    fs::rename(output, &folder)?;
    run(Command::new("ls").arg("-l").arg(folder))
}

/// With the C library linked in, the program runs on any distribution, however old its own is.
fn linux(stage: &Path, output: &Path) -> Result<PathBuf> {
    let mut maturin = maturin(LINUX, output);
    maturin.env(
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS",
        "-Ctarget-feature=+crt-static",
    );
    run(maturin.args(["--compatibility", "manylinux2014", "--auditwheel", "check"]))?;
    let name = name_for("linux");
    let (prefix, program) = (stage.join(&name), stage.join(&name).join("bin/fatbundle"));
    copy(&built(LINUX, "fatbundle"), &program)?;
    run(Command::new(&program)
        .arg("man")
        .arg(prefix.join("share/man/man1")))?;
    for (shell, path) in COMPLETIONS {
        completions(&program, shell, &prefix.join(path))?;
    }
    copy(
        &repository().join("cmake/Fatbundle.cmake"),
        &prefix.join("share/fatbundle/Fatbundle.cmake"),
    )?;
    documents(&prefix.join("share/doc/fatbundle"))?;
    let mut tar = Command::new("tar");
    tar.args([
        "--sort=name",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "-czf",
    ]);
    run(tar
        .arg(output.join(format!("{name}.tar.gz")))
        .arg(name)
        .current_dir(stage))
    .map(|()| program)
}

/// The standard library is built from its source, so that the one Rust toolchain is enough.
fn windows(stage: &Path, output: &Path, linux: &Path) -> Result<()> {
    let mut maturin = maturin(WINDOWS, output);
    maturin.env(
        "__CARGO_TESTS_ONLY_SRC_ROOT",
        toolchains().join("rust-src/lib/rustlib/src/rust/library"),
    );
    run(maturin
        .env("RUSTC_BOOTSTRAP", "1")
        .args(["-Z", "build-std=std,panic_abort"]))?;
    let name = name_for("windows");
    let prefix = stage.join(&name);
    copy(
        &built(WINDOWS, "fatbundle.exe"),
        &prefix.join("fatbundle.exe"),
    )?;
    completions(linux, "powershell", &prefix.join("completions.ps1"))?;
    copy(
        &repository().join("cmake/Fatbundle.cmake"),
        &prefix.join("Fatbundle.cmake"),
    )?;
    documents(&prefix)?;
    run(Command::new("zip")
        .arg("-qr")
        .arg(output.join(format!("{name}.zip")))
        .arg(name)
        .current_dir(stage))
}

fn name_for(system: &str) -> String {
    format!("fatbundle-{}-x86_64-{system}", env!("CARGO_PKG_VERSION"))
}

/// One for each target, as `RUSTC_BOOTSTRAP` makes Cargo rebuild what the targets would share.
fn build_folder(target: &str) -> PathBuf {
    let base = std::env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    repository().join(base).join("releasing").join(target)
}

fn built(target: &str, file: &str) -> PathBuf {
    build_folder(target).join(target).join("release").join(file)
}

fn maturin(target: &str, output: &Path) -> Command {
    let mut maturin = Command::new(toolchains().join("wheel-tools/bin/maturin"));
    maturin
        .current_dir(repository())
        .args(["build", "--release", "--target", target]);
    // Cargo would take these in place of the flags for the target.
    maturin
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS");
    maturin
        .arg("--target-dir")
        .arg(build_folder(target))
        .arg("--out")
        .arg(output);
    maturin
}

fn completions(program: &Path, shell: &str, path: &Path) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    run(Command::new(program)
        .args(["completions", shell])
        .stdout(fs::File::create(path)?))
}

fn documents(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut cp = Command::new("cp");
    run(cp
        .args(["-r", "README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"])
        .arg(folder)
        .current_dir(repository()))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::copy(from, to).map(drop)?)
}
