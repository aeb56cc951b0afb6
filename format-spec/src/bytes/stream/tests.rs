//! Streams are read in awkward orders, and with false sizes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::source::MOST_PASSES;
use super::*;
use crate::Source;

const PIECES: u64 = 200;

/// A source that counts the bytes which are read from it.
struct Counted {
    bytes: Vec<u8>,
    count: AtomicU64,
}

impl Source for Counted {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.count.fetch_add(buffer.len() as u64, Relaxed);
        buffer.copy_from_slice(&self.bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// Returns some bytes compressed, and as they are.
fn sample() -> (Vec<u8>, Vec<u8>) {
    let mut raw = Vec::new();
    for number in 0..20_000_u32 {
        raw.extend(number.to_le_bytes().repeat(100));
    }
    (zstd::bulk::compress(&raw, 1).unwrap(), raw)
}

/// What came of reading the pieces of a stream from last to first.
struct Backwards {
    stream: Region,
    /// In the order in which they were read.
    pieces: Vec<Result<Vec<u8>>>,
    /// How many times over that read the stored bytes.
    passes: u64,
}

fn read_backwards(bytes: Vec<u8>, size: u64, check: Check) -> Backwards {
    let count = AtomicU64::new(0);
    let stored = Region::new(bytes.len() as u64, Counted { bytes, count });
    let stream = decompressed(stored.clone(), Method::Zstd, size, check).unwrap();
    let mut pieces = Vec::new();
    for piece in (0..PIECES).rev() {
        pieces.push(stream.read(piece * size / PIECES, size / PIECES, "a piece"));
    }
    let count = stored.source::<Counted>().unwrap().count.load(Relaxed);
    Backwards {
        stream,
        pieces,
        passes: count / stored.len(),
    }
}

/// Loads a stream that claims `size` bytes, and verifies it.
fn load(stored: &[u8], size: usize) -> Result<Vec<u8>> {
    let stream = decompressed(
        stored.to_vec().into(),
        Method::Zstd,
        size as u64,
        Check::Nothing,
    )?;
    let bytes = seekable(&stream)?.read_all()?;
    verify(&stream)?;
    Ok(bytes)
}

#[test]
fn reading_backwards_takes_a_few_passes_and_still_checks_the_hash() {
    let (stored, raw) = sample();
    let hash = *fast_md5::digest(&raw).first_chunk().unwrap();
    for (hash, is_right) in [(hash, true), ([0; 8], false)] {
        let read = read_backwards(stored.clone(), raw.len() as u64, Check::Md5(hash));
        let pieces = read.pieces.into_iter().rev().map(Result::unwrap);
        assert!(pieces.eq(raw.chunks(raw.len() / PIECES as usize)));
        assert!(read.passes <= MOST_PASSES + 3, "{}", read.passes);
        assert_eq!(verify(&read.stream).is_ok(), is_right);
    }
}

#[test]
fn a_stream_that_is_cut_short_is_not_tried_again_for_every_piece() {
    let (mut stored, raw) = sample();
    stored.truncate(stored.len() / 2);
    let read = read_backwards(stored, raw.len() as u64, Check::Nothing);
    assert!(read.pieces[..50].iter().all(Result::is_err));
    assert!(read.passes <= 4 * MOST_PASSES, "{}", read.passes);
}

#[test]
fn a_whole_frame_is_loaded_only_where_its_size_is_true() {
    let (stored, raw) = sample();
    assert!(load(&[&stored[..], &[0; 7]].concat(), raw.len()).unwrap() == raw);
    for (stored, size) in [
        (&stored[..], raw.len() - 1),
        (&stored, raw.len() + 1),
        (&stored[..999], raw.len()),
    ] {
        assert!(load(stored, size).is_err());
    }
}

#[test]
fn a_long_read_leaves_the_stream_ready_for_any_other() {
    let (stored, raw) = sample();
    let stream = zstd_frame(stored.into()).unwrap();
    for (offset, len) in [
        (0, 1 << 20),
        (1 << 20, 9),
        ((1 << 20) - 9, 9),
        (5, 3 << 20),
        (0, raw.len()),
    ] {
        assert!(stream.read(offset as u64, len as u64, "a part").unwrap() == raw[offset..][..len]);
    }
    verify(&stream).unwrap();
}

#[test]
fn a_look_at_both_ends_takes_one_pass_and_still_checks_the_hash() {
    let (bytes, raw) = sample();
    let hash = *fast_md5::digest(&raw).first_chunk().unwrap();
    for (hash, is_right) in [(hash, true), ([0; 8], false)] {
        let stored = Region::from(bytes.clone());
        let size = raw.len() as u64;
        let stream = decompressed(stored, Method::Zstd, size, Check::Md5(hash)).unwrap();
        assert_eq!(
            stream.read(size - 64, 64, "the end").unwrap(),
            raw[raw.len() - 64..]
        );
        assert_eq!(stream.head(64).unwrap(), raw[..64]);

        assert!(stream.source::<Stream>().unwrap().has_verdict());
        assert_eq!(verify(&stream).is_ok(), is_right);
    }
}

#[test]
fn text_is_loaded_without_its_terminator_and_fails_where_that_is_lacking() {
    for (raw, is_right) in [(b"text\0", true), (b"texts", false)] {
        let stored = zstd::bulk::compress(raw, 1).unwrap();
        let stream = decompressed(stored.into(), Method::Zstd, 5, Check::FinalNul).unwrap();
        assert_eq!(
            seekable(&stream.take(4)).unwrap().read_all().unwrap(),
            b"text"
        );
        assert_eq!(
            seekable(&stream.skip(1)).unwrap().read_all().unwrap(),
            raw[1..]
        );
        assert_eq!(verify(&stream).is_ok(), is_right);
    }
}
