//! Device images and stand-alone containers.
//!
//! Their seeds are small, so more changes reach the parsers.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = fatbundle_format::Image::new("gfx", bytes.to_vec().into()).inspect();
    fatbundle_fuzz::file(bytes);
});
