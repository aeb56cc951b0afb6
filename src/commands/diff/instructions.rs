//! The instructions that changed in the kernels that were asked for by name.

use std::collections::HashSet;

use fatbundle_bundler::disassemble::Assembly;
use fatbundle_bundler::disassemble::compare::{self, Hunk, HunkLine, LineChange};
use fatbundle_format::{FilePath, Image, Name, Result};
use fatbundle_unbundler::report::diff::{CodeChange, Comparison, KernelBuild, OldAndNew};
use fatbundle_unbundler::wording::{count, demangle};

use crate::commands::report::document::Document;
use crate::console::{DIM, GREEN, RED};
use crate::process::CONTEXT;

/// The instructions of so many kernels are shown. Each takes two runs of a disassembler.
const MOST_KERNELS: usize = 20;

/// A job summary may have only 1 MiB, so it gets so many lines of each kernel.
const MOST_LINES_IN_MARKDOWN: usize = 300;

/// The instructions that changed in a comparison.
pub struct ChangedInstructions<'a> {
    /// The kernels, each for one target.
    pub kernels: Vec<KernelInstructions<'a>>,
    /// How many further kernels have changed.
    left_out: usize,
}

/// The instructions that changed in one kernel, for one target.
pub struct KernelInstructions<'a> {
    /// The file that holds it.
    pub file: FilePath,
    /// Its name as stored.
    pub name: &'a Name,
    /// The shortest name of what it runs on.
    pub device: &'a str,
    /// The changes, or why they cannot be shown.
    pub hunks: Result<Vec<Hunk>>,
}

/// A kernel that both releases have, and whose images were kept.
struct KernelPair<'a> {
    file: FilePath,
    device: &'a str,
    builds: OldAndNew<(&'a Image, &'a Name)>,
}

impl<'a> ChangedInstructions<'a> {
    /// Disassembles the changed kernels whose images the comparison has kept.
    pub fn of(comparison: &'a Comparison) -> Result<Self> {
        let mut pairs = Vec::new();
        for file in &comparison.files {
            for kernel in file.targets.iter().flat_map(|target| &target.kernels) {
                if let Some(code) = &kernel.code {
                    pairs.extend(KernelPair::of(file.latest_path(), code));
                }
            }
        }
        let left_out = pairs.len().saturating_sub(MOST_KERNELS);
        pairs.truncate(MOST_KERNELS);

        let kernels = CONTEXT.map(&pairs, |pair| KernelInstructions {
            file: pair.file.clone(),
            name: pair.builds.new.1,
            device: pair.device,
            hunks: pair.compare(),
        });
        CONTEXT.check()?;
        Ok(Self { kernels, left_out })
    }

    /// Adds the changes of each kernel, as `diff -u` would show them.
    pub fn add_to(&self, document: &mut Document) {
        let mut failures = HashSet::new();
        for kernel in &self.kernels {
            match &kernel.hunks {
                Ok(hunks) => add_kernel(document, kernel, hunks),
                // A program that is missing is named once, and not for each target.
                Err(error) if failures.insert(error.to_string()) => {
                    let reason = document.words(error);
                    document.line(format_args!("instructions not shown: {reason}"));
                }
                Err(_) => {}
            }
        }
        if self.left_out > 0 {
            document.line(format_args!(
                "the instructions of {} are not shown; narrow --kernel or --target",
                count(self.left_out, "further kernel")
            ));
        }
    }
}

impl<'a> KernelPair<'a> {
    fn of(file: FilePath, code: &'a CodeChange) -> Option<Self> {
        Some(Self {
            file,
            device: &code.device,
            builds: OldAndNew {
                old: image_and_name(code.builds.old.as_ref()?)?,
                new: image_and_name(code.builds.new.as_ref()?)?,
            },
        })
    }

    fn compare(&self) -> Result<Vec<Hunk>> {
        let builds = &self.builds;
        let texts = builds.try_map(|(image, name)| Assembly::of(&CONTEXT, image, name))?;
        Ok(compare::hunks(&texts.old, &texts.new))
    }
}

fn image_and_name(build: &KernelBuild) -> Option<(&Image, &Name)> {
    Some((build.image.as_deref()?, &build.name))
}

fn add_kernel(document: &mut Document, kernel: &KernelInstructions, hunks: &[Hunk]) {
    let title = document.name(demangle(kernel.name));
    document.heading(&title, &format!(" for {}", document.name(kernel.device)));
    if hunks.is_empty() {
        document.line("its instructions read the same; its figures, settings or constants differ");
    } else if document.is_markdown() {
        add_code_block(document, hunks);
    } else {
        for hunk in hunks {
            document.append(&format!("{DIM}{}{DIM:#}\n", hunk.heading()));
            for line in &hunk.lines {
                document.append(&coloured(line));
            }
        }
    }
}

fn coloured(line: &HunkLine) -> String {
    match line.change {
        LineChange::Kept => format!("{line}\n"),
        LineChange::Removed => format!("{RED}{line}{RED:#}\n"),
        LineChange::Added => format!("{GREEN}{line}{GREEN:#}\n"),
    }
}

fn add_code_block(document: &mut Document, hunks: &[Hunk]) {
    let mut lines = Vec::new();
    for hunk in hunks {
        lines.push(hunk.heading());
        lines.extend(hunk.lines.iter().map(ToString::to_string));
    }
    let left_out = lines.len().saturating_sub(MOST_LINES_IN_MARKDOWN);
    lines.truncate(MOST_LINES_IN_MARKDOWN);

    document.code_block("diff", &lines.join("\n"));
    if left_out > 0 {
        document.line(format_args!(
            "and {left_out} more lines, which --json lists"
        ));
    }
}
