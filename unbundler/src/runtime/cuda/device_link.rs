//! Whether relocatable code had its device link, and had it since it was last compiled.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::host::{Object, elf_tables};
use fatbundle_format::target::{Gpu, Model};
use fatbundle_format::{Kind, Name, Result, stream};
use object::elf;
use wildmatch::WildMatch;

use crate::Finding;
use crate::finding::codes;
use crate::io::text::count;
use crate::survey::{Code, Definers, Part};

/// Each relocatable object calls one of these, and the device link defines them all.
const REGISTER: &[u8] = b"__cudaRegisterLinkedBinary";
/// In turn, the device link refers to each object's wrapper.
const WRAPPER: &[u8] = b"__fatbinwrap_";
const FIX: &str = "run the device link (nvcc -dlink) again on today's objects";

fn calls(part: &Part) -> impl Iterator<Item = &Name> {
    part.host
        .imports
        .iter()
        .filter(|name| name.starts_with(REGISTER))
}

fn is_result(part: &Part) -> bool {
    part.host
        .wrappers
        .iter()
        .any(|wrapper| wrapper.is_device_link)
}

pub(super) fn is_done(part: &Part, definers: &Definers) -> bool {
    let is_defined = |name| definers.of(name).is_some_and(is_result);
    // `ld -r` may have merged it with its device link.
    let is_merged = is_result(part) && part.unlinked(Model::Cuda).next().is_some();
    (is_merged || calls(part).next().is_some()) && calls(part).all(is_defined)
}

pub(super) fn missing(linked: &Part) -> Option<Finding> {
    let number = calls(linked).count();
    let message = format!(
        "the relocatable device code of {} had no device link, so loading fails with \"undefined symbol\"",
        count(number, "object")
    );
    let fix = "link with nvcc, or add the object that `nvcc -dlink` makes (CMake: CUDA_RESOLVE_DEVICE_SYMBOLS)";
    (number > 0).then(|| {
        codes::DEVICE_LINK_MISSING
            .says(message)
            .symbols(calls(linked))
            .fix(fix)
    })
}

pub(super) fn stale(parts: &[&Part]) -> Result<Vec<Finding>> {
    let results = Vec::from_iter(parts.iter().copied().filter(|part| is_result(part)));
    let is_linked = |part: &Part, code: &Code| {
        part.modules[code.module]
            .wrappers
            .iter()
            .any(|wrapper| wrapper.is_device_link)
    };
    let linked = Vec::from_iter(
        results
            .iter()
            .flat_map(|part| part.code.iter().filter(|code| is_linked(part, code))),
    );
    if linked.is_empty() || linked.iter().any(|code| code.is_opaque()) {
        return Ok(Vec::new());
    }
    let definers = Definers::among(results.iter().copied());
    let (done, left): (Vec<&Part>, Vec<&Part>) = parts
        .iter()
        .partition(|part| part.node.is_linked() || is_done(part, &definers));
    let (arrived, launched) = (
        HashSet::<&Name>::from_iter(linked.iter().flat_map(|code| code.kernels())),
        Launched::read(&done)?,
    );
    let (mut findings, machine_code) = (
        Vec::from_iter(orphaned(&results, &left, parts)),
        MachineCode::read(&linked)?,
    );
    for part in done {
        let is_source = |code: &&Code| {
            code.format == Format::CUDA_FATBIN
                && !code.ready
                && code.kind() == Some(Kind::Cubin)
                && !part.modules[code.module].wrappers.is_empty()
        };
        let kernels = part.code.iter().filter(is_source).flat_map(Code::kernels);
        let mut old: BTreeSet<Name> = kernels
            .filter(|name| !arrived.contains(name) && launched.must_keep(name))
            .cloned()
            .collect();
        for code in part.code.iter().filter(is_source) {
            old.extend(machine_code.changed_in(code)?);
        }
        let message = format!(
            "the device link is older than the objects: it lacks {}, or has earlier code",
            count(old.len(), "kernel")
        );
        findings.extend((!old.is_empty()).then(|| {
            codes::DEVICE_LINK_STALE
                .says(message)
                .at(part.location())
                .symbols(&old)
                .fix(FIX)
        }));
    }
    Ok(findings)
}

/// A changed source file may get another name for its wrapper, and the old device link still asks for the first.
fn orphaned(results: &[&Part], left: &[&Part], all: &[&Part]) -> Option<Finding> {
    let newcomer = left.iter().find(|part| calls(part).next().is_some())?;
    let defined: HashSet<&Name> = all.iter().flat_map(|part| &part.host.exports).collect();
    let asked = results.iter().flat_map(|part| &part.host.imports);
    let gone = Vec::from_iter(asked.filter(|name| {
        name.starts_with(WRAPPER)
            && !name.contains("cuda_device_runtime")
            && !defined.contains(name)
    }));
    let message =
        "the device link does not know this object, and refers to one that is no longer there";
    (!gone.is_empty()).then(|| {
        codes::DEVICE_LINK_STALE
            .says(message)
            .at(newcomer.location())
            .symbols(gone)
            .fix(FIX)
    })
}

/// The kernels that the hosts list as used. Where they list any, the device link drops the others.
struct Launched {
    /// `None` where no host has such a list, as after `--gc-sections`, so that any kernel may have been dropped.
    patterns: Option<Vec<Name>>,
}

impl Launched {
    fn read(parts: &[&Part]) -> Result<Self> {
        let mut patterns: Option<Vec<Name>> = None;
        for object in parts
            .iter()
            .map(|part| part.node.object())
            .filter_map(Result::transpose)
        {
            let object = object?;
            for index in object.sections_where(|name| name.starts_with(b".nvHR")) {
                let list = object.section_data(index).read_all()?;
                let names = list
                    .split(|&byte| byte == 0)
                    .filter(|name| !name.is_empty())
                    .map(Name::from);
                patterns.get_or_insert_default().extend(names);
            }
        }
        Ok(Self { patterns })
    }

    fn must_keep(&self, kernel: &Name) -> bool {
        // A pattern with a star stands for every overload and instance, of which only some may be used.
        let is_named = |pattern: &Name| {
            pattern == kernel
                || (!kernel.contains("I")
                    && WildMatch::new(&pattern.text()).matches(&kernel.text()))
        };
        self.patterns
            .as_ref()
            .is_some_and(|patterns| patterns.is_empty() || patterns.iter().any(is_named))
    }
}

/// The linked kernels for one target. Before Blackwell, the device link changes only what relocations name.
struct MachineCode<'a> {
    target: Option<&'a Name>,
    bodies: HashMap<Name, Vec<fatbundle_format::Region>>,
}

fn parse(code: &Code) -> Result<Option<Object>> {
    let object = Object::parse(&stream::seekable(&code.image.data)?);
    stream::release(&code.image.data);
    object
}

impl<'a> MachineCode<'a> {
    fn read(linked: &[&'a Code]) -> Result<Self> {
        let is_final = |code: &&&Code| {
            code.kind() == Some(Kind::Cubin)
                && matches!(code.target().gpu, Some(Gpu::Nvidia(gpu)) if (70..100).contains(&gpu.version))
        };
        let target = linked.iter().find(is_final).map(|code| code.image.target());
        let mut bodies: HashMap<_, Vec<_>> = HashMap::new();
        for code in linked
            .iter()
            .filter(|code| Some(code.image.target()) == target)
        {
            let Some(object) = parse(code)? else { continue };
            for index in object.sections_where(|name| name.starts_with(b".text.")) {
                bodies
                    .entry(object.sections[index].name.clone())
                    .or_default()
                    .push(object.section_data(index));
            }
        }
        Ok(Self { target, bodies })
    }

    fn changed_in(&self, source: &Code) -> Result<Vec<Name>> {
        let is_due =
            Some(source.image.target()) == self.target && source.kernels().next().is_some();
        let Some(object) = is_due.then(|| parse(source)).transpose()?.flatten() else {
            return Ok(Vec::new());
        };
        let Some(header) = object.elf() else {
            return Ok(Vec::new());
        };
        let mut relocated: HashMap<usize, HashSet<usize>> = HashMap::new();
        for (index, table) in header
            .sections
            .iter()
            .enumerate()
            .filter(|(_, table)| [elf::SHT_REL, elf::SHT_RELA].contains(&table.sh_type))
        {
            let entries = elf_tables::relocations(
                header.encoder,
                &object.section_data(index).read_all()?,
                table.sh_type == elf::SHT_RELA,
            );
            relocated
                .entry(table.sh_info as usize)
                .or_default()
                .extend(entries.iter().map(|entry| entry.r_offset as usize / 16));
        }
        let (kernels, mut changed) = (HashSet::<&Name>::from_iter(source.kernels()), Vec::new());
        // Of a weak kernel, the link may have taken another object's.
        for symbol in object
            .symbols()?
            .into_iter()
            .filter(|symbol| symbol.global && !symbol.weak && kernels.contains(&symbol.name))
        {
            let Some((section, linked)) = symbol
                .section
                .and_then(|at| Some((at, self.bodies.get(&object.sections[at].name)?)))
            else {
                continue;
            };
            let (own, relocated) = (
                object.section_data(section).read_all()?,
                relocated.remove(&section).unwrap_or_default(),
            );
            let is_same = |body: &Vec<u8>| {
                let mut instructions = own.chunks(16).zip(body.chunks(16)).enumerate();
                own.len() == body.len()
                    && instructions
                        .all(|(at, (own, theirs))| own == theirs || relocated.contains(&at))
            };
            let linked = linked
                .iter()
                .map(|body| body.read_all())
                .collect::<Result<Vec<_>>>()?;
            changed.extend((!linked.iter().any(is_same)).then_some(symbol.name));
        }
        Ok(changed)
    }
}
