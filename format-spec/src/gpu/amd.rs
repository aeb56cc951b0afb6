//! AMD's GPUs. A new one is a new row.
//!
//! The numbers are those that LLVM 23 writes. The generic targets are from its guide to AMDGPU.

/// A processor that GPUs have.
pub struct Processor {
    /// Its name, such as `gfx90a`.
    pub name: &'static str,
    /// The low byte of the `e_flags` of its code objects.
    pub number: u8,
    /// The generic target whose code it runs too.
    pub generic: Option<&'static str>,
    /// The name of its generation, such as `CDNA 2`.
    pub generation: &'static str,
    /// Its best-known products, with `, ` between them.
    pub products: &'static str,
}

const fn row(
    name: &'static str,
    number: u8,
    generic: Option<&'static str>,
    generation: &'static str,
    products: &'static str,
) -> Processor {
    Processor {
        name,
        number,
        generic,
        generation,
        products,
    }
}

const GFX9: &str = "gfx9-generic";
const GFX9_4: &str = "gfx9-4-generic";
const GFX10_1: &str = "gfx10-1-generic";
const GFX10_3: &str = "gfx10-3-generic";
const GFX11: &str = "gfx11-generic";
const GFX11_7: &str = "gfx11-7-generic";
const GFX12: &str = "gfx12-generic";
const GFX12_5: &str = "gfx12-5-generic";
const GFX13: &str = "gfx13-generic";

/// Each generic target, with the low byte of the `e_flags` of its code objects.
const GENERIC_TARGETS: &[(&str, u8)] = &[
    (GFX9, 0x51),
    (GFX9_4, 0x5f),
    (GFX10_1, 0x52),
    (GFX10_3, 0x53),
    (GFX11, 0x54),
    (GFX11_7, 0x62),
    (GFX12, 0x59),
    (GFX12_5, 0x5b),
    (GFX13, 0x63),
];

/// All processors.
#[rustfmt::skip]
pub const PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, None, "GCN 1", ""),
    row("gfx601", 0x21, None, "GCN 1", ""),
    row("gfx602", 0x3a, None, "GCN 1", ""),
    row("gfx700", 0x22, None, "GCN 2", ""),
    row("gfx701", 0x23, None, "GCN 2", "FirePro W9100"),
    row("gfx702", 0x24, None, "GCN 2", "R9 290"),
    row("gfx703", 0x25, None, "GCN 2", ""),
    row("gfx704", 0x26, None, "GCN 2", ""),
    row("gfx705", 0x3b, None, "GCN 2", ""),
    row("gfx801", 0x28, None, "GCN 3", ""),
    row("gfx802", 0x29, None, "GCN 3", "R9 380"),
    row("gfx803", 0x2a, None, "GCN 3", "RX 580, RX 480, MI8, MI6"),
    row("gfx805", 0x3c, None, "GCN 3", ""),
    row("gfx810", 0x2b, None, "GCN 3", ""),
    row("gfx900", 0x2c, Some(GFX9), "Vega", "MI25, RX Vega 64, RX Vega 56, RX Vega"),
    row("gfx902", 0x2d, Some(GFX9), "Vega", ""),
    row("gfx904", 0x2e, Some(GFX9), "Vega", ""),
    row("gfx906", 0x2f, Some(GFX9), "Vega", "MI50, MI60, Radeon VII"),
    row("gfx909", 0x31, Some(GFX9), "Vega", ""),
    row("gfx90c", 0x32, Some(GFX9), "Vega", ""),
    row("gfx908", 0x30, None, "CDNA", "MI100"),
    row("gfx90a", 0x3f, None, "CDNA 2", "MI210, MI250, MI250X"),
    row("gfx940", 0x40, None, "CDNA 3", ""),
    row("gfx941", 0x4b, None, "CDNA 3", ""),
    row("gfx942", 0x4c, Some(GFX9_4), "CDNA 3", "MI300X, MI300A, MI325X, MI300"),
    row("gfx950", 0x4f, Some(GFX9_4), "CDNA 4", "MI350X, MI355X"),
    row("gfx1010", 0x33, Some(GFX10_1), "RDNA", "RX 5700, RX 5600"),
    row("gfx1011", 0x34, Some(GFX10_1), "RDNA", "PRO V520"),
    row("gfx1012", 0x35, Some(GFX10_1), "RDNA", "RX 5500, RX 5300"),
    row("gfx1013", 0x42, Some(GFX10_1), "RDNA", ""),
    row("gfx1030", 0x36, Some(GFX10_3), "RDNA 2", "RX 6900, RX 6800, PRO W6800"),
    row("gfx1031", 0x37, Some(GFX10_3), "RDNA 2", "RX 6700, RX 6750, RX 6750 GRE 12GB"),
    row("gfx1032", 0x38, Some(GFX10_3), "RDNA 2", "RX 6600, RX 6650, RX 6750 GRE 10GB, RX 6650M, RX 6600S"),
    row("gfx1033", 0x39, Some(GFX10_3), "RDNA 2", ""),
    row("gfx1034", 0x3e, Some(GFX10_3), "RDNA 2", "RX 6500, RX 6400"),
    row("gfx1035", 0x3d, Some(GFX10_3), "RDNA 2", "680M, 660M"),
    row("gfx1036", 0x45, Some(GFX10_3), "RDNA 2", ""),
    row("gfx1100", 0x41, Some(GFX11), "RDNA 3", "RX 7900, PRO W7900, PRO W7800, PRO W7900D"),
    row("gfx1101", 0x46, Some(GFX11), "RDNA 3", "RX 7800, RX 7700, PRO V710, RX 7800M"),
    row("gfx1102", 0x47, Some(GFX11), "RDNA 3", "RX 7600, RX 7650 GRE"),
    row("gfx1103", 0x44, Some(GFX11), "RDNA 3", "780M, 760M, 740M"),
    row("gfx1150", 0x43, Some(GFX11), "RDNA 3.5", "890M, 880M"),
    row("gfx1151", 0x4a, Some(GFX11), "RDNA 3.5", "8060S, Strix Halo, 8050S, 8040S"),
    row("gfx1152", 0x55, Some(GFX11), "RDNA 3.5", "860M, 840M"),
    row("gfx1153", 0x58, Some(GFX11), "RDNA 3.5", ""),
    row("gfx1154", 0x57, Some(GFX11), "RDNA 3.5", ""),
    row("gfx1170", 0x5d, Some(GFX11_7), "GFX11.7", ""),
    row("gfx1171", 0x5e, Some(GFX11_7), "GFX11.7", ""),
    row("gfx1172", 0x5c, Some(GFX11_7), "GFX11.7", ""),
    row("gfx1200", 0x48, Some(GFX12), "RDNA 4", "RX 9060"),
    row("gfx1201", 0x4e, Some(GFX12), "RDNA 4", "RX 9070, AI PRO R9700"),
    row("gfx1250", 0x49, Some(GFX12_5), "GFX12.5", ""),
    row("gfx1251", 0x5a, Some(GFX12_5), "GFX12.5", ""),
    row("gfx1310", 0x50, Some(GFX13), "GFX13", ""),
];

/// Returns the row of the processor with this name.
pub fn processor(name: &str) -> Option<&'static Processor> {
    PROCESSORS.iter().find(|row| row.name == name)
}

/// Returns the processor or generic target that the low byte of a code object's `e_flags` names.
pub fn target_of_number(number: u8) -> Option<&'static str> {
    if let Some(row) = PROCESSORS.iter().find(|row| row.number == number) {
        return Some(row.name);
    }
    let (name, _) = GENERIC_TARGETS.iter().find(|(_, own)| *own == number)?;
    Some(name)
}

/// Returns whether `target` is a generic one, such as `gfx11-generic`.
pub fn is_generic(target: &str) -> bool {
    target.ends_with("-generic")
}

/// Returns the major version of a processor or generic target: 9 for `gfx90a`, and 11 for
/// `gfx11-7-generic`.
pub fn major_version(target: &str) -> Option<u32> {
    let version = target.strip_prefix("gfx")?;
    if is_generic(target) {
        return version.split('-').next()?.parse().ok();
    }

    // The minor version and the stepping are one hexadecimal digit each.
    let (major, rest) = version.split_at_checked(version.len().checked_sub(2)?)?;
    if !rest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    major.parse().ok()
}

/// Returns the target that the first field of a triple implies: `gfx90a` for `amdgpu9.0a`, and
/// `gfx9-4-generic` for `amdgpu9.4`.
pub fn target_of_arch(field: &str) -> Option<String> {
    let version = field.strip_prefix("amdgpu")?;
    if !version.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    Some(match version.split_once('.') {
        None => format!("gfx{version}-generic"),
        Some((major, minor)) if minor.len() == 1 => format!("gfx{major}-{minor}-generic"),
        Some((major, rest)) => format!("gfx{major}{rest}"),
    })
}
