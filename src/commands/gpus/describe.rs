//! The table of GPUs, for a terminal and for CI.

use anstyle::Style;
use fatbundle_format::Name;
use fatbundle_unbundler::wording::{bytes, count, demangle};
use fatbundle_unbundler::{Answer, Severity, gpus};

use super::answers::{AllAnswers, AllOnGpu, Question};
use crate::commands::report::document::Document;
use crate::commands::report::markup::{self, Format};
use crate::commands::report::table::Table;
use crate::console::{GREEN, RED, YELLOW};

const MOST_PRODUCTS: usize = 3;
const MOST_FILES: usize = 3;
const MOST_KERNELS: usize = 20;
const MOST_SAMPLE_KERNELS: usize = 2;
const MOST_UNREAD: usize = 20;
const LONGEST_KERNEL: usize = 160;

/// How each answer in which something runs is put in the headline.
const WAYS_TO_RUN: [(Answer, &str); 3] = [
    (Answer::Native, "natively"),
    (Answer::Jit, "through the JIT"),
    (Answer::Partial, "in part"),
];

const NOT_PROMISED: &str =
    "* NVIDIA does not promise that Tegra and desktop GPUs run each other's machine code";

/// A sentence below the table, with the names that it is about.
struct Remark {
    sentence: String,
    names: Vec<String>,
}

impl Remark {
    fn new(sentence: impl Into<String>) -> Self {
        Self {
            sentence: sentence.into(),
            names: Vec::new(),
        }
    }
}

/// Returns the report on `subject`, which is the paths as the user gave them.
pub fn report(
    subject: &str,
    question: &Question,
    all: &AllAnswers,
    format: Option<Format>,
) -> String {
    let mut document = Document::new(format);
    let headline = document.words(headline(all));
    document.heading(&document.name(subject), &format!(": {headline}"));
    document.table(&table(all), &all.gpus);

    for remark in remarks(question, all) {
        document.line(document.words(remark.sentence));
        for name in remark.names {
            document.detail(name);
        }
    }
    document.finish()
}

/// Returns the headline and the remarks as one annotation for GitHub Actions.
pub fn annotation(subject: &str, question: &Question, all: &AllAnswers) -> String {
    let mut lines = vec![format!("{subject}: {}", headline(all))];
    for remark in remarks(question, all) {
        lines.push(remark.sentence);
        lines.extend(remark.names.iter().map(|name| format!("    {name}")));
    }

    let severity = if all.unread.is_empty() {
        Severity::Note
    } else {
        Severity::Warning
    };
    markup::annotation(severity, None, "fatbundle gpus", &lines.join("\n"))
}

fn headline(all: &AllAnswers) -> String {
    let mut ways = Vec::new();
    for (answer, way) in WAYS_TO_RUN {
        let gpus = all.with(answer);
        if !gpus.is_empty() {
            ways.push(format!("{way} on {}", names(&gpus)));
        }
    }

    if !ways.is_empty() {
        format!("runs {}", ways.join("; "))
    } else if !all.with(Answer::Unknown).is_empty() || (all.gpus.is_empty() && all.files > 0) {
        "not known, as parts were not read or not decoded".into()
    } else if all.gpus.is_empty() && !all.metal_targets.is_empty() {
        "has code only for Apple's GPUs".into()
    } else if all.gpus.is_empty() {
        "no code for any GPU".into()
    } else {
        "runs on none of these GPUs".into()
    }
}

fn names(gpus: &[&AllOnGpu]) -> String {
    Name::list(gpus.iter().map(|sum| &sum.gpu))
}

fn table(all: &AllAnswers) -> Table<'static, AllOnGpu> {
    let mut table: Table<AllOnGpu> = Table::new();
    table.words("Generation", generation);
    table.words("GPU", |row| row.gpu.to_string());
    table.words("Answer", answer);
    table.style_last(answer_style);
    if all.gpus.iter().any(|row| row.verdict.driver.is_some()) {
        table.words("CUDA driver", driver);
    }
    table.words("Products", products);
    table
}

fn generation(row: &AllOnGpu) -> String {
    let known = gpus::describe(&row.gpu);
    known.map_or("", |known| known.generation).into()
}

fn answer(row: &AllOnGpu) -> String {
    let footnote = if row.verdict.unpromised > 0 { "*" } else { "" };
    format!("{}{footnote}", row.verdict.answer().name())
}

fn answer_style(row: &AllOnGpu) -> Style {
    match row.verdict.answer() {
        Answer::Native => GREEN,
        Answer::No => RED,
        _ => YELLOW,
    }
}

fn driver(row: &AllOnGpu) -> String {
    let Some(need) = row.verdict.driver else {
        return String::new();
    };
    match need.release.branch() {
        Some(branch) => format!("{} (r{branch})", need.release),
        None => need.release.to_string(),
    }
}

fn products(row: &AllOnGpu) -> String {
    let Some(known) = gpus::describe(&row.gpu) else {
        return String::new();
    };
    let first: Vec<&str> = known.products.split(", ").take(MOST_PRODUCTS).collect();
    first.join(", ")
}

fn remarks(question: &Question, all: &AllAnswers) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for store in &all.stores.rows {
        let sentence = format!("{}: {}", store.path, store.description());
        remarks.push(Remark::new(sentence));
    }
    if !all.metal_targets.is_empty() {
        let targets = Name::list(&all.metal_targets);
        remarks.push(Remark::new(format!("Metal libraries for {targets}")));
    }

    let mut with_gaps = all.with(Answer::Partial);
    with_gaps.retain(|row| row.verdict.modules.no > 0);
    for alike in with_gaps.chunk_by(|a, b| lack_the_same(a, b)) {
        remarks.push(on_gaps(question, all, alike));
    }

    let hollowed: Vec<&AllOnGpu> = all
        .gpus
        .iter()
        .filter(|it| it.verdict.is_hollowed)
        .collect();
    if !hollowed.is_empty() {
        remarks.push(Remark::new(format!(
            "{}: some kernels are hollow; `verify --used PROFILE` checks a workload",
            names(&hollowed)
        )));
    }

    let mut compiling: Vec<&AllOnGpu> = all.gpus.iter().collect();
    compiling.retain(|row| row.verdict.modules.jit > 0);
    for alike in compiling.chunk_by(|a, b| a.verdict.jit_bytes == b.verdict.jit_bytes) {
        remarks.push(on_compiling(alike));
    }

    if all.gpus.iter().any(|row| row.verdict.unpromised > 0) {
        remarks.push(Remark::new(NOT_PROMISED));
    }
    if !all.unread.is_empty() {
        let shown = all.unread.iter().take(MOST_UNREAD);
        remarks.push(Remark {
            sentence: format!("not read: {}", count(all.unread.len(), "part")),
            names: shown.map(ToString::to_string).collect(),
        });
    }
    remarks
}

fn lack_the_same(a: &AllOnGpu, b: &AllOnGpu) -> bool {
    a.left_out == b.left_out && a.verdict.modules.no == b.verdict.modules.no
}

fn on_gaps(question: &Question, all: &AllAnswers, alike: &[&AllOnGpu]) -> Remark {
    let first = alike[0];
    let modules = first.verdict.modules;
    let mut remark = Remark::new(format!(
        "{}: nothing in {} of {}",
        names(alike),
        modules.no,
        count(modules.served() + modules.no, "module")
    ));
    if all.files > 1 {
        for (path, answer) in first.lacking.iter().take(MOST_FILES) {
            remark.names.push(format!("{path} ({})", answer.name()));
        }
    }

    let kernels = first.left_out.len();
    if kernels == 0 {
        return remark;
    }
    let mut most = MOST_KERNELS;
    if !question.names_all_kernels {
        most = MOST_SAMPLE_KERNELS;
        remark.sentence += "; with --gpu it names their kernels, such as";
    } else {
        remark.sentence += &format!(", which leaves out {}", count(kernels, "kernel"));
        if kernels > most {
            remark.sentence += "; --json lists all";
        }
    }
    for name in first.left_out.iter().take(most) {
        let name = demangle(name);
        remark.names.push(format!("{name:.LONGEST_KERNEL$}"));
    }
    remark
}

fn on_compiling(alike: &[&AllOnGpu]) -> Remark {
    let verdict = &alike[0].verdict;
    Remark::new(format!(
        "{}: the driver compiles {}, {}, at first use",
        names(alike),
        count(verdict.modules.jit, "module"),
        bytes(verdict.jit_bytes)
    ))
}
