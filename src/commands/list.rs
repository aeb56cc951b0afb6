//! `fatbundle list`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::Args;
use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::image::Details;
use fatbundle_format::requests::{self, Pointee};
use fatbundle_format::{Error, ErrorKind, Kind, Name, Result};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::model::examine;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Entry, digest};
use serde::Serialize;

use super::options::Filter;
use super::report::{Report, UnreadRow, for_each_file, json_name};
use crate::console::{self, BOLD, CYAN, DIM, Status};
use crate::process::CONTEXT;

/// Beyond this, a table no longer fits a glance.
const MOST_ROWS: usize = 40;

/// Show the device images in files
#[derive(Args)]
#[command(after_help = "Example:\n  fatbundle list --kernels libscale.a")]
pub struct List {
    /// Objects, libraries, programs, containers, or folders to walk
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Show each image's kernels
    #[arg(long)]
    kernels: bool,
    /// Show each image's SHA-256 digest
    #[arg(long)]
    hash: bool,
    /// Show every image, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Default, Serialize)]
struct Listing {
    images: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<UnreadRow>,
    #[serde(skip)]
    errors: Vec<Error>,
}

#[derive(Serialize)]
struct Row {
    index: usize,
    member: Option<String>,
    container: &'static str,
    section: Option<String>,
    target: String,
    kind: Option<Kind>,
    size: u64,
    compressed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    devices: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    libraries: Option<Vec<String>>,
    /// Whether it stayed behind in a linked file, where it does not run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    leftover: bool,
    #[serde(skip)]
    selector: Option<Name>,
}

#[derive(Default)]
struct Facts {
    kind: Option<Kind>,
    sha256: Option<String>,
    details: Option<Result<Details>>,
}

fn facts(arguments: &List, entries: &[Entry]) -> Vec<Result<Facts>> {
    let shallow = |&entry: &Entry| {
        let kind = entry
            .container
            .options
            .compression
            .is_none()
            .then(|| entry.image().kind())
            .transpose();
        fatbundle_format::stream::release(&entry.image().data);
        let details = (entry.image().target.model == Model::Mic).then(|| entry.image().inspect());
        Ok(Facts {
            kind: kind.map_err(|error: Error| error.in_member(entry.member()))?,
            sha256: None,
            details,
        })
    };
    if !arguments.kernels && !arguments.hash {
        return entries.iter().map(shallow).collect();
    }
    examine::each(&CONTEXT, entries, |entry| {
        let image = examine::at_hand(entry.image())?;
        let details = (arguments.kernels || entry.image().target.model == Model::Mic)
            .then(|| image.inspect());
        let kind = match &details {
            Some(Ok(details)) => details.kind,
            _ => image.kind()?,
        };
        Ok(Facts {
            kind: Some(kind),
            sha256: arguments
                .hash
                .then(|| digest::sha256(&image.data))
                .transpose()?,
            details,
        })
    })
}

fn read(arguments: &List, found: &Found) -> Result<Listing> {
    let inventory = found.open(&CONTEXT)?;
    // In a folder, the companion is listed by itself.
    if found.is_named() {
        inventory.require_known()?;
    }
    let mut listing = Listing {
        errors: inventory.problems().collect(),
        unread: UnreadRow::all(&inventory),
        ..Listing::default()
    };
    let entries = arguments
        .filter
        .selection()
        .apply(&inventory)
        .map_err(|error| listing.errors.push(error))
        .unwrap_or_default();
    for (entry, facts) in entries.iter().zip(facts(arguments, &entries)) {
        let mut fault = |error: Error| {
            listing
                .errors
                .push(error.in_file(found.path()).in_member(entry.member()))
        };
        let facts = facts.map_err(&mut fault).unwrap_or_default();
        let details = facts
            .details
            .and_then(|details| details.map_err(fault).ok());
        let names = |names: &[Name]| names.iter().map(json_name).collect();
        let mic_details = details
            .as_ref()
            .filter(|details| details.kind == Kind::K1om);
        listing.images.push(Row {
            index: entry.index,
            member: entry.member().map(json_name),
            container: entry.container_name(),
            section: entry.container.section.as_ref().map(json_name),
            target: json_name(entry.image().target()),
            kind: facts.kind,
            size: entry.image().data.len(),
            compressed: entry.image().is_compressed(),
            sha256: facts.sha256,
            kernels: arguments.kernels.then(|| {
                details
                    .iter()
                    .flat_map(Details::kernel_names)
                    .map(json_name)
                    .collect()
            }),
            devices: details
                .as_ref()
                .map_or(Vec::new(), |details| details.devices.clone()),
            variables: mic_details.map(|details| names(&details.variables)),
            libraries: mic_details.map(|details| names(&details.libraries)),
            leftover: entry.unit.is_linked()
                && !entry.container.loaded
                && entry.container.format != Format::GFX_BINARY,
            selector: entry.owner.location.selector(),
        });
    }
    listing.errors.dedup_by_key(|error| error.to_string());
    if let Some(half) = entries.iter().find(|entry| entry.is_in_mic_companion()) {
        listing.notes.push(format!(
            "its MIC device code lies in {}",
            half.unit.location.file
        ));
    }
    if entries
        .iter()
        .any(|entry| entry.is_in_side_file() && !entry.is_in_mic_companion())
    {
        listing.notes.push(
            "some of its device code lies in the library that `repair` wrote beside it".into(),
        );
    }
    let wrappers = inventory
        .root
        .object()
        .ok()
        .flatten()
        .and_then(|object| requests::wrappers(&object).ok());
    if wrappers
        .iter()
        .flatten()
        .any(|wrapper| wrapper.points_at == Pointee::External)
    {
        listing
            .notes
            .push("its HIP device code is external: it was moved to side files".into());
    }
    Ok(listing)
}

pub fn run(arguments: &List) -> Result<Status> {
    let (mut report, mut status, mut unmatched, mut images) =
        (Report::new(), Status::Done, Vec::new(), 0);
    for_each_file(
        &arguments.files,
        |found| read(arguments, found),
        |found, listing| {
            let mut listing = listing.unwrap_or_else(|error| Listing {
                errors: vec![error],
                ..Listing::default()
            });
            let no_match = listing
                .errors
                .iter()
                .position(|error| error.kind() == ErrorKind::NoMatch)
                .map(|at| listing.errors.remove(at));
            let is_shown = !listing.images.is_empty()
                || !listing.notes.is_empty()
                || (listing.errors.is_empty() && !listing.unread.is_empty())
                || (found.is_named() && listing.errors.is_empty() && no_match.is_none());
            unmatched.extend(no_match.filter(|_| found.is_named()));
            images += listing.images.len();
            if is_shown && !arguments.json {
                console::print(&describe(arguments, found, &listing))?;
            }
            listing
                .errors
                .iter()
                .for_each(|error| status = status.max(console::report(error)));
            let error = listing.errors.first().cloned();
            if arguments.json && (is_shown || found.is_named() || error.is_some()) {
                report.add_found(found, error.as_ref(), listing);
            }
            Ok(())
        },
    )?;
    if arguments.json {
        console::print_json(&report)?;
    }
    if images == 0 && !arguments.filter.selection().is_everything() {
        unmatched.extend(
            unmatched
                .is_empty()
                .then(|| Error::new(ErrorKind::NoMatch, "no image matches")),
        );
        unmatched
            .iter()
            .for_each(|error| status = status.max(console::report(error)));
    }
    Ok(status)
}

fn safe(text: &str) -> String {
    Name::from(text).to_string()
}

fn describe(arguments: &List, found: &Found, listing: &Listing) -> String {
    let (rows, path) = (&listing.images, found.path());
    let mut text = match rows.len() {
        0 if !listing.unread.is_empty() => format!("{BOLD}{path}{BOLD:#}: not fully read\n"),
        0 => format!("{BOLD}{path}{BOLD:#}: no device code\n"),
        images => format!(
            "{BOLD}{path}{BOLD:#}: {}, {}\n",
            count(images, "image"),
            console::bytes(rows.iter().map(|row| row.size).sum())
        ),
    };
    if rows.len() > MOST_ROWS && !arguments.all && !arguments.kernels && !arguments.hash {
        text += &summary(rows);
    } else if !rows.is_empty() {
        text += &details(arguments, rows);
    }
    listing
        .notes
        .iter()
        .fold(text + &UnreadRow::lines(&listing.unread), |text, note| {
            text + "  " + note + "\n"
        })
}

fn kind(row: &Row) -> String {
    let kind = [
        row.kind.map(Kind::name),
        row.compressed.then_some("compressed"),
        row.leftover.then_some("leftover that does not run"),
    ];
    kind.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn summary(rows: &[Row]) -> String {
    let mut targets: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    rows.iter()
        .for_each(|row| targets.entry(&row.target).or_default().push(row));
    let mut table = vec![
        ["TARGET", "IMAGES", "SIZE", "KIND"]
            .map(String::from)
            .to_vec(),
    ];
    for (target, rows) in targets {
        let kinds =
            Vec::from_iter(rows.iter().map(|row| kind(row)).collect::<BTreeSet<_>>()).join("; ");
        table.push(vec![
            safe(target),
            rows.len().to_string(),
            console::bytes(rows.iter().map(|row| row.size).sum()),
            kinds,
        ]);
    }
    let hint = format!(
        "  {DIM}--all shows every image, --kernels their kernels too; --target and --kernel narrow the list.{DIM:#}\n"
    );
    console::table(&table, &[1, 2]).concat() + &hint
}

fn details(arguments: &List, rows: &[Row]) -> String {
    let has_members = rows.iter().any(|row| row.member.is_some());
    let shown = |cells: [String; 7]| {
        let is_shown = [true, has_members, true, true, true, true, arguments.hash];
        cells
            .into_iter()
            .zip(is_shown)
            .filter(|(_, is_shown)| *is_shown)
            .map(|(cell, _)| cell)
            .collect()
    };
    let mut table: Vec<Vec<String>> = vec![shown(
        [
            "#",
            "MEMBER",
            "CONTAINER",
            "TARGET",
            "SIZE",
            "KIND",
            "SHA-256",
        ]
        .map(String::from),
    )];
    for row in rows {
        let (member, digest) = (
            row.selector.clone().unwrap_or_default().to_string(),
            row.sha256.clone().unwrap_or_default(),
        );
        table.push(shown([
            row.index.to_string(),
            member,
            row.container.into(),
            safe(&row.target),
            console::bytes(row.size),
            kind(row),
            digest,
        ]));
    }
    let mut lines = console::table(&table, &[0, 3 + usize::from(has_members)]).into_iter();
    let mut text = lines.next().unwrap_or_default();
    for (row, line) in rows.iter().zip(lines) {
        text += &line;
        for name in row.kernels.iter().flatten() {
            text += &format!(
                "        {CYAN}{}{CYAN:#}\n",
                demangle(&name.as_str().into())
            );
        }
        let devices = Some(&row.devices)
            .filter(|devices| devices.iter().any(|device| !row.target.contains(device)));
        for (label, names) in [
            ("devices", devices),
            ("variables", row.variables.as_ref()),
            ("needs", row.libraries.as_ref()),
        ] {
            let names = names.filter(|names| !names.is_empty());
            text.extend(names.map(|names| {
                format!("        {DIM}{label}:{DIM:#} {}\n", safe(&names.join(", ")))
            }));
        }
    }
    text
}
