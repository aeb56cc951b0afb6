//! One module for each command: its arguments, its calls of the libraries, and what it prints.

pub mod diff;
pub mod doctor;
pub mod extract;
pub mod gpus;
pub mod install;
pub mod kernels;
pub mod list;
mod options;
pub mod pack;
pub mod repair;
pub mod replace;
mod report;
pub mod size;
pub mod split;
pub mod thin;
pub mod verify;
pub mod wrap;
