//! Which release of CUDA a file was built with.

use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::gpu::nvidia::Release;
use fatbundle_format::host::Object;
use fatbundle_format::{Image, Kind, Name, stream};
use object::elf::FileHeader64;
use object::{LittleEndian, pod};

use crate::model::Unit;

/// The OS ABI of cubins in their first form.
const ELFOSABI_CUDA: u8 = 0x33;

/// Returns the oldest major version of CUDA that the libraries or the images of `unit` give away.
pub fn major_version(unit: &Unit) -> Option<u16> {
    let of_libraries = unit.host().libraries.iter().filter_map(of_runtime_library);
    let first_images = unit.containers.iter().filter_map(|it| it.images.first());
    of_libraries.chain(first_images.filter_map(of_image)).min()
}

/// The runtime is named as in `libcudart.so.11.0`, `libcudart-d0da41ae.so.11.0` or `cudart64_110.dll`.
fn of_runtime_library(library: &Name) -> Option<u16> {
    let name = library.text().to_lowercase();
    if name.starts_with("libcudart") {
        let (_, version) = name.split_once(".so.")?;
        return version.split('.').next()?.parse().ok();
    }
    let number = name.strip_prefix("cudart64_")?.split(['.', '-']).next()?;
    match number.parse().ok()? {
        // Up to CUDA 11, the minor version follows the major one.
        both @ 50.. => Some(both / 10),
        major => Some(major),
    }
}

fn of_image(image: &Image) -> Option<u16> {
    let header = EntryHeader::of(image)?;
    match header.kind() {
        Kind::Ptx => Some(Release::for_ptx(header.version()).0),
        Kind::Cubin => of_cubin(image),
        _ => None,
    }
}

/// In its first form, a cubin's ELF header holds the toolkit's version times ten.
fn of_cubin(image: &Image) -> Option<u16> {
    let head = image
        .data
        .head(size_of::<FileHeader64<LittleEndian>>() as u64);
    stream::release(&image.data);
    let head = head.ok()?;
    let (header, _) = pod::from_bytes::<FileHeader64<LittleEndian>>(&head).ok()?;
    let version = header.e_version.get(LittleEndian);
    if header.e_ident.os_abi.0 != ELFOSABI_CUDA || version < 10 {
        return None;
    }
    u16::try_from(version / 10).ok()
}

/// Returns the major version in a cubin's note on its tools, which says `release 13.2`.
pub(super) fn of_note(cubin: &Image) -> Option<u16> {
    let note = stream::seekable(&cubin.data).ok().and_then(|data| {
        let object = Object::parse(&data).ok()??;
        object
            .section_data(object.find_section(".note.nv.tkinfo")?)
            .read_all()
            .ok()
    });
    stream::release(&cubin.data);
    let note = String::from_utf8_lossy(&note?).into_owned();
    let (_, version) = note.split_once(", release ")?;
    version.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::of_runtime_library;

    #[test]
    fn the_runtime_tells_its_major_version_under_each_of_its_names() {
        let cases = [
            ("libcudart.so.11.0", Some(11)),
            ("libcudart-d0da41ae.so.11.0", Some(11)),
            ("libcudart.so.12", Some(12)),
            ("cudart64_110.dll", Some(11)),
            ("CUDART64_92.DLL", Some(9)),
            ("cudart64_12.dll", Some(12)),
            ("libcuda.so.1", None),
        ];
        for (name, major) in cases {
            assert_eq!(of_runtime_library(&name.into()), major, "{name}");
        }
    }
}
