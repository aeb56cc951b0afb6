//! Which images stay under each option, and which losses are refused.

use std::path::Path;

use fatbundle_format::{Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::gpus::{Coverage, GpuList};
use fatbundle_unbundler::{Context, Inventory};

use super::Thin;
use super::choice::KeptImages;

/// Returns a fatbin's entry for a target such as `sm_80` or `compute_80`, with one kernel.
///
/// The kind in its header says what the driver takes it for. Its content is always PTX.
fn entry(target: &str) -> Vec<u8> {
    let (form, number) = target.split_once('_').unwrap();
    let number: u32 = number.parse().unwrap();
    let mut text = format!(".version 7.0\n.target sm_{number}\n.entry fill() {{ ret; }}\n");
    while text.len() % 8 != 0 {
        text.push('\n');
    }

    let is_ptx = form == "compute";
    let linux_with_wide_addresses = 0x11;
    let mut entry = vec![0; 64];
    entry[..5].copy_from_slice(&[if is_ptx { 1 } else { 2 }, 0, 1, 1, 64]);
    entry[8..16].copy_from_slice(&(text.len() as u64).to_le_bytes());
    entry[24..28].copy_from_slice(if is_ptx { &[0, 0, 7, 0] } else { &[7, 0, 1, 0] });
    entry[28..32].copy_from_slice(&number.to_le_bytes());
    entry[40] = linux_with_wide_addresses;
    entry.extend(text.bytes());
    entry
}

/// Returns a file of fatbins. `modules` has the targets of each, with `; ` between them.
fn library(modules: &str) -> Inventory {
    let mut bytes = Vec::new();
    for module in modules.split("; ") {
        let entries: Vec<u8> = module.split(' ').flat_map(entry).collect();
        bytes.extend(b"\x50\xed\x55\xba\x01\0\x10\0");
        bytes.extend((entries.len() as u64).to_le_bytes());
        bytes.extend(entries);
    }
    let data = Region::from(bytes);
    let file = FileRef::planned(Path::new("k.fatbin"), data.clone());
    Inventory::of(&Context::default(), &file, data).unwrap()
}

/// Returns the targets that stay in the form of `modules`, and then the code of each warning.
fn thin(modules: &str, options: &Thin) -> Result<String> {
    let inventory = library(modules);
    let coverage = Coverage::of(&inventory)?;
    let mut warnings = Vec::new();
    let choice = KeptImages::make(options, &coverage, &mut warnings)?;

    let mut parts = Vec::new();
    for module in &coverage.modules {
        let kept = module.leaves.iter().filter(|it| choice.kept.contains(it));
        let labels: Vec<String> = kept.map(|leaf| leaf.label()).collect();
        parts.push(labels.join(" "));
    }
    parts.extend(warnings.iter().map(|it| format!("[{}]", it.code)));
    Ok(parts.join("; "))
}

fn kept(modules: &str, options: &Thin) -> String {
    thin(modules, options).unwrap()
}

fn refusal(modules: &str, options: &Thin) -> String {
    thin(modules, options).unwrap_err().to_string()
}

fn for_gpus(gpus: &str) -> Thin {
    Thin {
        gpus: GpuList::parse(&Context::default(), &[gpus]).unwrap(),
        ..Thin::default()
    }
}

fn dropping(pattern: &str) -> Thin {
    Thin {
        drop: vec![pattern.into()],
        ..Thin::default()
    }
}

#[test]
fn a_desktop_gpu_keeps_its_own_code_and_not_the_jetsons() {
    let module = "sm_80 sm_86 sm_87 sm_90";
    assert_eq!(kept(module, &for_gpus("RTX 4090")), "sm_86");
    assert_eq!(kept(module, &for_gpus("orin")), "sm_87");
}

#[test]
fn a_later_gpu_of_the_family_keeps_the_modules_that_only_it_has() {
    let ampere = "sm_80 sm_90; sm_89 sm_90";
    assert_eq!(kept(ampere, &for_gpus("a100, h100")), ampere);
    assert_eq!(kept(ampere, &for_gpus("h100")), "sm_90; sm_90");

    let blackwell = "sm_90 sm_100; sm_90 sm_103";
    assert_eq!(kept(blackwell, &for_gpus("b200, h100")), blackwell);
}

#[test]
fn keep_adds_to_what_the_gpus_need_and_alone_drops_the_rest() {
    let module = "sm_75 sm_80 sm_90";
    let mut options = for_gpus("h100");
    options.keep = vec!["sm_75".into()];
    assert_eq!(kept(module, &options), "sm_75 sm_90");

    options.gpus = GpuList::default();
    assert_eq!(kept(module, &options), "sm_75");
}

#[test]
fn portable_code_stays_when_it_is_asked_for() {
    let module = "sm_80 sm_90 compute_90";
    let mut options = for_gpus("a100");
    assert_eq!(kept(module, &options), "sm_80");

    options.keep_portable = true;
    assert_eq!(kept(module, &options), "sm_80 compute_90");
}

#[test]
fn the_last_image_of_a_kernel_goes_only_by_force() {
    let modules = "sm_80 sm_90; sm_90";
    let mut options = dropping("sm_90");
    assert!(refusal(modules, &options).contains("the last image of 1 kernel: fill"));

    options.permissions.force = true;
    assert_eq!(kept(modules, &options), "sm_80; ; [forced]");
}

#[test]
fn what_a_named_gpu_loads_is_not_dropped_by_name() {
    let mut options = for_gpus("a100, h100");
    options.drop = vec!["sm_90".into()];
    assert!(refusal("sm_80 sm_90", &options).contains("code that sm_90 would load"));
}

#[test]
fn no_gpu_is_left_with_half_a_library() {
    let modules = "sm_80 sm_90; sm_89 sm_90";
    assert!(refusal(modules, &dropping("sm_89")).contains("sm_89 could run some"));
    assert_eq!(kept(modules, &dropping("sm_90")), "sm_80; sm_89");
}
