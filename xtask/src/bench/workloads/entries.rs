//! Inputs with very many entries, or with entries in an order that no tool writes.

use anyhow::Result;

use super::shell::Folder;

pub fn empty_members(folder: &Folder, count: usize) -> Result<()> {
    folder.write("addlib.mri", "CREATE out/x.a\nADDLIB empty.a\nSAVE\nEND\n")?;
    folder.run(&format!(
        r#"seq -f %06g.o 0 {} > all
        sed -n '1~2p' all > odd
        seq -f new%g.o {} | tee new | xargs touch
        awk 'BEGIN {{ print "!<arch>" }} {{ printf "%-16s%-12d%-6d%-6d%-8d%-10d`\n", $0 "/", 0, 0, 0, 644, 0 }}' all > empty.a"#,
        count - 1,
        count * 2 / 25
    ))
}

pub fn empty_images(folder: &Folder, count: usize) -> Result<()> {
    compressed_bundle(
        folder,
        &vec!["hip-amdgcn-amd-amdhsa--gfx90a".into(); count],
        0,
    )?;
    // Compressed, such a table is beyond the limit.
    folder.run("mv raw packed")
}

pub fn reversed_images(folder: &Folder, count: usize) -> Result<()> {
    let ids = (0..count).map(|number| format!("hip-amdgcn-amd-amdhsa--gfx{}", 1000 + number));
    compressed_bundle(folder, &Vec::from_iter(ids), 128 << 10)
}

/// The images lie in the opposite order to their `ids`, and each repeats its number.
fn compressed_bundle(folder: &Folder, ids: &[String], size: usize) -> Result<()> {
    let (mut raw, start) = (
        b"__CLANG_OFFLOAD_BUNDLE__".to_vec(),
        32 + ids.iter().map(|id| 24 + id.len()).sum::<usize>(),
    );
    raw.extend((ids.len() as u64).to_le_bytes());
    for (place, id) in (0..ids.len()).rev().zip(ids) {
        [start + place * size, size, id.len()]
            .iter()
            .for_each(|&word| raw.extend((word as u64).to_le_bytes()));
        raw.extend(id.as_bytes());
    }
    (0..ids.len())
        .for_each(|number| raw.extend(format!("code{number:04}").repeat(size / 8).as_bytes()));
    folder.write("raw", &raw)?;
    folder.run("zstd -q raw; md5sum raw > md5")?;
    let (stored, hash) = (
        folder.read("raw.zst")?,
        u64::from_str_radix(str::from_utf8(&folder.read("md5")?[..16])?, 16)?,
    );
    let [total, raw_size] = [24 + stored.len(), raw.len()].map(|size| (size as u32).to_le_bytes());
    folder.write(
        "packed",
        [
            &b"CCOB\x02\0\x01\0"[..],
            &total,
            &raw_size,
            &hash.to_be_bytes(),
            &stored,
        ]
        .concat(),
    )
}
