//! Builds the files of a release: for Linux and for Windows, a wheel and an archive with the same
//! program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use xtask::{repository, run, target_folder, toolchains};

use crate::install;

const LINUX: &str = "x86_64-unknown-linux-gnu";
const WINDOWS: &str = "x86_64-pc-windows-gnu";

const CMAKE_MODULE: &str = "cmake/Fatbundle.cmake";

/// Each shell, and where it looks for completions below a prefix.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/fatbundle"),
    ("fish", "share/fish/vendor_completions.d/fatbundle.fish"),
    ("zsh", "share/zsh/site-functions/_fatbundle"),
];

/// Builds the release into `folder`, which appears only when all of it is built.
pub fn build(folder: &Path) -> Result<()> {
    if folder.exists() {
        bail!(
            "{} exists; remove it, or name another folder",
            folder.display()
        );
    }
    install::for_release()?;

    let folder = std::path::absolute(folder)?;
    let parent = folder.parent().unwrap_or(&folder);
    fs::create_dir_all(parent)?;
    let beside = tempfile::tempdir_in(parent)?;
    let output = beside.path().join("files");

    let stage = tempfile::tempdir()?;
    let program = linux(stage.path(), &output)?;
    windows(stage.path(), &output, &program)?;
    run(Command::new("sh")
        .args(["-c", "sha256sum -- * > SHA256SUMS"])
        .current_dir(&output))?;

    fs::rename(output, &folder)?;
    run(Command::new("ls").arg("-l").arg(folder))
}

/// Writes the wheel and the archive for Linux to `output`, and returns the path of the program.
fn linux(stage: &Path, output: &Path) -> Result<PathBuf> {
    // With the C library linked in, the program runs on any distribution, however old its own is.
    // Packed relocations let it start sooner.
    run(maturin(LINUX, output)
        .env(
            "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS",
            "-Ctarget-feature=+crt-static -Clink-arg=-Wl,-z,pack-relative-relocs",
        )
        .args(["--compatibility", "manylinux2014", "--auditwheel", "check"]))?;

    let name = name_for("linux");
    let prefix = stage.join(&name);
    let program = prefix.join("bin/fatbundle");
    copy(&built(LINUX, "fatbundle"), &program)?;
    run(Command::new(&program)
        .arg("man")
        .arg(prefix.join("share/man/man1")))?;
    for (shell, path) in COMPLETIONS {
        write_completions(&program, shell, &prefix.join(path))?;
    }
    copy(
        &repository().join(CMAKE_MODULE),
        &prefix.join("share/fatbundle/Fatbundle.cmake"),
    )?;
    copy_documents(&prefix.join("share/doc/fatbundle"))?;

    run(Command::new("tar")
        .args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner"])
        .arg("-czf")
        .arg(output.join(format!("{name}.tar.gz")))
        .arg(name)
        .current_dir(stage))?;
    Ok(program)
}

/// Writes the wheel and the archive for Windows to `output`.
fn windows(stage: &Path, output: &Path, linux_program: &Path) -> Result<()> {
    // The standard library is built from its source, so that the one Rust toolchain is enough.
    let library_source = toolchains().join("rust-src/lib/rustlib/src/rust/library");
    run(maturin(WINDOWS, output)
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", library_source)
        .env("RUSTC_BOOTSTRAP", "1")
        .args(["-Z", "build-std=std,panic_abort"]))?;

    let name = name_for("windows");
    let prefix = stage.join(&name);
    copy(
        &built(WINDOWS, "fatbundle.exe"),
        &prefix.join("fatbundle.exe"),
    )?;
    write_completions(linux_program, "powershell", &prefix.join("completions.ps1"))?;
    copy(
        &repository().join(CMAKE_MODULE),
        &prefix.join("Fatbundle.cmake"),
    )?;
    copy_documents(&prefix)?;

    run(Command::new("zip")
        .arg("-qr")
        .arg(output.join(format!("{name}.zip")))
        .arg(name)
        .current_dir(stage))
}

fn name_for(system: &str) -> String {
    format!("fatbundle-{}-x86_64-{system}", env!("CARGO_PKG_VERSION"))
}

/// Each target has its own, as `RUSTC_BOOTSTRAP` makes Cargo rebuild what the targets would share.
fn build_folder(target: &str) -> PathBuf {
    target_folder().join("releasing").join(target)
}

fn built(target: &str, file: &str) -> PathBuf {
    build_folder(target).join(target).join("release").join(file)
}

fn maturin(target: &str, output: &Path) -> Command {
    let mut maturin = Command::new(toolchains().join("wheel-tools/bin/maturin"));
    maturin
        .current_dir(repository())
        .args(["build", "--release", "--target", target])
        .arg("--target-dir")
        .arg(build_folder(target))
        .arg("--out")
        .arg(output)
        // Cargo would take these in place of the flags for the target.
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS");
    maturin
}

fn write_completions(program: &Path, shell: &str, path: &Path) -> Result<()> {
    create_parent(path)?;
    run(Command::new(program)
        .args(["completions", shell])
        .stdout(fs::File::create(path)?))
}

fn copy_documents(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    run(Command::new("cp")
        .args([
            "-r",
            "README.md",
            "LICENSE-APACHE",
            "LICENSE-MIT",
            "LICENSE-PCI-IDS",
            "docs",
        ])
        .arg(folder)
        .current_dir(repository()))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    fs::copy(from, to)?;
    Ok(())
}

fn create_parent(path: &Path) -> Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    Ok(())
}
