//! Which companions of a host are missing or wrong, and which of them a GPU needs.

use fatbundle_format::gpu::Gpu;
use fatbundle_format::split::Companion;
use fatbundle_format::{Error, ErrorKind, FilePath, Name, Result};

use super::{digests, search};
use crate::finding::codes;
use crate::model::{Inventory, SideFile, SideRole, SplitPart};
use crate::wording::quote;
use crate::{Finding, Severity, gpus, runtime};

const COPY_AGAIN: &str = "copy the host and its companions again, from one run of `split`";

/// A companion as its host lists it, and as it was found.
#[derive(Clone, Copy)]
struct Listed<'a> {
    companion: &'a Companion,
    side_file: &'a SideFile,
}

fn listed(host: &Inventory) -> Vec<Listed<'_>> {
    let Some(index) = host.root.index() else {
        return Vec::new();
    };
    let side_files = host.side_files.iter();
    let side_files = side_files.filter(|it| it.role == SideRole::GpuCompanion);
    let pairs = index.companions.iter().zip(side_files);
    pairs
        .map(|(companion, side_file)| Listed {
            companion,
            side_file,
        })
        .collect()
}

impl Listed<'_> {
    fn is_usable(&self) -> bool {
        self.side_file.inventory().is_some()
    }

    fn serves(&self, gpu: &Gpu) -> bool {
        let served = &self.companion.serves;
        let variants = runtime::rules_for(gpu).variants();
        served.contains(gpu)
            || variants.iter().any(|variant| served.contains(variant))
            || (self.companion.serves_later && gpus::describe(gpu).is_none())
    }

    /// Returns the name of its file, with the GPUs that it is for.
    fn describe(&self) -> String {
        let name = &self.companion.file_name;
        if self.companion.gpus.is_empty() {
            return format!("{name} (for all other GPUs)");
        }
        format!("{name} (for {})", Name::list(&self.companion.gpus))
    }
}

/// Returns the command that installs the wheels whose names start so.
///
/// That is `None` for the empty name, which stands for a plain file.
pub fn install_command<'a>(wheels: impl IntoIterator<Item = &'a Name>) -> Option<String> {
    pip_command("pip install", wheels)
}

fn pip_command<'a>(start: &str, wheels: impl IntoIterator<Item = &'a Name>) -> Option<String> {
    let mut command = String::from(start);
    for wheel in wheels {
        let wheel = wheel.text();
        let (name, version) = wheel.split_once('-')?;
        let requirement = format!("{}=={version}", name.replace('_', "-"));
        command += &format!(" {}", quote(&requirement.into()));
    }
    Some(command)
}

/// Returns what to do about a wrong companion from the device wheel whose name starts so.
///
/// pip keeps a version that is installed, and the host may be the one that is of the old build.
pub fn remedy(wheel: &Name) -> String {
    let start = "pip install --force-reinstall --no-deps";
    let command = host_of(wheel).and_then(|host| pip_command(start, [&host, wheel]));
    command.unwrap_or_else(|| COPY_AGAIN.into())
}

/// Returns `demo-1.0` for `demo_device_sm90-1.0`.
fn host_of(wheel: &Name) -> Option<Name> {
    let wheel = wheel.text();
    let (name, version) = wheel.split_once('-')?;
    let (host, _) = name.rsplit_once("_device_")?;
    Some(format!("{host}-{version}").into())
}

fn how_to_get(missing: &[Listed]) -> String {
    let command = install_command(missing.iter().map(|it| &it.companion.wheel));
    command.unwrap_or_else(|| "copy what `split` wrote along with this file".into())
}

/// Checks that the companions of a split host are there and intact, or a companion by itself.
pub fn check(file: &Inventory) -> Result<Vec<Finding>> {
    match &file.root.split {
        Some(SplitPart::Host(index)) => check_host(file, index.is_optional),
        Some(SplitPart::Companion(_)) if !file.root.is_shown_by_host => {
            let Err(fault) = digests::require_recorded_digest(file) else {
                return Ok(Vec::new());
            };
            Ok(vec![mismatch(
                file.path(),
                &fault,
                "copy or download it again",
            )?])
        }
        _ => Ok(Vec::new()),
    }
}

fn check_host(host: &Inventory, is_optional: bool) -> Result<Vec<Finding>> {
    let all = listed(host);
    let mut findings = Vec::new();
    for listed in &all {
        findings.extend(wrong(listed)?);
    }

    let mut missing = all.clone();
    missing.retain(|it| it.side_file.contents.is_none());
    if missing.is_empty() {
        return Ok(findings);
    }
    let names = Name::list(missing.iter().map(Listed::describe));
    let finding = if missing.len() == all.len() {
        let message = format!("its GPU code lies in companions, and none is there: {names}");
        codes::COMPANION_MISSING.says(message)
    } else if is_optional {
        let message = format!("these optional companions are not there: {names}");
        codes::COMPANION_MISSING.says(message).rated(Severity::Note)
    } else {
        codes::COMPANION_MISSING.says(format!("these companions are not there: {names}"))
    };
    findings.push(finding.fix(how_to_get(&missing)));
    Ok(findings)
}

fn wrong(listed: &Listed) -> Result<Option<Finding>> {
    let outcome = match &listed.side_file.contents {
        Some(Ok(companion)) => digests::require_recorded_digest(companion),
        Some(Err(fault)) => Err(fault.clone()),
        None => Ok(()),
    };
    let Err(fault) = outcome else {
        return Ok(None);
    };
    let fix = remedy(&listed.companion.wheel);
    mismatch(&listed.side_file.file.path, &fault, &fix).map(Some)
}

fn mismatch(companion: &FilePath, fault: &Error, fix: &str) -> Result<Finding> {
    if fault.kind() != ErrorKind::Damaged {
        return codes::of_fault(fault);
    }
    let message = format!("{companion} cannot be used: {}", fault.description());
    Ok(codes::COMPANION_MISMATCH.says(message).fix(fix.to_owned()))
}

/// Returns the companion that has the code for `gpu`, unless one that serves it can be loaded.
fn lacking_for<'a>(host: &'a Inventory, gpu: &Gpu) -> Option<Listed<'a>> {
    let mut serving = listed(host);
    serving.retain(|it| it.serves(gpu));
    if serving.iter().any(Listed::is_usable) {
        return None;
    }
    let own = serving.iter().find(|it| it.companion.gpus.contains(gpu));
    own.or(serving.first()).copied()
}

/// Returns whether the code for `gpu` lies in a companion that `host` requires, and that is not there.
pub fn lacks_required_for(host: &Inventory, gpu: &Gpu) -> bool {
    let requires_all = host.root.index().is_some_and(|it| !it.is_optional);
    requires_all && lacking_for(host, gpu).is_some_and(|it| it.side_file.contents.is_none())
}

/// Returns the finding that stands in for all others on how `file` fares on `gpu`.
///
/// That is so for a host that lacks the GPU's companion, and for a companion whose host is judged.
pub fn for_gpu(file: &Inventory, gpu: &Gpu) -> Option<Finding> {
    if let Some(SplitPart::Companion(identity)) = &file.root.split
        && file.root.is_shown_by_host
    {
        let wheel = search::host_wheel(&file.file, identity)?;
        let message = format!("it is a companion; {} shows where it runs", wheel.path);
        return Some(codes::COMPANION.says(message));
    }

    let needed = lacking_for(file, gpu)?;
    let message = format!(
        "its code for {} lies in {}, which is not there to be loaded; the user will see {}",
        gpus::with_products(gpu),
        needed.companion.file_name,
        runtime::rules_for(gpu).symptom()
    );
    let finding = codes::COMPANION_MISSING.says(message).on([gpu]);
    if needed.side_file.contents.is_some() {
        return Some(finding.fix(remedy(&needed.companion.wheel)));
    }
    Some(finding.fix(how_to_get(&[needed])))
}
