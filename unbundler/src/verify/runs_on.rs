//! `--runs-on`: does the file run on these GPUs, with this driver?

use std::collections::{BTreeMap, HashSet};

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Name, Result};

use super::Checks;
use crate::finding::{Rule, codes};
use crate::gpus::{self, Answer, Coverage, CudaDriver, GpuList, GpuVerdict};
use crate::model::Inventory;
use crate::runtime::{self, DriverCause, GpuRules, Obstacle};
use crate::wording::{bytes, count};
use crate::{Finding, Severity, companions};

/// The check of `--runs-on` and `--cuda-driver`: the GPUs and the driver that files must run with.
pub(super) struct Gate {
    list: GpuList,
    rules: Vec<Box<dyn GpuRules>>,
    pub driver: Option<CudaDriver>,
    /// Whether a finding lists its kernels, for which images must be decompressed.
    pub names_kernels: bool,
}

/// What a [`Gate`] has found in one file, for all of its GPUs.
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
            driver: driver.map(CudaDriver::parse).transpose()?,
            names_kernels: true,
        })
    }

    pub(super) fn gpus(&self) -> &[Gpu] {
        &self.list.gpus
    }

    pub(super) fn rules(&self) -> &[Box<dyn GpuRules>] {
        &self.rules
    }

    /// Returns the findings for the GPUs for whose maker no file has code.
    ///
    /// Those are the named GPUs that are not in `judged`.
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

    /// Checks one file for each GPU. A file without code for a GPU's maker has no finding for it.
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
        Ok(self.check_coverage(&coverage))
    }

    pub(super) fn check_coverage(&self, coverage: &Coverage) -> Answers {
        let inventory = coverage.inventory;
        let mut answers = Answers::default();
        for (gpu, rules) in self.gpus().iter().zip(&self.rules) {
            if let Some(finding) = companions::for_gpu(inventory, gpu) {
                // A companion has the same note for every GPU.
                if !answers.findings.contains(&finding) {
                    answers.findings.push(finding);
                }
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
                coverage,
                gpu,
                name: gpus::with_products(gpu),
                rules: &**rules,
                verdict,
                compiles,
                names_kernels: self.names_kernels,
            };
            let findings = self.findings(&case).into_iter();
            answers.findings.extend(findings.map(|it| it.on([gpu])));
            answers.judged.push(gpu.clone());
        }
        answers
    }

    /// Returns all findings for one file on one GPU. Where nothing runs, only that is said.
    fn findings(&self, case: &Case) -> Vec<Finding> {
        let mut findings = case.lack_of_code();
        if case.verdict.answer() == Answer::No {
            return findings;
        }

        findings.extend(case.code_for_others());
        findings.extend(case.unread_parts());
        findings.extend(case.unpromised_code());
        let old_driver = self.driver.and_then(|driver| case.old_driver(driver));
        findings.extend(old_driver.or_else(|| case.compiled_code()));
        if self.list.with_ptx.contains(case.gpu) {
            findings.extend(case.lack_of_ptx());
        }
        findings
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
    names_kernels: bool,
}

impl Case<'_> {
    /// Returns the findings for the modules that should run on the GPU, and have nothing for it.
    fn lack_of_code(&self) -> Vec<Finding> {
        if self.verdict.is_thinned_away {
            return vec![self.thinned_away()];
        }
        if self.verdict.answer() == Answer::No {
            return vec![self.nothing_runs()];
        }
        let groups = self.by_obstacle(&self.verdict.gaps).into_iter();
        groups
            .map(|(obstacle, gaps)| self.gap(obstacle, &gaps))
            .collect()
    }

    /// Sorts these modules by what keeps the GPU from them, besides a plain lack of code.
    fn by_obstacle(&self, modules: &[usize]) -> BTreeMap<Option<Obstacle>, Vec<usize>> {
        let mut groups: BTreeMap<Option<Obstacle>, Vec<usize>> = BTreeMap::new();
        for &position in modules {
            let module = &self.coverage.modules[position];
            let obstacle = self.rules.obstacle(&module.leaves, module.role);
            groups.entry(obstacle).or_default().push(position);
        }
        groups
    }

    fn nothing_runs(&self) -> Finding {
        let modules = self.verdict.unserved();
        let groups = self.by_obstacle(&modules);
        let largest = groups.iter().max_by_key(|(_, modules)| modules.len());
        let obstacle = largest.and_then(|(obstacle, _)| *obstacle);

        let mut targets = Vec::from_iter(self.coverage.targets(self.rules));
        targets.sort_by_cached_key(|label| Gpu::of_id(label, &[]));
        let mut message = format!(
            "nothing in it runs on {}, where the user will see {}; it has code for {}",
            self.name,
            self.symptom(obstacle),
            Name::list(targets)
        );
        if let Some((Some(obstacle), hindered)) = largest {
            message += &format!(", but in {} {}", self.share(hindered), obstacle.cause);
        }
        let fix = self.how_to_mend(obstacle, &modules);
        codes::GPU_UNSUPPORTED.says(message).fix(fix)
    }

    /// Returns the finding for `modules` that do not run, in a file where others do.
    fn gap(&self, obstacle: Option<Obstacle>, modules: &[usize]) -> Finding {
        let mut message = format!(
            "it has nothing for {} in {}",
            self.name,
            self.share(modules)
        );
        if let Some(obstacle) = obstacle {
            message += &format!(", as {}", obstacle.cause);
        }
        message += &format!(
            "; a launch of their kernels gives {}",
            self.symptom(obstacle)
        );
        let finding = self.with_kernels(codes::GPU_PARTIAL, message, modules);
        finding.fix(self.how_to_mend(obstacle, modules))
    }

    fn symptom(&self, obstacle: Option<Obstacle>) -> &'static str {
        obstacle.map_or(self.rules.symptom(), |obstacle| obstacle.symptom)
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

    /// Returns a note on the modules that were built only for other GPUs' own features.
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

    fn old_driver(&self, driver: CudaDriver) -> Option<Finding> {
        let need = self.verdict.driver?;
        if need.release <= driver.release {
            return None;
        }
        if driver.may_be_newer {
            let message = format!(
                "on {} it takes the driver of CUDA {}, and of the named driver it is only known \
                 that it supports CUDA {}",
                self.name, need.release, driver.release
            );
            let fix = "give --cuda-driver the CUDA version that `nvidia-smi` shows";
            return Some(codes::GPU_UNKNOWN.says(message).fix(fix));
        }

        let driver = driver.release;
        let rebuild = format!("build with CUDA {driver}, or ask for a newer driver");
        let (cause, symptom, fix) = match need.cause {
            DriverCause::Gpu => ("the GPU itself", "no GPU", "ask for a newer driver".into()),
            DriverCause::Ptx => (
                "the PTX that the driver must compile",
                "\"the provided PTX was compiled with an unsupported toolchain\"",
                self.how_to_add(&self.verdict.compiled),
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

    /// Returns the finding for the modules that the driver must compile at first use.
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
        if !self.names_kernels {
            return rule.says(message);
        }
        let left_out = self.coverage.left_out(modules);
        let mut finding = rule.says(message).symbols(&left_out.names);
        finding.unnamed_modules = left_out.unnamed_modules;
        finding
    }

    fn how_to_mend(&self, obstacle: Option<Obstacle>, modules: &[usize]) -> String {
        match obstacle {
            Some(obstacle) => self.with_workaround(obstacle.fix.into(), modules),
            None if self.compiles => "none, if it compiles what it lacks while it runs".into(),
            None => self.how_to_add(modules),
        }
    }

    /// Returns how to give the GPU code in these modules, with the compiler that built them.
    fn how_to_add(&self, modules: &[usize]) -> String {
        let Some(module) = modules.first().map(|&at| &self.coverage.modules[at]) else {
            return format!("compile it for {} too", self.gpu);
        };
        let advice = runtime::of(module.model).how_to_add(module.module, self.gpu);
        self.with_workaround(advice, modules)
    }

    /// Adds to `advice` what somebody who cannot compile may try for these modules.
    fn with_workaround(&self, advice: String, modules: &[usize]) -> String {
        for &position in modules {
            if let Some(workaround) = self.rules.workaround(
                &self.coverage.modules[position].leaves,
                self.coverage.inventory.path(),
            ) {
                return format!("{advice}; without the source, {workaround}");
            }
        }
        advice
    }
}
