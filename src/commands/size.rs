//! `fatbundle size`.

use std::path::PathBuf;

use clap::Args;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::report::size::{self, Share, Sizes};
use fatbundle_unbundler::tree::Found;

use super::report::{Report, UnreadRow, for_each_file};
use crate::console::{self, BOLD, CYAN, Status, bytes};
use crate::process::CONTEXT;

const MOST_ROWS: usize = 10;
const BAR_WIDTH: u64 = 20;

/// Show where the bytes go: by target, member and kernel
#[derive(Args)]
#[command(after_help = "Example:\n  fatbundle size libkernels.so")]
pub struct Size {
    /// Objects, libraries, programs, containers, or folders to walk
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, serde::Serialize)]
struct Measured {
    #[serde(flatten)]
    sizes: Sizes,
    unread: Vec<UnreadRow>,
}

pub fn run(arguments: &Size) -> Result<Status> {
    let measure = |found: &Found| {
        let inventory = found.open(&CONTEXT)?;
        inventory.problems().next().map_or(Ok(()), Err)?;
        inventory.require_known().or_else(|error| if found.named { Err(error) } else { Ok(()) })?;
        Ok(Measured { sizes: size::measure(&inventory)?, unread: UnreadRow::all(&inventory) })
    };
    let (mut report, mut status, mut total, mut files) = (Report::new(), Status::Done, Sizes::default(), 0);
    for_each_file(&arguments.files, measure, |found, sizes| {
        match sizes {
            Err(error) => {
                status = status.max(console::report(&error));
                report.add(&found.path, Some(&error), Measured::default());
            }
            Ok(Measured { sizes, unread }) if sizes.targets.is_empty() && unread.is_empty() && !found.named => {}
            Ok(sizes) if arguments.json => report.add(&found.path, None, sizes),
            Ok(Measured { sizes, unread }) => {
                console::print(
                    &(describe(&Name::of_path(&found.path).to_string(), &sizes) + &UnreadRow::lines(&unread)),
                )?;
                (files, total.size, total.host) = (files + 1, total.size + sizes.size, total.host + sizes.host);
                (total.device, total.padding) = (total.device + sizes.device, total.padding + sizes.padding);
            }
        }
        Ok(())
    })?;
    match files {
        _ if arguments.json => console::print_json(&report)?,
        0 if status == Status::Done => console::print("no device code\n")?,
        2.. => console::print(&describe(&format!("all {files} files"), &total))?,
        _ => {}
    }
    Ok(status)
}

fn bar(part: u64, whole: u64) -> String {
    let share = part as f64 / whole.max(1) as f64;
    let filled = ((share * BAR_WIDTH as f64).round() as u64).clamp(part.min(1), BAR_WIDTH);
    format!("{:5.1}% {CYAN}{}{CYAN:#}", share * 100.0, "█".repeat(filled as usize))
}

fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).to_vec()
}

fn shares(heading: &str, shares: &[Share], whole: u64, most: usize) -> String {
    let mut table = vec![row([heading, "IMAGES", "STORED", "DECOMPRESSED", ""])];
    for share in shares.iter().take(most) {
        table.push(vec![
            Name::from(share.name.as_str()).to_string(),
            share.images.to_string(),
            bytes(share.stored),
            bytes(share.decompressed),
            bar(share.stored, whole),
        ]);
    }
    let more = (shares.len() > most).then(|| format!("  and {} more, which --json lists\n", shares.len() - most));
    if shares.is_empty() {
        String::new()
    } else {
        format!("\n{}{}", console::table(&table, &[1, 2, 3]).concat(), more.unwrap_or_default())
    }
}

fn describe(title: &str, sizes: &Sizes) -> String {
    let mut parts = vec![row(["PART", "SIZE", ""])];
    parts.extend(
        [("host", sizes.host), ("device", sizes.device), ("padding", sizes.padding)]
            .map(|(name, size)| vec![name.into(), bytes(size), bar(size, sizes.size)]),
    );
    let mut text = format!("{BOLD}{title}{BOLD:#}: {}\n{}", bytes(sizes.size), console::table(&parts, &[1]).concat());
    if sizes.duplicates.images > 0 {
        text += &format!(
            "  duplicates: {}, {} stored\n",
            count(sizes.duplicates.images, "image"),
            bytes(sizes.duplicates.stored)
        );
    }
    text += &shares("TARGET", &sizes.targets, sizes.device, usize::MAX);
    text += &shares("MEMBER", &sizes.members, sizes.device, MOST_ROWS);
    let mut kernels = vec![row(["LARGEST KERNELS", "IMAGES", "DECOMPRESSED", ""])];
    for kernel in sizes.kernels.iter().take(MOST_ROWS) {
        let name = if kernel.demangled.chars().count() > 60 {
            format!("{:.59}…", kernel.demangled)
        } else {
            kernel.demangled.clone()
        };
        kernels.push(vec![name, kernel.images.to_string(), bytes(kernel.size), bar(kernel.size, sizes.decompressed)]);
    }
    text.extend((kernels.len() > 1).then(|| format!("\n{}", console::table(&kernels, &[1, 2]).concat())));
    text + "\n"
}
