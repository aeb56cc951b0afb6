//! Intel's GPUs. A new one is a new row.

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Device {
    /// The architecture, release and revision, by which the driver looks through an archive.
    pub ip: [u16; 3],
    /// As DPC++ spells them behind `intel_gpu_`, the usual one first.
    pub names: &'static [&'static str],
    /// What a zebin's note calls its product family, and an older binary's header its core.
    pub family: u32,
    pub core: u32,
    pub generation: &'static str,
    pub products: &'static str,
}

const fn row(
    ip: [u16; 3],
    names: &'static [&'static str],
    [family, core]: [u32; 2],
    generation: &'static str,
    products: &'static str,
) -> Device {
    Device {
        ip,
        names,
        family,
        core,
        generation,
        products,
    }
}

/// The names and IP versions are those of DPC++ 2025.3's `device_architecture.def`. A family of 0 is not known.
#[rustfmt::skip]
pub const DEVICES: &[Device] = &[
    row([8, 0, 0], &["bdw"], [16, 11], "Gen8", ""),
    row([9, 0, 9], &["skl"], [18, 12], "Gen9", ""), row([9, 1, 9], &["kbl"], [19, 12], "Gen9", ""),
    row([9, 2, 9], &["cfl"], [20, 12], "Gen9", "UHD 630"), row([9, 3, 0], &["apl", "bxt"], [22, 12], "Gen9", ""),
    row([9, 4, 0], &["glk"], [23, 12], "Gen9", ""), row([9, 5, 0], &["whl"], [20, 12], "Gen9", ""),
    row([9, 6, 0], &["aml"], [20, 12], "Gen9", ""), row([9, 7, 0], &["cml"], [20, 12], "Gen9", ""),
    row([11, 0, 0], &["icllp", "icl"], [26, 15], "Gen11", ""), row([11, 2, 0], &["ehl", "jsl"], [28, 15], "Gen11", ""),
    row([12, 0, 0], &["tgllp", "tgl"], [29, 18], "Xe-LP", "Tiger Lake"),
    row([12, 1, 0], &["rkl"], [30, 18], "Xe-LP", "Rocket Lake"),
    row([12, 2, 0], &["adl_s", "rpl_s"], [31, 18], "Xe-LP", "UHD 770"),
    row([12, 3, 0], &["adl_p"], [32, 18], "Xe-LP", "Alder Lake"), row([12, 4, 0], &["adl_n"], [33, 18], "Xe-LP", ""),
    row([12, 10, 0], &["dg1"], [1210, 18], "Xe-LP", "Iris Xe MAX"),
    row([12, 55, 8], &["acm_g10", "dg2_g10", "dg2"], [1270, 0xc07], "Xe-HPG", "Arc A770, Arc A750, Flex 170"),
    row([12, 56, 5], &["acm_g11", "dg2_g11"], [1270, 0xc07], "Xe-HPG", "Arc A380, Arc A310, Flex 140"),
    row([12, 57, 0], &["acm_g12", "dg2_g12"], [1270, 0xc07], "Xe-HPG", "Arc Pro A60"),
    row([12, 60, 7], &["pvc"], [1271, 0xc08], "Xe-HPC", "Max 1550, Max 1100, Ponte Vecchio"),
    row([12, 61, 7], &["pvc_vg"], [1271, 0xc08], "Xe-HPC", ""),
    row([12, 70, 4], &["mtl_u", "mtl_s", "arl_u", "arl_s"], [0, 0xc07], "Xe-LPG", ""),
    row([12, 71, 4], &["mtl_h"], [0, 0xc07], "Xe-LPG", "Meteor Lake"),
    row([12, 74, 4], &["arl_h"], [0, 0xc07], "Xe-LPG", "Arrow Lake"),
    row([20, 1, 4], &["bmg_g21", "bmg"], [0, 0], "Xe2", "Arc B580, Arc B570, Arc Pro B60"),
    row([20, 2, 0], &["bmg_g31"], [0, 0], "Xe2", ""), row([20, 4, 4], &["lnl_m", "lnl"], [0, 0], "Xe2", "Lunar Lake"),
    row([30, 0, 4], &["ptl_h"], [0, 0], "Xe3", "Panther Lake"), row([30, 1, 1], &["ptl_u"], [0, 0], "Xe3", ""),
    row([30, 3, 0], &["wcl"], [0, 0], "Xe3", "Wildcat Lake"),
];

/// By a name, with or without `intel_gpu_`, or by an IP version such as `12.60.7`. Revisions are not told apart.
pub fn device(name: &str) -> Option<&'static Device> {
    let name = name
        .strip_prefix("intel_gpu_")
        .unwrap_or(name)
        .replace('-', "_");
    let ip: Vec<u16> = name
        .split(['.', '_'])
        .map_while(|number| number.parse().ok())
        .collect();
    DEVICES
        .iter()
        .find(|row| row.names.contains(&name.as_str()) || (ip.len() == 3 && row.ip[..2] == ip[..2]))
}
