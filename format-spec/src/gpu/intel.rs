//! Intel's GPUs. A new one is a new row.
//!
//! The names and versions are those of DPC++ and of `ocloc`. Which GPU takes whose code, and which
//! has double precision, is from the source of Intel's compute runtime.

use std::fmt;

/// One of Intel's GPUs, known by the first two numbers of its IP version, such as 12.60.
///
/// The third number is the revision. Revisions are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Device {
    /// The first number.
    pub architecture: u16,
    /// The second number.
    pub release: u16,
}

/// What is known about a device.
pub struct Chip {
    /// The device.
    pub device: Device,
    /// Its names, as DPC++ spells them behind `intel_gpu_`. The usual one is first.
    pub names: &'static [&'static str],
    /// Its product family, by which an older zebin names it.
    pub family: Option<u32>,
    /// Its generation.
    pub generation: &'static Generation,
    /// Its best-known products, with `, ` between them.
    pub products: &'static str,
}

/// What the devices of one generation share.
pub struct Generation {
    /// Its name, such as `Xe-HPG`.
    pub name: &'static str,
    /// Its core family, by which a binary from before zebin names it.
    pub core: Option<u32>,
    /// Whether it computes in double precision.
    pub has_doubles: bool,
}

const fn with_doubles(name: &'static str, core: Option<u32>) -> Generation {
    Generation {
        name,
        core,
        has_doubles: true,
    }
}

const fn without_doubles(name: &'static str, core: Option<u32>) -> Generation {
    Generation {
        name,
        core,
        has_doubles: false,
    }
}

const GEN8: Generation = with_doubles("Gen8", Some(11));
const GEN9: Generation = with_doubles("Gen9", Some(12));
const GEN11: Generation = without_doubles("Gen11", Some(15));
const XE_LP: Generation = without_doubles("Xe-LP", Some(18));
const XE_HPG: Generation = without_doubles("Xe-HPG", Some(0xc07));
const XE_HPC: Generation = with_doubles("Xe-HPC", Some(0xc08));
const XE_LPG: Generation = with_doubles("Xe-LPG", Some(0xc07));
const XE2: Generation = with_doubles("Xe2", None);
const XE3: Generation = with_doubles("Xe3", None);
const XE3P: Generation = with_doubles("Xe3P", None);

const fn ip(architecture: u16, release: u16) -> Device {
    Device {
        architecture,
        release,
    }
}

const fn row(
    device: Device,
    names: &'static [&'static str],
    family: Option<u32>,
    generation: &'static Generation,
    products: &'static str,
) -> Chip {
    Chip {
        device,
        names,
        family,
        generation,
        products,
    }
}

/// All devices that have a name.
#[rustfmt::skip]
pub const CHIPS: &[Chip] = &[
    row(ip(8, 0), &["bdw"], Some(16), &GEN8, ""),
    row(ip(9, 0), &["skl"], Some(18), &GEN9, ""),
    row(ip(9, 1), &["kbl"], Some(19), &GEN9, ""),
    row(ip(9, 2), &["cfl"], Some(20), &GEN9, "UHD 630, UHD P630"),
    row(ip(9, 3), &["apl", "bxt"], Some(22), &GEN9, ""),
    row(ip(9, 4), &["glk"], Some(23), &GEN9, ""),
    row(ip(9, 5), &["whl"], Some(20), &GEN9, ""),
    row(ip(9, 6), &["aml"], Some(20), &GEN9, ""),
    row(ip(9, 7), &["cml"], Some(20), &GEN9, ""),
    row(ip(11, 0), &["icllp", "icl"], Some(26), &GEN11, ""),
    row(ip(11, 2), &["ehl", "jsl"], Some(28), &GEN11, ""),
    row(ip(12, 0), &["tgllp", "tgl"], Some(29), &XE_LP, "Tiger Lake, Iris Xe"),
    row(ip(12, 1), &["rkl"], Some(30), &XE_LP, "Rocket Lake, UHD 750, UHD P750, UHD 730"),
    row(ip(12, 2), &["adl_s", "rpl_s"], Some(31), &XE_LP, "UHD 770, UHD 730, UHD 710"),
    row(ip(12, 3), &["adl_p", "rpl_p"], Some(32), &XE_LP, "Alder Lake, Iris Xe"),
    row(ip(12, 4), &["adl_n"], Some(33), &XE_LP, ""),
    row(ip(12, 10), &["dg1"], Some(1210), &XE_LP, "Iris Xe MAX"),
    row(ip(12, 55), &["acm_g10", "dg2_g10", "dg2", "ats_m150"], Some(1270), &XE_HPG,
        "Arc A770, Arc A750, Flex 170, Arc A580, Arc A770M, Arc A730M, Arc A550M, Arc A750E, Arc A580E, Flex 170V"),
    row(ip(12, 56), &["acm_g11", "dg2_g11", "ats_m75"], Some(1270), &XE_HPG,
        "Arc A380, Arc A310, Flex 140, Arc A370M, Arc A350M, Arc Pro A30M, Arc Pro A40, Arc Pro A50, Arc A380E, \
         Arc A370E, Arc A350E, Arc A310E"),
    row(ip(12, 57), &["acm_g12", "dg2_g12"], Some(1270), &XE_HPG, "Arc Pro A60, Arc Pro A60M, Arc A570M, Arc A530M"),
    row(ip(12, 60), &["pvc"], Some(1271), &XE_HPC, "Max 1550, Max 1100, Ponte Vecchio, Max 1450, Max 1350, Max 1100C"),
    row(ip(12, 61), &["pvc_vg"], Some(1271), &XE_HPC, "Max 1550VG"),
    row(ip(12, 70), &["mtl_u", "mtl_s", "mtl_m", "arl_u", "arl_s", "mtl"], Some(1272), &XE_LPG, ""),
    row(ip(12, 71), &["mtl_h", "mtl_p"], Some(1272), &XE_LPG, "Meteor Lake"),
    row(ip(12, 74), &["arl_h"], Some(1273), &XE_LPG, "Arrow Lake, Arc 140T, Arc 130T"),
    row(ip(20, 1), &["bmg_g21", "bmg"], Some(1274), &XE2, "Arc B580, Arc B570, Arc Pro B60, Arc Pro B50"),
    row(ip(20, 2), &["bmg_g31"], Some(1274), &XE2, "Arc Pro B70, Arc Pro B65"),
    row(ip(20, 4), &["lnl_m", "lnl"], Some(1275), &XE2, "Lunar Lake, Arc 140V, Arc 130V"),
    row(ip(30, 0), &["ptl_h", "ptl"], None, &XE3, "Panther Lake, Arc B390, Arc B370"),
    row(ip(30, 1), &["ptl_u"], None, &XE3, ""),
    row(ip(30, 3), &["wcl"], None, &XE3, "Wildcat Lake"),
    row(ip(30, 4), &["nvl_s", "nvl_hx", "nvl_ul"], None, &XE3, ""),
    row(ip(30, 5), &["nvl_u", "nvl_h"], None, &XE3, ""),
    row(ip(35, 10), &["nvl_p"], None, &XE3P, ""),
    row(ip(35, 11), &["cri"], None, &XE3P, ""),
];

/// The devices whose machine code the driver takes on others too, each with those others.
///
/// This is the driver's `compatibilityMapping`.
const COMPATIBLE: &[(Device, &[Device])] = &[
    (ip(12, 55), &[ip(12, 56), ip(12, 57)]),
    (ip(12, 70), &[ip(12, 71)]),
    (ip(20, 1), &[ip(20, 2), ip(20, 4)]),
    (ip(30, 0), &[ip(30, 1), ip(30, 3), ip(30, 4), ip(30, 5)]),
];

/// The first number of an IP version lies in this range, and that of a driver's version does not.
const ARCHITECTURES: std::ops::Range<u16> = 8..100;

impl Device {
    /// Returns what is known about it, if it is in the table.
    pub fn chip(self) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.device == self)
    }

    /// Returns its names, as DPC++ spells them behind `intel_gpu_`.
    pub fn names(self) -> &'static [&'static str] {
        self.chip().map_or(&[], |chip| chip.names)
    }

    /// Returns whether the driver takes machine code on it that was compiled for `target`.
    pub fn takes_code_for(self, target: Self) -> bool {
        let mut compatible = COMPATIBLE.iter();
        self == target || compatible.any(|(base, others)| *base == target && others.contains(&self))
    }

    /// Returns whether it computes in double precision, as all do since Meteor Lake.
    pub fn has_doubles(self) -> bool {
        self.chip().is_none_or(|chip| chip.generation.has_doubles)
    }
}

/// Shows its usual name, or else its IP version.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names().first() {
            Some(name) => f.write_str(name),
            None => write!(f, "{}.{}.0", self.architecture, self.release),
        }
    }
}

/// Returns the device with a name, or with an IP version such as `12.60.7`.
///
/// Either may follow `intel_gpu_`.
pub fn device(name: &str) -> Option<Device> {
    let name = name.strip_prefix("intel_gpu_").unwrap_or(name);
    let name = name.replace('-', "_");
    if let Some(chip) = CHIPS.iter().find(|chip| chip.names.contains(&&*name)) {
        return Some(chip.device);
    }

    let fields = name.split(['.', '_']);
    let numbers: Vec<u16> = fields.map(str::parse).collect::<Result<_, _>>().ok()?;
    match numbers[..] {
        [architecture, release, _revision] if ARCHITECTURES.contains(&architecture) => {
            Some(ip(architecture, release))
        }
        _ => None,
    }
}
