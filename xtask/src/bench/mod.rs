//! `cargo xtask bench`: fatbundle beside its peers. `docs/benchmark.md` has the method.

mod case;
mod chart;
mod container_images;
mod entries;
mod measure;
mod rows;
mod shipped;
mod stand_ins;
mod workloads;

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xtask::repository;

use self::case::{Case, Group, Growth};
use self::chart::Bar;
use self::workloads::{Folder, Workload};
use crate::{install, program};

const FIGURES_START: &str = "<!-- `cargo xtask bench` writes what follows. -->\n";

const DESCRIBE_HARDWARE: &str = r#"
    model=$(sed -n '0,/^model name/s/^model name.*: //p' /proc/cpuinfo)
    file_system=$(df --output=fstype . | tail -n 1)
    echo "$(nproc) cores of $model, $file_system, Linux $(uname -r | cut -d. -f1,2)""#;

/// Measures the rows whose labels hold one of the `arguments`.
///
/// Without arguments, all rows are measured and the documentation is rewritten.
pub fn run(arguments: &[&str]) -> Result<()> {
    install::all()?;
    program::build()?;

    let mut bench = Bench {
        once: arguments.contains(&"--once"),
        wanted: arguments.to_vec(),
        ..Bench::default()
    };
    bench.wanted.retain(|argument| *argument != "--once");

    let start = Instant::now();
    bench.measure_all()?;
    ensure!(
        bench.row_count > 0,
        "no row's label holds {}; docs/benchmark.md lists them",
        bench.wanted.join(" or ")
    );
    eprintln!(
        "{} rows in {} s",
        bench.row_count,
        start.elapsed().as_secs()
    );

    if arguments.is_empty() {
        bench.write_documentation()?;
    }
    ensure!(
        bench.failed.is_empty(),
        "these rows failed: {}",
        bench.failed.join("; ")
    );
    Ok(())
}

/// One run of the benchmark.
#[derive(Default)]
struct Bench<'a> {
    /// Whether each command runs only once, for its check.
    once: bool,
    /// The texts of which a row's label must hold one, if there are any.
    wanted: Vec<&'a str>,
    inputs: Inputs,
    /// The tables so far, in Markdown.
    text: String,
    bars: Vec<Bar>,
    row_count: usize,
    /// The labels of the rows that could not be measured.
    failed: Vec<String>,
}

impl Bench<'_> {
    fn measure_all(&mut self) -> Result<()> {
        self.say(&format!("\nMeasured on {}.\n\n", hardware()?));
        self.say(rows::CASE_HEADING);
        for group in all_cases() {
            for case in &group.rows {
                let label = format!("{}: {}", group.name, case.name);
                if self.is_wanted(&label) {
                    let cells = self.compare(&label, case);
                    self.add_row(&label, cells);
                }
            }
        }

        self.say("\n");
        self.say(rows::GROWTH_HEADING);
        for group in all_growths() {
            for growth in &group.rows {
                let label = format!("{}: {}", group.name, growth.name);
                if self.is_wanted(&label) {
                    let cells = self.grow(growth);
                    self.add_row(&label, cells);
                }
            }
        }
        Ok(())
    }

    fn is_wanted(&self, label: &str) -> bool {
        self.wanted.is_empty() || self.wanted.iter().any(|text| label.contains(text))
    }

    fn compare(&mut self, label: &str, case: &Case) -> Result<Vec<String>> {
        let folders = self.inputs.prepare(&[case.workload], !self.once)?;
        let comparison = rows::compare(case, &folders[0], self.once)?;
        self.bars.push(Bar {
            label: label.into(),
            ratio: comparison.ratio,
            aim: case.aim,
        });
        Ok(comparison.cells)
    }

    fn grow(&mut self, growth: &Growth) -> Result<Vec<String>> {
        let workloads = [growth.base.workload, growth.tenfold.workload];
        let is_timed = !self.once && growth.most_mib.is_none();
        let folders = self.inputs.prepare(&workloads, is_timed)?;
        rows::grow(growth, folders, self.once)
    }

    /// A row that fails does not cost the others their figures.
    fn add_row(&mut self, label: &str, cells: Result<Vec<String>>) {
        let cells = match cells {
            Ok(cells) => cells.join(" | "),
            Err(error) => {
                eprintln!("{label}: {error:#}");
                self.failed.push(label.into());
                "**failed**".into()
            }
        };
        self.row_count += 1;
        self.say(&format!("| {label} | {cells} |\n"));
    }

    fn say(&mut self, text: &str) {
        print!("{text}");
        self.text += text;
    }

    fn write_documentation(&self) -> Result<()> {
        let page = repository().join("docs/benchmark.md");
        let old = fs::read_to_string(&page)?;
        let (method, _) = old
            .split_once(FIGURES_START)
            .context("the page has no marker")?;
        fs::write(&page, [method, FIGURES_START, &self.text].concat())?;
        fs::write(page.with_extension("svg"), chart::draw(&self.bars)?)?;
        Ok(())
    }
}

fn all_cases() -> Vec<Group<Case>> {
    let mut groups = stand_ins::cases();
    groups.push(shipped::cases());
    groups.push(container_images::cases());
    groups
}

fn all_growths() -> Vec<Group<Growth>> {
    let mut groups = vec![entries::growths()];
    groups.extend(stand_ins::growths());
    groups.push(shipped::growths());
    groups.push(container_images::growths());
    groups
}

fn hardware() -> Result<String> {
    let output = Folder::new()?.shell(DESCRIBE_HARDWARE).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// The workloads of the last row, which the next one is likely to need too.
#[derive(Default)]
struct Inputs {
    workloads: Vec<Workload>,
    folders: Vec<Folder>,
}

impl Inputs {
    /// Returns a folder for each of the `wanted` workloads.
    fn prepare(&mut self, wanted: &[Workload], is_timed: bool) -> Result<&[Folder]> {
        if self.workloads == wanted {
            return Ok(&self.folders);
        }

        self.workloads.clear();
        self.folders.clear();
        for &workload in wanted {
            self.folders.push(workload.write()?);
            self.workloads.push(workload);
        }
        // Writing the inputs back would otherwise fall into the first measurements.
        if is_timed {
            self.folders[0].run("sync -f .")?;
        }
        Ok(&self.folders)
    }
}
