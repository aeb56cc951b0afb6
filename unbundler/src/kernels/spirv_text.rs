//! One kernel's share of a SPIR-V module: its functions, and the types, constants and decorations that they use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use fatbundle_format::image::spirv;
use fatbundle_format::limits::Budget;
use fatbundle_format::{Name, Region, Result};

use crate::extract::disassemble::disassemble;

/// The disassembly of a module. Only it tells which operands are ids.
pub struct Listing {
    lines: Vec<String>,
    kernels: HashMap<Name, u32>,
    /// The lines that define each function and each id outside the functions.
    definitions: HashMap<u32, Range<usize>>,
    /// The lines that say more about an id.
    remarks: HashMap<u32, Vec<usize>>,
    debug_sets: HashSet<u32>,
    budget: Budget,
}

/// Each word, or the id that it is. From the first string on, a line is one word.
fn words(line: &str) -> impl Iterator<Item = Result<u32, &str>> {
    let (operands, string) = line.split_at(line.find('"').unwrap_or(line.len()));
    operands.split(' ').chain([string]).map(|word| {
        word.strip_prefix('%')
            .and_then(|id| id.parse().ok())
            .ok_or(word)
    })
}

fn ids(line: &str) -> impl Iterator<Item = u32> {
    words(line).flatten()
}

fn operation(line: &str) -> &str {
    line.split(' ')
        .take(3)
        .find_map(|word| word.strip_prefix("Op"))
        .unwrap_or_default()
}

impl Listing {
    pub fn of(module: &Region) -> Result<Self> {
        let text = disassemble(module)?;
        let lines: Vec<String> = String::from_utf8_lossy(&text)
            .lines()
            .map(String::from)
            .collect();
        let kernels = spirv::entry_points(module)?
            .into_iter()
            .map(|(id, name)| (name, id))
            .collect();
        let (mut definitions, mut remarks, mut debug_sets) =
            <(HashMap<_, _>, HashMap<_, Vec<_>>, HashSet<_>)>::default();
        let (mut function, budget) = (None, Budget::for_size(text.len() as u64 * 16));
        for (at, line) in lines.iter().enumerate() {
            match (operation(line), ids(line).next(), function) {
                ("Function", Some(id), _) => function = Some((id, at)),
                ("FunctionEnd", _, Some((id, start))) => {
                    (function, _) = (None, definitions.insert(id, start..at + 1))
                }
                (_, None, _) | (_, _, Some(_)) | ("Line", ..) => {}
                ("GroupDecorate", Some(group), _) => {
                    let shared = remarks.get(&group).cloned().unwrap_or_default();
                    budget.spend((size_of_val(&*shared) * line.len()) as u64)?;
                    ids(line)
                        .skip(1)
                        .for_each(|target| remarks.entry(target).or_default().extend(&shared));
                }
                (name, Some(id), _) if line.starts_with('%') => {
                    debug_sets
                        .extend((name == "ExtInstImport" && line.contains("Debug")).then_some(id));
                    definitions.insert(id, at..at + 1);
                }
                (_, Some(id), _) => remarks.entry(id).or_default().push(at),
            }
        }
        Ok(Self {
            lines,
            kernels,
            definitions,
            remarks,
            debug_sets,
            budget,
        })
    }

    fn is_debug(&self, line: &str) -> bool {
        match operation(line) {
            "Line" | "NoLine" | "Name" | "MemberName" => true,
            "ExtInst" => ids(line)
                .nth(2)
                .is_some_and(|set| self.debug_sets.contains(&set)),
            _ => false,
        }
    }

    /// The kernel's lines and ids, in an order that does not depend on the rest of the module.
    fn reach(&self, kernel: &Name) -> Result<(Vec<usize>, HashMap<u32, usize>)> {
        let mut pending = Vec::from_iter(self.kernels.get(kernel).copied());
        let (mut lines, mut numbers) = (
            Vec::new(),
            HashMap::from_iter(pending.iter().map(|&id| (id, 0))),
        );
        while let Some(id) = pending.pop() {
            let remarks = self.remarks.get(&id).into_iter().flatten().copied();
            for at in self
                .definitions
                .get(&id)
                .cloned()
                .unwrap_or_default()
                .chain(remarks)
            {
                let line = &self.lines[at];
                self.budget.spend(line.len() as u64)?;
                lines.push(at);
                for id in ids(line).take(if self.is_debug(line) { 0 } else { usize::MAX }) {
                    let next = numbers.len();
                    pending.extend((*numbers.entry(id).or_insert(next) == next).then_some(id));
                }
            }
        }
        Ok((lines, numbers))
    }

    pub fn text(&self, kernel: &Name) -> Result<String> {
        let lines = BTreeSet::from_iter(self.reach(kernel)?.0);
        Ok(lines
            .into_iter()
            .flat_map(|at| [&self.lines[at], "\n"])
            .collect())
    }

    /// The same for the same code, however its ids are numbered.
    pub fn digest(&self, kernel: &Name) -> Result<u128> {
        let ((lines, numbers), mut hasher) = (self.reach(kernel)?, DefaultHasher::new());
        let lines = lines.into_iter().map(|at| &self.lines[at]);
        for line in lines.filter(|line| !self.is_debug(line) && operation(line) != "EntryPoint") {
            words(line).for_each(|word| word.map(|id| numbers[&id]).hash(&mut hasher));
        }
        Ok(hasher.finish().into())
    }
}
