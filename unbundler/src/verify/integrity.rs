//! Whether containers and images are sound, and agree with what is said about them.

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::{Image, Kind, Name, Result};

use super::{Code, Finding, Part, Severity, Survey, is_sycl_kernel};
use crate::manifest::Manifest;
use crate::text::count;
use crate::{Entry, examine};

pub(super) fn faults(part: &Part) -> impl Iterator<Item = Result<Finding>> {
    part.faults.iter().map(|fault| Finding::of_fault(fault).map(|finding| finding.at(part)))
}

pub(super) fn check(survey: &Survey) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for part in &survey.parts {
        findings.extend(faults(part).collect::<Result<Vec<_>>>()?);
        let per_image = part.code.iter().filter(|code| code.format != Format::Bare);
        findings.extend(
            per_image
                .flat_map(|code| [mismatch(code), absent_kernels(code), undecoded(code)])
                .flatten()
                .map(|finding| finding.at(part)),
        );
    }
    findings.dedup_by(|a, b| {
        a.severity == Severity::Undecided && (a.code, &a.member, &a.message) == (b.code, &b.member, &b.message)
    });
    Ok(findings)
}

fn undecoded(code: &Code) -> Option<Finding> {
    let target = &code.image.target;
    let is_unknown =
        code.details.as_ref().is_some_and(|details| details.kind == Kind::Opaque) && !code.image.data.is_empty();
    if is_unknown && code.target.arch == "mic" {
        return Some(
            Finding::error("image-target-mismatch", "the MIC image is no K1OM file").fix("build the object again"),
        );
    }
    // Such images exist, but the ones that DPC++ registers are always in a form that is known.
    if is_unknown && code.image.record().is_some() && code.target.arch == "spir64" {
        let message = format!("a registered image for {target} is no SPIR-V module");
        return Some(
            Finding::error("image-target-mismatch", message)
                .symbols(code.offered())
                .fix("rebuild the file or get an intact copy"),
        );
    }
    let message =
        format!("the device code for {target} is in a form that is not decoded, so its kernels cannot be checked");
    (code.format == Format::Undecoded || (is_unknown && code.target.arch != "gfx"))
        .then(|| Finding::new(Severity::Undecided, "undecoded", message))
}

/// Why an image that is about to be packed does not fit its target.
pub fn target_mismatch(image: &Image) -> Option<String> {
    let (target, details) = (image.parsed_target(), image.inspect().ok());
    mismatch(&Code { image: image.clone(), target, format: Format::Bundle, container: 0, ready: false, details })
        .map(|finding| finding.message)
}

fn mismatch(code: &Code) -> Option<Finding> {
    let (details, target) = (code.details.as_ref()?, &code.target);
    let arch = target.arch.as_str();
    let family = |arch: &str| match arch {
        "mic" => "k1om",
        _ if arch.starts_with("spir") => "spir",
        _ if arch.starts_with("nvptx") => "nvptx",
        "amdgcn" | "amdgpu" => "amdgcn",
        "x86_64" => "x86_64",
        "aarch64" => "aarch64",
        "k1om" => "k1om",
        _ => "",
    };
    let wanted = if code.format == Format::CudaFatbin { "nvptx" } else { family(arch) };
    let fits = match details.kind {
        _ if wanted.is_empty() => true,
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => wanted == "spir" && arch != "spir64_x86_64",
        Kind::CpuAot => (wanted == "spir" && arch != "spir64_gen") || wanted == "x86_64",
        Kind::Spirv => wanted == "spir" || target.processor == "amdgcnspirv",
        Kind::CudaFatbin => wanted == "nvptx",
        Kind::AmdCodeObject => {
            wanted == "amdgcn"
                && (target.processor.is_empty() || details.devices.iter().all(|device| *device == target.processor))
        }
        // Intel's OpenMP wraps SPIR-V in an ELF file, and its native CPU device runs host code.
        Kind::Elf if wanted == "spir" && target.model == "openmp" => true,
        _ => details.arch.as_deref().is_none_or(|arch| {
            family(arch) == wanted || (arch.starts_with("spir") && target.processor == "amdgcnspirv")
        }),
    };
    let made_for = details
        .devices
        .first()
        .or(details.arch.as_ref())
        .map_or(String::new(), |name| format!(" for {}", Name::from(name.as_str())));
    let message = format!(
        "the image stored as {} is {}{made_for}, which that target cannot run",
        code.image.target,
        details.kind.name()
    );
    (!fits).then(|| {
        Finding::error("image-target-mismatch", message)
            .fix("pack the image under its own target, or `fatbundle replace` it with the right one")
    })
}

fn absent_kernels(code: &Code) -> Option<Finding> {
    let record = code.image.record().filter(|_| !code.is_opaque())?;
    let present: HashSet<&Name> = code.kernels().chain(code.exports()).collect();
    let absent: Vec<&Name> = record.names().filter(|name| is_sycl_kernel(name) && !present.contains(name)).collect();
    let message = format!(
        "an image for {} is registered for {} that it does not hold",
        code.image.target,
        count(absent.len(), "kernel")
    );
    (!absent.is_empty()).then(|| {
        Finding::error("kernel-not-in-image", message)
            .symbols(absent)
            .fix("redo the device link, or wrap the right image")
    })
}

pub(super) fn compare_digests(own: &[&Survey], manifest: &Manifest) -> Result<Vec<Finding>> {
    let entries: Vec<Entry> = own.iter().flat_map(|survey| survey.inventory.entries()).collect();
    let digests = examine::each(&entries, |entry| examine::sha256(&entry.image.data));
    let key = |target: &Name, digest: &str| {
        let target = fatbundle_format::target::Target::of(target);
        (target.family().to_owned(), target.short(), digest.to_lowercase())
    };
    let found: Vec<_> = entries
        .iter()
        .zip(&digests)
        .filter_map(|(entry, digest)| Some(key(&entry.image.target, digest.as_ref().ok()?)))
        .collect();
    let (mut findings, mut unlisted): (Vec<Finding>, HashSet<_>) = (Vec::new(), found.iter().collect());
    let present = unlisted.clone();
    for row in &manifest.images {
        let file = Name::from(row.file.as_str());
        let Some(wanted) = row.sha256.as_deref().map(|digest| key(&row.target, digest)) else {
            findings.push(Finding::new(
                Severity::Undecided,
                "manifest-incomplete",
                format!("the manifest has no digest for {file}"),
            ));
            continue;
        };
        unlisted.remove(&wanted);
        if !present.contains(&wanted) {
            let message = format!("no image for {} has the digest that the manifest gives {file}", row.target);
            let finding = Finding::error("manifest-mismatch", message).symbols(&row.description.kernels);
            findings.push(Finding {
                member: row.description.member.clone(),
                ..finding.fix("compare it with the original: `fatbundle diff OLD NEW`")
            });
        }
    }
    if !unlisted.is_empty() {
        let message = format!("the file holds {} that the manifest does not list", count(unlisted.len(), "image"));
        findings.push(
            Finding::new(Severity::Warning, "manifest-incomplete", message)
                .fix("extract the file again for a full manifest"),
        );
    }
    Ok(findings)
}
