//! The names under which files are counted. A family is the files whose names differ only in numbers.

/// In the name of several files, it stands for a number that differs between them.
pub const ANY_NUMBER: u8 = b'#';
/// These two follow a folder's path.
pub const NOT_FOUND: &str = "/[not found]";
pub const REST_OF_FOLDER: &str = "/*";
pub const OTHER_FILES: &str = "[other files]";

fn is_numeral(byte: &u8) -> bool {
    byte.is_ascii_digit() || *byte == ANY_NUMBER
}

/// Numbers, and the texts between them. Each has a bit, and the last ones share theirs.
fn parts(name: &[u8]) -> impl Iterator<Item = (u64, &[u8])> + Clone {
    let parts = name.chunk_by(|a, b| is_numeral(a) == is_numeral(b));
    parts.enumerate().map(|(nth, part)| (1 << nth.min(u64::BITS as usize - 1), part))
}

/// The name with [`ANY_NUMBER`] for the numbers whose bits are set.
pub fn with_any_numbers(name: &[u8], varying: u64) -> impl Iterator<Item = u8> + Clone {
    let parts = parts(name).flat_map(move |(bit, part)| {
        match varying & bit != 0 && part.iter().all(is_numeral) {
            true => &[ANY_NUMBER],
            false => part,
        }
    });
    parts.copied()
}

/// What the names of a family have in common.
pub fn family_of(name: &[u8]) -> impl Iterator<Item = u8> + Clone {
    with_any_numbers(name, u64::MAX)
}

/// The bits of the numbers in which two names of one family differ.
pub fn differing_parts(one: &[u8], other: &[u8]) -> u64 {
    let pairs = parts(one).zip(parts(other));
    pairs.filter(|(one, other)| one.1 != other.1).fold(0, |bits, ((bit, _), _)| bits | bit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_keeps_the_numbers_that_its_files_share() {
        let (first, other) = (b"/run7/step9/out.0001.h5", b"/run7/step10/out.8192.h5");
        assert!(family_of(first).eq(family_of(other)));
        assert!(!family_of(first).eq(family_of(b"/run7/step9/out..h5")));
        let name = b"/run7/step#/out.#.h5";
        assert!(with_any_numbers(first, differing_parts(first, other)).eq(*name));
        assert!(with_any_numbers(first, differing_parts(first, name)).eq(*name));
    }
}
