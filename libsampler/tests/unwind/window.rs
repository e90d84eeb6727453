//! Reading memory through copies.

use libsampler::unwind::{Mapped, Memory, Window};
use proptest::collection::vec;
use proptest::prelude::*;
use std::cell::Cell;

const PAGE: u64 = 4096;

/// Copies as the kernel does, up to the first byte that is not there.
pub fn copier(memory: Mapped<'_>) -> impl Fn(u64, &mut [u8]) -> usize {
    move |address, buffer| {
        let found = memory.bytes(address, buffer).to_vec();
        buffer[..found.len()].copy_from_slice(&found);
        found.len()
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_window_shows_what_is_there(reads in vec((0..4_u64, -300..300_i64, 0..200_usize), 1..40)) {
        let bytes = Vec::from_iter((0..2 * PAGE).map(|index| (index % 251) as u8));
        let memory = Mapped { address: PAGE, bytes: &bytes };
        let window = Window::<_, 256>::new(copier(memory), u32::MAX);
        for (page, offset, len) in reads {
            let address = (page * PAGE).wrapping_add_signed(offset);
            let (mut ours, mut theirs) = (vec![0; len], vec![0; len]);
            prop_assert_eq!(window.bytes(address, &mut ours), memory.bytes(address, &mut theirs));
        }
    }
}

#[test]
fn neighbouring_words_share_a_copy_and_the_copies_are_limited() {
    let copies = Cell::new(0);
    let copy = |_, buffer: &mut [u8]| {
        copies.update(|count| count + 1);
        buffer.len()
    };
    let window = Window::<_, 1024>::new(copy, 2);
    assert!((5000..5800).step_by(8).chain([4990]).all(|address| window.word(address).is_some()));
    assert_eq!(copies.get(), 1);
    assert_eq!((window.word(9000), window.word(5000), copies.get()), (Some(0), None, 2));
}
