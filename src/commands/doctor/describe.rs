//! The diagnosis, for a terminal or a bug report.

use std::collections::HashSet;
use std::fmt::Display;

use anstyle::Style;
use fatbundle_format::gpu::Gpu;
use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::doctor::{
    Diagnosis, Distribution, DistributionOnGpu, Holder, Override, Owner, PastedError, Symptom,
};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::gpus::with_products;
use fatbundle_unbundler::kernels::names;
use fatbundle_unbundler::verify::Outcome;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Answer, Severity};

use super::privacy::Privacy;
use crate::commands::report::document::Document;
use crate::commands::report::markup::Format;
use crate::commands::report::table::Table;
use crate::console::{GREEN, RED, YELLOW};

/// Of each kind of detail, so many are shown.
const MOST_DETAILS: usize = 3;
const LONGEST_KERNEL: usize = 100;

/// A report that is being written. All text from files passes through `privacy`.
struct Writer<'a> {
    diagnosis: &'a Diagnosis,
    document: Document,
    privacy: &'a Privacy,
}

/// Returns the whole report.
pub fn report(diagnosis: &Diagnosis, format: Option<Format>) -> String {
    let privacy = match format {
        Some(_) => Privacy::for_bug_report(&diagnosis.subjects),
        None => Privacy::default(),
    };
    let mut writer = Writer {
        diagnosis,
        document: Document::new(format),
        privacy: &privacy,
    };

    writer.heading(headline(diagnosis));
    writer.add_machine();
    writer.add_table();
    if let Some(error) = &diagnosis.error {
        writer.add_error(error);
    }
    for distribution in diagnosis.distributions.iter().take(MOST_DETAILS) {
        writer.add_faults(distribution);
    }
    writer.add_shared_kernels();
    writer.add_installed_twice();
    writer.document.finish()
}

fn title(owner: &Owner) -> String {
    match &owner.version {
        Some(version) => format!("{} {version}", owner.name),
        None => owner.name.to_string(),
    }
}

fn headline(diagnosis: &Diagnosis) -> String {
    let mut overrides = diagnosis.machine.overrides.iter();
    if let Some(wrong) = overrides.find(|it| !it.is_within_family()) {
        return format!(
            "{} gives {} the code for {}, which it cannot run; unset it",
            Override::VARIABLE,
            with_products(&wrong.real),
            wrong.pretended
        );
    }
    let Some(first) = diagnosis.distributions.first() else {
        let gpus = Name::list(diagnosis.machine.gpus.iter().map(with_products));
        return format!("no package has device code for {gpus}");
    };
    let outcome = first.outcome();
    let name = title(&first.owner);
    let mut worst = first.gpus.iter().filter(|it| it.outcome() == outcome);
    let gpus = Name::list(worst.clone().map(|it| with_products(&it.gpu)));

    let mut line = match outcome {
        Outcome::Passed => {
            let packages = count(diagnosis.distributions.len(), "package");
            return format!("no fault found in {packages} with device code");
        }
        Outcome::NotFullyChecked => format!("it is not known whether {name} runs on {gpus}"),
        Outcome::Failed if worst.clone().all(has_old_driver) => {
            format!("the driver is too old for {name}")
        }
        Outcome::Failed if worst.all(|it| it.answer() == Answer::No) => {
            format!("{name} does not run on {gpus}")
        }
        Outcome::Failed => format!("a part of {name} does not run on {gpus}"),
    };
    let others = diagnosis.distributions[1..].iter();
    let alike = others.filter(|it| it.outcome() == outcome).count();
    if alike > 0 && outcome == Outcome::Failed {
        line += &format!("; there are faults in {}", count(alike, "more package"));
    } else if alike > 0 {
        line += &format!("; the same holds for {}", count(alike, "more package"));
    }
    line
}

fn has_old_driver(sum: &DistributionOnGpu) -> bool {
    let finding = sum.files.first().and_then(|file| file.finding.as_ref());
    finding.is_some_and(|finding| finding.is(codes::CUDA_DRIVER_TOO_OLD))
}

fn answers(distribution: &Distribution, gpus: &[Gpu]) -> String {
    let mut answers = Vec::new();
    for on_gpu in &distribution.gpus {
        let answer = on_gpu.answer().name();
        if gpus.len() == 1 {
            answers.push(answer.to_owned());
        } else {
            answers.push(format!("{}: {answer}", on_gpu.gpu));
        }
    }
    answers.join(", ")
}

fn answer_style(distribution: &Distribution) -> Style {
    match distribution.outcome() {
        Outcome::Passed => GREEN,
        Outcome::NotFullyChecked => YELLOW,
        Outcome::Failed => RED,
    }
}

fn kernel_name(kernel: &Name) -> String {
    names::shortened(&demangle(kernel), LONGEST_KERNEL)
}

impl Writer<'_> {
    fn words(&self, words: impl Display) -> String {
        self.document.words(self.privacy.hide(words))
    }

    fn heading(&mut self, words: impl Display) {
        let words = self.words(words);
        self.document.heading(&words, "");
    }

    fn line(&mut self, words: impl Display) {
        let words = self.words(words);
        self.document.line(words);
    }

    fn line_about(&mut self, path: &FilePath, words: impl Display) {
        let name = self.document.name(self.privacy.hide(self.short_path(path)));
        let words = self.words(words);
        self.document.line(format_args!("{name}: {words}"));
    }

    /// Returns the way to a file from the one folder that was examined.
    fn short_path(&self, path: &FilePath) -> Name {
        if let [subject] = &self.diagnosis.subjects[..]
            && let Some(way) = path.below(&subject.into())
            && !way.as_os_str().is_empty()
        {
            return Name::of_path(way);
        }
        path.to_name()
    }

    fn add_rest(&mut self, total: usize, noun: &str) {
        if total > MOST_DETAILS {
            let more = count(total - MOST_DETAILS, noun);
            self.line(format_args!("and {more}, which --json lists"));
        }
    }

    fn add_machine(&mut self) {
        let diagnosis = self.diagnosis;
        let machine = &diagnosis.machine;
        let mut line = format!(
            "GPU: {}",
            Name::list(machine.gpus.iter().map(with_products))
        );
        // A product stands for its architecture, of which the line may show other products.
        if let ([named], [gpu]) = (&machine.named[..], &machine.gpus[..])
            && !line.to_lowercase().contains(&named.to_lowercase())
            && Gpu::of_id(named, &[]).as_ref() != Some(gpu)
        {
            line += &format!(", the architecture of {}", Name::from(named.as_str()));
        }
        if let Some(driver) = machine.cuda_driver {
            line += &format!(", with a driver for CUDA {}", driver.release);
        } else if machine.gpus.iter().any(|gpu| matches!(gpu, Gpu::Nvidia(_))) {
            line += "; the driver is not checked without --cuda-driver";
        }
        self.line(line);
        for Override { real, pretended } in &machine.overrides {
            let real = with_products(real);
            self.line(format_args!(
                "{} passes {real} off as {pretended}",
                Override::VARIABLE
            ));
        }

        let subjects = Name::list(diagnosis.subjects.iter().map(Name::of_path));
        self.line(format_args!("examined: {subjects}"));
        if self.document.is_markdown() {
            self.line(concat!("by fatbundle ", env!("CARGO_PKG_VERSION")));
        }

        if diagnosis.distributions.is_empty() {
            if !diagnosis.for_other_makers.is_empty() {
                let names = Name::list(diagnosis.for_other_makers.iter().map(title));
                self.line(format_args!("built for other makers' GPUs: {names}"));
            }
            self.line(
                "install a build for this GPU, unless the kernels are compiled while they run",
            );
        }
    }

    fn add_table(&mut self) {
        let diagnosis = self.diagnosis;
        let privacy = self.privacy;
        let mut table: Table<Distribution> = Table::new();
        table.names("Package", |row| privacy.hide(&row.owner.name));
        table.names("Version", |row| {
            privacy.hide(row.owner.version.clone().unwrap_or_default())
        });
        table.words("Runs", |row| answers(row, &diagnosis.machine.gpus));
        table.style_last(answer_style);
        table.words("What to do", |row| {
            privacy.hide(row.advice().unwrap_or_default())
        });
        self.document.table(&table, &diagnosis.distributions);
    }

    fn add_error(&mut self, error: &PastedError) {
        let diagnosis = self.diagnosis;
        self.heading("The error");
        if let Some(symptom) = error.symptom {
            self.line(format_args!("it means that {}", symptom.meaning()));
        }
        for holder in diagnosis.holders.iter().take(MOST_DETAILS) {
            self.add_holder(holder);
        }
        self.add_rest(diagnosis.holders.len(), "more file");
        if !diagnosis.holders.is_empty() {
            return;
        }

        if error.symptom.is_none() {
            self.line("it is no message about device code that is known, and names no kernel here");
            return;
        }
        if error.names_kernel() {
            self.line("no package here has a kernel that it names");
        }
        if diagnosis.passed() {
            self.add_suspects(error.symptom == Some(Symptom::Trap));
        }
    }

    /// Says where a known error can come from, although no package is at fault for certain.
    fn add_suspects(&mut self, is_trap: bool) {
        let mut suspects = Vec::new();
        for distribution in &self.diagnosis.distributions {
            let mut sums = distribution.gpus.iter();
            let could_cause_it = if is_trap {
                sums.any(DistributionOnGpu::is_hollowed)
            } else {
                sums.any(|it| it.modules.no > 0)
            };
            if could_cause_it || distribution.is_in_error {
                suspects.push(title(&distribution.owner));
            }
        }
        if !suspects.is_empty() {
            let names = Name::list(suspects);
            self.line(format_args!(
                "it may come from {names}; give --error the kernel's name"
            ));
        }
        self.line("it may come from code that lies elsewhere, or is compiled while it runs");
    }

    fn add_holder(&mut self, holder: &Holder) {
        let mut words = count(holder.kernels.len(), "matching kernel");
        if holder.owner.version.is_some() {
            words += &format!(", in {}", title(&holder.owner));
        }
        self.line_about(&holder.path, words);
        for kernel in holder.kernels.iter().take(MOST_DETAILS) {
            self.document.detail(self.privacy.hide(kernel_name(kernel)));
        }

        for cause in holder.causes.iter().take(MOST_DETAILS) {
            let verdict = match cause.severity {
                Severity::Undecided => "may fail",
                _ => "fails",
            };
            self.line(format_args!("{verdict}: {}", cause.message));
        }
        if !holder.is_for_maker {
            self.line("fails: that file has code only for other makers' GPUs");
        } else if holder.causes.is_empty() {
            self.line("runs: that file has the code for this GPU");
        }
    }

    fn add_faults(&mut self, distribution: &Distribution) {
        let files = distribution.gpus.iter().flat_map(|on_gpu| &on_gpu.files);
        let mut faults = Vec::new();
        let mut seen = HashSet::new();
        for file in files {
            let Some(finding) = &file.finding else {
                continue;
            };
            // All files of a store have the one finding about that store.
            let mut path = &finding.location.file;
            if path.is_empty() {
                path = &file.path;
            }
            let mut holders = self.diagnosis.holders.iter().take(MOST_DETAILS);
            let is_told = holders.any(|it| it.path == file.path && !it.causes.is_empty());
            if !is_told && seen.insert((path, &finding.message)) {
                faults.push((path, finding));
            }
        }
        if faults.is_empty() {
            return;
        }

        self.heading(title(&distribution.owner));
        for (path, finding) in faults.iter().take(MOST_DETAILS) {
            self.line_about(path, &finding.message);
        }
        self.add_rest(faults.len(), "more fault");
    }

    fn add_shared_kernels(&mut self) {
        let all = &self.diagnosis.shared_kernels;
        if all.is_empty() {
            return;
        }
        self.heading("Kernels that two libraries export");
        for shared in all.iter().take(MOST_DETAILS) {
            let words = format!(
                "it loses {} on {} if {} is loaded first, so remove that one",
                count(shared.kernels.len(), "kernel"),
                shared.gpu,
                self.short_path(&shared.lacking)
            );
            self.line_about(&shared.harmed, words);
            for kernel in shared.kernels.iter().take(MOST_DETAILS) {
                self.document.detail(self.privacy.hide(kernel_name(kernel)));
            }
        }
        self.add_rest(all.len(), "more pair");
    }

    fn add_installed_twice(&mut self) {
        let all = &self.diagnosis.installed_twice;
        if all.is_empty() {
            return;
        }
        self.heading("Libraries of CUDA that are installed twice");
        for twice in all {
            let paths: HashSet<&FilePath> = twice.copies.values().collect();
            let owners = Name::list(twice.copies.keys().map(title));
            let advice = if paths.len() < twice.copies.len() {
                "one has overwritten the other, so remove both and install one again"
            } else {
                "a program may load the wrong one"
            };
            self.line(format_args!("{}: by {owners}; {advice}", twice.library));
        }
    }
}
