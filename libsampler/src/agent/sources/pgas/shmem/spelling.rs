//! Reads a routine's arguments from its name. OpenSHMEM has one for each type and operation.

use core::ffi::CStr;

const LONGEST_NAME: usize = 63;

/// Positions count integers and pointers only, since other arguments travel apart.
#[derive(Clone, Copy, PartialEq)]
pub struct Routine {
    /// Ended by zeros.
    pub name: [u8; LONGEST_NAME + 1],
    pub element_bytes: u8,
    /// With none, it is one element.
    pub count: Option<u8>,
    pub count_is_int: bool,
    pub moves: Moves,
    /// Fortran's.
    pub by_reference: bool,
}

/// With the position of the PE.
#[derive(Clone, Copy, PartialEq)]
pub enum Moves {
    Nothing,
    To(u8),
    From(u8),
}

/// Each type's names, its size, and whether it is passed apart from integers.
const TYPES: [(&str, u8, bool); 8] = [
    ("char schar uchar int8 uint8", 1, false),
    ("short ushort int16 uint16", 2, false),
    ("int uint int32 uint32", 4, false),
    ("long ulong longlong ulonglong int64 uint64 size ptrdiff", 8, false),
    ("float", 4, true),
    ("double complexf", 8, true),
    ("longdouble", 16, true),
    ("complexd", 16, true),
];
const FORTRAN_TYPES: [(&str, u8, bool); 4] = [
    ("character", 1, false),
    ("int2", 2, false),
    ("integer logical real int4 real4", 4, false),
    ("double complex int8 real8", 8, false),
];

const WAITS: &str = "barrier barrier_all sync sync_all team_sync quiet fence wait wait_until \
    wait_until_all wait_until_any wait_until_some signal_wait_until test test_all test_any \
    test_some set_lock test_lock clear_lock malloc calloc realloc align free";

fn is_among(word: &[u8], words: &str) -> bool {
    words.split_ascii_whitespace().any(|it| it.as_bytes() == word)
}

fn take_prefix(name: &mut &[u8], prefix: &[u8]) -> bool {
    name.strip_prefix(prefix).map(|rest| *name = rest).is_some()
}

fn take_suffix(name: &mut &[u8], suffix: &[u8]) -> bool {
    name.strip_suffix(suffix).map(|rest| *name = rest).is_some()
}

/// The size that ends a name such as `put64`. Fortran also has `put4` and `put8`, in bytes.
fn take_size(name: &mut &[u8], by_reference: bool) -> Option<u8> {
    let in_bytes = if by_reference { 8 } else { 1 };
    let sizes =
        [("mem", 1), ("128", 16), ("64", 8), ("32", 4), ("16", 2), ("8", in_bytes), ("4", 4)];
    sizes.iter().find(|(suffix, _)| take_suffix(name, suffix.as_bytes())).map(|it| it.1)
}

impl Routine {
    pub fn named(symbol: &CStr) -> Option<Self> {
        let mut whole = Some(symbol.to_bytes()).filter(|it| it.len() <= LONGEST_NAME)?;
        let by_reference = take_suffix(&mut whole, b"_");
        let mut stem = whole.strip_prefix(b"shmem_")?;
        let first = u8::from(take_prefix(&mut stem, b"ctx_"));
        let types: &[_] = if by_reference { &FORTRAN_TYPES } else { &TYPES };
        let mut words = stem.splitn(2, |&byte| byte == b'_');
        let typed = words.next().and_then(|word| types.iter().find(|it| is_among(word, it.0)));
        if typed.is_some() {
            stem = words.next()?;
        }
        let returns_later = take_suffix(&mut stem, b"_nbi");
        let signals = u8::from(take_suffix(&mut stem, b"_signal"));
        let element_bytes = typed.map(|it| it.1).or_else(|| take_size(&mut stem, by_reference));
        let value = u8::from(typed.is_none_or(|it| !it.2));
        let is_atomic = take_prefix(&mut stem, b"atomic_");
        // An atomic that returns later takes the place for its result first.
        let at = first + u8::from(is_atomic && returns_later);
        let is = |names| is_among(stem, names);
        let (count, moves) = match () {
            () if is(WAITS) => (None, Moves::Nothing),
            () if is("put") => (Some(at + 2), Moves::To(at + 3 + 3 * signals)),
            () if is("get") => (Some(at + 2), Moves::From(at + 3)),
            () if is("iput") => (Some(at + 4), Moves::To(at + 5)),
            () if is("iget") => (Some(at + 4), Moves::From(at + 5)),
            () if is("g fetch finc fetch_inc") => (None, Moves::From(at + 1)),
            () if is("inc") => (None, Moves::To(at + 1)),
            () if is("p set add and or xor") => (None, Moves::To(at + 1 + value)),
            () if is("swap fadd fetch_add fetch_and fetch_or fetch_xor") => {
                (None, Moves::From(at + 1 + value))
            }
            () if is("cswap compare_swap") => (None, Moves::From(at + 3)),
            // Their forms with a type, or with `mem`, take a team first.
            () if is("broadcast collect fcollect alltoall alltoalls") => {
                let team = u8::from(typed.is_some() || element_bytes == Some(1));
                (Some(team + if is("alltoalls") { 4 } else { 2 }), Moves::Nothing)
            }
            () if stem.ends_with(b"_to_all") => (Some(2), Moves::Nothing),
            () if stem.ends_with(b"_reduce") => (Some(3), Moves::Nothing),
            () => return None,
        };
        let mut name = [0; _];
        name.iter_mut().zip(whole).for_each(|(place, &byte)| *place = byte);
        Some(Self {
            name,
            element_bytes: if is(WAITS) { 0 } else { element_bytes? },
            count,
            count_is_int: stem.ends_with(b"_to_all"),
            moves,
            by_reference,
        })
    }
}
