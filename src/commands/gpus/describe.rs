//! The table of GPUs, for a terminal and for CI.

use fatbundle_format::Name;
use fatbundle_format::gpu::nvidia::Release;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Answer, ModuleCounts, Severity, gpus};

use super::totals::Total;
use crate::commands::report::UnreadRow;
use crate::commands::report::markup::{self, annotation, code};
use crate::console::{self, BOLD, CYAN, GREEN, RED, YELLOW};

const MOST_FILES: usize = 3;
const MOST_KERNELS: usize = 20;
const MOST_UNREAD: usize = 20;

pub(super) struct Summary {
    /// The paths, as the user gave them.
    pub subject: String,
    pub totals: Vec<Total>,
    pub unread: Vec<UnreadRow>,
    /// How many files have device code, or could not be read.
    pub files: usize,
    /// Whether all kernels that are left out were read, or only a sample.
    pub names_all: bool,
}

/// A sentence below the table, with the names that it is about.
type Remark = (String, Vec<String>);

fn cells(total: &Total) -> [String; 5] {
    let (known, verdict) = (gpus::describe(&total.gpu), &total.verdict);
    let products = known.as_ref().map_or(String::new(), |known| {
        Vec::from_iter(known.products.split(", ").take(3)).join(", ")
    });
    let branch = |release: Release| {
        release
            .branch()
            .map_or(String::new(), |branch| format!(" (r{branch})"))
    };
    let driver = verdict
        .driver
        .map(|need| need.release)
        .map_or(String::new(), |release| {
            format!("{release}{}", branch(release))
        });
    let answer = format!(
        "{}{}",
        verdict.answer().name(),
        if verdict.unpromised > 0 { "*" } else { "" }
    );
    [
        known.map_or("", |known| known.generation).into(),
        total.gpu.to_string(),
        answer,
        driver,
        products,
    ]
}

impl Summary {
    fn with(&self, answer: Answer) -> Vec<&Total> {
        self.totals
            .iter()
            .filter(|total| total.verdict.answer() == answer)
            .collect()
    }

    fn headline(&self) -> String {
        let ways = [
            (Answer::Native, "natively"),
            (Answer::Jit, "through the JIT"),
            (Answer::Partial, "in part"),
        ];
        let ways = ways
            .iter()
            .map(|(answer, way)| (self.with(*answer), way))
            .filter(|(totals, _)| !totals.is_empty());
        match Vec::from_iter(ways.map(|(totals, way)| format!("{way} on {}", names(&totals)))) {
            ways if !ways.is_empty() => format!("runs {}", ways.join("; ")),
            _ if !self.with(Answer::Unknown).is_empty()
                || (self.totals.is_empty() && self.files > 0) =>
            {
                "not known, as parts were not read or not decoded".into()
            }
            _ if self.totals.is_empty() => "no code for any GPU".into(),
            _ => "runs on none of these GPUs".into(),
        }
    }

    /// With its heading.
    fn table(&self, heading: fn(&str) -> String) -> Vec<Vec<String>> {
        let mut table = vec![
            ["Generation", "GPU", "Answer", "CUDA driver", "Products"]
                .map(heading)
                .to_vec(),
        ];
        table.extend(self.totals.iter().map(|total| cells(total).to_vec()));
        if self
            .totals
            .iter()
            .all(|total| total.verdict.driver.is_none())
        {
            table.iter_mut().for_each(|row| drop(row.remove(3)));
        }
        if self.totals.is_empty() {
            Vec::new()
        } else {
            table
        }
    }

    fn gap(&self, alike: &[&Total]) -> Remark {
        let Total {
            verdict,
            left_out,
            lacking,
            ..
        } = alike[0];
        let ModuleCounts {
            native, jit, no, ..
        } = verdict.modules;
        let files = lacking.iter().filter(|_| self.files > 1).take(MOST_FILES);
        let files = files.map(|(path, answer)| format!("{} ({})", path, answer.name()));
        let most = if self.names_all { MOST_KERNELS } else { 2 };
        let kernels = match left_out.len() {
            0 => String::new(),
            _ if !self.names_all => "; with --gpu it names their kernels, such as".into(),
            number if number > most => {
                format!(", which leaves out {number} kernels; --json lists all")
            }
            number => format!(", which leaves out {}", count(number, "kernel")),
        };
        let sentence = format!(
            "{}: nothing in {no} of {}{kernels}",
            names(alike),
            count(native + jit + no, "module")
        );
        let cut = |name| format!("{:.160}", demangle(name));
        (
            sentence,
            files.chain(left_out.iter().take(most).map(cut)).collect(),
        )
    }

    fn remarks(&self) -> Vec<Remark> {
        let partial = self.with(Answer::Partial);
        let alike = partial.chunk_by(|a, b| {
            a.left_out == b.left_out && a.verdict.modules.no == b.verdict.modules.no
        });
        let mut remarks = Vec::from_iter(alike.map(|alike| self.gap(alike)));
        let compiled = Vec::from_iter(
            self.totals
                .iter()
                .filter(|total| total.verdict.modules.jit > 0),
        );
        for alike in compiled.chunk_by(|a, b| a.verdict.jit_bytes == b.verdict.jit_bytes) {
            let verdict = &alike[0].verdict;
            let (modules, size) = (
                count(verdict.modules.jit, "module"),
                console::bytes(verdict.jit_bytes),
            );
            remarks.push((
                format!(
                    "{}: the driver compiles {modules}, {size}, at first use",
                    names(alike)
                ),
                Vec::new(),
            ));
        }
        let tegra =
            "* NVIDIA does not promise that Tegra and desktop GPUs run each other's machine code";
        remarks.extend(
            self.totals
                .iter()
                .any(|total| total.verdict.unpromised > 0)
                .then(|| (tegra.into(), Vec::new())),
        );
        let unread = Vec::from_iter(
            self.unread
                .iter()
                .take(MOST_UNREAD)
                .map(UnreadRow::to_string),
        );
        remarks.extend((!unread.is_empty()).then(|| {
            (
                format!("not read: {}", count(self.unread.len(), "part")),
                unread,
            )
        }));
        remarks
    }

    pub fn text(&self) -> String {
        let mut text = format!("{BOLD}{}{BOLD:#}: {}\n", self.subject, self.headline());
        let mut lines = console::table(&self.table(str::to_uppercase), &[]).into_iter();
        text.extend(lines.next());
        for (line, answer) in lines.zip(self.totals.iter().map(|total| total.verdict.answer())) {
            let style = match answer {
                Answer::Native => GREEN,
                Answer::No => RED,
                _ => YELLOW,
            };
            text += &line.replacen(
                &format!("  {}", answer.name()),
                &format!("  {style}{}{style:#}", answer.name()),
                1,
            );
        }
        for (remark, names) in self.remarks() {
            text += &format!("  {remark}\n");
            text.extend(
                names
                    .iter()
                    .map(|name| format!("      {CYAN}{name}{CYAN:#}\n")),
            );
        }
        text
    }

    pub fn markdown(&self) -> String {
        let table = self
            .table(str::to_owned)
            .into_iter()
            .map(|row| row.iter().map(markup::text).collect());
        let mut text = format!(
            "### {}: {}\n\n",
            code(&self.subject),
            markup::text(self.headline())
        );
        text += &(markup::table(&Vec::from_iter(table), &[]) + "\n");
        for (remark, names) in self.remarks() {
            text += &format!("- {}\n", markup::text(remark));
            text.extend(names.iter().map(|name| format!("  - {}\n", code(name))));
        }
        text
    }

    pub fn annotations(&self) -> String {
        let mut lines = vec![format!("{}: {}", self.subject, self.headline())];
        for (remark, names) in self.remarks() {
            lines.extend(
                [remark]
                    .into_iter()
                    .chain(names.iter().map(|name| format!("    {name}"))),
            );
        }
        let severity = if self.unread.is_empty() {
            Severity::Note
        } else {
            Severity::Warning
        };
        annotation(severity, None, "fatbundle gpus", &lines.join("\n"))
    }
}

fn names(totals: &[&Total]) -> String {
    Name::list(totals.iter().map(|total| &total.gpu))
}
