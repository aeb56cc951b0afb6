//! Kernel stores: files that are alternatives for different GPUs, of which a library loads those
//! that fit.
//!
//! A file is a store's when its path names a GPU and its content agrees. `find` groups the files of
//! a tree by their names, with the `layouts` that say which data files go along. `content` holds a
//! file to its name, `serving` says which GPUs a store serves, and `needs` which files they need.
//! `owner` and `kpack` lead from a library to the files that hold its code. `layered` follows a store
//! through the layers of a container image. `links` finds the other ways to a file, and `gap` the GPUs
//! that a store has nothing for.

mod content;
mod find;
mod gap;
pub mod kpack;
mod layered;
mod layouts;
mod links;
mod needs;
mod owner;
mod parts;
mod place;
mod serving;
mod store;
mod twins;

pub(crate) use self::find::assign;
pub use self::gap::Gap;
pub use self::layered::{LayerStores, is_named_for, store_folder_of};
pub use self::links::is_dependency;
pub use self::needs::is_needed;
pub use self::owner::OwnStore;
pub(crate) use self::parts::{folder_in_wheel, stores_in_other_wheels};
pub use self::serving::{can_load, may_use};
pub(crate) use self::serving::{has_file, has_twin, serves};
pub use self::store::{Membership, Part, Store, StoreFile};
