//! `cargo xtask bench`: fatbundle beside its peers. `docs/benchmark.md` has the method.

mod cases;
mod chart;
mod measure;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xtask::{cargo, repository, toolchain_shell};

use self::cases::{Case, Growth};
use self::measure::{Contender, race};

const FIGURES_START: &str = "<!-- `cargo xtask bench` writes what follows. -->\n";
const MOST_GROWTH: f64 = 12.0;
const MOST_EXTRA_SIZE: f64 = 3.0;

fn program() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or(repository().join("target"), PathBuf::from).join("release/fatbundle")
}

fn verdict(reached: bool) -> &'static str {
    if reached { "" } else { " **missed**" }
}

fn prepared(case: &Case) -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    case.workload.write(folder.path())?;
    // Writing the inputs back would otherwise fall into the first measurements.
    xtask::run(std::process::Command::new("sync").arg("-f").arg(folder.path()))?;
    Ok(folder)
}

fn compare(group: &str, case: &Case, folder: &Path) -> Result<(String, chart::Bar)> {
    let checked = [&case.ours]
        .into_iter()
        .chain(case.peers.iter().map(|(_, command)| command))
        .map(|command| (command, case.check.as_str()));
    let commands = checked.chain(case.floor.iter().map(|floor| (floor, "true")));
    let results = race(
        &commands.map(|(command, check)| Ok((Contender::new(folder, command)?, check))).collect::<Result<Vec<_>>>()?,
    )?;
    let (ours, floor) = (
        results[0],
        results.get(1 + case.peers.len()).map_or(String::new(), |floor| format!("{:.1}", floor.milliseconds)),
    );
    let ((peer, _), best) = case
        .peers
        .iter()
        .zip(&results[1..])
        .min_by(|a, b| a.1.milliseconds.total_cmp(&b.1.milliseconds))
        .context("no peer")?;
    let (ratio, label) = (best.milliseconds / ours.milliseconds, format!("{group}: {}", case.name));
    let extra = (ours.output_bytes as f64 / best.output_bytes as f64 - 1.0) * 100.0;
    let size = if case.ours.contains("-compress") {
        format!(", size {extra:+.1}%{}", verdict(extra <= MOST_EXTRA_SIZE))
    } else {
        String::new()
    };
    let row = format!(
        "| {label} | {:.1} | {:.0}{} | {peer} | {:.1} | {:.0} | {floor} | {ratio:.1}×{}{size} | {}× |\n",
        ours.milliseconds,
        ours.peak_mib,
        verdict(ours.peak_mib <= case.most_mib as f64),
        best.milliseconds,
        best.peak_mib,
        verdict(ratio >= case.aim),
        case.aim,
    );
    Ok((row, chart::Bar { label, ratio, aim: case.aim }))
}

fn grow(group: &str, growth: &Growth, folders: [&Path; 2]) -> Result<String> {
    let contenders = growth
        .cases
        .iter()
        .zip(folders)
        .map(|(case, folder)| Ok((Contender::new(folder, &case.ours)?, case.check.as_str())));
    let results = race(&contenders.collect::<Result<Vec<_>>>()?)?;
    let ratio = results[1].milliseconds / results[0].milliseconds;
    let (in_time, in_memory) = (
        growth.of_payload || ratio <= MOST_GROWTH,
        !growth.of_payload || results[1].peak_mib <= growth.cases[1].most_mib as f64,
    );
    Ok(format!(
        "| {group}: {} | {ratio:.1}×{} | {:.0} | {:.0}{} |\n",
        growth.name,
        verdict(in_time),
        results[0].peak_mib,
        results[1].peak_mib,
        verdict(in_memory)
    ))
}

fn hardware() -> Result<String> {
    let script = r#"echo "$(nproc) cores of $(sed -n '0,/^model name/s/^model name.*: //p' /proc/cpuinfo), $(df --output=fstype . | tail -n 1), Linux $(uname -r | cut -d. -f1,2)""#;
    Ok(String::from_utf8(toolchain_shell(&std::env::temp_dir(), script).output()?.stdout)?.trim().into())
}

/// `wanted` names groups; without any, all are run and the documentation is rewritten.
pub fn run(wanted: &[&str]) -> Result<()> {
    let (groups, growths) = (cases::groups(), cases::growths());
    let names: Vec<&str> = groups.iter().map(|(name, _)| *name).chain(growths.iter().map(|(name, _)| *name)).collect();
    ensure!(wanted.iter().all(|name| names.contains(name)), "the cases are {}", names.join(", "));
    xtask::run(cargo().args(["build", "--release", "--locked"]))?;
    let is_wanted = |name: &&str| wanted.is_empty() || wanted.contains(name);
    let (mut figures, mut bars) = (String::new(), Vec::new());
    let mut say = |text: &str| {
        print!("{text}");
        figures += text;
    };
    say(&format!("\nMeasured on {}.\n\n", hardware()?));
    say(
        "| Case | ms | MiB | Fastest peer | ms | MiB | Floor, ms | Speed-up | Aim |\n|---|--:|--:|---|--:|--:|--:|--:|--:|\n",
    );
    for (group, cases) in groups.iter().filter(|(name, _)| is_wanted(name)) {
        let folder = prepared(&cases[0])?;
        for case in cases {
            let (row, bar) = compare(group, case, folder.path())?;
            say(&row);
            bars.push(bar);
        }
    }
    say("\n| Ten times the | Time | MiB before | MiB after |\n|---|--:|--:|--:|\n");
    for (group, growths) in growths.iter().filter(|(name, _)| is_wanted(name)) {
        let folders = [prepared(&growths[0].cases[0])?, prepared(&growths[0].cases[1])?];
        for growth in growths {
            say(&grow(group, growth, [folders[0].path(), folders[1].path()])?);
        }
    }
    if wanted.is_empty() {
        let page = repository().join("docs/benchmark.md");
        let text = fs::read_to_string(&page)?;
        fs::write(
            &page,
            [text.split_once(FIGURES_START).context("the page has no marker")?.0, FIGURES_START, &figures].concat(),
        )?;
        fs::write(page.with_extension("svg"), chart::draw(&bars)?)?;
    }
    Ok(())
}
