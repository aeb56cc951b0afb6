//! `fatbundle gpus`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use fatbundle_format::target::Gpu;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::gpus::{self, Support, Verdict};
use fatbundle_unbundler::io::text::{count, demangle};
use fatbundle_unbundler::tree::Found;
use fatbundle_unbundler::{Answer, ModuleCounts};
use serde::Serialize;

use super::report::{Report, UnreadRow, for_each_file, json_name};
use crate::console::{self, BOLD, CYAN, GREEN, RED, Status, YELLOW};
use crate::process::CONTEXT;

const MOST_FILES: usize = 3;
const MOST_KERNELS: usize = 20;

/// Show which GPUs the device code runs on
#[derive(Args)]
#[command(
    after_help = "Examples:\n  fatbundle gpus libkernels.so\n  fatbundle gpus dist/*.whl --gpu 'RTX 4090,h100,mi300x'"
)]
pub struct Gpus {
    /// Files, folders or packages
    #[arg(required = true, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Only these GPUs, such as sm_89, 8.9, h100, gfx90a:xnack+, pvc or native [default: the usual ones]
    #[arg(long, value_name = "GPU")]
    gpu: Vec<String>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

/// One file, on each GPU that may get a row.
#[derive(Default)]
struct Survey {
    verdicts: Vec<(Gpu, Verdict, Vec<Name>)>,
    worth_a_row: Vec<Gpu>,
    unread: Vec<UnreadRow>,
}

#[derive(Serialize)]
struct Row {
    gpu: String,
    answer: &'static str,
    modules: ModuleCounts,
    cuda_driver: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<String>,
}

#[derive(Default, Serialize)]
struct FileRows {
    gpus: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<UnreadRow>,
}

/// One GPU, over all files.
struct Total<'a> {
    gpu: Gpu,
    verdict: Verdict,
    left_out: BTreeSet<&'a Name>,
    /// The files that have modules with nothing for it, the worst first.
    lacking: Vec<(&'a PathBuf, Answer)>,
}

#[derive(Clone, Copy)]
struct Detail {
    has_several_files: bool,
    /// Whether all kernels that are left out were read, or only a sample.
    names_all: bool,
}

impl Row {
    fn new(gpu: &Gpu, verdict: &Verdict, left_out: &[Name]) -> Self {
        let (cuda_driver, left_out) =
            (verdict.driver().map(|release| release.to_string()), left_out.iter().map(json_name).collect());
        Self { gpu: gpu.to_string(), answer: verdict.answer().name(), modules: verdict.modules, cuda_driver, left_out }
    }
}

fn survey(found: &Found, asked: &[Gpu], names_all: bool) -> Result<Survey> {
    let inventory = found.open(&CONTEXT)?;
    let inventory = if found.named {
        inventory.require_known().map(|()| fatbundle_unbundler::runtime::with_side_files(inventory))?
    } else {
        inventory
    };
    let support = Support::of(&inventory)?;
    let (worth_a_row, all) =
        if asked.is_empty() { (support.gpus(), gpus::usual(|_| true)) } else { (asked.to_vec(), asked.to_vec()) };
    let judge = |gpu: Gpu| {
        let verdict = support.verdict(&gpu)?;
        let is_shown = verdict.answer() == Answer::Partial && worth_a_row.contains(&gpu);
        let left_out = match (is_shown, names_all) {
            (true, true) => support.left_out(&verdict).0,
            (true, false) => support.sample_left_out(&verdict),
            (false, _) => Vec::new(),
        };
        Some((gpu, verdict, left_out))
    };
    Ok(Survey {
        verdicts: all.into_iter().filter_map(judge).collect(),
        unread: UnreadRow::all(&inventory),
        worth_a_row,
    })
}

fn total<'a>(gpu: Gpu, files: &'a [(PathBuf, Result<Survey>)]) -> Total<'a> {
    let mut total = Total { gpu, verdict: Verdict::default(), left_out: BTreeSet::new(), lacking: Vec::new() };
    for (found, survey) in files {
        total.verdict.modules.unknown += usize::from(survey.is_err());
        if let Some((_, verdict, left_out)) =
            survey.iter().flat_map(|survey| &survey.verdicts).find(|(gpu, ..)| *gpu == total.gpu)
        {
            total.verdict.add(verdict);
            total.left_out.extend(left_out);
            total.lacking.extend((verdict.modules.no > 0).then(|| (found, verdict.answer())));
        }
    }
    total.lacking.sort_by_key(|(_, answer)| *answer != Answer::No);
    total
}

pub fn run(arguments: &Gpus) -> Result<Status> {
    let (asked, mut files, mut status) = (gpus::parse(&arguments.gpu)?, Vec::new(), Status::Done);
    let names_all = arguments.json || !asked.is_empty();
    for_each_file(
        &arguments.files,
        |found| survey(found, &asked, names_all),
        |found, survey| {
            status = status.max(survey.as_ref().err().map_or(Status::Done, console::report));
            files.extend(
                (found.named || !survey.as_ref().is_ok_and(|survey| survey.verdicts.is_empty()))
                    .then(|| (found.path.clone(), survey)),
            );
            Ok(())
        },
    )?;
    let surveys = || files.iter().filter_map(|(_, survey)| survey.as_ref().ok());
    let mut shown = if asked.is_empty() { gpus::usual(|_| true) } else { asked.clone() };
    shown.retain(|gpu| !asked.is_empty() || surveys().any(|survey| survey.worth_a_row.contains(gpu)));
    let totals: Vec<Total> = shown.iter().map(|gpu| total(gpu.clone(), &files)).collect();
    if !arguments.json {
        let unread: String = surveys().map(|survey| UnreadRow::lines(&survey.unread)).collect();
        let is_unread = surveys().any(|survey| !survey.verdicts.is_empty()) || status != Status::Done;
        console::print(
            &(describe(&arguments.files, &totals, is_unread, Detail { has_several_files: files.len() > 1, names_all })
                + &unread),
        )?;
        return Ok(status);
    }
    let overall: Vec<Row> = totals.iter().map(|total| Row::new(&total.gpu, &total.verdict, &[])).collect();
    let mut report = Report::new();
    for (found, survey) in files {
        let rows = |survey: Survey| {
            let verdicts = survey.verdicts.iter().filter(|(gpu, ..)| shown.contains(gpu));
            FileRows {
                gpus: verdicts.map(|(gpu, verdict, left_out)| Row::new(gpu, verdict, left_out)).collect(),
                unread: survey.unread,
            }
        };
        report.add(&found, survey.as_ref().err().cloned().as_ref(), survey.map(rows).unwrap_or_default());
    }
    #[derive(Serialize)]
    struct Whole {
        #[serde(flatten)]
        report: Report<FileRows>,
        gpus: Vec<Row>,
    }
    console::print_json(&Whole { report, gpus: overall }).map(|()| status)
}

fn cells(total: &Total) -> [String; 5] {
    let (known, verdict) = (gpus::describe(&total.gpu), &total.verdict);
    let products =
        known.as_ref().map_or(String::new(), |known| Vec::from_iter(known.products.split(", ").take(3)).join(", "));
    let branch = |release: fatbundle_format::target::nvidia::Release| {
        release.branch().map_or(String::new(), |branch| format!(" (r{branch})"))
    };
    let driver = verdict.driver().map_or(String::new(), |release| format!("{release}{}", branch(release)));
    let answer = format!("{}{}", verdict.answer().name(), if verdict.rests_on_tegra { "*" } else { "" });
    [known.map_or("", |known| known.generation).into(), total.gpu.to_string(), answer, driver, products]
}

/// The sentences below the table, each with the names that it is about.
fn remarks(totals: &[Total], Detail { has_several_files, names_all }: Detail) -> Vec<(String, Vec<String>)> {
    let mut remarks = Vec::new();
    let partial: Vec<&Total> = totals.iter().filter(|total| total.verdict.answer() == Answer::Partial).collect();
    for alike in partial.chunk_by(|a, b| a.left_out == b.left_out && a.verdict.modules.no == b.verdict.modules.no) {
        let Total { verdict, left_out, lacking, .. } = alike[0];
        let ModuleCounts { native, jit, no, .. } = verdict.modules;
        let gpus = Name::list(alike.iter().map(|total| &total.gpu));
        let file = |(found, answer): &(&PathBuf, Answer)| format!("{} ({})", Name::of_path(found), answer.name());
        let mut names: Vec<String> = lacking.iter().filter(|_| has_several_files).take(MOST_FILES).map(file).collect();
        let most = if names_all { MOST_KERNELS } else { 2 };
        names.extend(left_out.iter().take(most).map(|name| demangle(name)));
        let kernels = match left_out.len() {
            _ if !names_all => "; with --gpu it names their kernels, such as".into(),
            0 => String::new(),
            number if number > most => format!(", which leaves out {number} kernels; --json lists all"),
            number => format!(", which leaves out {}", count(number, "kernel")),
        };
        remarks.push((format!("{gpus}: nothing in {no} of {}{kernels}", count(native + jit + no, "module")), names));
    }
    let compiled: Vec<&Total> = totals.iter().filter(|total| total.verdict.modules.jit > 0).collect();
    for alike in compiled.chunk_by(|a, b| a.verdict.jit_bytes == b.verdict.jit_bytes) {
        let (gpus, verdict) = (Name::list(alike.iter().map(|total| &total.gpu)), &alike[0].verdict);
        let (modules, size) = (count(verdict.modules.jit, "module"), console::bytes(verdict.jit_bytes));
        remarks.push((format!("{gpus}: the driver compiles {modules}, {size}, at first use"), Vec::new()));
    }
    let tegra = "* NVIDIA does not promise that Tegra and desktop GPUs run each other's machine code";
    remarks.extend(totals.iter().any(|total| total.verdict.rests_on_tegra).then(|| (tegra.into(), Vec::new())));
    remarks
}

fn headline(totals: &[Total], is_unread: bool) -> String {
    let with =
        |answer| Vec::from_iter(totals.iter().filter(|total| total.verdict.answer() == answer).map(|total| &total.gpu));
    let ways = [(Answer::Native, "natively"), (Answer::Jit, "through the JIT"), (Answer::Partial, "in part")];
    let ways = ways.iter().map(|(answer, way)| (with(*answer), way)).filter(|(gpus, _)| !gpus.is_empty());
    match ways.map(|(gpus, way)| format!("{way} on {}", Name::list(gpus))).collect::<Vec<_>>() {
        ways if !ways.is_empty() => format!("runs {}", ways.join("; ")),
        _ if !with(Answer::Unknown).is_empty() || (totals.is_empty() && is_unread) => {
            "not known, as parts were not read".into()
        }
        _ if totals.is_empty() => "no code for any GPU".into(),
        _ => "runs on none of these GPUs".into(),
    }
}

fn describe(paths: &[PathBuf], totals: &[Total], is_unread: bool, detail: Detail) -> String {
    let mut text =
        format!("{BOLD}{}{BOLD:#}: {}\n", Name::list(paths.iter().map(Name::of_path)), headline(totals, is_unread));
    let mut table = vec![["GENERATION", "GPU", "ANSWER", "CUDA DRIVER", "PRODUCTS"].map(String::from).to_vec()];
    table.extend(totals.iter().map(|total| cells(total).to_vec()));
    if totals.iter().all(|total| total.verdict.driver().is_none()) {
        table.iter_mut().for_each(|row| drop(row.remove(3)));
    }
    let mut lines = console::table(&table, &[]).into_iter().filter(|_| !totals.is_empty());
    text.extend(lines.next());
    for (line, answer) in lines.zip(totals.iter().map(|total| total.verdict.answer())) {
        let style = match answer {
            Answer::Native => GREEN,
            Answer::No => RED,
            _ => YELLOW,
        };
        text += &line.replacen(&format!("  {}", answer.name()), &format!("  {style}{}{style:#}", answer.name()), 1);
    }
    for (remark, names) in remarks(totals, detail) {
        text += &format!("  {remark}\n");
        text.extend(names.iter().map(|name| format!("      {CYAN}{name:.160}{CYAN:#}\n")));
    }
    text
}
