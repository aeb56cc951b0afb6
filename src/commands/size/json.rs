//! The sizes as JSON.

use fatbundle_format::Name;
use fatbundle_unbundler::report::size::{Amount, Breakdown, NamedAmount, Remainder, SizeRow};
use fatbundle_unbundler::wording::demangle;
use serde::Serialize;

use super::layers::ContainerImageJson;
use super::measurements::{FileSizes, MeasuredFile, MeasuredPath, Measurements, OtherFile};
use crate::commands::report::stores::StoreJson;
use crate::commands::report::{Report, UnreadRow, json_name, json_path};

/// The whole report.
#[derive(Serialize)]
pub struct SizeJson<'a> {
    #[serde(flatten)]
    files: Report<MeasuredFileJson<'a>>,
    other_files: Vec<OtherFileJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stores: Vec<StoreJson>,
    total: SumJson,
    paths: Vec<PathJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    container_images: Vec<ContainerImageJson<'a>>,
}

#[derive(Serialize)]
struct MeasuredFileJson<'a> {
    #[serde(flatten)]
    sizes: BreakdownJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    packed: Option<u64>,
    side_files: Vec<SideFileJson>,
    unread: &'a [UnreadRow],
}

#[derive(Serialize)]
struct SideFileJson {
    path: String,
    #[serde(flatten)]
    sizes: BreakdownJson,
}

#[derive(Serialize)]
struct OtherFileJson {
    path: String,
    size: u64,
    row: &'static str,
}

#[derive(Serialize)]
struct SumJson {
    #[serde(flatten)]
    sizes: BreakdownJson,
    without_device_code: OtherFilesJson,
    copies: OtherFilesJson,
    unreadable: OtherFilesJson,
    on_disk: u64,
    packed: Option<u64>,
}

#[derive(Serialize)]
struct OtherFilesJson {
    files: usize,
    size: u64,
}

#[derive(Serialize)]
struct PathJson {
    path: String,
    size: u64,
    packed: Option<u64>,
    on_disk: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinned: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    refused_by_thin: bool,
    budget: Option<u64>,
    over_budget: Option<bool>,
}

#[derive(Serialize)]
struct BreakdownJson {
    size: u64,
    host: u64,
    device: u64,
    padding: u64,
    decompressed: u64,
    debug: u64,
    duplicates: ImagesJson,
    repeated: RepeatedJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    saving: Option<u64>,
    targets: Vec<ImagesJson>,
    members: Vec<ImagesJson>,
    kernels: Vec<LargeKernelJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<Vec<RowJson>>,
}

#[derive(Serialize)]
struct ImagesJson {
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    images: usize,
    stored: u64,
    decompressed: u64,
}

#[derive(Serialize)]
struct RepeatedJson {
    kernels: usize,
    stored: u64,
}

#[derive(Serialize)]
struct LargeKernelJson {
    name: String,
    demangled: String,
    images: usize,
    size: u64,
}

#[derive(Serialize)]
struct RowJson {
    name: String,
    size: u64,
    decompressed: u64,
    count: usize,
    repeated: u64,
}

impl<'a> SizeJson<'a> {
    /// Returns the report on `all`, whose counted files add up to `sum`.
    pub fn new(all: &'a Measurements, sum: &FileSizes) -> Self {
        let mut files = Report::new();
        for file in &all.files {
            files.add_found(&file.found, file.error.as_ref(), measured_file(file));
        }

        let packed = all.paths.iter().filter_map(|path| path.packed);
        let total = SumJson {
            sizes: breakdown(&sum.breakdown, sum.saving),
            without_device_code: other_files(all, Remainder::WithoutDeviceCode),
            copies: other_files(all, Remainder::Copies),
            unreadable: other_files(all, Remainder::NotRead),
            on_disk: all.paths.iter().map(|path| path.on_disk).sum(),
            packed: packed.reduce(|a, b| a + b),
        };
        Self {
            files,
            other_files: all.other_files.iter().map(other_file).collect(),
            stores: all.stores.json(),
            total,
            paths: all.paths.iter().map(path).collect(),
            container_images: all.container_images.json(),
        }
    }
}

fn measured_file(file: &MeasuredFile) -> MeasuredFileJson<'_> {
    let mut side_files = Vec::new();
    for side in &file.side_files {
        side_files.push(SideFileJson {
            path: json_path(&side.path),
            sizes: breakdown(&side.breakdown, side.saving),
        });
    }
    MeasuredFileJson {
        sizes: breakdown(&file.own.breakdown, file.own.saving),
        packed: file.found.packed,
        side_files,
        unread: &file.unread,
    }
}

fn other_file(file: &OtherFile) -> OtherFileJson {
    OtherFileJson {
        path: json_path(&file.path),
        size: file.size,
        row: file.remainder.name(),
    }
}

fn other_files(all: &Measurements, remainder: Remainder) -> OtherFilesJson {
    let (files, size) = all.others_in(remainder);
    OtherFilesJson { files, size }
}

fn path(path: &MeasuredPath) -> PathJson {
    PathJson {
        path: json_path(&path.path),
        size: path.size,
        packed: path.packed,
        on_disk: path.on_disk,
        thinned: path.thinned,
        refused_by_thin: path.is_refused_by_thin(),
        budget: path.budget,
        over_budget: path.is_over_budget(),
    }
}

fn breakdown(sizes: &Breakdown, saving: Option<u64>) -> BreakdownJson {
    let mut kernels = Vec::new();
    for kernel in &sizes.largest_kernels {
        kernels.push(LargeKernelJson {
            name: json_name(&kernel.name),
            demangled: demangle(&kernel.name),
            images: kernel.images,
            size: kernel.size,
        });
    }

    BreakdownJson {
        size: sizes.size,
        host: sizes.host,
        device: sizes.device.stored,
        padding: sizes.padding,
        decompressed: sizes.device.decompressed,
        debug: sizes.debug,
        duplicates: images(&Name::default(), sizes.duplicates),
        repeated: RepeatedJson {
            kernels: sizes.repeated_kernels,
            stored: sizes.repeated_bytes,
        },
        saving,
        targets: named_images(&sizes.targets),
        members: named_images(&sizes.members),
        kernels,
        rows: sizes.rows.as_ref().map(|it| it.iter().map(row).collect()),
    }
}

fn images(name: &Name, amount: Amount) -> ImagesJson {
    ImagesJson {
        name: json_name(name),
        images: amount.count,
        stored: amount.stored,
        decompressed: amount.decompressed,
    }
}

fn named_images(all: &[NamedAmount]) -> Vec<ImagesJson> {
    all.iter().map(|it| images(&it.name, it.amount)).collect()
}

fn row(row: &SizeRow) -> RowJson {
    RowJson {
        name: json_name(&row.name),
        size: row.amount.stored,
        decompressed: row.amount.decompressed,
        count: row.amount.count,
        repeated: row.repeated,
    }
}
