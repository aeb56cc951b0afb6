//! What each kernel of an image costs.
