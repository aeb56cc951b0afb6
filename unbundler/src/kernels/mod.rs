//! A row for each kernel and target.
