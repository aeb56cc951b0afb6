//! Whether containers and images are sound, and agree with what is said about them.

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::image::Details;
use fatbundle_format::target::{Arch, Gpu, Model, Target};
use fatbundle_format::{Kind, Name, Result};

use crate::extract::manifest::Manifest;
use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::{cuda, hip};
use crate::survey::{Code, Part, Survey};
use crate::tree::examine;
use crate::{Entry, Finding, Severity, runtime};

pub(super) fn faults(part: &Part) -> Result<Vec<Finding>> {
    part.faults
        .iter()
        .map(|fault| Ok(codes::of_fault(fault)?.at(part.location())))
        .collect()
}

/// A script or an empty file has no kernels to lose, but it is seldom what the user meant to check.
pub(super) fn no_binary(survey: &Survey) -> Option<Finding> {
    codes::of_fault(
        &survey
            .inventory
            .require_known()
            .err()
            .filter(|_| survey.inventory.is_no_binary())?,
    )
    .ok()
}

pub(super) fn check(survey: &Survey) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for part in &survey.parts {
        findings.extend(faults(part)?);
        for code in part.code.iter().filter(|code| code.format != Format::BARE) {
            let fix =
                "pack the image under its own target, or `fatbundle replace` it with the right one";
            let mismatch = code
                .details
                .as_ref()
                .and_then(|details| target_mismatch(code.target(), details));
            let mismatch =
                mismatch.map(|message| codes::IMAGE_TARGET_MISMATCH.says(message).fix(fix));
            let own = runtime::of(code.target().model)
                .check_image(code)
                .or_else(|| undecoded(code));
            findings.extend(
                mismatch
                    .into_iter()
                    .chain(own)
                    .map(|finding| finding.at(part.location())),
            );
        }
    }
    findings.dedup_by(|a, b| {
        a.severity == Severity::Undecided
            && (a.code, &a.member, &a.message) == (b.code, &b.member, &b.message)
    });
    Ok(findings)
}

fn undecoded(code: &Code) -> Option<Finding> {
    let is_unknown =
        code.kind() == Some(Kind::Opaque) && !code.image.data.is_empty() && !code.is(Model::Gfx);
    (is_unknown || code.format == Format::UNDECODED).then(|| {
        let target = code.target();
        codes::UNDECODED.says(format!(
            "the device code for {target} is in a form that is not decoded, so its kernels cannot be checked"
        ))
    })
}

/// Why an image with these `details` does not fit `target`.
pub fn target_mismatch(target: &Target, details: &Details) -> Option<String> {
    let (wanted, processor) = (target.arch, target.parts().processor);
    let takes_spirv = wanted.is_spir() || processor == "amdgcnspirv";
    let fits = match details.kind {
        _ if wanted == Arch::Other => true,
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => {
            wanted.is_spir() && wanted != Arch::IntelCpu
        }
        Kind::CpuAot => (wanted.is_spir() && wanted != Arch::IntelGpu) || wanted == Arch::X86_64,
        Kind::CudaFatbin => wanted == Arch::Nvptx,
        Kind::AmdCodeObject => {
            wanted == Arch::Amdgcn
                && (processor.is_empty()
                    || details.devices.iter().all(|device| device == processor))
        }
        // Intel's OpenMP wraps SPIR-V in an ELF file, and its native CPU device runs host code.
        Kind::Elf if wanted.is_spir() && target.model == Model::OpenMp => true,
        _ => details
            .arch
            .as_deref()
            .map(Arch::of)
            .is_none_or(|arch| arch == wanted || (arch.is_spir() && takes_spirv)),
    };
    if fits {
        return processor_mismatch(target, details);
    }
    let made_for = details.devices.first().or(details.arch.as_ref());
    let made_for = made_for.map_or(String::new(), |name| {
        format!(" for {}", Name::from(name.as_str()))
    });
    Some(format!(
        "the image stored as {target} is {}{made_for}, which that target cannot run",
        details.kind.name()
    ))
}

/// By the processor and the features in the image's own header.
fn processor_mismatch(target: &Target, details: &Details) -> Option<String> {
    let own = details.gpu.as_ref()?;
    let suits = match (own, target.gpu.as_ref()?) {
        (Gpu::Nvidia(own), Gpu::Nvidia(named)) => {
            cuda::gpus::suits(*own, named, details.kind == Kind::Ptx)
        }
        // Code objects before version 4 state every feature, and their ids none.
        (Gpu::Amd(_), Gpu::Amd(_)) if details.abi_version < 2 => true,
        (Gpu::Amd(_), Gpu::Amd(_)) if !hip::gpus::is_findable(target) => {
            let spelling = format!(
                "{}-amdgcn-amd-amdhsa--{}",
                target.parts().prefix,
                target.short()
            );
            return Some(format!(
                "AMD's runtime does not find an image stored as {target}, only as {}",
                Name::from(spelling)
            ));
        }
        (Gpu::Amd(own), Gpu::Amd(named)) => {
            let agree = |own: Option<bool>, named| own.is_none() || own == named;
            agree(own.xnack, named.xnack) && agree(own.sramecc, named.sramecc)
        }
        (own, named) => own == named,
    };
    (!suits).then(|| {
        format!("the image stored as {target} was compiled for {own}, which that target cannot run")
    })
}

pub(super) fn compare_digests(survey: &Survey, manifest: &Manifest) -> Result<Vec<Finding>> {
    let entries: Vec<Entry> = survey
        .with_side_libraries()
        .flat_map(|survey| survey.inventory.entries())
        .collect();
    let digests = examine::each(&survey.inventory.context, &entries, |entry| {
        examine::sha256(&entry.image.data)
    });
    let key = |target: &Target, digest: &str| (target.model, target.short(), digest.to_lowercase());
    let found: Vec<_> = entries
        .iter()
        .zip(&digests)
        .filter_map(|(entry, digest)| Some(key(&entry.image.target, digest.as_ref().ok()?)))
        .collect();
    let (mut findings, mut unlisted): (Vec<Finding>, HashSet<_>) =
        (Vec::new(), found.iter().collect());
    let present = unlisted.clone();
    for row in &manifest.images {
        let file = Name::from(row.file.as_str());
        let Some(wanted) = row
            .sha256
            .as_deref()
            .map(|digest| key(&Target::new(row.target.clone()), digest))
        else {
            let finding =
                codes::MANIFEST_INCOMPLETE.says(format!("the manifest has no digest for {file}"));
            findings.push(finding.rated(Severity::Undecided));
            continue;
        };
        unlisted.remove(&wanted);
        if !present.contains(&wanted) {
            let message = format!(
                "no image for {} has the digest that the manifest gives {file}",
                row.target
            );
            let finding = codes::MANIFEST_MISMATCH
                .says(message)
                .symbols(&row.description.kernels);
            findings.push(Finding {
                member: row.description.member.clone(),
                ..finding.fix("compare it with the original: `fatbundle diff OLD NEW`")
            });
        }
    }
    if !unlisted.is_empty() {
        let message = format!(
            "the file holds {} that the manifest does not list",
            count(unlisted.len(), "image")
        );
        findings.push(
            codes::MANIFEST_INCOMPLETE
                .says(message)
                .fix("extract the file again for a full manifest"),
        );
    }
    Ok(findings)
}
