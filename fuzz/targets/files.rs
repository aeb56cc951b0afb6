//! Objects, archives, linked files and containers.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fatbundle_fuzz::file(bytes));
