//! Which companions of a host are missing or wrong, and which of them a GPU needs.

use fatbundle_format::gpu::Gpu;
use fatbundle_format::split::{Companion, Index, Piece};
use fatbundle_format::{ErrorKind, Name, Region, Result};

use super::search;
use crate::finding::codes;
use crate::model::{Inventory, SideFile, SideRole, SplitPart};
use crate::wording::quote;
use crate::{Finding, Severity, digest, gpus, runtime};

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
    let mut command = String::from("pip install");
    for wheel in wheels {
        let wheel = wheel.text();
        let (name, version) = wheel.split_once('-')?;
        let requirement = format!("{}=={version}", name.replace('_', "-"));
        command += &format!(" {}", quote(&requirement.into()));
    }
    Some(command)
}

fn how_to_get(missing: &[Listed]) -> String {
    let command = install_command(missing.iter().map(|it| &it.companion.wheel));
    command.unwrap_or_else(|| "copy what `split` wrote along with this file".into())
}

/// Checks that the loader will find and take the companions of `host`, if that was split.
pub fn check(host: &Inventory) -> Result<Vec<Finding>> {
    let Some(index) = host.root.index() else {
        return Ok(Vec::new());
    };
    let all = listed(host);
    let mut findings = Vec::new();
    for listed in &all {
        findings.extend(refused(listed)?);
    }
    findings.extend(differing_copies(index, &all)?);

    let mut missing = all.clone();
    missing.retain(|it| it.side_file.contents.is_none());
    if missing.is_empty() {
        return Ok(findings);
    }
    let names = Name::list(missing.iter().map(Listed::describe));
    let finding = if missing.len() == all.len() {
        let message = format!("its GPU code lies in companions, and none is there: {names}");
        codes::COMPANION_MISSING.says(message)
    } else if index.is_optional {
        let message = format!("these optional companions are not there: {names}");
        codes::COMPANION_MISSING.says(message).rated(Severity::Note)
    } else {
        codes::COMPANION_MISSING.says(format!("these companions are not there: {names}"))
    };
    findings.push(finding.fix(how_to_get(&missing)));
    Ok(findings)
}

fn refused(listed: &Listed) -> Result<Option<Finding>> {
    let Some(fault) = listed.side_file.fault() else {
        return Ok(None);
    };
    if fault.kind() != ErrorKind::Damaged {
        return codes::of_fault(fault).map(Some);
    }
    let message = format!(
        "{} will not be loaded: {}",
        listed.side_file.file.path,
        fault.description()
    );
    let finding = codes::COMPANION_MISMATCH.says(message);
    Ok(Some(finding.fix(how_to_get(&[*listed]))))
}

/// Only the first copy of a piece is among the host's images, so the others are compared with it.
fn differing_copies(index: &Index, all: &[Listed]) -> Result<Option<Finding>> {
    for module in &index.modules {
        for copies in module.pieces.chunk_by(|a, b| a.number == b.number) {
            let mut there = Vec::new();
            for piece in copies {
                there.extend(bytes_of(piece, all));
            }
            let Some(((first, first_bytes), others @ [_, ..])) = there.split_first() else {
                continue;
            };
            let expected = digest::fingerprint(first_bytes)?;
            for (other, bytes) in others {
                if digest::fingerprint(bytes)? != expected {
                    let message = format!(
                        "{} and {} differ in images that both must hold",
                        first.side_file.file.path, other.side_file.file.path
                    );
                    let finding = codes::COMPANION_MISMATCH.says(message);
                    return Ok(Some(finding.fix(how_to_get(&[*first, *other]))));
                }
            }
        }
    }
    Ok(None)
}

fn bytes_of<'a>(piece: &Piece, all: &[Listed<'a>]) -> Option<(Listed<'a>, Region)> {
    let holder = *all.get(piece.companion as usize)?;
    let file = &holder.side_file.inventory()?.root.data;
    Some((holder, file.skip(piece.offset).take(piece.size)))
}

/// Returns the finding that stands in for all others on how `file` fares on `gpu`.
///
/// That is so for a host that lacks the GPU's companion, and for a companion whose host is judged.
pub fn for_gpu(file: &Inventory, gpu: &Gpu) -> Option<Finding> {
    if let Some(SplitPart::Companion(identity)) = &file.root.split {
        let wheel = search::host_wheel(&file.file, identity)?;
        let message = format!("it is a companion; {} shows where it runs", wheel.path);
        return Some(codes::COMPANION.says(message));
    }

    let mut serving = listed(file);
    serving.retain(|it| it.serves(gpu));
    if serving.iter().any(Listed::is_usable) {
        return None;
    }
    let own = serving.iter().find(|it| it.companion.gpus.contains(gpu));
    let needed = own.or(serving.first())?;
    let message = format!(
        "its code for {} lies in {}, which is not there to be loaded; the user will see {}",
        gpus::with_products(gpu),
        needed.companion.file_name,
        runtime::rules_for(gpu).symptom()
    );
    let finding = codes::COMPANION_MISSING.says(message).on([gpu]);
    Some(finding.fix(how_to_get(&[*needed])))
}
