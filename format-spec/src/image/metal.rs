//! Apple's Metal library: a list of functions, each a module of Apple's own LLVM bitcode.

use std::mem::offset_of;

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use super::{Details, Kernel};
use crate::bytes::strings::until_nul;
use crate::{Name, Region, Result, limits};

/// The bytes that a Metal library starts with.
pub(super) const MAGIC: &[u8] = b"MTLB";

/// The tag that ends the tags of a function, and has no size.
const END_TAG: [u8; 4] = *b"ENDT";
/// The types of function that the host can put into a pipeline: vertex, fragment and kernel, and
/// then mesh and object.
const ENTRY_POINT_TYPES: [u8; 5] = [0, 1, 2, 7, 8];

#[derive(FromBytes)]
#[repr(C)]
struct Span {
    offset: U64,
    size: U64,
}

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _magic: [u8; 4],
    _platform_and_version: [U16; 3],
    _library_type: u8,
    system: u8,
    system_version: [U16; 2],
    file_size: U64,
    /// Its size leaves out the count of functions that it starts with.
    functions: Span,
    _metadata: [Span; 2],
    bitcode: Span,
}

/// What the list says about one function.
#[derive(Default)]
struct Function {
    name: Name,
    kind: u8,
    bitcode_size: u64,
    /// The major and minor version of its bitcode, which Apple calls AIR.
    air_version: [u16; 2],
    /// The major and minor version of the Metal language that it was written in.
    language_version: [u16; 2],
}

/// Returns the library's target id, such as `air64_v26-apple-macos14.0-metal3.1`.
pub(crate) fn target(data: &Region) -> Result<String> {
    let header = read_header(data)?;
    let functions = read_functions(data, &header)?;

    let mut target = String::from("air64");
    if let Some([major, minor]) = functions.iter().map(|it| it.air_version).max() {
        target += &format!("_v{major}{minor}");
    }
    target += "-apple-";
    target += &system(&header);
    if let Some([major, minor]) = functions.iter().map(|it| it.language_version).max() {
        target += &format!("-metal{major}.{minor}");
    }
    Ok(target)
}

/// Returns the library's entry points as its kernels, and its other functions as its exports.
pub(super) fn inspect(data: &Region) -> Result<Details> {
    let mut details = Details::default();
    for function in read_functions(data, &read_header(data)?)? {
        if ENTRY_POINT_TYPES.contains(&function.kind) {
            let kernel = Kernel::new(function.name, function.bitcode_size);
            details.kernels.push(kernel);
        } else {
            details.exports.push(function.name);
        }
    }
    Ok(details)
}

fn read_header(data: &Region) -> Result<Header> {
    let header: Header = data.record(0, "the Metal library's header")?;
    // Metal itself refuses a file of another size.
    if header.file_size != data.len() {
        let cause = format!(
            "the Metal library states {} bytes, and has {}",
            header.file_size,
            data.len()
        );
        return Err(data.damaged(offset_of!(Header, file_size) as u64, cause));
    }
    let bitcode = &header.bitcode;
    data.slice(bitcode.offset.get(), bitcode.size.get(), "the bitcode")?;
    Ok(header)
}

/// Returns the operating system with its least version, such as `macos14.0`.
fn system(header: &Header) -> String {
    let name = match header.system {
        0x81 => "macos",
        0x82 => "ios",
        0x83 => "tvos",
        0x84 => "watchos",
        0x86 => "maccatalyst",
        0x87 => "iossimulator",
        0x88 => "tvossimulator",
        0x89 => "watchossimulator",
        _ => return "unknown".into(),
    };
    let [major, minor] = header.system_version;
    format!("{name}{major}.{minor}")
}

fn read_functions(data: &Region, header: &Header) -> Result<Vec<Function>> {
    const WHAT: &str = "the list of functions";
    const FIELD_SIZE: u64 = size_of::<U32>() as u64;
    let start = header.functions.offset.get();
    let count = u64::from(data.record::<U32>(start, WHAT)?);
    data.check_limit(start, "the number of functions", count, limits::ENTRIES)?;
    let list = data.slice(start + FIELD_SIZE, header.functions.size.get(), WHAT)?;
    let list = list.loaded()?;

    let mut functions = Vec::new();
    let mut offset = 0;
    for _ in 0..count {
        // This size counts its own field.
        let size = u64::from(list.record::<U32>(offset, "a function")?);
        let tags = list.slice(offset, size, "a function")?.skip(FIELD_SIZE);
        functions.push(read_function(&tags)?);
        offset += size;
    }
    Ok(functions)
}

fn read_function(tags: &Region) -> Result<Function> {
    const WHAT: &str = "a function's tag";
    let mut function = Function::default();
    let mut offset = 0;
    loop {
        let tag: [u8; 4] = tags.array(offset, WHAT)?;
        if tag == END_TAG {
            return Ok(function);
        }
        offset += tag.len() as u64;
        let size: U16 = tags.record(offset, WHAT)?;
        offset += size_of_val(&size) as u64;
        let value = tags.slice(offset, size.into(), WHAT)?;
        offset += value.len();

        match &tag {
            b"NAME" => function.name = until_nul(&value.read_all()?).into(),
            b"TYPE" => function.kind = value.record(0, WHAT)?,
            b"MDSZ" => function.bitcode_size = value.record::<U64>(0, WHAT)?.get(),
            b"VERS" => {
                let [air, language]: [[U16; 2]; 2] = value.record(0, WHAT)?;
                function.air_version = air.map(U16::get);
                function.language_version = language.map(U16::get);
            }
            _ => {}
        }
    }
}
