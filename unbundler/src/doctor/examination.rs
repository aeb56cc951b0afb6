//! One run of `doctor`, from the folders to the diagnosis.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, ErrorKind, FilePath, Result};

use super::conflicts::{self, InstalledTwice, SharedKernels};
use super::distribution::Distribution;
use super::environment::{self, Environment};
use super::file::{self, FileOnGpu, JudgedFile};
use super::holders::{self, Holder};
use super::installed::{self, Owner, Owners};
use super::machine::Machine;
use super::message::PastedError;
use crate::files::{self, FileRef, Found, Links, Walk};
use crate::gpus::Coverage;
use crate::kernels::pattern::{Finder, Spelling};
use crate::package::sniff;
use crate::verify::{GpuChecker, Outcome};
use crate::{Checks, Context};

/// What to examine, and for which machine.
#[derive(Default)]
pub struct Doctor {
    /// Environments, folders, files or packages. Without any, it is the active environment.
    pub paths: Vec<PathBuf>,
    /// The GPUs, each item a list as `verify --runs-on` takes it. Without any, this machine's.
    pub gpus: Vec<String>,
    /// The CUDA driver. Without it, that of this machine counts along with this machine's GPUs.
    pub cuda_driver: Option<String>,
    /// An error message, or the name of a kernel.
    pub error: Option<String>,
    /// What the work runs in.
    pub context: Context,
}

/// What runs on one machine, and what does not.
pub struct Diagnosis {
    /// The machine.
    pub machine: Machine,
    /// What was examined: the user's paths, or the top of the active environment.
    pub subjects: Vec<PathBuf>,
    /// The packages with code for the makers of its GPUs, the likely culprit first.
    pub distributions: Vec<Distribution>,
    /// The packages that have code only for other makers' GPUs.
    pub for_other_makers: BTreeSet<Owner>,
    /// The libraries of CUDA that several packages have installed.
    pub installed_twice: Vec<InstalledTwice>,
    /// The kernels by which a library that fails can make another one fail.
    pub shared_kernels: Vec<SharedKernels>,
    /// The pasted error.
    pub error: Option<PastedError>,
    /// The files that have its kernel, those in which it fails first.
    pub holders: Vec<Holder>,
}

impl Diagnosis {
    /// Returns whether some package has code for the machine, and none is at fault or in doubt.
    pub fn passed(&self) -> bool {
        let mut outcomes = self.distributions.iter().map(Distribution::outcome);
        let mut holders = self.holders.iter();
        !self.distributions.is_empty()
            && self
                .machine
                .overrides
                .iter()
                .all(|it| it.is_within_family())
            && holders.all(|holder| holder.is_for_maker && holder.causes.is_empty())
            && outcomes.all(|outcome| outcome == Outcome::Passed)
    }
}

/// What the walk has yielded.
#[derive(Default)]
struct Gathered {
    files: Vec<JudgedFile>,
    /// For each of those, the kernels that the pasted error may mean.
    candidates: Vec<Vec<Arc<Spelling>>>,
    records: Vec<FileRef>,
    cuda_libraries: Vec<Found>,
}

/// What one file has yielded.
struct Examined {
    file: JudgedFile,
    /// Its kernels that the pasted error may mean.
    candidates: Vec<Arc<Spelling>>,
}

/// All that stays the same from file to file.
struct Examination<'a> {
    context: &'a Context,
    machine: &'a Machine,
    checker: GpuChecker<'a>,
    error: Option<&'a PastedError>,
}

impl Doctor {
    /// Examines the packages. It reads the headers of images, and runs nothing that it examines.
    pub fn run(&self) -> Result<Diagnosis> {
        let context = &self.context;
        let machine = Machine::new(context, &self.gpus, self.cuda_driver.as_deref())?;
        let (subjects, folders) = self.subjects_and_folders()?;
        let error = self.error.as_deref().map(PastedError::parse);
        let checks = Checks {
            runs_on: machine.gpus.iter().map(Gpu::to_string).collect(),
            context: context.clone(),
            ..Checks::default()
        };
        let examination = Examination {
            context,
            machine: &machine,
            checker: GpuChecker::new(&checks, machine.cuda_driver)?,
            error: error.as_ref(),
        };

        let mut gathered = examination.gather(&folders)?;
        let owners = gathered.owners(context);
        let holders = examination.holders(&mut gathered, &owners)?;
        let mut shared_kernels = Vec::new();
        for gpu in &machine.gpus {
            shared_kernels.extend(conflicts::shared_kernels(context, &gathered.files, gpu));
        }
        context.check()?;

        let mut distributions = examination.distributions(&gathered.files, &owners, &holders);
        let without_gpu = distributions.extract_if(.., |it| it.gpus.is_empty());
        let for_other_makers = without_gpu.map(|it| it.owner).collect();
        Ok(Diagnosis {
            machine,
            subjects,
            distributions,
            for_other_makers,
            installed_twice: conflicts::installed_twice(&gathered.cuda_libraries, &owners),
            shared_kernels,
            error,
            holders,
        })
    }

    /// Returns what a report names, and what is walked for it.
    fn subjects_and_folders(&self) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        if self.paths.is_empty() {
            let active = Environment::active()?;
            return Ok((vec![active.prefix], active.folders));
        }

        let mut folders = Vec::new();
        for path in &self.paths {
            if environment::is_environment(path) {
                folders.extend(Environment::at(path).folders);
            } else if let Some(prefix) = environment::prefix_of_interpreter(path) {
                folders.extend(Environment::at(prefix).folders);
            } else {
                folders.push(path.clone());
            }
        }
        Ok((self.paths.clone(), folders))
    }
}

impl Gathered {
    fn owners(&self, context: &Context) -> Owners {
        let mut paths: Vec<&FilePath> = self.files.iter().map(|it| it.found.path()).collect();
        paths.extend(self.cuda_libraries.iter().map(Found::path));
        Owners::read(context, &self.records, &paths)
    }
}

/// An archive among installed files is data, unless it is a store's. A folder of wheels is meant,
/// and so is a container image that is a folder.
fn is_worth_opening(package: &Found) -> bool {
    let Some(tree) = &package.tree else {
        return true;
    };
    let way = package.path().below(&tree.path).unwrap_or_default();
    let is_meant = sniff::is_named_like_package(&way) || package.file.is_folder();
    package.store.is_some() || (way.iter().count() <= 1 && is_meant)
}

impl Examination<'_> {
    fn gather(&self, folders: &[PathBuf]) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        let mut loadable = Vec::new();
        let mut real_paths = HashSet::new();
        for found in Walk::new(self.context, folders, Links::Follow).opening(is_worth_opening) {
            if installed::is_record(&found) {
                gathered.records.push(found.file);
                continue;
            }
            if !file::may_be_loaded(&found) {
                continue;
            }
            // A link may lead from one of the folders into another.
            let real_path = found.path().on_disk().and_then(|it| it.canonicalize().ok());
            if real_path.is_some_and(|path| !real_paths.insert(path)) {
                continue;
            }
            if conflicts::cuda_library(found.path()).is_some() {
                gathered.cuda_libraries.push(found.clone());
            }
            loadable.push(found);
        }

        if !loadable.is_empty() {
            files::for_each_file(
                self.context,
                loadable,
                |found| self.examine(found),
                |found, examined| self.add(&mut gathered, found, examined),
            )?;
        }
        Ok(gathered)
    }

    /// Returns `None` for a file that has nothing to do with any GPU.
    fn examine(&self, found: &Found) -> Result<Option<Examined>> {
        let inventory = found.open(self.context)?.with_side_files();
        if found.is_named() {
            inventory.require_known()?;
        } else if file::is_foreign(&inventory) {
            return Ok(None);
        }

        let coverage = Coverage::for_answers(&inventory)?;
        let judged = JudgedFile::new(found, &coverage, self.machine, &self.checker)?;
        let mut candidates = Vec::new();
        if let Some(error) = self.error.filter(|error| error.names_kernel()) {
            candidates = holders::candidates(&coverage, error);
        }
        if judged.gpus.is_empty() && candidates.is_empty() && !inventory.has_device_code() {
            return Ok(None);
        }
        Ok(Some(Examined {
            file: judged,
            candidates,
        }))
    }

    fn add(
        &self,
        gathered: &mut Gathered,
        found: &Found,
        examined: Result<Option<Examined>>,
    ) -> Result<()> {
        self.context.check()?;
        let examined = match examined {
            Ok(Some(examined)) => examined,
            Ok(None) => return Ok(()),
            Err(fault) if is_mistake_of_user(found, &fault) => return Err(fault),
            Err(fault) => Examined {
                file: JudgedFile::unreadable(found, &fault, self.machine),
                candidates: Vec::new(),
            },
        };
        gathered.files.push(examined.file);
        gathered.candidates.push(examined.candidates);
        Ok(())
    }

    /// Checks in full each file that has a kernel which the pasted error fits best.
    fn holders(&self, gathered: &mut Gathered, owners: &Owners) -> Result<Vec<Holder>> {
        let Some(error) = self.error else {
            return Ok(Vec::new());
        };
        let all = gathered.candidates.iter().flatten();
        let is_best = Finder::new(&error.patterns).best_among(&mut all.map(Arc::as_ref));

        let mut holders = Vec::new();
        for (file, candidates) in gathered.files.iter_mut().zip(&gathered.candidates) {
            let best = candidates.iter().filter(|spelling| is_best(spelling));
            let kernels: BTreeSet<_> = best.map(|spelling| spelling.name.clone()).collect();
            if kernels.is_empty() {
                continue;
            }
            let mut holder = Holder {
                owner: owners.of(&file.found),
                path: file.found.path().clone(),
                kernels,
                causes: Vec::new(),
                is_for_maker: false,
            };
            let findings = self.checker.check_in_full(&file.found)?;
            holder.explain(findings, file, &self.machine.gpus);
            holders.push(holder);
        }

        // A store has the same kernel in its files for other GPUs too.
        if holders.iter().any(|holder| holder.is_for_maker) {
            holders.retain(|holder| holder.is_for_maker);
        }
        holders.sort_by_key(|holder| holder.causes.is_empty());
        Ok(holders)
    }

    fn distributions(
        &self,
        files: &[JudgedFile],
        owners: &Owners,
        holders: &[Holder],
    ) -> Vec<Distribution> {
        let mut by_owner: BTreeMap<Owner, Vec<FileOnGpu>> = BTreeMap::new();
        for file in files {
            let own = by_owner.entry(owners.of(&file.found)).or_default();
            own.extend(file.gpus.iter().cloned());
        }

        let mut distributions = Vec::new();
        for (owner, files) in by_owner {
            let has_kernel = holders.iter().any(|holder| holder.owner == owner);
            let mut distribution = Distribution::new(owner, &files, &self.machine.gpus);
            distribution.is_in_error = has_kernel || (holders.is_empty() && self.names_any(&files));
            distributions.push(distribution);
        }
        distributions.sort_by_cached_key(Distribution::rank);
        distributions
    }

    /// Returns whether the pasted error has a path through the Python package of one of `files`.
    fn names_any(&self, files: &[FileOnGpu]) -> bool {
        let Some(error) = self.error else {
            return false;
        };
        let mut names = files
            .iter()
            .filter_map(|it| installed::import_name(&it.path));
        names.any(|name| error.has_folder(&name))
    }
}

/// A path that cannot be opened, or that is no binary, was mistyped. Damage is a result.
fn is_mistake_of_user(found: &Found, fault: &Error) -> bool {
    found.is_named() && fault.kind() != ErrorKind::Damaged
}
