//! Zip, tar, conda, Debian and RPM packages, and container images.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fatbundle_fuzz::package(bytes));
