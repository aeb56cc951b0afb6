//! Predicts which inputs of a link will lose their device code.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use fatbundle_format::container::Format;
use fatbundle_format::{Error, Name, Result};

use super::{integrity, library};
use crate::finding::codes;
use crate::link::{Driver, Input, Link, Linked, pulled_in};
use crate::model::{Entry, Inventory};
use crate::runtime::{self, Definers, RUNTIMES, repair_command, ties};
use crate::{Context, Finding, Severity};

/// Compilers find these in their own folders, and none holds a user's kernels.
const SYSTEM_LIBRARIES: &str = "c m dl rt pthread stdc++ gcc gcc_s gomp omp omptarget iomp5 sycl \
    sycl8 sycl9 intlc imf svml irc irng OpenCL offload cudart cudart_static cudadevrt cuda amdhip64 \
    kernel32 user32 gdi32 winspool shell32 ole32 oleaut32 uuid comdlg32 advapi32 msvcrt";

pub(super) fn check(context: &Context, command: &[OsString]) -> Result<Vec<Finding>> {
    let link = Link::read(context, command)?;
    if link.has(&["-c"], &[]) {
        return Err(
            Error::refused("this command only compiles").hint("give the command that links")
        );
    }
    let mut findings = Vec::new();
    let inputs = open_inputs(context, &link, &mut findings)?;
    let linked = pulled_in(&link, &inputs);

    // A plain partial link hands the device sections on.
    let keeps_sections = link.driver == Driver::Plain && link.has(&["-r", "-relocatable"], &[]);
    if !keeps_sections {
        findings.extend(Prediction::new(&linked).check(context)?);
        let files: Vec<&Inventory> = inputs.iter().map(|(_, inventory)| inventory).collect();
        findings.extend(ties::link::check(&files, &linked)?);
    }
    findings.extend(too_large(&link, &linked));

    for finding in &mut findings {
        if link.driver == Driver::Unknown && finding.is(codes::LINK_PLAIN_LINKER) {
            finding.code = codes::LINK_DRIVER_UNKNOWN.code;
            finding.severity = codes::LINK_DRIVER_UNKNOWN.severity;
            finding.message = format!(
                "it needs a device link, and it is not known whether {} does one",
                link.program
            );
        }
    }
    Ok(findings)
}

fn open_inputs<'a>(
    context: &Context,
    link: &'a Link,
    findings: &mut Vec<Finding>,
) -> Result<Vec<(&'a Input, Inventory)>> {
    let mut inputs = Vec::new();
    let mut not_found = BTreeSet::new();
    for input in &link.inputs {
        let path = match &input.path {
            Ok(path) => path,
            Err(name) => {
                not_found.insert(name);
                continue;
            }
        };
        match Inventory::open_in(context, path) {
            Ok(inventory) => {
                if !input.is_script {
                    findings.extend(integrity::no_binary(&inventory));
                }
                inventory.read_all();
                inputs.push((input, inventory));
            }
            Err(fault) => findings.push(codes::of_fault(&fault)?),
        }
    }

    not_found.retain(|name| !is_system_library(name));
    if !not_found.is_empty() {
        let subject = match not_found.len() {
            1 => "this library is",
            _ => "these libraries are",
        };
        let message =
            format!("{subject} not in the folders that the command names, and not checked");
        let finding = codes::LINK_LIBRARY_NOT_FOUND
            .says(message)
            .symbols(not_found);
        findings.push(finding.fix("add its folder with -L or /LIBPATH"));
    }
    Ok(inputs)
}

fn is_system_library(name: &Name) -> bool {
    let name = name.text();
    let stem = name.strip_prefix("-l").or(name.strip_suffix(".lib"));
    SYSTEM_LIBRARIES.split(' ').any(|known| stem == Some(known))
}

/// All objects of a link, with what they hold together.
struct Prediction<'a> {
    all: &'a [Linked<'a>],
    /// The kernels that finished device code serves.
    registered: HashSet<&'a Name>,
    /// The kernels that have any device code.
    offered: HashSet<&'a Name>,
    definers: Definers<'a>,
}

impl<'a> Prediction<'a> {
    fn new(all: &'a [Linked<'a>]) -> Self {
        Self {
            all,
            registered: all.iter().flat_map(|item| item.unit.registered()).collect(),
            offered: all.iter().flat_map(|item| item.unit.offered()).collect(),
            definers: Definers::among(all.iter().map(|item| item.unit)),
        }
    }

    fn check(&self, context: &Context) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let mut seen = HashSet::new();
        for item in self.all {
            let location = &item.unit.location;
            if item.unit.is_linked() || !seen.insert(location) {
                continue;
            }
            findings.extend(integrity::faults(item.unit)?);

            let mut own = Vec::from_iter(self.lost_code(item));
            own.extend(self.absent_code(item));
            for runtime in RUNTIMES {
                own.extend(runtime.check_link_input(item, self.all));
            }
            findings.extend(own.into_iter().map(|finding| finding.at(location)));
        }
        for runtime in RUNTIMES {
            findings.extend(runtime.check_link(context, self.all)?);
        }
        Ok(findings)
    }

    fn is_unserved(&self, kernel: &Name) -> bool {
        !self.registered.contains(kernel)
    }

    /// Finds the device code of `item` that this link will drop.
    fn lost_code(&self, item: &Linked) -> Option<Finding> {
        let unit = item.unit;
        if (!unit.is_host() || unit.offered().any(|name| self.is_unserved(name)))
            && let Some(hopeless) = library::beyond_any_link(item.inventory, unit)
        {
            return Some(hopeless);
        }

        let mut at_risk: Vec<Entry> = unit.entries().collect();
        at_risk.retain(|entry| {
            entry.needs_device_link()
                && (entry.is_opaque() || entry.kernels().any(|name| self.is_unserved(name)))
        });
        let finding = self.why_dropped(item, *at_risk.first()?)?;
        let kernels = at_risk.into_iter().flat_map(Entry::kernels);
        let lost: BTreeSet<&Name> = kernels.filter(|name| self.is_unserved(name)).collect();
        Some(finding.symbols(lost))
    }

    fn why_dropped(&self, item: &Linked, entry: Entry) -> Option<Finding> {
        let runtime = runtime::of(entry.target().model);
        let mut or_repair = String::new();
        if item.unit.name().is_some() && runtime.can_be_finished() {
            or_repair = format!(
                ", or first run: {}",
                repair_command(item.inventory.path(), "")
            );
        }

        if !runtime.does_device_link(item.link, entry) {
            if runtime.is_device_linked(item.unit, &self.definers) {
                return None;
            }
            return Some(no_device_link(item, entry, &or_repair));
        }
        if let Some(unseen) = unseen_by_driver(item, entry, &or_repair) {
            return Some(unseen);
        }

        let own = runtime.check_device_link(item, entry);
        let is_explained = own
            .as_ref()
            .is_some_and(|it| it.severity == Severity::Error);
        if is_explained || !self.is_archive_skipped(item, entry) {
            return own;
        }
        let message = "no object outside an archive has device code for this target, so the driver \
                       does not search the archive";
        let fix = format!(
            "put the library between -Wl,--whole-archive and -Wl,--no-whole-archive{or_repair}"
        );
        Some(codes::LINK_ARCHIVE_SKIPPED.says(message).fix(fix))
    }

    /// The new driver searches archives only for targets that a file outside them has.
    fn is_archive_skipped(&self, item: &Linked, entry: Entry) -> bool {
        if entry.format() != Format::OFFLOAD_BINARY || !item.is_searched() || item.link.has_sources
        {
            return false;
        }
        let outside = self.all.iter().filter(|other| !other.is_searched());
        let mut images = outside.flat_map(|other| other.unit.unlinked(entry.target().model));
        !images.any(|image| image.target().parts() == entry.target().parts())
    }

    /// Finds the kernels of `item` for which no linked file has any device code.
    fn absent_code(&self, item: &Linked) -> Option<Finding> {
        let mut absent: Vec<&Name> = item.unit.wanted().collect();
        absent.retain(|name| !self.offered.contains(name));
        if absent.is_empty() || item.unit.entries().any(Entry::is_opaque) {
            return None;
        }

        let file = item.inventory.path();
        let in_library = item.inventory.registered();
        let finding = if absent.iter().any(|name| in_library.contains(name)) {
            let message = "nothing refers to the registration object for its kernels, so the linker skips that";
            codes::REGISTRATION_UNREACHABLE
                .says(message)
                .fix(repair_command(file, ""))
        } else {
            let fix = repair_command(file, " --from ORIGINAL_OBJECTS_OR_GOOD_BINARY");
            codes::DEVICE_CODE_REMOVED
                .says("no input has device code for its kernels")
                .fix(fix)
        };
        Some(finding.symbols(absent))
    }
}

fn no_device_link(item: &Linked, entry: Entry, or_repair: &str) -> Finding {
    let runtime = runtime::of(entry.target().model);
    let mut driver = runtime.driver(entry).to_owned();
    let ending = item.inventory.path().name().extension();
    if ending.is_some_and(|ending| ending == "lib" || ending == "obj") {
        driver = driver.replace("icpx", "icx-cl");
    }

    let (rule, condition) = if runtime.lacks_only_an_option(item.link) {
        (codes::LINK_MISSING_FLAG, " without its offload option")
    } else {
        (codes::LINK_PLAIN_LINKER, "")
    };
    let program = &item.link.program;
    let message =
        format!("{program} does no device link{condition}, so the device code is dropped");
    rule.says(message)
        .fix(format!("link with `{driver}`{or_repair}"))
}

/// Finds an input that stands where the driver does not look for device code.
fn unseen_by_driver(item: &Linked, entry: Entry, or_repair: &str) -> Option<Finding> {
    let is_old_object = item.unit.name().is_none() && entry.format() != Format::OFFLOAD_BINARY;
    let (message, fix) = if item.input.hidden {
        (
            "it stands behind /link, where the driver does not look for device code",
            "move it before /link".into(),
        )
    } else if item.input.in_script {
        (
            "only a linker script names it, and the driver does not read that for device code",
            format!("name it directly{or_repair}"),
        )
    } else if item.input.for_linker && is_old_object {
        (
            "it is passed with -Wl or -Xlinker, where the driver does not look for objects",
            "name it directly".into(),
        )
    } else {
        return None;
    };
    Some(codes::LINK_AFTER_LINK.says(message).fix(fix))
}

/// On x86-64, code reaches its data by 32-bit distances, and the device code lies between the two.
fn too_large(link: &Link, all: &[Linked]) -> Option<Finding> {
    let objects = all.iter().filter(|item| !item.unit.is_linked());
    let images = objects.flat_map(|item| item.unit.images());
    let bytes: u64 = images.map(|image| image.as_stored().len()).sum();
    let is_allowed = link.has(
        &["-flink-huge-device-code", "-fsycl-link-huge-device-code"],
        &[],
    );
    if bytes <= i32::MAX as u64 || is_allowed {
        return None;
    }

    let message =
        format!("the inputs hold {bytes} bytes of device code; past 2 GiB, relocations overflow");
    let fix = "thin the inputs, split the library, or add -flink-huge-device-code";
    Some(codes::LINK_TOO_LARGE.says(message).fix(fix))
}
