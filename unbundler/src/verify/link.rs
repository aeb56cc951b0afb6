//! Predicts which inputs of a link will lose their device code.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use fatbundle_format::container::Format;
use fatbundle_format::target::Model;
use fatbundle_format::{Error, Name, Result};

use super::{integrity, library};
use crate::finding::codes;
use crate::link::{Driver, Input, Link, Linked, pulled_in};
use crate::runtime::{self, RUNTIMES, repair_command};
use crate::survey::{Code, Definers, Survey};
use crate::{Context, Finding, Severity};

pub(super) fn check(context: &Context, command: &[OsString]) -> Result<Vec<Finding>> {
    let link = Link::read(context, command)?;
    if link.has(&["-c"], &[]) {
        return Err(
            Error::refused("this command only compiles").hint("give the command that links")
        );
    }
    let mut findings = Vec::new();
    let surveys = open_inputs(context, &link, &mut findings)?;
    let linked = pulled_in(&link, &surveys);
    let registered: HashSet<&Name> = linked
        .iter()
        .flat_map(|linked| linked.part.registered())
        .collect();
    let offered: HashSet<&Name> = linked
        .iter()
        .flat_map(|linked| linked.part.offered())
        .collect();
    // A plain partial link hands the device sections on.
    let keeps_sections = link.driver == Driver::Plain && link.has(&["-r", "-relocatable"], &[]);
    let (definers, mut seen) = (
        Definers::among(linked.iter().map(|item| item.part)),
        HashSet::new(),
    );
    for item in linked
        .iter()
        .filter(|item| !keeps_sections && !item.part.node.is_linked())
    {
        if seen.insert(item.part.location()) {
            findings.extend(integrity::faults(item.part)?);
            let is_lost = item.part.offered().any(|name| !registered.contains(name))
                || !item.part.node.is_host();
            let hopeless = library::beyond_any_link(item.survey, item.part).filter(|_| is_lost);
            let lost = hopeless.or_else(|| device_link(item, &linked, &registered, &definers));
            let common = [lost, absent_code(item, &offered)].into_iter().flatten();
            let own = RUNTIMES
                .iter()
                .flat_map(|runtime| runtime.check_link_input(item, &linked));
            findings.extend(
                common
                    .chain(own)
                    .map(|finding| finding.at(item.part.location())),
            );
        }
    }
    for runtime in RUNTIMES.iter().filter(|_| !keeps_sections) {
        findings.extend(runtime.check_link(&linked)?);
    }
    findings.extend(too_large(&link, &linked));
    let is_unsure = |finding: &&mut Finding| {
        link.driver == Driver::Unknown && finding.is_any(&[codes::LINK_PLAIN_LINKER])
    };
    for finding in findings.iter_mut().filter(is_unsure) {
        (finding.code, finding.severity) = (
            codes::LINK_DRIVER_UNKNOWN.code,
            codes::LINK_DRIVER_UNKNOWN.severity,
        );
        finding.message = format!(
            "it needs a device link, and it is not known whether {} does one",
            link.program
        );
    }
    Ok(findings)
}

fn open_inputs<'a>(
    context: &Context,
    link: &'a Link,
    findings: &mut Vec<Finding>,
) -> Result<Vec<(&'a Input, Survey)>> {
    let (mut surveys, mut unfound) = (Vec::new(), BTreeSet::new());
    for input in &link.inputs {
        match input
            .path
            .as_ref()
            .map(|path| (path, Survey::open(context, path)))
        {
            Ok((_, Ok(survey))) => {
                findings.extend(integrity::no_binary(&survey).filter(|_| !input.is_script));
                surveys.push((input, survey));
            }
            Ok((_, Err(fault))) => findings.push(codes::of_fault(&fault)?),
            Err(name) => unfound.extend(Some(name).filter(|name| !is_system_library(name))),
        }
    }
    if !unfound.is_empty() {
        let subject = if unfound.len() == 1 {
            "this library is"
        } else {
            "these libraries are"
        };
        let message =
            format!("{subject} not in the folders that the command names, and not checked");
        findings.push(
            codes::LINK_LIBRARY_NOT_FOUND
                .says(message)
                .symbols(unfound)
                .fix("add its folder with -L or /LIBPATH"),
        );
    }
    Ok(surveys)
}

/// Compilers find these in their own folders, and none holds a user's kernels.
fn is_system_library(name: &Name) -> bool {
    const KNOWN: &str = "c m dl rt pthread stdc++ gcc gcc_s gomp omp omptarget iomp5 sycl sycl8 sycl9 intlc imf svml \
                         irc irng OpenCL offload cudart cudart_static cudadevrt cuda amdhip64 kernel32 user32 gdi32 \
                         winspool shell32 ole32 oleaut32 uuid comdlg32 advapi32 msvcrt";
    let name = name.text();
    KNOWN
        .split(' ')
        .any(|known| name.strip_prefix("-l").or(name.strip_suffix(".lib")) == Some(known))
}

fn device_link(
    item: &Linked,
    linked: &[Linked],
    registered: &HashSet<&Name>,
    definers: &Definers,
) -> Option<Finding> {
    let is_lost = |code: &&Code| {
        code.needs_device_link()
            && (code.is_opaque() || code.kernels().any(|name| !registered.contains(name)))
    };
    let (
        Linked {
            link, input, part, ..
        },
        file,
    ) = (item, item.survey.path());
    let code = part.code.iter().find(is_lost)?;
    let runtime = runtime::of(code.target().model);
    let can_be_finished = part.node.name().is_some() && runtime.recipe(&[part], &[]).is_some();
    let or_repair = if can_be_finished {
        format!(", or first run: {}", repair_command(file, ""))
    } else {
        String::new()
    };
    let is_new = code.format == Format::OFFLOAD_BINARY;
    // The new driver searches archives only for targets that a file outside them has.
    let has_target = |other: &Linked| {
        !other.is_searched()
            && other
                .part
                .unlinked(runtime.model())
                .any(|found| found.target().parts() == code.target().parts())
    };
    let finding = if !runtime.does_device_link(link, code) {
        if runtime.is_device_linked(part, definers) {
            return None;
        }
        let is_windows = file
            .extension()
            .is_some_and(|extension| extension == "lib" || extension == "obj");
        let driver = runtime
            .driver(code)
            .replace("icpx", if is_windows { "icx-cl" } else { "icpx" });
        let (rule, condition) =
            match link.is_compiler() && !(code.is(Model::Sycl) && link.is_upstream_clang()) {
                true => (codes::LINK_MISSING_FLAG, " without its offload option"),
                false => (codes::LINK_PLAIN_LINKER, ""),
            };
        let message = format!(
            "{} does no device link{condition}, so the device code is dropped",
            link.program
        );
        rule.says(message)
            .fix(format!("link with `{driver}`{or_repair}"))
    } else if input.hidden {
        let message = "it stands behind /link, where the driver does not look for device code";
        codes::LINK_AFTER_LINK
            .says(message)
            .fix("move it before /link")
    } else if input.in_script {
        let message =
            "only a linker script names it, and the driver does not read that for device code";
        codes::LINK_AFTER_LINK
            .says(message)
            .fix(format!("name it directly{or_repair}"))
    } else if input.for_linker && part.node.name().is_none() && !is_new {
        let message =
            "it is passed with -Wl or -Xlinker, where the driver does not look for objects";
        codes::LINK_AFTER_LINK.says(message).fix("name it directly")
    } else {
        let own = runtime.check_device_link(item, code);
        let is_skipped =
            is_new && item.is_searched() && !link.has_sources && !linked.iter().any(has_target);
        if is_skipped
            && own
                .as_ref()
                .is_none_or(|finding| finding.severity != Severity::Error)
        {
            let message = "no object outside an archive has device code for this target, so the driver does not search the archive";
            let fix = format!(
                "put the library between -Wl,--whole-archive and -Wl,--no-whole-archive{or_repair}"
            );
            codes::LINK_ARCHIVE_SKIPPED.says(message).fix(fix)
        } else {
            own?
        }
    };
    let kernels = part.code.iter().filter(is_lost).flat_map(Code::kernels);
    Some(
        finding.symbols(
            kernels
                .filter(|name| !registered.contains(name))
                .collect::<BTreeSet<_>>(),
        ),
    )
}

/// On x86-64, code reaches its data by 32-bit distances, and the device code lies between the two.
fn too_large(link: &Link, linked: &[Linked]) -> Option<Finding> {
    let code = linked
        .iter()
        .filter(|item| !item.part.node.is_linked())
        .flat_map(|item| &item.part.code);
    let bytes: u64 = code.map(|code| code.image.as_stored().len()).sum();
    (bytes > i32::MAX as u64
        && !link.has(
            &["-flink-huge-device-code", "-fsycl-link-huge-device-code"],
            &[],
        ))
    .then(|| {
        let message = format!(
            "the inputs hold {bytes} bytes of device code; past 2 GiB, relocations overflow"
        );
        codes::LINK_TOO_LARGE
            .says(message)
            .fix("thin the inputs, split the library, or add -flink-huge-device-code")
    })
}

/// Kernels for which no linked file has any device code.
fn absent_code(item: &Linked, offered: &HashSet<&Name>) -> Option<Finding> {
    let absent: Vec<&Name> = item
        .part
        .wanted()
        .filter(|name| !offered.contains(name))
        .collect();
    if absent.is_empty() || item.part.code.iter().any(Code::is_opaque) {
        return None;
    }
    let (file, in_library) = (item.survey.path(), item.survey.registered());
    let finding = match absent.iter().any(|name| in_library.contains(name)) {
        true => codes::REGISTRATION_UNREACHABLE
            .says("nothing refers to the registration object for its kernels, so the linker skips that")
            .rated(Severity::Error)
            .fix(repair_command(file, "")),
        false => codes::DEVICE_CODE_REMOVED
            .says("no input has device code for its kernels")
            .fix(repair_command(file, " --from ORIGINAL_OBJECTS_OR_GOOD_BINARY")),
    };
    Some(finding.symbols(absent))
}
