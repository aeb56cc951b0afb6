//! AMD's GPUs. A new one is a new row.

pub struct Processor {
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`.
    pub number: u8,
    /// The generic target that covers it.
    pub generic: Option<&'static str>,
    /// Empty for a generic target, which is no GPU.
    pub generation: &'static str,
    pub products: &'static str,
}

const fn row(
    name: &'static str,
    number: u8,
    generic: usize,
    generation: &'static str,
    products: &'static str,
) -> Processor {
    Processor {
        name,
        number,
        generic: if generic == NONE {
            None
        } else {
            Some(GENERIC[generic])
        },
        generation,
        products,
    }
}

const GENERIC: [&str; 6] = [
    "gfx9-generic",
    "gfx9-4-generic",
    "gfx10-1-generic",
    "gfx10-3-generic",
    "gfx11-generic",
    "gfx12-generic",
];
const NONE: usize = usize::MAX;

/// The numbers are those that LLVM 22 writes. The generic targets and products are from its guide to AMDGPU.
#[rustfmt::skip]
pub const PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, NONE, "GCN 1", ""), row("gfx601", 0x21, NONE, "GCN 1", ""),
    row("gfx602", 0x3a, NONE, "GCN 1", ""), row("gfx700", 0x22, NONE, "GCN 2", ""),
    row("gfx701", 0x23, NONE, "GCN 2", "FirePro W9100"), row("gfx702", 0x24, NONE, "GCN 2", "R9 290"),
    row("gfx703", 0x25, NONE, "GCN 2", ""), row("gfx704", 0x26, NONE, "GCN 2", ""),
    row("gfx705", 0x3b, NONE, "GCN 2", ""), row("gfx801", 0x28, NONE, "GCN 3", ""),
    row("gfx802", 0x29, NONE, "GCN 3", "R9 380"), row("gfx803", 0x2a, NONE, "GCN 3", "RX 580, RX 480, MI8, MI6"),
    row("gfx805", 0x3c, NONE, "GCN 3", ""), row("gfx810", 0x2b, NONE, "GCN 3", ""),
    row("gfx900", 0x2c, 0, "Vega", "MI25, RX Vega 64, RX Vega 56"),
    row("gfx902", 0x2d, 0, "Vega", ""), row("gfx904", 0x2e, 0, "Vega", ""),
    row("gfx906", 0x2f, 0, "Vega", "MI50, MI60, Radeon VII"),
    row("gfx909", 0x31, 0, "Vega", ""), row("gfx90c", 0x32, 0, "Vega", ""),
    row("gfx908", 0x30, NONE, "CDNA", "MI100"),
    row("gfx90a", 0x3f, NONE, "CDNA 2", "MI210, MI250, MI250X"),
    row("gfx940", 0x40, NONE, "CDNA 3", ""), row("gfx941", 0x4b, NONE, "CDNA 3", ""),
    row("gfx942", 0x4c, 1, "CDNA 3", "MI300X, MI300A, MI325X, MI300"),
    row("gfx950", 0x4f, 1, "CDNA 4", "MI350X, MI355X"),
    row("gfx1010", 0x33, 2, "RDNA", "RX 5700, RX 5600"), row("gfx1011", 0x34, 2, "RDNA", "PRO V520"),
    row("gfx1012", 0x35, 2, "RDNA", "RX 5500"), row("gfx1013", 0x42, 2, "RDNA", ""),
    row("gfx1030", 0x36, 3, "RDNA 2", "RX 6900, RX 6800, PRO W6800, RX 6950, PRO V620"),
    row("gfx1031", 0x37, 3, "RDNA 2", "RX 6700, RX 6750"), row("gfx1032", 0x38, 3, "RDNA 2", "RX 6600, RX 6650"),
    row("gfx1033", 0x39, 3, "RDNA 2", ""), row("gfx1034", 0x3e, 3, "RDNA 2", "RX 6500, RX 6400"),
    row("gfx1035", 0x3d, 3, "RDNA 2", "680M"), row("gfx1036", 0x45, 3, "RDNA 2", ""),
    row("gfx1100", 0x41, 4, "RDNA 3", "RX 7900, PRO W7900, PRO W7800"),
    row("gfx1101", 0x46, 4, "RDNA 3", "RX 7800, RX 7700, PRO V710"),
    row("gfx1102", 0x47, 4, "RDNA 3", "RX 7600"), row("gfx1103", 0x44, 4, "RDNA 3", "780M"),
    row("gfx1150", 0x43, 4, "RDNA 3.5", "890M"), row("gfx1151", 0x4a, 4, "RDNA 3.5", "8060S, Strix Halo"),
    row("gfx1152", 0x55, 4, "RDNA 3.5", "860M"), row("gfx1153", 0x58, 4, "RDNA 3.5", ""),
    row("gfx1200", 0x48, 5, "RDNA 4", "RX 9060"), row("gfx1201", 0x4e, 5, "RDNA 4", "RX 9070, AI PRO R9700"),
    row("gfx1250", 0x49, NONE, "GFX12.5", ""), row("gfx1251", 0x5a, NONE, "GFX12.5", ""),
    row(GENERIC[0], 0x51, NONE, "", ""), row(GENERIC[1], 0x5f, NONE, "", ""), row(GENERIC[2], 0x52, NONE, "", ""),
    row(GENERIC[3], 0x53, NONE, "", ""), row(GENERIC[4], 0x54, NONE, "", ""), row(GENERIC[5], 0x59, NONE, "", ""),
];

pub fn processor(name: &str) -> Option<&'static Processor> {
    PROCESSORS.iter().find(|row| row.name == name)
}

/// Returns whether `target` is a generic one, such as `gfx11-generic`.
pub fn is_generic(target: &str) -> bool {
    target.ends_with("-generic")
}
