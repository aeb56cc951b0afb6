//! One kernel's share of a SPIR-V module: its functions, and the types, constants and decorations
//! that they use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use fatbundle_format::image::spirv;
use fatbundle_format::limits::Budget;
use fatbundle_format::{Name, Region, Result};

use crate::kernels::disassemble::disassemble;

/// Kernels share lines, so the work on a module may be that for an input this many times its text.
const BUDGET_FACTOR: u64 = 16;

/// The disassembly of a SPIR-V module. Only it tells which operands are ids.
pub struct SpirvText {
    lines: Vec<String>,
    /// The id of each kernel's function.
    kernels: HashMap<Name, u32>,
    index: LinesById,
    budget: Budget,
}

/// Which lines of a listing belong to which id.
#[derive(Default)]
struct LinesById {
    /// The lines that define each function, and each id outside the functions.
    definitions: HashMap<u32, Range<usize>>,
    /// The lines that say more about an id, such as its name and its decorations.
    remarks: HashMap<u32, Vec<usize>>,
    /// The ids of the instruction sets for debug information.
    debug_sets: HashSet<u32>,
}

/// All that one kernel uses, in an order that does not depend on the rest of the module.
#[derive(Default)]
struct KernelLines {
    /// The positions of its lines in the listing.
    lines: Vec<usize>,
    /// For each id, how many others were met before it.
    numbers: HashMap<u32, usize>,
}

#[derive(Hash)]
enum Word<'a> {
    Id(u32),
    Text(&'a str),
}

impl SpirvText {
    /// Disassembles the SPIR-V `module`.
    pub fn of(module: &Region) -> Result<Self> {
        let text = disassemble(module)?;
        let lines: Vec<String> = String::from_utf8_lossy(&text)
            .lines()
            .map(String::from)
            .collect();

        let mut kernels = HashMap::new();
        for (id, name) in spirv::entry_points(module)? {
            kernels.insert(name, id);
        }
        let budget = Budget::for_size(text.len() as u64 * BUDGET_FACTOR);
        Ok(Self {
            index: LinesById::of(&lines, &budget)?,
            lines,
            kernels,
            budget,
        })
    }

    /// Returns the lines that `kernel` uses, in the order of the module.
    pub fn text(&self, kernel: &Name) -> Result<String> {
        let positions: BTreeSet<usize> = self.share(kernel)?.lines.into_iter().collect();
        let mut text = String::new();
        for position in positions {
            text.push_str(&self.lines[position]);
            text.push('\n');
        }
        Ok(text)
    }

    /// Returns a digest of `kernel` that is the same for the same code, however its ids are
    /// numbered.
    pub fn digest(&self, kernel: &Name) -> Result<u128> {
        let share = self.share(kernel)?;
        let mut hasher = DefaultHasher::new();
        for &position in &share.lines {
            let line = &self.lines[position];
            if self.is_debug(line) || operation(line) == "EntryPoint" {
                continue;
            }
            for word in words(line) {
                match word {
                    Word::Id(id) => Word::Id(share.numbers[&id] as u32).hash(&mut hasher),
                    Word::Text(_) => word.hash(&mut hasher),
                }
            }
        }
        Ok(hasher.finish().into())
    }

    fn share(&self, kernel: &Name) -> Result<KernelLines> {
        let mut share = KernelLines::default();
        let Some(&function) = self.kernels.get(kernel) else {
            return Ok(share);
        };
        share.numbers.insert(function, 0);

        let mut pending = vec![function];
        while let Some(id) = pending.pop() {
            for position in self.index.lines_of(id) {
                let line = &self.lines[position];
                self.budget.spend(line.len() as u64)?;
                share.lines.push(position);
                if self.is_debug(line) {
                    continue;
                }
                for used in ids(line) {
                    let next = share.numbers.len();
                    if *share.numbers.entry(used).or_insert(next) == next {
                        pending.push(used);
                    }
                }
            }
        }
        Ok(share)
    }

    fn is_debug(&self, line: &str) -> bool {
        match operation(line) {
            "Line" | "NoLine" | "Name" | "MemberName" => true,
            // The set follows the result and its type.
            "ExtInst" => ids(line)
                .nth(2)
                .is_some_and(|set| self.index.debug_sets.contains(&set)),
            _ => false,
        }
    }
}

impl LinesById {
    fn of(lines: &[String], budget: &Budget) -> Result<Self> {
        let mut index = Self::default();
        // This holds the id and the first line of the function that is being read.
        let mut function = None;
        for (position, line) in lines.iter().enumerate() {
            let operation = operation(line);
            if operation == "FunctionEnd"
                && let Some((id, start)) = function.take()
            {
                index.definitions.insert(id, start..position + 1);
            }
            let Some(id) = ids(line).next() else {
                continue;
            };

            if operation == "Function" {
                function = Some((id, position));
            } else if function.is_some() || operation == "Line" {
                continue;
            } else if operation == "GroupDecorate" {
                index.share_decorations(id, line, budget)?;
            } else if line.starts_with('%') {
                index.definitions.insert(id, position..position + 1);
                if operation == "ExtInstImport" && line.contains("Debug") {
                    index.debug_sets.insert(id);
                }
            } else {
                index.remarks.entry(id).or_default().push(position);
            }
        }
        Ok(index)
    }

    /// Gives the remarks on `group` to each further id in its `OpGroupDecorate` line.
    fn share_decorations(&mut self, group: u32, line: &str, budget: &Budget) -> Result<()> {
        let shared = self.remarks.get(&group).cloned().unwrap_or_default();
        budget.spend((size_of_val(shared.as_slice()) * line.len()) as u64)?;
        for target in ids(line).skip(1) {
            self.remarks.entry(target).or_default().extend(&shared);
        }
        Ok(())
    }

    /// Returns the positions of the lines that define `id`, and then of the remarks on it.
    fn lines_of(&self, id: u32) -> impl Iterator<Item = usize> {
        let definition = self.definitions.get(&id).cloned().unwrap_or_default();
        let remarks = self.remarks.get(&id).map_or(&[][..], Vec::as_slice);
        definition.chain(remarks.iter().copied())
    }
}

/// Returns the words of `line`. From the first string on, the line is one word.
fn words(line: &str) -> impl Iterator<Item = Word<'_>> {
    let (operands, string) = line.split_at(line.find('"').unwrap_or(line.len()));
    operands.split(' ').chain([string]).map(parse_word)
}

fn parse_word(text: &str) -> Word<'_> {
    match text.strip_prefix('%').map(str::parse) {
        Some(Ok(id)) => Word::Id(id),
        _ => Word::Text(text),
    }
}

fn ids(line: &str) -> impl Iterator<Item = u32> {
    words(line).filter_map(|word| match word {
        Word::Id(id) => Some(id),
        Word::Text(_) => None,
    })
}

/// Returns the name of the line's operation without its `Op`. It follows the result, if any.
fn operation(line: &str) -> &str {
    line.split(' ')
        .take(3)
        .find_map(|word| word.strip_prefix("Op"))
        .unwrap_or_default()
}
