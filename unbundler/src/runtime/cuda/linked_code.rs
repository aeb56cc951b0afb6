//! What device links hold, to find the functions and variables that have changed since.

use fatbundle_format::gpu::Gpu;
use fatbundle_format::host::{Object, Symbol};
use fatbundle_format::image::CUDA_DATA_SECTIONS;
use fatbundle_format::{Kind, Name, Region, Result};
use foldhash::{HashMap, HashSet};

use super::machine_code::{CODE_PREFIX, Relocatable, data_of, parse};
use crate::model::Entry;

/// Where a function is local to its file, its name holds one of these, and then that file's id.
const FILE_ID_MARKS: [&str; 2] = ["_INTERNAL_", "_GLOBAL__N__"];

/// This section of a cubin has the options of the tools that made it.
const TOOLS_NOTE: &str = ".note.nv.tkinfo";

/// These are the linker's spellings of `-dlto`.
const LTO_OPTIONS: [&str; 3] = ["-dlto", "-lto", "-link-time-opt"];

/// A variable of a cubin.
struct Variable {
    size: u64,
    /// Its initial value. One that has none starts as zeros.
    value: Region,
}

impl Variable {
    /// Returns the variable that `symbol` names, if it is one of the program's own.
    fn of(cubin: &Object, symbol: &Symbol) -> Option<Self> {
        let section = cubin.sections.get(symbol.section?)?;
        let is_variable = !symbol.function && section.name.starts_with_any(&CUDA_DATA_SECTIONS);
        is_variable.then(|| Self {
            size: symbol.size,
            value: data_of(cubin, symbol),
        })
    }
}

/// The linked functions and variables for one target, each once for each link that has it.
pub(super) struct LinkedCode<'a> {
    target: Option<&'a Name>,
    /// The code of each function, by the name of its section.
    bodies: HashMap<Name, Vec<Region>>,
    variables: HashMap<Name, Vec<Variable>>,
    /// Whether a link may have compiled the objects' LTO code, and left their cubins aside.
    may_be_optimised: bool,
}

impl<'a> LinkedCode<'a> {
    /// Reads the first target among the images of device links whose code can be compared.
    pub(super) fn read(linked: &[Entry<'a>]) -> Result<Self> {
        let comparable = linked.iter().find(|entry| is_comparable(**entry));
        let target = comparable.map(|entry| &entry.target().id);

        let mut code = Self {
            target,
            bodies: HashMap::default(),
            variables: HashMap::default(),
            may_be_optimised: false,
        };
        for &entry in linked.iter().filter(|it| Some(&it.target().id) == target) {
            code.add(entry)?;
        }
        Ok(code)
    }

    fn add(&mut self, link: Entry) -> Result<()> {
        let Some(cubin) = parse(link)? else {
            return Ok(());
        };
        self.may_be_optimised |= may_be_optimised(&cubin)?;

        let hollow: HashSet<&[u8]> = link.hollow_kernels().iter().map(Name::as_bytes).collect();
        for index in cubin.sections_where(|name| name.starts_with(CODE_PREFIX)) {
            let name = cubin.sections[index].name.clone();
            // A hollow kernel no longer shows what it was linked from.
            if hollow.contains(&name[CODE_PREFIX.len()..]) {
                continue;
            }
            let bodies = self.bodies.entry(name).or_default();
            bodies.push(cubin.section_data(index));
        }
        for symbol in cubin.symbols()? {
            if let Some(variable) = Variable::of(&cubin, &symbol) {
                self.variables
                    .entry(symbol.name)
                    .or_default()
                    .push(variable);
            }
        }
        Ok(())
    }

    /// Returns the kernels, functions and variables of `source` that the links hold with other bytes.
    pub(super) fn changed_in(&self, source: Entry) -> Result<Vec<Name>> {
        if Some(&source.target().id) != self.target
            || (self.may_be_optimised && has_lto_code(source))
        {
            return Ok(Vec::new());
        }
        let Some(own) = Relocatable::read(source)? else {
            return Ok(Vec::new());
        };

        let mut changed = Vec::new();
        for symbol in own.cubin.symbols()? {
            if !is_unique(&symbol) {
                continue;
            }
            let Some(section) = symbol.section else {
                continue;
            };
            let is_changed = if symbol.function {
                self.has_other_code(&own, section)?
            } else {
                self.has_other_value(&own, section, &symbol)?
            };
            if is_changed {
                changed.push(symbol.name);
            }
        }
        Ok(changed)
    }

    fn has_other_code(&self, own: &Relocatable, section: usize) -> Result<bool> {
        let header = own.cubin.sections.get(section);
        let Some(bodies) = header.and_then(|header| self.bodies.get(&header.name)) else {
            return Ok(false);
        };
        let code = own.cubin.section_data(section);
        for body in bodies {
            if own.became(section, 0, &code.bytes()?, &body.bytes()?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_other_value(&self, own: &Relocatable, section: usize, symbol: &Symbol) -> Result<bool> {
        let (Some(variable), Some(namesakes)) = (
            Variable::of(&own.cubin, symbol),
            self.variables.get(&symbol.name),
        ) else {
            return Ok(false);
        };
        for linked in namesakes.iter().filter(|it| it.size == variable.size) {
            let (before, after) = (&variable.value, &linked.value);
            let is_same = if before.is_empty() || after.is_empty() {
                before.is_all_zeros()? && after.is_all_zeros()?
            } else {
                own.became(section, symbol.value, &before.bytes()?, &after.bytes()?)
            };
            if is_same {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Returns whether `linked` was made with `-dlto`, or by a toolkit that leaves no note of its tools.
fn may_be_optimised(linked: &Object) -> Result<bool> {
    let Some(note) = linked.find_section(TOOLS_NOTE) else {
        return Ok(true);
    };
    let tools = Name::from(linked.section_data(note).read_all()?);
    // Where all objects have LTO code, only the assembler leaves its name.
    let names_linker = tools.contains("\0nvlink\0");
    Ok(!names_linker || LTO_OPTIONS.iter().any(|option| tools.contains(option)))
}

fn has_lto_code(source: Entry) -> bool {
    let mut images = source.container.images.iter();
    images.any(|image| matches!(image.kind(), Ok(Kind::CudaLto)))
}

fn is_comparable(entry: Entry) -> bool {
    let is_volta_to_hopper =
        matches!(entry.target().gpu, Some(Gpu::Nvidia(gpu)) if (70..100).contains(&gpu.version));
    entry.kind() == Some(Kind::Cubin) && is_volta_to_hopper
}

/// Returns whether no other object can have a definition under the name of `symbol`.
fn is_unique(symbol: &Symbol) -> bool {
    if symbol.global {
        return !symbol.weak;
    }
    symbol.function && FILE_ID_MARKS.iter().any(|mark| symbol.name.contains(mark))
}
