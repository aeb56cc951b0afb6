//! Predicts which inputs of a link will lose their device code.

mod command;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;

use fatbundle_format::container::Format;
use fatbundle_format::{Name, Result};

use self::command::{Driver, Input, Link};
use super::library::driver_option;
use super::{Code, Finding, Part, Reach, Severity, Survey, integrity, mic, repair_command};

/// An object, or a member that the link will pull in.
struct Linked<'a> {
    input: &'a Input,
    survey: &'a Survey,
    part: &'a Part,
    position: usize,
}

impl Linked<'_> {
    fn is_searched(&self) -> bool {
        self.survey.inventory.archive.is_some() && !self.input.whole_archive
    }
}

pub(super) fn check(command: &[OsString]) -> Result<Vec<Finding>> {
    let link = Link::read(command)?;
    if link.has(&["-c"], &[]) {
        return Err(fatbundle_format::Error::refused("this command only compiles").hint("give the command that links"));
    }
    // A plain partial link hands the device sections on.
    let keeps_sections = link.driver == Driver::Plain && link.has(&["-r", "-relocatable"], &[]);
    let (mut surveys, mut findings) = (Vec::new(), Vec::new());
    for input in &link.inputs {
        if let Ok(path) = &input.path {
            match Survey::open(path) {
                Ok(survey) => {
                    // A linker script can name further libraries. Those of the system name none with kernels.
                    let is_own = !path.starts_with("/usr/lib") && !path.starts_with("/lib");
                    let start = Name::from(survey.inventory.data.head(4096)?);
                    let names_only_shared =
                        start.contains(".so") && [".a", ".o", "-l"].iter().all(|part| !start.contains(part));
                    findings.extend(super::no_binary(&survey).filter(|_| is_own && !names_only_shared));
                    surveys.push((input, survey));
                }
                Err(fault) => findings.push(Finding::of_fault(&fault)?),
            }
        }
    }
    let unfound: BTreeSet<&Name> = link
        .inputs
        .iter()
        .filter_map(|input| input.path.as_ref().err())
        .filter(|name| !is_system_library(name))
        .collect();
    if !unfound.is_empty() {
        let message = format!(
            "{} not in the folders that the command names, and not checked",
            if unfound.len() == 1 { "this library is" } else { "these libraries are" }
        );
        findings.push(
            Finding::new(Severity::Undecided, "link-library-not-found", message)
                .symbols(unfound)
                .fix("add its folder with -L or /LIBPATH"),
        );
    }
    let linked = pulled_in(&link, &surveys);
    let registered: HashSet<&Name> = linked.iter().flat_map(|linked| linked.part.registered()).collect();
    let offered: HashSet<&Name> = linked.iter().flat_map(|linked| linked.part.offered()).collect();
    let mut reported = HashSet::new();
    for item in linked
        .iter()
        .filter(|item| !keeps_sections && !item.part.is_linked && reported.insert((&item.part.path, item.position)))
    {
        findings.extend(integrity::faults(item.part).collect::<Result<Vec<_>>>()?);
        let found = [
            device_link(&link, item, &linked, &registered),
            absent_code(item, &offered),
            classic_offload(&link, item),
            runtime(&link, item, &linked),
        ];
        findings.extend(found.into_iter().flatten().map(|finding| finding.at(item.part)));
    }
    for (_, survey) in surveys.iter().filter(|(_, survey)| link.driver == Driver::Classic && survey.linked().is_none())
    {
        let used = |finding: &Finding| {
            linked
                .iter()
                .any(|item| finding.input.as_deref() == Some(&*item.part.path) && finding.member == item.part.member)
        };
        findings.extend(
            mic::check(survey, &[], false)?
                .into_iter()
                .filter(|finding| finding.code.starts_with("mic-companion") && used(finding)),
        );
    }
    if link.driver == Driver::Unknown {
        for finding in findings.iter_mut().filter(|finding| finding.code == "link-plain-linker") {
            (finding.severity, finding.code) = (Severity::Undecided, "link-driver-unknown");
            finding.message = format!("it needs a device link, and it is not known whether {} does one", link.program);
        }
    }
    Ok(findings)
}

/// Compilers find these in their own folders, and none holds a user's kernels.
fn is_system_library(name: &Name) -> bool {
    const KNOWN: &str = "c m dl rt pthread stdc++ gcc gcc_s gomp omp omptarget iomp5 sycl sycl8 sycl9 intlc imf svml \
                         irc irng OpenCL offload cudart cudart_static cudadevrt cuda amdhip64 kernel32 user32 gdi32 \
                         winspool shell32 ole32 oleaut32 uuid comdlg32 advapi32 msvcrt";
    let name = name.text();
    KNOWN.split(' ').any(|known| name.strip_prefix("-l").or(name.strip_suffix(".lib")) == Some(known))
}

/// Follows undefined symbols into the archives. Where sources take part, any member may be needed.
fn pulled_in<'a>(link: &Link, surveys: &'a [(&'a Input, Survey)]) -> Vec<Linked<'a>> {
    let all = surveys.iter().flat_map(|(input, survey)| {
        survey.parts.iter().enumerate().map(move |(position, part)| Linked { input, survey, part, position })
    });
    let (mut members, mut linked): (Vec<_>, Vec<_>) = all.partition(Linked::is_searched);
    let is_plain_object = |item: &Linked| {
        item.part.is_linked || item.survey.inventory.archive.is_some() || item.survey.inventory.units[0].is_object
    };
    if link.has_sources
        || (link.roots.is_empty() && linked.iter().all(|item| item.part.is_linked))
        || !linked.iter().all(is_plain_object)
    {
        members.retain(|member| !member.part.host.exports.is_empty());
        linked.append(&mut members);
        return linked;
    }
    let mut definers: HashMap<&Name, usize> = HashMap::new();
    for (index, member) in members.iter().enumerate().rev() {
        definers.extend(member.part.host.exports.iter().map(|name| (name, index)));
    }
    linked.iter().flat_map(|item| &item.part.host.exports).for_each(|name| _ = definers.remove(name));
    let main = Name::from("main");
    let mut pending: Vec<&Name> =
        linked.iter().flat_map(|item| &item.part.host.imports).chain([&main]).chain(&link.roots).collect();
    let mut pulled = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if let Some(&index) = definers.get(name).filter(|&&index| pulled.insert(index)) {
            pending.extend(&members[index].part.host.imports);
        }
    }
    linked
        .extend(members.into_iter().enumerate().filter(|(index, _)| pulled.contains(index)).map(|(_, member)| member));
    linked
}

fn does_device_link(link: &Link, code: &Code) -> bool {
    let any = link.has(&["-offload-link"], &[]);
    match (code.target.family(), link.driver) {
        (_, Driver::Nvcc) => code.format == Format::CudaFatbin,
        (_, Driver::Plain | Driver::Unknown | Driver::Classic | Driver::IntelLinker) => false,
        ("sycl", _) => {
            (code.format == Format::OffloadBinary || !link.is_upstream_clang()) && link.has(&["-fsycl"], &["-fno-sycl"])
        }
        ("openmp", _) => any || link.has(&["-fopenmp-targets=*", "-offload-arch=*", "-Qopenmp-targets*"], &[]),
        ("hip", _) => any || link.has(&["-hip-link", "-fgpu-rdc"], &[]),
        _ => any || link.has(&["-fgpu-rdc"], &[]),
    }
}

fn device_link(link: &Link, item: &Linked, linked: &[Linked], registered: &HashSet<&Name>) -> Option<Finding> {
    let is_lost = |code: &&Code| {
        code.needs_device_link() && (code.is_opaque() || code.kernels().any(|name| !registered.contains(name)))
    };
    let code = item.part.code.iter().find(is_lost)?;
    let lost: BTreeSet<&Name> = item
        .part
        .code
        .iter()
        .filter(is_lost)
        .flat_map(Code::kernels)
        .filter(|name| !registered.contains(name))
        .collect();
    let (file, program) = (item.survey.path(), &link.program);
    let or_repair = if item.part.member.is_some() && ["sycl", "openmp"].contains(&code.target.family()) {
        format!(", or first run: {}", repair_command(file, ""))
    } else {
        String::new()
    };
    let is_new = code.format == Format::OffloadBinary;
    // The new driver searches archives only for targets that a file outside them has.
    let has_fat_companion = || {
        link.has_sources
            || linked.iter().any(|other| {
                !other.is_searched()
                    && other.part.code.iter().any(|found| found.needs_device_link() && found.target == code.target)
            })
    };
    let finding = if !does_device_link(link, code) {
        let is_from_dlink =
            |other: &Linked| other.part.host.exports.iter().any(|name| name.starts_with(b"__cudaRegisterLinkedBinary"));
        if code.format == Format::CudaFatbin && linked.iter().any(is_from_dlink) {
            return None;
        }
        let driver = if file.extension().is_some_and(|extension| extension == "lib" || extension == "obj") {
            "icx-cl"
        } else {
            "icpx"
        };
        let fix = format!("link with `{}`{or_repair}", driver_option(code).replace("icpx", driver));
        match link.driver {
            Driver::Clang | Driver::OneApi if !(code.is_sycl() && link.is_upstream_clang()) => Finding::error(
                "link-missing-flag",
                format!("{program} does no device link without its offload option, so the device code is dropped"),
            ),
            _ => Finding::error(
                "link-plain-linker",
                format!("{program} does no device link, so the device code is dropped"),
            ),
        }
        .fix(fix)
    } else if item.input.hidden {
        Finding::error("link-after-link", "it stands behind /link, where the driver does not look for device code")
            .fix("move it before /link")
    } else if item.input.for_linker && item.part.member.is_none() && !is_new {
        Finding::error(
            "link-after-link",
            "it is passed with -Wl or -Xlinker, where the driver does not look for objects",
        )
        .fix("name it directly")
    } else if code.is_sycl() && is_new && !link.has(&["-offload-new-driver"], &["-no-offload-new-driver"]) {
        Finding::error(
            "link-wrong-driver",
            "it was compiled with --offload-new-driver, so the old driver does not see its device code",
        )
        .fix("add --offload-new-driver to the link")
    } else if is_new && item.is_searched() && !has_fat_companion() {
        Finding::error(
            "link-archive-skipped",
            "no object outside an archive has device code for this target, so the driver does not search the archive",
        )
        .fix(format!("put the library between -Wl,--whole-archive and -Wl,--no-whole-archive{or_repair}"))
    } else if item.is_searched() && !Reach::unlisted_kernels(item.part).is_empty() {
        Finding::error("tgtsym-missing", "its kernels are not listed in .tgtsym, so the driver passes them over")
            .fix(repair_command(file, ""))
    } else if let Some(targets) = link.sycl_targets().filter(|_| code.is_sycl()) {
        let arch = |name: &str| {
            if name.starts_with("intel_gpu_") {
                "spir64_gen".into()
            } else {
                name.split('-').next().unwrap_or_default().to_owned()
            }
        };
        let is_linked =
            |code: &Code| targets.iter().any(|name| arch(name) == code.target.arch || name.contains("_gpu_"));
        if item.part.code.iter().any(is_linked) {
            return None;
        }
        let message = format!("it was compiled for {}, which -fsycl-targets does not name", code.image.target);
        Finding::new(Severity::Warning, "link-target-mismatch", message)
            .fix("compile and link with the same -fsycl-targets")
    } else {
        return None;
    };
    Some(finding.symbols(lost))
}

/// Kernels for which no linked file has any device code.
fn absent_code(item: &Linked, offered: &HashSet<&Name>) -> Option<Finding> {
    let absent: Vec<&Name> = item.part.wanted().filter(|name| !offered.contains(name)).collect();
    if absent.is_empty() || item.part.code.iter().any(Code::is_opaque) {
        return None;
    }
    let (file, in_library) = (item.survey.path(), item.survey.registered());
    let finding = match absent.iter().any(|name| in_library.contains(name)) {
        true => Finding::error(
            "registration-unreachable",
            "nothing refers to the registration object for its kernels, so the linker skips that",
        )
        .fix(repair_command(file, "")),
        false => Finding::error("device-code-removed", "no input has device code for its kernels")
            .fix(repair_command(file, " --from ORIGINAL_OBJECTS_OR_GOOD_BINARY")),
    };
    Some(finding.symbols(absent))
}

fn classic_offload(link: &Link, item: &Linked) -> Option<Finding> {
    let (part, program) = (item.part, &link.program);
    let is_turned_off = link.has(
        &["-qno-offload", "-no-offload", "-qoffload=none", "-offload=none", "-Qoffload-", "-Qoffload:none"],
        &["-qoffload", "-qoffload=mandatory"],
    );
    let finding = match link.driver {
        Driver::Classic if part.offloads_to_mic() && is_turned_off => {
            Finding::error("link-missing-flag", "offload is turned off in this link, so no MIC image is made")
                .fix("remove that option")
        }
        Driver::Classic | Driver::IntelLinker => return None,
        _ if part.offloads_to_mic() => Finding::error(
            "link-plain-linker",
            format!("{program} makes no MIC image, and adds neither ofldbegin, ofldend nor liboffload"),
        )
        .fix("link with icc, icl or ifort"),
        _ if part.code_of(Format::GfxObject).next().is_some() => {
            Finding::error("link-plain-linker", format!("{program} drops .gfxobj, so there will be no `.gfx bin`"))
                .fix("link with xilink")
        }
        _ => return None,
    };
    Some(finding.symbols(part.host.mic.entries.iter().chain(part.code_of(Format::GfxObject).flat_map(Code::kernels))))
}

fn runtime(link: &Link, item: &Linked, linked: &[Linked]) -> Option<Finding> {
    let is_compiler = matches!(link.driver, Driver::Clang | Driver::OneApi);
    let adds_openmp = is_compiler && link.has(&["-fopenmp-targets=*", "-offload-arch=*", "-Qopenmp-targets*"], &[]);
    // What shows that the host code needs a runtime, what that is called, and whether the driver adds it.
    let runtimes = [
        (
            "__offload_target_acquire",
            "offload",
            link.driver == Driver::Classic,
            "add ofldbegin, ofldend and liboffload, or link with icc, icl or ifort",
        ),
        ("__tgt_target_kernel", "omptarget", adds_openmp, "add -lomptarget -lomp"),
        (
            "__sycl_register_lib",
            "sycl",
            is_compiler && link.has(&["-fsycl"], &["-fno-sycl"]),
            "add -lsycl, or on Windows the runtime's .lib",
        ),
    ];
    let (symbol, library, _, fix) = runtimes.into_iter().find(|(symbol, library, is_added, _)| {
        let is_runtime = |name: &String| {
            ["-l", "-l:lib", "lib", ""]
                .iter()
                .filter_map(|prefix| name.strip_prefix(prefix)?.strip_prefix(library))
                .any(|rest| !rest.starts_with(|c: char| c.is_alphabetic()))
        };
        let is_defined = || linked.iter().any(|other| other.part.host.exports.iter().any(|name| name == symbol));
        item.part.host.imports.iter().any(|name| name.starts_with(symbol.as_bytes()))
            && !is_added
            && !link.library_names.iter().any(is_runtime)
            && !is_defined()
    })?;
    // A shared library may leave that to the program.
    let severity = if link.has(&["-shared", "-r"], &[]) || link.driver == Driver::Unknown {
        Severity::Warning
    } else {
        Severity::Error
    };
    let message = format!("it calls the offload runtime lib{library}, which is not among the inputs");
    Some(Finding::new(severity, "link-missing-runtime", message).symbols([&symbol.into()]).fix(fix))
}
