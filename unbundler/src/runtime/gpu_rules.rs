//! The questions that a maker's driver answers for one of its GPUs.

use fatbundle_format::FilePath;
use fatbundle_format::gpu::nvidia::Release;
use fatbundle_format::gpu::{Gpu, Target};
use fatbundle_format::image::Details;

use super::{Loadable, Role};
use crate::model::{Leaf, Unit};

/// What a GPU gets from the leaves of one module.
#[derive(Clone, Copy)]
pub enum Choice<'a> {
    /// This machine code.
    Native(&'a Leaf),
    /// The machine code of a relative, which the maker does not promise to run.
    Unpromised(&'a Leaf),
    /// This code, once it has been compiled.
    Jit(&'a Leaf),
    /// Nothing.
    Nothing,
    /// Something that could decide it is not decoded.
    Unknown,
}

impl<'a> Choice<'a> {
    /// Returns the leaf that the GPU gets.
    pub fn leaf(self) -> Option<&'a Leaf> {
        match self {
            Self::Native(leaf) | Self::Unpromised(leaf) | Self::Jit(leaf) => Some(leaf),
            Self::Nothing | Self::Unknown => None,
        }
    }
}

/// How a module runs on a GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// As machine code.
    Native,
    /// As machine code that is not promised to run.
    Unpromised,
    /// Once it has been compiled or linked.
    Jit,
    /// Not at all.
    Nothing,
    /// That cannot be told.
    Unknown,
}

/// What a GPU loads for one module. A driver that links may take leaves of other modules.
pub struct Load<'a> {
    /// How the module runs.
    pub way: Way,
    /// The leaves that are loaded.
    pub leaves: Vec<&'a Leaf>,
    /// The positions of the modules that such a link leaves out.
    pub left_out: Vec<usize>,
}

impl<'a> From<Choice<'a>> for Load<'a> {
    fn from(choice: Choice<'a>) -> Self {
        let way = match choice {
            Choice::Native(_) => Way::Native,
            Choice::Unpromised(_) => Way::Unpromised,
            Choice::Jit(_) => Way::Jit,
            Choice::Nothing => Way::Nothing,
            Choice::Unknown => Way::Unknown,
        };
        Self {
            way,
            leaves: choice.leaf().into_iter().collect(),
            left_out: Vec::new(),
        }
    }
}

/// Why a GPU gets nothing from some modules that seem to have code for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    /// The reason, as a clause about those modules.
    pub cause: &'static str,
    /// The error that a user sees.
    pub symptom: &'static str,
    /// What mends it.
    pub fix: &'static str,
    /// What somebody who cannot compile can do, where another release would not help.
    pub advice: Option<&'static str>,
}

/// The rules by which a maker's driver chooses an image for one GPU.
pub trait GpuRules: Send + Sync {
    /// Returns the GPU.
    fn gpu(&self) -> Gpu;

    /// Returns the error that a user sees where the GPU gets nothing.
    fn symptom(&self) -> &'static str;

    /// Returns whether `leaf` is code for any GPU of this maker.
    fn is_for_maker(&self, leaf: &Leaf) -> bool;

    /// Returns why the driver would not load an image with these `details` that is stored as
    /// `target`, which names this GPU.
    fn mislabelled(&self, target: &Target, details: &Details) -> Option<String> {
        let own = details.gpu.as_ref().filter(|own| **own != self.gpu())?;
        Some(compiled_for_another(target, own))
    }

    /// Returns what the GPU gets from the leaves of a module in this role.
    fn choose<'a>(&self, leaves: &[&'a Leaf], role: Role) -> Choice<'a>;

    /// Returns why the GPU gets nothing from these leaves, unless it is that none is for the GPU.
    fn obstacle(&self, _leaves: &[&Leaf], _role: Role) -> Option<Obstacle> {
        None
    }

    /// Returns how somebody who cannot compile may get the GPU to run these leaves, as a sentence.
    fn workaround(&self, _leaves: &[&Leaf], _file: &FilePath) -> Option<String> {
        None
    }

    /// Returns what it loads for each of the modules of one file.
    fn load_all<'a>(&self, modules: &[Loadable<'a>]) -> Vec<Load<'a>> {
        let choices = modules.iter().map(|it| self.choose(&it.leaves, it.role));
        choices.map(Load::from).collect()
    }

    /// Returns the leaves of `module` that must stay for this GPU, besides those in `load`.
    fn also_needs<'a>(&self, module: &Loadable<'a>, load: &Load<'a>) -> Vec<&'a Leaf> {
        if load.way != Way::Unknown {
            return Vec::new();
        }
        module.leaves.clone()
    }

    /// Returns whether the GPU can run `leaf` as machine code.
    fn runs_natively(&self, leaf: &Leaf) -> bool {
        let choice = self.choose(&[leaf], Role::Registered);
        matches!(choice, Choice::Native(_) | Choice::Unpromised(_))
    }

    /// Returns whether a driver could compile `leaf` for GPUs that are yet to come.
    fn is_portable(&self, leaf: &Leaf) -> bool;

    /// Returns the portable code that the GPU could compile, as `+PTX` asks for.
    fn portable_choice<'a>(&self, _leaves: &[&'a Leaf]) -> Option<&'a Leaf> {
        None
    }

    /// Returns whether `leaf` was built for one GPU or family on purpose, and for no later one.
    fn is_specific(&self, _leaf: &Leaf) -> bool {
        false
    }

    /// Returns the GPU in each of the states that its name leaves open.
    fn variants(&self) -> Vec<Gpu> {
        vec![self.gpu()]
    }

    /// Returns a GPU that stands for those of this maker that are yet to come.
    fn later_gpu(&self) -> Option<Gpu> {
        None
    }

    /// Returns whether the host code of `unit` can compile kernels while it runs.
    fn compiles_at_run_time(&self, _unit: &Unit) -> bool {
        false
    }

    /// Returns the least CUDA driver for the runtime that a linked file with these `modules` has,
    /// where [`Self::least_driver`] cannot tell that.
    fn least_driver_of_file(&self, _modules: &[Loadable]) -> Option<DriverNeed> {
        None
    }

    /// Returns the least CUDA driver that loads `leaf` of `module` on this GPU, with the reason.
    fn least_driver(&self, _module: &Loadable, _leaf: &Leaf) -> Option<DriverNeed> {
        None
    }
}

/// Returns the message for an image that is stored as `target`, and is for the GPU `own`.
pub(super) fn compiled_for_another(target: &Target, own: &Gpu) -> String {
    format!("the image stored as {target} was compiled for {own}, which that target cannot run")
}

/// The least CUDA driver for something, and why it is that one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DriverNeed {
    /// The release of CUDA that the driver must support.
    pub release: Release,
    /// What needs that release.
    pub cause: DriverCause,
}

/// What needs a newer CUDA driver.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DriverCause {
    /// The toolkit that built the module.
    Toolkit,
    /// The form of the machine code.
    MachineCode,
    /// The compression of the image.
    Zstd,
    /// The version of the PTX.
    Ptx,
    /// The GPU itself.
    Gpu,
}
