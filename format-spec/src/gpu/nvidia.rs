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

/// A compute capability, with the GPUs that have it.
pub struct Capability {
    /// The capability times ten, such as 89.
    pub version: u32,
    /// The name of its generation, such as `Ada`.
    pub generation: &'static str,
    /// The first release of CUDA that supports it.
    pub since: Release,
    /// Whether it is that of a Tegra. NVIDIA does not promise that a Tegra runs the cubins of its
    /// desktop relatives, or they its.
    pub is_tegra: bool,
    /// Its best-known products, with `, ` between them.
    pub products: &'static str,
}

const fn desktop(
    version: u32,
    generation: &'static str,
    since: Release,
    products: &'static str,
) -> Capability {
    Capability {
        version,
        generation,
        since,
        is_tegra: false,
        products,
    }
}

const fn tegra(
    version: u32,
    generation: &'static str,
    since: Release,
    products: &'static str,
) -> Capability {
    Capability {
        is_tegra: true,
        ..desktop(version, generation, since, products)
    }
}

/// All compute capabilities, from NVIDIA's list of CUDA GPUs and the release notes of the PTX ISA.
#[rustfmt::skip]
pub const CAPABILITIES: &[Capability] = &[
    desktop(10, "Tesla", Release(1, 0), "8800 GTX"),
    desktop(11, "Tesla", Release(1, 0), "9800 GT"),
    desktop(12, "Tesla", Release(2, 0), "GT 240"),
    desktop(13, "Tesla", Release(2, 0), "C1060"),
    desktop(20, "Fermi", Release(3, 0), "C2050, GTX 480"),
    desktop(21, "Fermi", Release(3, 2), "GTX 460"),
    desktop(30, "Kepler", Release(4, 1), "K10, GTX 680"),
    tegra(32, "Kepler", Release(6, 0), "Jetson TK1"),
    desktop(35, "Kepler", Release(5, 0), "K40, K20"),
    desktop(37, "Kepler", Release(6, 5), "K80"),
    desktop(50, "Maxwell", Release(6, 0), "M10, GTX 750, GTX 750 Ti"),
    desktop(52, "Maxwell", Release(6, 5), "M40, M60, GTX 980"),
    tegra(53, "Maxwell", Release(7, 0), "Jetson Nano, Jetson TX1, Tegra X1"),
    desktop(60, "Pascal", Release(8, 0), "P100, Quadro GP100"),
    desktop(61, "Pascal", Release(8, 0), "P40, P4, GTX 1080, GT 1030"),
    tegra(62, "Pascal", Release(8, 0), "Jetson TX2, Tegra X2"),
    desktop(70, "Volta", Release(9, 0), "V100, Titan V, Quadro GV100"),
    tegra(72, "Volta", Release(9, 1), "Jetson Xavier, Jetson AGX Xavier, Jetson Xavier NX"),
    desktop(75, "Turing", Release(10, 0), "T4, RTX 2080, RTX 2070"),
    desktop(80, "Ampere", Release(11, 0), "A100, A30, A800, A100D"),
    desktop(86, "Ampere", Release(11, 1), "A10, A40, RTX 3090"),
    tegra(87, "Ampere", Release(11, 4), "Jetson Orin, Jetson AGX Orin, Jetson Orin Nano, Jetson Orin NX"),
    tegra(88, "Ampere", Release(13, 0), ""),
    desktop(89, "Ada", Release(11, 8), "L4, L40S, RTX 4090"),
    desktop(90, "Hopper", Release(11, 8), "H100, H200, GH200, H100XM"),
    desktop(100, "Blackwell", Release(12, 8), "B200, GB200, B100"),
    // CUDA 13 gave this GPU the number 11.0.
    tegra(101, "Blackwell", Release(12, 8), ""),
    desktop(103, "Blackwell", Release(12, 9), "B300, GB300"),
    desktop(107, "Rubin", Release(13, 4), "Vera Rubin"),
    tegra(110, "Blackwell", Release(13, 0), "Jetson Thor, Jetson AGX Thor"),
    desktop(120, "Blackwell", Release(12, 8), "RTX 5090, RTX PRO 6000, RTX 5080, RTX 6000D, RTX PRO 6000D Blackwell"),
    desktop(121, "Blackwell", Release(12, 9), "DGX Spark, GB10"),
];

/// Returns the row of a compute capability, which is given times ten.
pub fn capability(version: u32) -> Option<&'static Capability> {
    CAPABILITIES.iter().find(|row| row.version == version)
}

/// A release of CUDA, and the driver that came with it.
struct Driver {
    release: Release,
    /// The first number in the version of the driver for Linux.
    branch: u16,
    newest_ptx: PtxVersion,
}

const fn driver(release: Release, branch: u16, newest_ptx: PtxVersion) -> Driver {
    Driver {
        release,
        branch,
        newest_ptx,
    }
}

/// These are from the release notes. From 13.3 on, the branches are those that `nvidia-smi` shows.
const DRIVERS: &[Driver] = &[
    driver(Release(7, 0), 346, (4, 2)),
    driver(Release(7, 5), 352, (4, 3)),
    driver(Release(8, 0), 367, (5, 0)),
    driver(Release(9, 0), 384, (6, 0)),
    driver(Release(9, 1), 390, (6, 1)),
    driver(Release(9, 2), 396, (6, 2)),
    driver(Release(10, 0), 410, (6, 3)),
    driver(Release(10, 1), 418, (6, 4)),
    driver(Release(10, 2), 440, (6, 5)),
    driver(Release(11, 0), 450, (7, 0)),
    driver(Release(11, 1), 455, (7, 1)),
    driver(Release(11, 2), 460, (7, 2)),
    driver(Release(11, 3), 465, (7, 3)),
    driver(Release(11, 4), 470, (7, 4)),
    driver(Release(11, 5), 495, (7, 5)),
    driver(Release(11, 6), 510, (7, 6)),
    driver(Release(11, 7), 515, (7, 7)),
    driver(Release(11, 8), 520, (7, 8)),
    driver(Release(12, 0), 525, (8, 0)),
    driver(Release(12, 1), 530, (8, 1)),
    driver(Release(12, 2), 535, (8, 2)),
    driver(Release(12, 3), 545, (8, 3)),
    driver(Release(12, 4), 550, (8, 4)),
    driver(Release(12, 5), 555, (8, 5)),
    driver(Release(12, 6), 560, (8, 5)),
    driver(Release(12, 7), 565, (8, 6)),
    driver(Release(12, 8), 570, (8, 7)),
    driver(Release(12, 9), 575, (8, 8)),
    driver(Release(13, 0), 580, (9, 0)),
    driver(Release(13, 1), 590, (9, 1)),
    driver(Release(13, 2), 595, (9, 2)),
    driver(Release(13, 3), 610, (9, 3)),
    driver(Release(13, 4), 615, (9, 4)),
    driver(Release(13, 5), 620, (9, 5)),
];

/// Branches lie at least so far apart. The drivers for Windows take the numbers between them.
const BRANCH_STEP: u16 = 5;

/// Since CUDA 10, the major version of CUDA has been this much above that of its PTX.
const MAJOR_ABOVE_PTX: u16 = 4;

impl Release {
    /// The first release whose driver decompresses zstd, by nvcc's manual on `--compress-mode`.
    pub const WITH_ZSTD: Self = Self(12, 4);
    /// The first release that writes, and reads, cubins of ABI version 8 for GPUs before Blackwell.
    pub const WITH_CUBIN_ABI_8: Self = Self(13, 0);

    /// Returns the first release that reads PTX of this version.
    ///
    /// Beyond the table, the two are taken to count in step, as they have since CUDA 13.
    pub fn for_ptx(version: PtxVersion) -> Self {
        if let Some(driver) = DRIVERS.iter().find(|driver| driver.newest_ptx >= version) {
            return driver.release;
        }
        let (major, minor) = version;
        Self(major.saturating_add(MAJOR_ABOVE_PTX), minor)
    }

    /// Returns the newest release that a driver of this branch surely supports.
    pub fn of_branch(branch: u16) -> Option<Self> {
        let driver = DRIVERS.iter().rfind(|driver| driver.branch <= branch)?;
        Some(driver.release)
    }

    /// Returns the branch of the driver that came with it, if the table has the release.
    pub fn branch(self) -> Option<u16> {
        let driver = DRIVERS.iter().find(|driver| driver.release == self)?;
        Some(driver.branch)
    }
}

/// Returns whether a driver of this branch came after all releases in the table.
pub fn is_later_branch(branch: u16) -> bool {
    DRIVERS
        .iter()
        .all(|driver| branch >= driver.branch + BRANCH_STEP)
}
