//! NVIDIA's GPUs and CUDA's releases. A new one is a new row.

use std::fmt;

/// A release of CUDA, such as 12.4. A driver goes by the newest that it supports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(pub u16, pub u16);

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The major and minor version of the PTX language.
pub type PtxVersion = (u16, u16);

pub struct Capability {
    pub version: u32,
    pub generation: &'static str,
    pub since: Release,
    /// NVIDIA does not promise that a Tegra runs the cubins of its desktop relatives, or they its.
    pub is_tegra: bool,
    pub products: &'static str,
}

const fn row(
    version: u32,
    generation: &'static str,
    since: (u16, u16),
    products: &'static str,
) -> Capability {
    let is_tegra = matches!(version, 32 | 53 | 62 | 72 | 87);
    Capability {
        version,
        generation,
        since: Release(since.0, since.1),
        is_tegra,
        products,
    }
}

/// From NVIDIA's list of CUDA GPUs, and the release notes of the PTX ISA.
#[rustfmt::skip]
pub const CAPABILITIES: &[Capability] = &[
    row(10, "Tesla", (1, 0), "8800 GTX"), row(11, "Tesla", (1, 0), "9800 GT"), row(12, "Tesla", (2, 0), "GT 240"),
    row(13, "Tesla", (2, 0), "C1060"), row(20, "Fermi", (3, 0), "C2050, GTX 480"), row(21, "Fermi", (3, 2), "GTX 460"),
    row(30, "Kepler", (4, 1), "K10, GTX 680"), row(32, "Kepler", (6, 0), "Jetson TK1"),
    row(35, "Kepler", (5, 0), "K40, K20"), row(37, "Kepler", (6, 5), "K80"),
    row(50, "Maxwell", (6, 0), "M10, GTX 750"),
    row(52, "Maxwell", (6, 5), "M40, M60, GTX 980, GTX 970"),
    row(53, "Maxwell", (7, 0), "Jetson Nano, Jetson TX1"),
    row(60, "Pascal", (8, 0), "P100, Quadro GP100"),
    row(61, "Pascal", (8, 0), "P40, P4, GTX 1080, GTX 1070, GTX 1060, GTX 1050, Titan Xp, Quadro P6000, Quadro P5000, \
                                Quadro P4000, Quadro P2000, Quadro P1000"),
    row(62, "Pascal", (8, 0), "Jetson TX2"),
    row(70, "Volta", (9, 0), "V100, Titan V, Quadro GV100"),
    row(72, "Volta", (9, 1), "Jetson Xavier, Jetson AGX Xavier"),
    row(75, "Turing", (10, 0), "T4, RTX 2080, RTX 2070, RTX 2060, GTX 1660, GTX 1650, Titan RTX, Quadro RTX 8000, \
                                Quadro RTX 6000, Quadro RTX 5000, Quadro RTX 4000, T2000, T1200, T1000, T600, T400"),
    row(80, "Ampere", (11, 0), "A100, A30, A800"),
    row(86, "Ampere", (11, 1), "A10, A40, RTX 3090, A10G, A16, A2, RTX 3080, RTX 3070, RTX 3060, RTX 3050, RTX A6000, \
                                RTX A5000, RTX A4500, RTX A4000, RTX A3000, RTX A2000, RTX A1000, RTX A400"),
    row(87, "Ampere", (11, 4), "Jetson Orin, Jetson AGX Orin, Jetson Orin Nano"),
    row(88, "Ampere", (13, 0), ""),
    row(89, "Ada", (11, 8), "L4, L40S, RTX 4090, L40, L20, RTX 4080, RTX 4070, RTX 4060, RTX 4050, RTX 6000 Ada, \
                             RTX 5000 Ada, RTX 4500 Ada, RTX 4000 Ada, RTX 2000 Ada"),
    row(90, "Hopper", (11, 8), "H100, H200, GH200, H800, H20"),
    row(100, "Blackwell", (12, 8), "B200, GB200, B100"),
    row(101, "Blackwell", (12, 8), ""),
    row(103, "Blackwell", (12, 9), "B300, GB300"),
    row(110, "Blackwell", (13, 0), "Jetson Thor, Jetson AGX Thor"),
    row(120, "Blackwell", (12, 8), "RTX 5090, RTX PRO 6000, RTX 5080, RTX 5070, RTX 5060, RTX 5050, RTX PRO 5000, \
                                    RTX PRO 4500, RTX PRO 4000, RTX PRO 2000"),
    row(121, "Blackwell", (12, 9), "DGX Spark, GB10"),
];

/// Each release with its Linux driver branch and the newest PTX ISA that it reads, from their release notes.
#[rustfmt::skip]
const RELEASES: &[((u16, u16), u16, PtxVersion)] = &[
    ((7, 0), 346, (4, 2)), ((7, 5), 352, (4, 3)), ((8, 0), 367, (5, 0)), ((9, 0), 384, (6, 0)), ((9, 1), 390, (6, 1)),
    ((9, 2), 396, (6, 2)), ((10, 0), 410, (6, 3)), ((10, 1), 418, (6, 4)), ((10, 2), 440, (6, 5)),
    ((11, 0), 450, (7, 0)), ((11, 1), 455, (7, 1)), ((11, 2), 460, (7, 2)), ((11, 3), 465, (7, 3)),
    ((11, 4), 470, (7, 4)), ((11, 5), 495, (7, 5)), ((11, 6), 510, (7, 6)), ((11, 7), 515, (7, 7)),
    ((11, 8), 520, (7, 8)), ((12, 0), 525, (8, 0)), ((12, 1), 530, (8, 1)), ((12, 2), 535, (8, 2)),
    ((12, 3), 545, (8, 3)), ((12, 4), 550, (8, 4)), ((12, 5), 555, (8, 5)), ((12, 6), 560, (8, 5)),
    ((12, 7), 565, (8, 6)), ((12, 8), 570, (8, 7)), ((12, 9), 575, (8, 8)), ((13, 0), 580, (9, 0)),
    ((13, 1), 590, (9, 1)), ((13, 2), 595, (9, 2)),
];

impl Release {
    /// The first whose driver decompresses zstd, by nvcc's manual on `--compress-mode`.
    pub const WITH_ZSTD: Self = Self(12, 4);
    /// The first that writes, and reads, cubins of this form for GPUs before Blackwell.
    pub const WITH_CUBIN_ABI_8: Self = Self(13, 0);

    /// The first that reads PTX of this ISA version. Beyond the table, the two have counted in step.
    pub fn for_ptx(isa: PtxVersion) -> Self {
        let known = RELEASES.iter().find(|(.., newest)| *newest >= isa);
        known.map_or(
            Self(isa.0.saturating_add(4), isa.1),
            |((major, minor), ..)| Self(*major, *minor),
        )
    }

    pub fn of_branch(branch: u16) -> Option<Self> {
        RELEASES
            .iter()
            .rfind(|(_, first, _)| *first <= branch)
            .map(|((major, minor), ..)| Self(*major, *minor))
    }

    pub fn branch(self) -> Option<u16> {
        RELEASES
            .iter()
            .find(|(release, ..)| *release == (self.0, self.1))
            .map(|(_, branch, _)| *branch)
    }
}

pub fn capability(version: u32) -> Option<&'static Capability> {
    CAPABILITIES.iter().find(|row| row.version == version)
}
