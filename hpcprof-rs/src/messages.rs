//! What the program says on stderr, and the status with which it gives up.

use std::io::{self, Write};

/// As for a bad flag. Status 1 is left for an answer, such as a regression found by `diff`.
pub const TROUBLE: u8 = 2;

/// Prints a line on stderr. Unlike `eprintln!`, it does not panic if that is closed.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "hpcprof-rs: {message}");
}
