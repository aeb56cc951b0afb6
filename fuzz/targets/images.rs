//! Device images and stand-alone containers. Their seeds are small, so more changes reach the parsers.
#![no_main]

#[path = "../exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = fatbundle_format::Image::new("gfx", bytes.to_vec().into()).inspect();
    exercise::file(bytes);
});
