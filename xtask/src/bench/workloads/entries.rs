//! Inputs with very many entries, or with entries in an order that no tool writes.

use anyhow::Result;

use super::Folder;

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const BUNDLE_HEADER_SIZE: usize = 32;
/// An entry has an offset, a size and the length of its id, and then the id.
const BUNDLE_ENTRY_SIZE: usize = 24;

/// A bundle starts so if it is of version 2, and compressed with zstd.
const COMPRESSED_START: &[u8] = b"CCOB\x02\0\x01\0";
const COMPRESSED_HEADER_SIZE: usize = 24;

/// This turns a list of names into an archive of empty members.
const ARCHIVE_OF_NAMES: &str = r#"awk 'BEGIN { print "!<arch>" }
    { printf "%-16s%-12d%-6d%-6d%-8d%-10d`\n", $0 "/", 0, 0, 0, 644, 0 }'"#;

/// Writes the archive `empty.a` of `count` members, and the lists `all`, `odd` and `new`.
pub fn empty_members(folder: &Folder, count: usize) -> Result<()> {
    folder.write("addlib.mri", "CREATE out/x.a\nADDLIB empty.a\nSAVE\nEND\n")?;

    let last = count - 1;
    let new_count = count * 2 / 25;
    folder.run(&format!(
        "seq -f %06g.o 0 {last} > all
        sed -n '1~2p' all > odd
        seq -f new%g.o {new_count} | tee new | xargs touch
        {ARCHIVE_OF_NAMES} all > empty.a"
    ))
}

/// Writes the bundle `packed` of `count` empty images. Compressed, its table would pass the limit.
pub fn empty_images(folder: &Folder, count: usize) -> Result<()> {
    let ids = vec!["hip-amdgcn-amd-amdhsa--gfx90a".to_owned(); count];
    folder.write("packed", reversed_bundle(&ids, 0))
}

/// Writes the compressed bundle `packed`, whose `count` images lie from last to first.
pub fn reversed_images(folder: &Folder, count: usize) -> Result<()> {
    let mut ids = Vec::new();
    for number in 0..count {
        ids.push(format!("hip-amdgcn-amd-amdhsa--gfx{}", 1000 + number));
    }
    let raw = reversed_bundle(&ids, 128 << 10);
    folder.write("raw", &raw)?;

    folder.run("zstd -q raw; md5sum raw > md5")?;
    let stored = folder.read("raw.zst")?;
    let digest = String::from_utf8(folder.read("md5")?)?;
    let hash = u64::from_str_radix(&digest[..16], 16)?;

    let mut packed = COMPRESSED_START.to_vec();
    packed.extend(u32::try_from(COMPRESSED_HEADER_SIZE + stored.len())?.to_le_bytes());
    packed.extend(u32::try_from(raw.len())?.to_le_bytes());
    packed.extend(hash.to_be_bytes());
    packed.extend(stored);
    folder.write("packed", packed)
}

/// Returns a bundle whose images of `size` bytes lie in the opposite order to their `ids`. Each
/// repeats its number.
fn reversed_bundle(ids: &[String], size: usize) -> Vec<u8> {
    let mut images_start = BUNDLE_HEADER_SIZE;
    for id in ids {
        images_start += BUNDLE_ENTRY_SIZE + id.len();
    }

    let mut bundle = BUNDLE_MAGIC.to_vec();
    bundle.extend((ids.len() as u64).to_le_bytes());
    for (index, id) in ids.iter().enumerate() {
        let offset = images_start + (ids.len() - 1 - index) * size;
        for word in [offset, size, id.len()] {
            bundle.extend((word as u64).to_le_bytes());
        }
        bundle.extend(id.as_bytes());
    }

    for number in 0..ids.len() {
        let text = format!("code{number:04}");
        bundle.extend(text.repeat(size / text.len()).as_bytes());
    }
    bundle
}
