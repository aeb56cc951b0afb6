//! What the steps of a repair work with, and where they note what they do.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use fatbundle_format::gpu::{Gpu, Nvidia};
use fatbundle_format::{Error, FilePath, Region, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::{Context, Finding, Inventory};

use super::donors::Donors;
use super::options::{Repair, RepairReport};
use crate::edit::Changes;
use crate::output::Inputs;
use crate::program::Program;

/// All that the options name, opened once for all files.
pub(super) struct Means<'a> {
    /// The options themselves.
    pub options: &'a Repair,
    /// What `--from` names.
    pub donors: Donors,
    /// What `--with` names.
    pub with: Vec<Inventory>,
    /// What `--add-target` names.
    pub added_gpus: Vec<Nvidia>,
    /// What `--compiler` names.
    pub compiler: Option<Program>,
    /// Whether a single file is repaired, so that each option must apply to that one.
    pub has_one_file: bool,
    /// The folder in which the results keep their names, if they do.
    output_folder: Option<&'a Path>,
    /// For each request, why no file has met it yet. That is `None` once one has.
    requests: Mutex<BTreeMap<Request, Option<Error>>>,
}

/// Something that the user has asked for, and that at least one file must have use for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Request {
    /// Images from the donors' modules.
    Images,
    /// Cubins for this GPU.
    Target(Nvidia),
}

/// The repair of one file, or of the libraries that are finished together.
pub(super) struct Job<'a> {
    /// What it works with.
    pub means: &'a Means<'a>,
    /// The same as in `means`.
    pub options: &'a Repair,
    /// What it runs in.
    pub context: &'a Context,
    /// The compilers that have been found on `PATH`, by the names that were looked for.
    pub found_compilers: RefCell<HashMap<Vec<String>, Program>>,
    /// The file that its steps are about, where they would not show that themselves.
    subject: RefCell<Option<FilePath>>,
    report: RefCell<RepairReport>,
    announced_steps: Cell<usize>,
}

impl<'a> Means<'a> {
    /// Opens the files, and reads the names, that `options` hold.
    pub fn open(
        options: &'a Repair,
        has_one_file: bool,
        output_folder: Option<&'a Path>,
    ) -> Result<Self> {
        let context = &options.context;
        let mut with = Vec::new();
        for path in &options.with {
            let inventory = Inventory::open_in(context, path)?;
            inventory.require_known()?;
            inventory.require_whole()?;
            with.push(inventory);
        }
        let command = options.compiler.as_deref();
        let compiler = command.map(|command| Program::parse(command, "--compiler"));

        Ok(Self {
            options,
            donors: Donors::open(context, &options.from)?,
            with,
            added_gpus: nvidia_gpus(context, &options.add_targets)?,
            compiler: compiler.transpose()?,
            has_one_file,
            output_folder,
            requests: Mutex::default(),
        })
    }

    /// Returns the objects and members that `--with` names.
    pub fn with_units(&self) -> Vec<&Unit> {
        self.with.iter().flat_map(Inventory::units).collect()
    }

    /// Returns the files that are only read, and that no output may replace.
    pub fn read_files(&self) -> Vec<&FilePath> {
        let mut files: Vec<&FilePath> = self.donors.paths.iter().collect();
        files.extend(self.with.iter().map(Inventory::path));
        files
    }

    /// Returns those files as the inputs of the outputs.
    pub fn inputs(&self) -> Inputs {
        let mut inputs = Inputs::default();
        for file in self.read_files() {
            inputs.add(file);
        }
        inputs
    }

    /// Creates the folder in which the results keep their names, if there is one.
    pub fn create_output_folder(&self) -> Result<()> {
        let Some(folder) = self.output_folder else {
            return Ok(());
        };
        let created = std::fs::create_dir_all(folder);
        created.map_err(|error| Error::io("create the folder", &error).in_file(folder))
    }

    /// Notes whether one file has met `request`. Fails where that is the only file, and it has not.
    pub fn note(&self, request: Request, result: Result<()>) -> Result<()> {
        if self.has_one_file {
            return result;
        }
        let mut requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        match result {
            Ok(()) => {
                requests.insert(request, None);
            }
            Err(reason) => {
                requests.entry(request).or_insert(Some(reason));
            }
        }
        Ok(())
    }

    /// Fails where no file so far has met one of the requests.
    pub fn require_requests_met(&self) -> Result<()> {
        let requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        match requests.values().flatten().next() {
            Some(reason) => Err(reason.clone()),
            None => Ok(()),
        }
    }
}

fn nvidia_gpus(context: &Context, names: &[String]) -> Result<Vec<Nvidia>> {
    let mut gpus = Vec::new();
    for gpu in GpuList::parse(context, names)?.gpus {
        let Gpu::Nvidia(gpu) = gpu else {
            let cause = format!("only NVIDIA's PTX can be compiled here, so {gpu} cannot be added");
            let hint = "build for it again, or take its images from such a build with --from";
            return Err(Error::refused(cause).hint(hint));
        };
        gpus.push(gpu);
    }
    Ok(gpus)
}

impl<'a> Job<'a> {
    /// Starts a job that has taken no step.
    pub fn new(means: &'a Means<'a>) -> Self {
        Self {
            means,
            options: means.options,
            context: &means.options.context,
            found_compilers: RefCell::default(),
            subject: RefCell::default(),
            report: RefCell::default(),
            announced_steps: Cell::new(0),
        }
    }

    /// Says which file the next steps and warnings are about.
    pub fn turn_to(&self, file: Option<&FilePath>) {
        if !self.means.has_one_file {
            self.subject.replace(file.cloned());
        }
    }

    /// Notes a step. It is announced later, so that a refusal can come first.
    pub fn step(&self, mut step: String) {
        if let Some(file) = &*self.subject.borrow()
            && !step.contains(&file.to_string())
        {
            step += &format!(" (for {file})");
        }
        self.report.borrow_mut().steps.push(step);
    }

    /// Returns how many steps it has taken.
    pub fn step_count(&self) -> usize {
        self.report.borrow().steps.len()
    }

    /// Forgets all steps but the first `count`.
    pub fn undo_steps_after(&self, count: usize) {
        self.report.borrow_mut().steps.truncate(count);
    }

    /// Tells the caller of the steps that it has not heard of.
    pub fn announce_steps(&self) {
        let report = self.report.borrow();
        let announced = self.announced_steps.replace(report.steps.len());
        if let Some(announce) = self.options.announce {
            for step in report.steps.iter().skip(announced) {
                announce(step);
            }
        }
    }

    /// Notes something that the user should know.
    pub fn warn(&self, message: String) {
        let mut warning = codes::CHECK_THE_INPUT.says(message);
        if let Some(file) = &*self.subject.borrow() {
            warning = warning.in_file(file);
        }
        self.report.borrow_mut().warnings.push(warning);
    }

    /// Gives `work` the list of warnings, to add to.
    pub fn with_warnings<T>(&self, work: impl FnOnce(&mut Vec<Finding>) -> T) -> T {
        work(&mut self.report.borrow_mut().warnings)
    }

    /// Refuses what `loss` says, with `otherwise` as the way round it, unless `--force` is given.
    pub fn allow(&self, loss: String, otherwise: &str) -> Result<()> {
        let loss = codes::FORCED.says(loss);
        self.with_warnings(|warnings| self.options.permissions.allow(loss, otherwise, warnings))
    }

    /// Changes `file`, and reads it again, so that every step sees what the last one made.
    pub fn apply(&self, file: &mut Inventory, changes: Changes) -> Result<()> {
        if !changes.is_empty() {
            let content = self.with_warnings(|warnings| changes.apply(file, warnings))?;
            self.replace(file, content.into_region(self.context)?)?;
        }
        Ok(())
    }

    /// Gives `file` other bytes. It keeps its side files.
    pub fn replace(&self, file: &mut Inventory, data: Region) -> Result<()> {
        let mut new = Inventory::of(self.context, &file.file, data)?;
        new.read_all();
        new.side_files = std::mem::take(&mut file.side_files);
        std::mem::replace(file, new).discard();
        Ok(())
    }

    /// Returns its steps and warnings.
    pub fn into_report(self) -> RepairReport {
        self.report.into_inner()
    }
}
