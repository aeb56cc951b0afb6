//! Packages: files that hold whole files.
