//! Makes one cubin from PTX.

use fatbundle_format::container::{Container, cuda};
use fatbundle_format::gpu::{Gpu, Nvidia, Target};
use fatbundle_format::image::processor;
use fatbundle_format::{Error, ErrorKind, Image, Location, Region, Result, stream};
use fatbundle_unbundler::Context;
use memchr::memmem;

use crate::finish::cuda::assembly;
use crate::program::{InputFile, Program};

/// The directive by which PTX names its GPU. `ptxas` quotes it where an instruction needs another.
const TARGET_DIRECTIVE: &str = ".target";

/// NVIDIA's programs.
pub(super) struct Tools {
    /// `ptxas`.
    pub assembler: Program,
    /// `nvlink`, where a task needs it.
    pub linker: Option<Program>,
}

/// What a cubin is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A module that runs by itself.
    Whole,
    /// Such a module, whose PTX is marked for this one GPU, and is tried without that mark.
    Unmarked(Nvidia),
    /// A module that goes into a later device link.
    Relocatable,
    /// The device link of a linked file.
    DeviceLink,
}

/// One cubin to make.
pub(super) struct Task<'a> {
    /// Where the fatbin lies that gets it.
    pub location: Location,
    /// That fatbin.
    pub home: &'a Container,
    /// The GPU that it is for.
    pub gpu: Nvidia,
    /// One image of PTX. For a device link, PTX or a cubin from each module that went into it.
    pub sources: Vec<&'a Image>,
    /// What it is for.
    pub purpose: Purpose,
}

impl Task<'_> {
    /// Returns the bytes of its sources.
    pub fn size(&self) -> u64 {
        self.sources.iter().map(|source| source.data.len()).sum()
    }

    /// Returns the cubin as an entry of its fatbin, or `None` where the PTX needs another GPU.
    pub fn run(&self, context: &Context, tools: &Tools) -> Result<Option<Image>> {
        let target = self.target()?;
        let mut cubins = Vec::new();
        for source in &self.sources {
            match self.compile(context, &tools.assembler, source, &target) {
                Err(fault) if self.needs_other_gpu(&fault) => return Ok(None),
                cubin => cubins.push(cubin?),
            }
        }

        let cubin = match &tools.linker {
            Some(linker) if self.purpose == Purpose::DeviceLink => {
                link(context, linker, cubins, &target)?
            }
            _ => cubins.swap_remove(0),
        };
        let entry = cuda::entry(&Target::new(target.as_str()), cubin)?;
        cuda::beside(&entry, &self.home.images).map(Some)
    }

    /// Code that uses what only one GPU or family has must be compiled as such.
    fn target(&self) -> Result<String> {
        let mut suffixes = Vec::new();
        for source in &self.sources {
            let mut own = source.target.gpu.clone();
            if assembly::is_ptx(source) {
                own = processor::of_ptx(&source.data)?.0.or(own);
            }
            if let Some(Gpu::Nvidia(own)) = own
                && !matches!(self.purpose, Purpose::Unmarked(_))
            {
                suffixes.extend(own.suffix);
            }
        }
        let gpu = Nvidia {
            suffix: suffixes.into_iter().min(),
            ..self.gpu
        };
        Ok(Gpu::Nvidia(gpu).to_string())
    }

    fn compile(
        &self,
        context: &Context,
        assembler: &Program,
        source: &Image,
        target: &str,
    ) -> Result<Region> {
        if !assembly::is_ptx(source) {
            return Ok(source.data.clone());
        }
        let is_relocatable = matches!(self.purpose, Purpose::Relocatable | Purpose::DeviceLink);
        let mut assembler = assembler.clone();
        assembler
            .flags
            .extend(assembly::flags(source, is_relocatable));
        assembler.flags.push(format!("-arch={target}"));

        let mut input = InputFile {
            name: "module.ptx".into(),
            data: source.data.clone(),
        };
        if let Purpose::Unmarked(marked) = self.purpose {
            input.data = without_mark(source.data.read_all()?, marked).into();
        }
        let output = assembler.run(context, &[input], "added.cubin");
        stream::release(&source.data);

        let hint = "use the ptxas of a CUDA that knows this GPU and is no older than the file";
        Ok(output.map_err(|error| error.hint(hint))?.data)
    }

    fn needs_other_gpu(&self, fault: &Error) -> bool {
        matches!(self.purpose, Purpose::Unmarked(_))
            && fault.kind() == ErrorKind::Refused
            && fault.description().contains(TARGET_DIRECTIVE)
    }
}

/// Returns PTX for `sm_90` in place of `sm_90a`, so that `ptxas` refuses all that needs the latter.
fn without_mark(mut text: Vec<u8>, marked: Nvidia) -> Vec<u8> {
    let name = Gpu::Nvidia(marked).to_string();
    for line in text.split_mut(|&byte| byte == b'\n') {
        if line.trim_ascii().starts_with(TARGET_DIRECTIVE.as_bytes())
            && let Some(start) = memmem::find(line, name.as_bytes())
        {
            line[start + name.len() - 1] = b' ';
        }
    }
    text
}

fn link(context: &Context, linker: &Program, cubins: Vec<Region>, target: &str) -> Result<Region> {
    let mut inputs = Vec::new();
    for (number, data) in cubins.into_iter().enumerate() {
        let name = format!("module{number}.cubin");
        inputs.push(InputFile { name, data });
    }
    let mut linker = linker.clone();
    linker.flags.push(format!("-arch={target}"));
    Ok(linker.run(context, &inputs, "added.cubin")?.data)
}
