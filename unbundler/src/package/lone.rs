//! One compressed file, such as `libx.so.gz`: a package that holds `libx.so`.

use std::path::Path;

use fatbundle_format::{Name, Region, Result, limits};

use super::codec::Codec;
use super::listing::{Format, Job, Listing, codec_of, normal};
use super::packed_file::{Content, PackedFile};
use super::sniff;
use super::unpack;
use crate::io::spool::Spool;

pub const NAME: &str = "a compressed file";
pub const FORMAT: Format = Format {
    compressible: true,
    matches,
    list,
};

fn matches(head: &[u8], compressed: bool) -> bool {
    let size = if (head.len() as u64) < sniff::HEAD {
        head.len() as u64
    } else {
        limits::STREAM_BYTES
    };
    compressed && (Codec::of(head) != Codec::Stored || sniff::is_binary(head, size))
}

fn list(job: &Job, data: &Region, listing: &mut Listing) -> Result<()> {
    listing.format = NAME;
    let input = codec_of(data)?.stream(&job.context, data)?;
    let bytes = unpack::keep_all(&mut Spool::new(&job.context), &mut job.spent.metered(input))?;
    let class = (job.classify)(&bytes.head(sniff::HEAD)?, bytes.len());
    let own = Name::of_path(job.path.file_name());
    let own = normal(own.rsplit(|&byte| byte == b'!').next().unwrap_or_default());
    let name = own.file_stem().map_or(Path::new("-"), Path::new).into();
    let entry = PackedFile {
        size: bytes.len(),
        packed: Some(data.len()),
        class,
        content: Content::Ready(bytes),
        place: Some((0, 0)),
    };
    listing.entries.insert(name, entry);
    Ok(())
}
