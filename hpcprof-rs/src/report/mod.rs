//! Text and JSON for what the analyses found. Nothing is computed here.

pub mod devices;
pub mod diff;
pub mod files;
pub mod first_screen;
mod fit;
pub mod header;
pub mod json;
pub mod libraries;
pub mod matrix;
pub mod now;
pub mod page;
pub mod run;
pub mod source;
pub mod tables;
pub mod tree;
