//! A tar file keeps all its bytes, but for the changed files' data and the sizes in their headers.

use fatbundle_format::plan::Plan;
use fatbundle_format::{Region, Result};

use super::change::PackedChanges;
use super::compress::compress;
use fatbundle_unbundler::package::tar::BLOCK;
use fatbundle_unbundler::package::{Job, codec_of};

pub fn write(job: &Job, stored: &Region, changes: &PackedChanges) -> Result<Region> {
    let (context, codec) = (&job.context, codec_of(stored)?);
    let old = codec.unpack(context, stored)?;
    let (mut plan, mut done) = (Plan::default(), 0);
    let own = changes.range((stored.start(), 0)..=(stored.start(), u64::MAX));
    for (offset, old_size, new) in own
        .filter_map(|((_, offset), change)| Some((*offset, change.old_size, change.new.as_ref()?)))
    {
        let mut header =
            tar::Header::from_byte_slice(&old.read(offset - BLOCK, BLOCK, "the header")?).clone();
        header.set_size(new.size);
        header.set_cksum();
        plan.copy(&old.take(offset - BLOCK).skip(done));
        plan.bytes(header.as_bytes());
        plan.copy(&new.stored);
        plan.align(BLOCK);
        done = (offset + old_size).next_multiple_of(BLOCK);
    }
    plan.copy(&old.skip(done));
    compress(context, &plan.finish(), codec)
}
