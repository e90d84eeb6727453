pub mod elf;
pub mod handler;
pub mod libc_originals;
mod link_map;
pub mod modules;
pub mod redirect;
pub mod symbol_table;
