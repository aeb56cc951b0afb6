//! `--runs-on`: does the file run on these GPUs, with this driver?

use fatbundle_format::target::Gpu;
use fatbundle_format::target::nvidia::Release;
use fatbundle_format::{Name, Result};
use wildmatch::WildMatch;

use crate::finding::codes;
use crate::gpus::{self, Support, Verdict};
use crate::io::text::{bytes, count, demangle};
use crate::runtime::{cuda, hip, sycl};
use crate::{Answer, Finding, Inventory, ModuleCounts, Severity};

pub(super) struct Gate {
    pub gpus: Vec<Gpu>,
    pub driver: Option<Release>,
    pub ignored_kernels: Vec<WildMatch>,
}

/// What the user will see, and what mends it.
fn symptom_and_fix(gpu: &Gpu) -> (&'static str, String) {
    match gpu {
        Gpu::Nvidia(gpu) => (cuda::gpus::SYMPTOM, cuda::gpus::flag(gpu)),
        Gpu::Amd(gpu) => (hip::gpus::SYMPTOM, hip::gpus::flag(gpu)),
        Gpu::Intel(gpu) => (sycl::gpus::SYMPTOM, sycl::gpus::flag(gpu)),
    }
}

fn with_products(gpu: &Gpu) -> String {
    let products = gpus::describe(gpu)
        .map(|known| Vec::from_iter(known.products.split(", ").take(2)).join(", "));
    products
        .filter(|products| !products.is_empty())
        .map_or(gpu.to_string(), |products| format!("{gpu} ({products})"))
}

pub(super) fn nothing_for(gpu: &Gpu) -> Finding {
    let message = format!(
        "no file has any code for the maker of {}",
        with_products(gpu)
    );
    codes::GPU_UNSUPPORTED
        .says(message)
        .fix(symptom_and_fix(gpu).1)
}

impl Gate {
    /// A pattern may be for the name as stored, as printed, or as printed without its type and parameters.
    pub fn ignores(&self, kernel: &Name) -> bool {
        let matches = |name: &str| {
            self.ignored_kernels
                .iter()
                .any(|pattern| pattern.matches(name))
        };
        !self.ignored_kernels.is_empty() && {
            let printed = demangle(kernel);
            let plain = printed
                .trim_start_matches("void ")
                .split(['(', '<'])
                .next()
                .unwrap_or_default();
            matches(&kernel.text()) || matches(&printed) || matches(plain)
        }
    }

    /// The findings for each of the GPUs whose vendor the file has code for, or may have.
    pub fn check(&self, inventory: &Inventory) -> Result<Vec<(&Gpu, Vec<Finding>)>> {
        if self.gpus.is_empty() {
            return Ok(Vec::new());
        }
        let support = Support::of(inventory)?;
        let judge = |gpu| {
            let verdict = support.verdict(gpu)?;
            let findings = [
                self.coverage(&support, gpu, &verdict),
                self.driver(gpu, &verdict),
                tegra(gpu, &verdict),
            ];
            Some((gpu, findings.into_iter().flatten().collect()))
        };
        Ok(self.gpus.iter().filter_map(judge).collect())
    }

    fn coverage(&self, support: &Support, gpu: &Gpu, verdict: &Verdict) -> Option<Finding> {
        let (name, (symptom, fix)) = (with_products(gpu), symptom_and_fix(gpu));
        let ModuleCounts {
            native,
            jit,
            no,
            unknown,
        } = verdict.modules;
        if verdict.answer() == Answer::No {
            let message = format!(
                "nothing in it runs on {name}, where the user will see {symptom}; it has code for {}",
                Name::list(support.targets_for(gpu))
            );
            return Some(codes::GPU_UNSUPPORTED.says(message).fix(fix));
        }
        if verdict.answer() == Answer::Partial {
            let (mut kernels, nameless) = support.left_out(verdict);
            kernels.retain(|kernel| !self.ignores(kernel));
            let named = (!kernels.is_empty()).then(|| count(kernels.len(), "kernel"));
            let unnamed = (nameless > 0).then(|| {
                format!(
                    "the kernels of {}",
                    count(nameless, "empty or unread module")
                )
            });
            if named.is_some() || unnamed.is_some() {
                let message = format!(
                    "it has nothing for {name} in {no} of {}, with {}; a launch of one gives {symptom}",
                    count(native + jit + no + unknown, "module"),
                    Vec::from_iter(named.into_iter().chain(unnamed)).join(" and ")
                );
                let fix = match nameless {
                    0 => format!(
                        "{fix}, or name with --ignore-kernel those that are never launched there"
                    ),
                    _ => format!(
                        "{fix}; if `thin` has emptied them, check the file before it is thinned"
                    ),
                };
                return Some(codes::GPU_PARTIAL.says(message).symbols(&kernels).fix(fix));
            }
        }
        let message = format!(
            "whether it runs on {name} rests on {} that could not be read",
            count(unknown, "part")
        );
        (unknown > 0).then(|| codes::GPU_UNKNOWN.says(message))
    }

    fn driver(&self, gpu: &Gpu, verdict: &Verdict) -> Option<Finding> {
        let (name, (_, flag)) = (with_products(gpu), symptom_and_fix(gpu));
        let too_old = |least: Option<Release>| {
            least
                .zip(self.driver)
                .filter(|(least, driver)| driver < least)
        };
        let modules = count(verdict.modules.jit, "module");
        if let Some((least, driver)) = too_old(verdict.jit_driver) {
            let message = format!(
                "on {name} the driver must compile {modules}, which takes that of CUDA {least}; with {driver} the user \
                 will see \"the provided PTX was compiled with an unsupported toolchain\""
            );
            return Some(
                codes::CUDA_DRIVER_TOO_OLD
                    .says(message)
                    .fix(format!("{flag}, or build with CUDA {driver}")),
            );
        }
        if let Some((least, driver)) = too_old(verdict.native_driver) {
            let message = format!(
                "{name}, or the form of its machine code, takes the driver of CUDA {least}, not {driver}"
            );
            let severity = if verdict.modules.jit > 0 {
                Severity::Error
            } else {
                Severity::Warning
            };
            return Some(codes::CUDA_DRIVER_TOO_OLD.says(message).rated(severity));
        }
        let least = verdict.driver().map_or(String::new(), |least| {
            format!(", and must be that of CUDA {least} or later")
        });
        let message = format!(
            "on {name} the driver compiles {modules}, {}, at first use{least}",
            bytes(verdict.jit_bytes)
        );
        (verdict.modules.jit > 0).then(|| codes::GPU_NEEDS_JIT.says(message).fix(flag))
    }
}

fn tegra(gpu: &Gpu, verdict: &Verdict) -> Option<Finding> {
    let message =
        format!("{gpu} gets machine code of a relative, which NVIDIA does not promise for Tegra");
    verdict.rests_on_tegra.then(|| {
        codes::GPU_NOT_PROMISED
            .says(message)
            .fix(symptom_and_fix(gpu).1)
    })
}
