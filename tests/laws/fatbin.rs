//! Generates libraries of CUDA modules, and reads back which code a library holds.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::tool::Scratch;

const MAGIC: [u8; 8] = *b"\x50\xed\x55\xba\x01\0\x10\0";
const HEADER_SIZE: usize = 16;
const ENTRY_SIZE: usize = 64;
const LINUX_WITH_WIDE_ADDRESSES: u64 = 0x11;
const ONE_ARCHITECTURE: u64 = 0x10_0000;

/// Where a cubin's ELF header has its compute capability.
const CUBIN_VERSION_OFFSET: usize = 0x31;

/// The entry that holds the mark of `thin` is for this.
const MARK_VERSION: u32 = 999;

/// The code of one entry. Each number is a compute capability times ten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    Cubin(u32),
    /// A cubin such as `sm_90a`.
    Specific(u32),
    Ptx(u32),
}

const ALL_CODE: [Code; 12] = [
    Code::Cubin(75),
    Code::Cubin(80),
    Code::Cubin(86),
    Code::Cubin(89),
    Code::Cubin(90),
    Code::Specific(90),
    Code::Cubin(100),
    Code::Cubin(103),
    Code::Cubin(120),
    Code::Ptx(75),
    Code::Ptx(80),
    Code::Ptx(90),
];

pub type Module = Vec<Code>;

/// A file with some modules.
#[derive(Clone, Debug)]
pub struct Library {
    pub modules: Vec<Module>,
    /// Whether it is a shared library, and not only fatbins end to end.
    pub is_linked: bool,
}

/// Most modules of a real library have the same targets, and a few have their own.
pub fn libraries() -> impl Strategy<Value = Library> {
    let module = || subsequence(&ALL_CODE[..], 1..6);
    let others = prop::collection::vec(prop::option::of(module()), 0..4);
    (module(), others, prop::bool::weighted(0.3)).prop_map(|(usual, others, is_linked)| {
        let mut modules = vec![usual.clone()];
        modules.extend(others.into_iter().map(|own| own.unwrap_or(usual.clone())));
        Library { modules, is_linked }
    })
}

/// A real cubin with two kernels: the first entry of a sample.
static CUBIN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let sample = std::fs::read(xtask::repository().join("testdata/cuda/plain.fatbin")).unwrap();
    let entry = &sample[HEADER_SIZE..];
    entry[number(entry, 4, 4)..][..number(entry, 8, 8)].to_vec()
});

fn number(bytes: &[u8], offset: usize, size: usize) -> usize {
    let digits = bytes[offset..][..size].iter().rev();
    digits.fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

impl Code {
    pub fn version(self) -> u32 {
        match self {
            Self::Cubin(version) | Self::Specific(version) | Self::Ptx(version) => version,
        }
    }

    fn image(self) -> Vec<u8> {
        let Self::Ptx(version) = self else {
            let mut cubin = CUBIN.clone();
            cubin[CUBIN_VERSION_OFFSET] = self.version() as u8;
            return cubin;
        };
        let mut text = format!(".version 9.0\n.target sm_{version}\n.address_size 64\n");
        for kernel in ["scale", "_Z5shiftPii"] {
            text += &format!(
                ".visible .entry {kernel}()\n{{\n{}ret;\n}}\n",
                " ".repeat(200)
            );
        }
        (text + "\0").into_bytes()
    }

    fn entry(self) -> Vec<u8> {
        let mut image = self.image();
        image.resize(image.len().next_multiple_of(8), 0);
        let (kind, minor, major) = match self {
            Self::Ptx(_) => (1_u16, 0_u16, 9_u16),
            _ => (2, 8, 1),
        };
        let mut flags = LINUX_WITH_WIDE_ADDRESSES;
        if matches!(self, Self::Specific(_)) {
            flags |= ONE_ARCHITECTURE;
        }

        let mut entry = vec![0; ENTRY_SIZE];
        entry[0..2].copy_from_slice(&kind.to_le_bytes());
        entry[2..4].copy_from_slice(&[1, 1]);
        entry[4] = ENTRY_SIZE as u8;
        entry[8..16].copy_from_slice(&(image.len() as u64).to_le_bytes());
        entry[24..26].copy_from_slice(&minor.to_le_bytes());
        entry[26..28].copy_from_slice(&major.to_le_bytes());
        entry[28..32].copy_from_slice(&self.version().to_le_bytes());
        entry[40..48].copy_from_slice(&flags.to_le_bytes());
        entry.extend(image);
        entry
    }

    fn of_entry(entry: &[u8]) -> Self {
        let version = number(entry, 28, 4) as u32;
        if entry[0] == 1 {
            Self::Ptx(version)
        } else if number(entry, 40, 8) as u64 & ONE_ARCHITECTURE != 0 {
            Self::Specific(version)
        } else {
            Self::Cubin(version)
        }
    }
}

fn fatbin(module: &Module) -> Vec<u8> {
    let entries: Vec<u8> = module.iter().flat_map(|code| code.entry()).collect();
    [&MAGIC[..], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

impl Library {
    pub fn bytes(&self) -> Vec<u8> {
        if self.is_linked {
            return self.link();
        }
        self.modules.iter().flat_map(fatbin).collect()
    }

    /// Lays the modules out as nvcc does, each with the record that points at it.
    fn link(&self) -> Vec<u8> {
        let scratch = Scratch::new();
        let mut source = String::from(".section .note.GNU-stack\n");
        for (number, module) in self.modules.iter().enumerate() {
            scratch.write(&format!("{number}.fatbin"), fatbin(module));
            source += &format!(
                ".section .nv_fatbin, \"a\"\n.balign 8\n.Lmodule{number}: .incbin \"{number}.fatbin\"\n\
                 .section .nvFatBinSegment, \"aw\"\n.balign 8\n\
                 .long 0x466243b1, 1\n.quad .Lmodule{number}, 0\n"
            );
        }
        scratch.write("modules.s", source);
        scratch.run("as modules.s -o modules.o");
        scratch.run("ld -shared modules.o -o library.so");
        scratch.read("library.so")
    }
}

/// Returns the modules of a file, found by their signatures.
pub fn modules_in(file: &[u8]) -> Vec<Module> {
    let mut modules = Vec::new();
    let starts = (0..file.len()).step_by(8);
    for start in starts.filter(|&start| file[start..].starts_with(&MAGIC)) {
        let mut entries = &file[start + HEADER_SIZE..][..number(file, start + 8, 8)];
        let mut module = Module::new();
        while !entries.is_empty() {
            module.push(Code::of_entry(entries));
            entries = &entries[number(entries, 4, 4) + number(entries, 8, 8)..];
        }
        module.retain(|code| code.version() != MARK_VERSION);
        modules.push(module);
    }
    modules
}
