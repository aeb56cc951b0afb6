//! Rules on the shape of the source that the compiler does not check.
//!
//! Code under `#[cfg(test)]` is exempt.

mod imports;
mod source;

use self::source::Crate;

const LIBRARIES: [&str; 3] = [
    "format-spec/src/lib.rs",
    "unbundler/src/lib.rs",
    "bundler/src/lib.rs",
];
const COMMAND: &str = "src/main.rs";

/// Each spelling of a programming model, and the module of its runtime.
const MODELS: [(&str, &str); 7] = [
    ("sycl", "sycl"),
    ("openmp", "openmp"),
    ("cuda", "cuda"),
    ("hip", "hip"),
    ("hipv4", "hip"),
    ("mic", "mic"),
    ("gfx", "gfx"),
];

/// In a target id, the model is followed by one of these. A brace starts a format's argument.
const ARCHITECTURES: [&str; 5] = ["{", "spir", "amdgcn", "nvptx", "x86"];

fn every_crate() -> impl Iterator<Item = Crate> {
    LIBRARIES
        .into_iter()
        .chain([COMMAND])
        .map(Crate::of_repository)
}

/// Returns the file and the line of each static.
fn statics(source: &Crate) -> Vec<String> {
    let mut places = Vec::new();
    for module in &source.modules {
        for line in &module.statics {
            places.push(format!("{}:{line}", module.file));
        }
    }
    places
}

/// Returns each literal that spells a programming model outside that model's module.
fn stray_model_names(source: &Crate) -> Vec<String> {
    let mut strays = Vec::new();
    for module in &source.modules {
        for literal in &module.literals {
            if let Some(runtime) = runtime_named_by(&literal.text)
                && !may_name(&module.file, runtime)
            {
                strays.push(format!(
                    "{}:{}: {:?}",
                    module.file, literal.line, literal.text
                ));
            }
        }
    }
    strays
}

/// Returns the runtime's module, if `text` is a model's name or the start of a target id.
fn runtime_named_by(text: &str) -> Option<&'static str> {
    let (word, rest) = text.split_once('-').unwrap_or((text, ""));
    // `cuda-fatbin` is the name of a container, and no target id.
    if !rest.is_empty() && !ARCHITECTURES.iter().any(|arch| rest.starts_with(arch)) {
        return None;
    }
    let (_, runtime) = MODELS.iter().find(|(name, _)| *name == word)?;
    Some(runtime)
}

fn may_name(file: &str, runtime: &str) -> bool {
    // These read what people and other tools call GPUs, drivers and builds.
    let reads_names = [
        "unbundler/src/gpus/names/",
        "unbundler/src/gpus/local.rs",
        "unbundler/src/doctor/distribution.rs",
    ];
    file.starts_with("format-spec/src/gpu/")
        || reads_names.iter().any(|start| file.starts_with(start))
        || file == format!("unbundler/src/runtime/{runtime}.rs")
        || file.starts_with(&format!("unbundler/src/runtime/{runtime}/"))
}

#[test]
fn no_files_import_each_other() {
    let mut report = String::new();
    for source in every_crate() {
        for circle in imports::circles(&source) {
            report += &format!("\n{}\n", circle.join("\n"));
        }
    }
    assert!(
        report.is_empty(),
        "these files import each other in circles:\n{report}"
    );
}

#[test]
fn the_libraries_have_no_statics() {
    let mut found = Vec::new();
    for root in LIBRARIES {
        found.extend(statics(&Crate::of_repository(root)));
    }
    assert!(
        found.is_empty(),
        "state belongs in what the caller passes:\n{}\n",
        found.join("\n")
    );
}

#[test]
fn a_models_name_is_spelled_only_in_its_own_module() {
    let mut found = Vec::new();
    for source in every_crate() {
        found.extend(stray_model_names(&source));
    }
    assert!(
        found.is_empty(),
        "these spell a programming model outside its module:\n{}\n",
        found.join("\n")
    );
}

/// Returns the circles of a crate in which `a` imports `b`, `b` imports `c`, and `c` has this text.
fn circles_with(text: &str) -> Vec<Vec<String>> {
    let root = "mod a; mod b; pub use a::A as Renamed; pub use a::*;";
    let a = "use crate::b::B; pub struct A(B); pub fn make() {}";
    let b = "mod c; pub struct B(c::C);";
    imports::circles(&Crate::of_files(&[
        ("s/lib.rs", root),
        ("s/a.rs", a),
        ("s/b/mod.rs", b),
        ("s/b/c.rs", text),
    ]))
}

#[test]
fn a_circle_is_found_by_every_kind_of_path_and_only_then() {
    assert_eq!(
        circles_with("use crate::Renamed; pub struct C;"),
        [[
            "s/a.rs -> s/b/mod.rs (B, crate::b::B)",
            "s/b/c.rs -> s/a.rs (crate::Renamed)",
            "s/b/mod.rs -> s/b/c.rs (c::C)"
        ]]
    );
    for (text, circles) in [
        ("pub struct C(super::B);", 1),
        ("pub struct C(super::super::a::A);", 1),
        ("pub struct C(crate::A);", 1),
        ("pub struct C; use crate::a; fn f() { a::make() }", 1),
        (
            "pub struct C; use crate::a::{self as other}; fn f() { other::A::default() }",
            1,
        ),
        ("pub struct C; fn f() { vec![crate::a::make()]; }", 1),
        ("pub struct C; fn f() { use crate::a::make; }", 1),
        ("pub struct C(A); use crate::a::*;", 1),
        ("pub struct C(A); pub use crate::a::A;", 1),
        ("pub struct C; mod inner { use super::super::B; }", 1),
        ("pub struct C; pub use crate::a::A;", 0),
        ("pub struct C(std::a::A);", 0),
        (
            "pub struct C; #[cfg(test)] mod tests { use crate::a::A; }",
            0,
        ),
        ("/// [`crate::A`]\npub struct C;", 0),
    ] {
        assert_eq!(circles_with(text).len(), circles, "{text}");
    }
}

#[test]
fn statics_are_found_wherever_they_stand() {
    let text = "static A: u8 = 0;\nfn f() { static B: u8 = 0; }\nthread_local!(static C: u8 = 0);\n\
                const D: &'static str = \"\"; #[cfg(test)] static E: u8 = 0;";
    assert_eq!(
        statics(&Crate::of_files(&[("s/lib.rs", text)])),
        ["s/lib.rs:1", "s/lib.rs:2", "s/lib.rs:3"]
    );
}

#[test]
fn a_models_name_is_found_in_every_kind_of_literal() {
    for (file, text, count) in [
        (
            "src/main.rs",
            r#"fn f() { ("sycl", b"hipv4", format!("openmp-{x}"), matches!(x, "mic")); }"#,
            4,
        ),
        (
            "src/main.rs",
            r#"enum E { #[serde(rename = "cuda")] A }"#,
            1,
        ),
        (
            "src/main.rs",
            "///sycl\nfn f() { (\"gfx90a\", \"-fsycl\", \"microsoft\"); }",
            0,
        ),
        ("format-spec/src/gpu/mod.rs", r#"fn f() { "sycl"; }"#, 0),
        (
            "unbundler/src/runtime/hip.rs",
            r#"fn f() { ("hip", "hipv4-", "cuda"); }"#,
            1,
        ),
        (
            "unbundler/src/finding/codes.rs",
            r#"fn f() { ("mic-image-missing", "mic"); }"#,
            1,
        ),
    ] {
        assert_eq!(
            stray_model_names(&Crate::of_files(&[(file, text)])).len(),
            count,
            "{text}"
        );
    }
}
