//! `--runs-on`: does the file run on these GPUs, with this driver?

use std::collections::HashSet;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::gpu::nvidia::Release;
use fatbundle_format::{Name, Result};

use super::Checks;
use crate::finding::{Rule, codes};
use crate::gpus::{self, Answer, Coverage, GpuList, GpuVerdict};
use crate::model::Inventory;
use crate::runtime::{self, DriverCause, GpuRules};
use crate::wording::{bytes, count};
use crate::{Finding, Severity, companions};

/// The GPUs and the driver that files must run with.
pub(super) struct Gate {
    list: GpuList,
    rules: Vec<Box<dyn GpuRules>>,
    driver: Option<Release>,
}

/// How one file fares at the gate.
#[derive(Default)]
pub(super) struct Answers {
    pub findings: Vec<Finding>,
    /// The GPUs for whose maker it has code, or may have.
    pub judged: Vec<Gpu>,
    /// The other GPUs for which it can compile kernels while it runs.
    pub compiles_for: Vec<Gpu>,
}

impl Gate {
    pub(super) fn new(checks: &Checks) -> Result<Self> {
        let list = GpuList::parse(&checks.context, &checks.runs_on)?;
        let driver = checks.cuda_driver.as_deref();
        Ok(Self {
            rules: list.gpus.iter().map(runtime::rules_for).collect(),
            list,
            driver: driver.map(gpus::parse_driver).transpose()?,
        })
    }

    pub(super) fn gpus(&self) -> &[Gpu] {
        &self.list.gpus
    }

    pub(super) fn rules(&self) -> &[Box<dyn GpuRules>] {
        &self.rules
    }

    /// Returns the findings for the GPUs that no file was `judged` for.
    pub(super) fn nothing_for(
        &self,
        judged: &HashSet<Gpu>,
        compiles_for: &HashSet<Gpu>,
    ) -> Vec<Finding> {
        let unjudged = self.gpus().iter().filter(|gpu| !judged.contains(gpu));
        let (compiled, lacking): (Vec<&Gpu>, Vec<&Gpu>) =
            unjudged.partition(|gpu| compiles_for.contains(gpu));

        let mut findings = Vec::new();
        if !lacking.is_empty() {
            let names = Name::list(lacking.iter().map(|gpu| gpus::with_products(gpu)));
            let message = format!("no file has any code for the maker of {names}");
            let finding = codes::GPU_UNSUPPORTED.says(message).on(lacking);
            findings.push(finding.fix("build it with support for that maker's GPUs"));
        }
        if !compiled.is_empty() {
            let message = format!(
                "it compiles its kernels while it runs, so its files cannot show whether it runs \
                 on {}",
                Name::list(compiled.iter().map(|gpu| gpus::with_products(gpu)))
            );
            findings.push(codes::GPU_UNKNOWN.says(message).on(compiled));
        }
        findings
    }

    pub(super) fn check(&self, inventory: &Inventory) -> Result<Answers> {
        let mut answers = Answers::default();
        if self.list.is_empty() {
            return Ok(answers);
        }
        let coverage = match Coverage::of(inventory) {
            Ok(coverage) => coverage,
            Err(fault) => {
                let unknown = codes::GPU_UNKNOWN.says(codes::of_fault(&fault)?.message);
                answers.findings.push(unknown.on(self.gpus()));
                answers.judged = self.gpus().to_vec();
                return Ok(answers);
            }
        };

        for (gpu, rules) in self.gpus().iter().zip(&self.rules) {
            if let Some(finding) = companions::for_gpu(inventory, gpu) {
                answers.findings.push(finding);
                answers.judged.push(gpu.clone());
                continue;
            }
            let units = inventory.units();
            let compiles = units.iter().any(|unit| rules.compiles_at_run_time(unit));
            let Some(verdict) = coverage.verdict(gpu) else {
                if compiles {
                    answers.compiles_for.push(gpu.clone());
                }
                continue;
            };
            let case = Case {
                coverage: &coverage,
                gpu,
                name: gpus::with_products(gpu),
                rules: &**rules,
                verdict,
                compiles,
            };
            answers
                .findings
                .extend(self.findings(&case).map(|it| it.on([gpu])));
            answers.judged.push(gpu.clone());
        }
        Ok(answers)
    }

    fn findings(&self, case: &Case) -> impl Iterator<Item = Finding> + use<> {
        let mut findings = vec![case.lack_of_code()];
        if case.verdict.answer() != Answer::No {
            findings.push(case.code_for_others());
            findings.push(case.unread_parts());
            findings.push(case.unpromised_code());
            findings.push(
                case.old_driver(self.driver)
                    .or_else(|| case.compiled_code()),
            );
            if self.list.with_ptx.contains(case.gpu) {
                findings.push(case.lack_of_ptx());
            }
        }
        findings.into_iter().flatten()
    }
}

/// One file on one GPU. Each method returns one kind of finding.
struct Case<'a> {
    coverage: &'a Coverage<'a>,
    gpu: &'a Gpu,
    /// The GPU with some of its products.
    name: String,
    rules: &'a dyn GpuRules,
    verdict: GpuVerdict,
    /// Whether the file can compile kernels while it runs.
    compiles: bool,
}

impl Case<'_> {
    fn lack_of_code(&self) -> Option<Finding> {
        let name = &self.name;
        let symptom = self.rules.symptom();
        if self.verdict.is_thinned_away {
            return Some(self.thinned_away());
        }
        if self.verdict.answer() == Answer::No {
            let message = format!(
                "nothing in it runs on {name}, where the user will see {symptom}; it has code for {}",
                Name::list(self.coverage.targets(self.rules))
            );
            let fix = self.how_to_add(&self.verdict.unserved());
            return Some(codes::GPU_UNSUPPORTED.says(message).fix(fix));
        }

        let gaps = &self.verdict.gaps;
        gaps.first()?;
        let message = format!(
            "it has nothing for {name} in {}; a launch of their kernels gives {symptom}",
            self.share(gaps)
        );
        let finding = self.with_kernels(codes::GPU_PARTIAL, message, gaps);
        Some(finding.fix(self.how_to_add(gaps)))
    }

    fn thinned_away(&self) -> Finding {
        let marks = self.coverage.marks(self.gpu);
        let mut thinned_for: Vec<&Gpu> = marks.iter().flat_map(|it| &it.thinned_for).collect();
        thinned_for.sort();
        thinned_for.dedup();

        let name = &self.name;
        if marks.iter().all(|mark| mark.thinned_for.contains(self.gpu)) {
            let message = format!("before it was thinned, it already lacked code for {name}");
            let rule = match self.verdict.answer() {
                Answer::No => return codes::GPU_UNSUPPORTED.says(message),
                _ => codes::GPU_PARTIAL,
            };
            let mut finding = self.with_kernels(rule, message, &self.verdict.gaps);
            // The gap was among the host's data, where it has left no trace.
            finding.unnamed_modules += usize::from(self.verdict.gaps.is_empty());
            return finding.fix("check the original, which shows what is lacking");
        }

        let message = format!(
            "it was thinned for {}, and does not have all its code for {name}",
            Name::list(thinned_for)
        );
        let fix = "use the original, or put the code back with `fatbundle repair --from ORIGINAL`";
        codes::GPU_THINNED_AWAY.says(message).fix(fix)
    }

    fn code_for_others(&self) -> Option<Finding> {
        let modules = &self.verdict.for_others;
        modules.first()?;
        let message = format!(
            "it has nothing for {} in {}, which were built only for other GPUs' own features",
            self.name,
            self.share(modules)
        );
        let finding = self.with_kernels(codes::GPU_PARTIAL, message, modules);
        Some(finding.rated(Severity::Note))
    }

    fn lack_of_ptx(&self) -> Option<Finding> {
        let lacking = self.coverage.without_portable_code(self.gpu);
        lacking.first()?;
        let message = format!(
            "PTX for {} is asked for, but {} have none, so later GPUs will not run them",
            self.gpu,
            self.share(&lacking)
        );
        let finding = self.with_kernels(codes::PTX_MISSING, message, &lacking);
        Some(finding.fix(format!(
            "build PTX for {} too, or leave out `+PTX`",
            self.gpu
        )))
    }

    fn unread_parts(&self) -> Option<Finding> {
        let unknown = Some(self.verdict.modules.unknown).filter(|&number| number > 0)?;
        Some(codes::GPU_UNKNOWN.says(format!(
            "whether it runs on {} rests on {} that could not be read",
            self.name,
            count(unknown, "part")
        )))
    }

    fn unpromised_code(&self) -> Option<Finding> {
        let unpromised = Some(self.verdict.unpromised).filter(|&number| number > 0)?;
        let message = format!(
            "in {}, {} gets only the machine code of a relative, which NVIDIA does not promise to \
             run between Tegra and desktop GPUs",
            count(unpromised, "module"),
            self.name
        );
        let fix = self.how_to_add(&self.coverage.due_modules(self.rules));
        Some(codes::GPU_NOT_PROMISED.says(message).fix(fix))
    }

    fn old_driver(&self, driver: Option<Release>) -> Option<Finding> {
        let driver = driver?;
        let need = self.verdict.driver.filter(|need| driver < need.release)?;
        let rebuild = format!("build with CUDA {driver}, or ask for a newer driver");
        let (cause, symptom, fix) = match need.cause {
            DriverCause::Gpu => ("the GPU itself", "no GPU", "ask for a newer driver".into()),
            DriverCause::Ptx => (
                "the PTX that the driver must compile",
                "\"the provided PTX was compiled with an unsupported toolchain\"",
                self.how_to_precompile(),
            ),
            DriverCause::Zstd => (
                "the compression of its images with zstd",
                "\"device kernel image is invalid\"",
                "build it without --compress-mode, and thin it without --recompress".into(),
            ),
            DriverCause::MachineCode | DriverCause::Toolkit => (
                "the toolkit that built it",
                "\"CUDA driver version is insufficient\"",
                rebuild,
            ),
        };

        let message = format!(
            "on {} it takes the driver of CUDA {}, because of {cause}; with {driver} the user will \
             see {symptom}",
            self.name, need.release
        );
        Some(codes::CUDA_DRIVER_TOO_OLD.says(message).fix(fix))
    }

    fn compiled_code(&self) -> Option<Finding> {
        let modules = Some(self.verdict.modules.jit).filter(|&number| number > 0)?;
        let mut message = format!(
            "on {} the driver compiles {}, {}, at first use",
            self.name,
            count(modules, "module"),
            bytes(self.verdict.jit_bytes)
        );
        if let Some(need) = self.verdict.driver {
            message += &format!(", and must be that of CUDA {} or later", need.release);
        }
        Some(codes::GPU_NEEDS_JIT.says(message))
    }

    /// Returns words such as `3 of 40 modules`.
    fn share(&self, modules: &[usize]) -> String {
        let all = count(self.verdict.modules.total(), "module");
        format!("{} of {all}", modules.len())
    }

    fn with_kernels(&self, rule: Rule, message: String, modules: &[usize]) -> Finding {
        let left_out = self.coverage.left_out(modules);
        let mut finding = rule.says(message).symbols(&left_out.names);
        finding.unnamed_modules = left_out.unnamed_modules;
        finding
    }

    /// Returns how to give the GPU code in these modules, with the compiler that built them.
    fn how_to_add(&self, modules: &[usize]) -> String {
        if self.compiles {
            return "none, if it compiles what it lacks while it runs".into();
        }
        let Some(module) = modules.first().map(|&at| &self.coverage.modules[at]) else {
            return format!("compile it for {} too", self.gpu);
        };

        let advice = runtime::of(module.model).how_to_add(module.module, self.gpu);
        let mut all = modules.iter().map(|&at| &self.coverage.modules[at]);
        if all.any(|module| self.rules.can_add_code_from(&module.leaves)) {
            return format!("{advice}; {}", self.without_the_source());
        }
        advice
    }

    fn how_to_precompile(&self) -> String {
        let due = self.coverage.due_modules(self.rules);
        let Some(module) = due.first().map(|&at| &self.coverage.modules[at]) else {
            return self.without_the_source();
        };
        let advice = runtime::of(module.model).how_to_add(module.module, self.gpu);
        format!("{advice}; {}", self.without_the_source())
    }

    fn without_the_source(&self) -> String {
        format!(
            "without the source, try `fatbundle repair --add-target {}`",
            self.gpu
        )
    }
}
