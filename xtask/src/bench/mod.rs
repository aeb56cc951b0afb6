//! `cargo xtask bench`: fatbundle beside its peers. `docs/benchmark.md` has the method.

mod case;
mod chart;
mod entries;
mod measure;
mod rows;
mod shipped;
mod stand_ins;
mod workloads;

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xtask::{cargo, repository};

use self::workloads::{Folder, Workload};

const FIGURES_START: &str = "<!-- `cargo xtask bench` writes what follows. -->\n";

/// The workloads of the last row, which the next one is likely to need too.
#[derive(Default)]
struct Inputs(Vec<(Workload, Folder)>);

impl Inputs {
    fn prepare<const N: usize>(
        &mut self,
        wanted: [Workload; N],
        is_timed: bool,
    ) -> Result<[&Folder; N]> {
        if !self.0.iter().map(|(workload, _)| workload).eq(&wanted) {
            self.0.clear();
            wanted.iter().try_for_each(|&workload| {
                workload
                    .write()
                    .map(|folder| self.0.push((workload, folder)))
            })?;
            // Writing the inputs back would otherwise fall into the first measurements.
            self.0[0].1.run(if is_timed { "sync -f ." } else { "" })?;
        }
        Ok(std::array::from_fn(|position| &self.0[position].1))
    }
}

#[derive(Default)]
struct Figures {
    text: String,
    rows: usize,
    failed: Vec<String>,
}

impl Figures {
    fn say(&mut self, text: &str) {
        print!("{text}");
        self.text += text;
    }

    /// A row that fails does not cost the others their figures.
    fn row(&mut self, label: &str, cells: Result<Vec<String>>) {
        let cells = cells.unwrap_or_else(|error| {
            eprintln!("{label}: {error:#}");
            self.failed.push(label.into());
            vec!["**failed**".into()]
        });
        self.rows += 1;
        self.say(&format!("| {label} | {} |\n", cells.join(" | ")));
    }
}

/// The rows whose labels hold one of the `wanted` texts, with those labels.
fn chosen<T>(
    groups: Vec<(&str, Vec<T>)>,
    name: fn(&T) -> &str,
    wanted: &[&str],
) -> Vec<(String, T)> {
    let rows = groups.into_iter().flat_map(|(group, rows)| {
        rows.into_iter()
            .map(move |row| (format!("{group}: {}", name(&row)), row))
    });
    rows.filter(|(label, _)| wanted.is_empty() || wanted.iter().any(|text| label.contains(text)))
        .collect()
}

fn hardware() -> Result<String> {
    let script = r#"model=$(sed -n '0,/^model name/s/^model name.*: //p' /proc/cpuinfo)
        echo "$(nproc) cores of $model, $(df --output=fstype . | tail -n 1), Linux $(uname -r | cut -d. -f1,2)""#;
    Ok(
        String::from_utf8(Folder::new()?.shell(script).output()?.stdout)?
            .trim()
            .into(),
    )
}

/// Without arguments, all rows are measured and the documentation is rewritten.
pub fn run(arguments: &[&str]) -> Result<()> {
    let once = arguments.contains(&"--once");
    let wanted = Vec::from_iter(
        arguments
            .iter()
            .copied()
            .filter(|&argument| argument != "--once"),
    );
    if std::env::var_os("FATBUNDLE").is_none() {
        xtask::run(cargo().args(["build", "--release", "--locked"]))?;
    }
    ensure!(
        workloads::program().is_file(),
        "{} is no program",
        workloads::program().display()
    );
    let (mut cases, mut growths) = (stand_ins::cases(), vec![("entries", entries::growths())]);
    cases.push(("shipped", shipped::cases()));
    growths.extend(stand_ins::growths());
    growths.push(("wheel", shipped::growths()));

    let (start, mut figures, mut inputs, mut bars) = (
        Instant::now(),
        Figures::default(),
        Inputs::default(),
        Vec::new(),
    );
    figures.say(&format!(
        "\nMeasured on {}.\n\n{}",
        hardware()?,
        rows::CASE_HEADING
    ));
    for (label, case) in chosen(cases, |case| case.name, &wanted) {
        let measured = inputs
            .prepare([case.workload], !once)
            .and_then(|[folder]| rows::compare(&case, folder, once));
        bars.extend(measured.iter().map(|&(_, ratio)| chart::Bar {
            label: label.clone(),
            ratio,
            aim: case.aim,
        }));
        figures.row(&label, measured.map(|(cells, _)| cells));
    }
    figures.say(&format!("\n{}", rows::GROWTH_HEADING));
    for (label, growth) in chosen(growths, |growth| growth.name, &wanted) {
        let folders = inputs.prepare(
            [growth.runs[0].0, growth.runs[1].0],
            !once && growth.most_mib.is_none(),
        );
        figures.row(
            &label,
            folders.and_then(|folders| rows::grow(&growth, folders, once)),
        );
    }
    ensure!(
        figures.rows > 0,
        "no row's label holds {}; docs/benchmark.md lists them",
        wanted.join(" or ")
    );
    eprintln!("{} rows in {} s", figures.rows, start.elapsed().as_secs());
    if arguments.is_empty() {
        let page = repository().join("docs/benchmark.md");
        let text = fs::read_to_string(&page)?;
        let (method, _) = text
            .split_once(FIGURES_START)
            .context("the page has no marker")?;
        fs::write(&page, [method, FIGURES_START, &figures.text].concat())?;
        fs::write(page.with_extension("svg"), chart::draw(&bars)?)?;
    }
    ensure!(
        figures.failed.is_empty(),
        "these rows failed: {}",
        figures.failed.join("; ")
    );
    Ok(())
}
