//! Takes the names of GPUs out of what `nvidia-smi`, `rocminfo`, `sycl-ls` and PyTorch print.
//!
//! Each reader returns no names for text that is not from its tool. All text is in lower case.

use fatbundle_format::gpu::{amd, intel};

use super::spelling::is_number;

/// What `rocminfo` writes before the name of an instruction set.
const AMD_ISA_PREFIX: &str = "amdgcn-amd-amdhsa--";

/// Each reader of a tool's output. The first that finds any name is taken.
const READERS: [fn(&str) -> Vec<String>; 7] = [
    torch_properties,
    torch_capabilities,
    sycl_ls,
    rocminfo,
    labelled_lines,
    smi_table,
    smi_columns,
];

/// Returns the names of the GPUs in `text`, or `text` itself if no tool has printed it.
pub(super) fn names_in(text: &str) -> Vec<String> {
    for reader in READERS {
        let names = reader(text);
        if !names.is_empty() {
            return names;
        }
    }
    vec![text.into()]
}

/// Returns what follows `label` and a colon, on each line that starts so.
fn values_of<'a>(text: &'a str, label: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    for line in text.lines() {
        if let Some((own, value)) = line.split_once(':')
            && own.trim() == label
        {
            values.push(value.trim());
        }
    }
    values
}

/// Returns the value of `name` in text such as `(name='Tesla T4', major=7, minor=5)`.
fn argument<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = text
        .split_once(&format!(" {name}="))
        .or_else(|| text.split_once(&format!("({name}=")))?;
    match rest.strip_prefix('\'') {
        Some(quoted) => quoted.split('\'').next(),
        None => rest.split([',', ')']).next(),
    }
}

/// Reads `torch.cuda.get_device_properties()`, and its like for Intel's GPUs.
fn torch_properties(text: &str) -> Vec<String> {
    let starts = text.match_indices("deviceproperties(");
    let devices = starts.map(|(start, _)| &text[start..]);
    devices.filter_map(torch_device).collect()
}

fn torch_device(properties: &str) -> Option<String> {
    let properties = properties.lines().next()?;
    if let Some(target) = argument(properties, "gcnarchname")
        && target.starts_with("gfx")
    {
        return Some(target.into());
    }
    // PyTorch for ROCm gives AMD's GPUs a `major` and a `minor` too.
    let name = argument(properties, "name").unwrap_or_default();
    if ["amd", "radeon", "instinct"]
        .iter()
        .any(|word| name.contains(word))
    {
        return Some(name.into());
    }
    if let Some(major) = argument(properties, "major") {
        return Some(format!("sm_{major}{}", argument(properties, "minor")?));
    }
    match argument(properties, "version") {
        Some(version) if intel::device(version).is_some() => Some(version.into()),
        _ => argument(properties, "name").map(String::from),
    }
}

/// Reads `torch.cuda.get_device_capability()`, such as `(8, 9)`, or a list of those.
fn torch_capabilities(text: &str) -> Vec<String> {
    let tuples = text.split(|letter: char| letter.is_whitespace() || "[]".contains(letter));
    let tuples: String = tuples.collect();

    let mut names = Vec::new();
    for tuple in tuples.split_terminator(')') {
        let numbers = tuple.trim_start_matches(',').strip_prefix('(');
        match numbers.and_then(|numbers| numbers.split_once(',')) {
            Some((major, minor)) if is_number(major) && is_number(minor) && minor.len() == 1 => {
                names.push(format!("sm_{major}{minor}"));
            }
            _ => return Vec::new(),
        }
    }
    names
}

/// Reads lines such as `[level_zero:gpu][level_zero:0] PLATFORM, DEVICE VERSION [DRIVER]`.
fn sycl_ls(text: &str) -> Vec<String> {
    let mut lines: Vec<&str> = text.lines().map(str::trim).collect();
    lines.retain(|line| line.starts_with('[') && line.contains(":gpu"));
    // OpenCL lists the same GPUs again, and without their IP versions.
    if lines.iter().any(|line| line.contains("level_zero:")) {
        lines.retain(|line| !line.starts_with("[opencl:"));
    }
    lines.into_iter().map(sycl_device).collect()
}

fn sycl_device(line: &str) -> String {
    let device = line.split_once(", ").map_or(line, |(_, device)| device);
    if let Some((product, _)) = device.split_once(" opencl ") {
        return product.into();
    }

    let device = device.rsplit_once(" [").map_or(device, |(rest, _)| rest);
    match device.trim_end().rsplit_once(' ') {
        // Older releases show the version of Level Zero here, and newer ones the architecture.
        Some((product, version)) if version.starts_with("1.") => product.into(),
        Some((_, architecture)) => architecture.into(),
        None => device.into(),
    }
}

/// Reads `rocminfo`, or some of its lines. It lists the host's processor too.
fn rocminfo(text: &str) -> Vec<String> {
    let names = values_of(text, "name");
    // An instruction set states the features, and an agent's name does not.
    for prefix in [AMD_ISA_PREFIX, "gfx"] {
        let mut targets = Vec::new();
        for name in &names {
            let processor = name.split(':').next().unwrap_or_default();
            if name.starts_with(prefix) && !amd::is_generic(processor) {
                targets.push(name.to_string());
            }
        }
        if !targets.is_empty() {
            return targets;
        }
    }

    let mut products = values_of(text, "marketing name");
    products.retain(|name| is_amd_gpu(name));
    products.into_iter().map(String::from).collect()
}

/// A processor may have the brand in its name too, as in `AMD Ryzen 7 7840U w/ Radeon 780M`.
fn is_amd_gpu(name: &str) -> bool {
    (name.contains("radeon") || name.contains("instinct")) && !name.contains("ryzen")
}

/// Reads `nvidia-smi -L`, `nvidia-smi -q`, and PyTorch's `collect_env`.
fn labelled_lines(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for line in text.lines() {
        let Some((label, value)) = line.split_once(':') else {
            continue;
        };
        let label = label.trim();
        let names_a_gpu = label.strip_prefix("gpu ").is_some_and(is_number)
            || label == "product name"
            || label == "gpu models and configuration";
        if names_a_gpu && !value.trim().is_empty() {
            let (name, _) = value.split_once("(uuid").unwrap_or((value, ""));
            names.push(name.into());
        }
    }
    names
}

/// Reads rows such as `|   0  Tesla T4      On  | 00000000:00:1E.0 Off |      0 |`.
fn smi_table(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for line in text.lines() {
        let cells: Vec<&str> = line.trim().split('|').collect();
        let ["", gpu, bus, _, ""] = cells[..] else {
            continue;
        };
        let mut words: Vec<&str> = gpu.split_whitespace().collect();
        // The last word of a long name is cut short, and may have become another.
        words.retain(|word| !word.ends_with("..."));
        if let [index, name @ .., _mode] = &words[..]
            && is_number(index)
            && bus.contains(':')
        {
            names.push(name.join(" "));
        }
    }
    names
}

/// Reads `nvidia-smi --query-gpu=… --format=csv`, whose first line names the columns.
fn smi_columns(text: &str) -> Vec<String> {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let heading = lines.next().unwrap_or_default();
    let columns: Vec<&str> = heading.split(',').map(str::trim).collect();
    let capability = columns.iter().position(|name| *name == "compute_cap");
    let Some(column) = capability.or(columns.iter().position(|name| *name == "name")) else {
        return Vec::new();
    };

    let mut names = Vec::new();
    for line in lines {
        names.push(line.split(',').nth(column).unwrap_or(line).into());
    }
    names
}
