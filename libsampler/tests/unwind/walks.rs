//! The walker, against paths that are known.

use crate::made_up::Function::{self, *};
use crate::made_up::{CALLED, Call, OTHER, STACK, Thread, TrueRules, path_for};
use libsampler::frame::Partial;
use libsampler::unwind::arch::{FP, REGISTERS, SP};
use libsampler::unwind::build::Source;
use libsampler::unwind::{Cfa, Detour, Interval, Key, Place, Registers, Rule, Rules, Shape, Stack};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

const ROOM: usize = 64;

fn calls(most: usize) -> impl Strategy<Value = Vec<Call>> {
    // Signals are rarer, so that long runs of compact rules occur too.
    let function = prop_oneof![select(&CALLED[..4]), select(&CALLED[..])];
    vec((function, 0..3_u64), 1..most)
}

fn thread_in(functions: &[Function]) -> Thread {
    Thread::running(&Vec::from_iter(functions.iter().map(|&function| (function, 1))))
}

/// Each frame's parent and name. Node 0 is the root.
struct Tree(Vec<(u32, u64)>);

impl Tree {
    fn child(&mut self, parent: u32, frame: u64) -> Option<u32> {
        let known = self.0.iter().position(|&node| node == (parent, frame));
        self.0.extend(known.is_none().then_some((parent, frame)));
        Some(known.unwrap_or(self.0.len() - 1) as u32 + 1)
    }

    fn frames(&self, node: u32) -> Vec<u64> {
        let entry = |node: u32| self.0.get(node.wrapping_sub(1) as usize);
        let entries = std::iter::successors(entry(node), |(parent, _)| entry(*parent));
        entries.map(|&(_, frame)| frame).collect()
    }
}

/// True rules, changed by a function.
struct Altered<F>(F);

impl<F: Fn(u64, Source, Rule) -> Rule> Rules for Altered<F> {
    fn find(&self, key: Key, source: Source) -> Result<Interval, Partial> {
        let rule = TrueRules::default().find(key, source)?.rule;
        Ok(Interval::single(key, key.address(), self.0(key.address(), source, rule)))
    }
}

fn any_rule() -> impl Strategy<Value = Rule> {
    let register = || prop_oneof![Just(SP), Just(FP), 0..REGISTERS as u8];
    let slot = || prop_oneof![(-4..4_i16).prop_map(|words| 8 * words), any::<i16>()];
    let place = move || {
        prop_oneof![
            Just(Place::Same),
            Just(Place::Unknown),
            slot().prop_map(Place::AtCfa),
            (register(), slot()).prop_map(|(base, offset)| Place::AtRegister(base, offset)),
            register().prop_map(Place::InRegister),
        ]
    };
    let shapes = [Shape::Direct, Shape::Direct, Shape::Indirect, Shape::Throwing, Shape::Signal];
    let cfa = (register(), register(), 0..2_u8, slot(), slot());
    (select(shapes.to_vec()), cfa, place(), place(), vec(place(), 11)).prop_map(
        |(shape, (base, index, scale, offset, addend), return_address, stack_pointer, saved)| {
            Rule {
                shape,
                cfa: Cfa { base, index, scale, offset: offset.into(), addend: addend.into() },
                return_address,
                stack_pointer,
                saved: std::array::from_fn(|register| saved[register]),
            }
        },
    )
}

/// Mostly words that look like what a walk seeks.
fn any_word() -> impl Strategy<Value = u64> {
    let code = (select(&CALLED[..]), 0..2_u64).prop_map(|(it, after)| it.address() + after);
    let stack = (1..400_u64).prop_map(|words| STACK.top - 8 * words);
    prop_oneof![code, stack, any::<u64>(), select(&[0, u64::MAX, u64::MAX - 7][..])]
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Each sample keeps some of the last one's calls, and finds old frames in its stack.
    #[test]
    fn every_sample_gets_its_true_path_and_node(samples in vec((any::<Index>(), calls(6)), 1..10)) {
        let (mut thread, mut path, mut tree) = (Thread::running(&[]), path_for(ROOM), Tree(vec![]));
        let mut open = Vec::new();
        for (kept, new) in samples {
            open.truncate(kept.index(open.len() + 1));
            open.extend(new);
            thread.run(&open);
            prop_assert_eq!(thread.walk(&TrueRules::default(), &mut path), (thread.frames.clone(), Ok(())));
            let mut afresh = path_for(ROOM);
            thread.walk(&TrueRules::default(), &mut afresh).1.unwrap();
            prop_assert!(path.steps().map(|it| it.sp).eq(afresh.steps().map(|it| it.sp)));
            let node = path.remember(0, |parent, frame| tree.child(parent, frame)).unwrap();
            prop_assert_eq!(tree.frames(node), &thread.frames[1..]);
        }
    }

    /// The previous path has the right answer, and must not be believed.
    #[test]
    fn a_lost_return_address_ends_the_path_there(calls in calls(20), lost: Index, word in 0..1_u64 << 20) {
        let (mut thread, mut path, rules) = (Thread::running(&calls), path_for(ROOM), TrueRules::default());
        thread.walk(&rules, &mut path).1.unwrap();
        path.remember(0, |_, _| Some(1)).unwrap();
        let lost = lost.index(calls.len());
        thread.write(thread.return_slots[lost], word);
        let expected = (thread.frames[..=lost].to_vec(), Err(Partial::BadReturnAddress));
        prop_assert_eq!(thread.walk(&rules, &mut path), expected);
    }

    #[test]
    fn the_previous_path_changes_no_result_on_a_damaged_stack(
        calls in calls(20),
        damage in vec((1..300_u64, any_word()), 1..60),
    ) {
        let (mut thread, mut path, rules) = (Thread::running(&calls), path_for(ROOM), TrueRules::default());
        thread.walk(&rules, &mut path).1.unwrap();
        path.remember(0, |_, _| Some(1)).unwrap();
        damage.into_iter().for_each(|(words, word)| thread.write(STACK.top - 8 * words, word));
        prop_assert_eq!(thread.walk(&rules, &mut path), thread.walk(&rules, &mut path_for(ROOM)));
    }

    /// No word leads to the thread's start, so no path is whole.
    #[test]
    fn garbage_ends_and_is_never_whole(
        rules in vec(any_rule(), 8),
        words in vec(any_word(), 400),
        values in vec(any_word(), REGISTERS),
        height in 8..400_u64,
    ) {
        let mut thread = thread_in(&[Small]);
        (1..).zip(words).for_each(|(index, word)| thread.write(STACK.top - 8 * index, word));
        thread.registers.values.copy_from_slice(&values);
        thread.registers.set(SP, STACK.top - 8 * height);
        let rules = Altered(|address, _, _| rules[(address >> 12) as usize % rules.len()]);
        let (_, ending) = thread.walk_within(Stack::ANYWHERE, &rules, &mut path_for(ROOM));
        prop_assert!(ending.is_err());
    }

    #[test]
    fn an_interval_survives_the_cache(rule in any_rule(), address in 0..1_u64 << 47, frame: u64) {
        let interval = Interval::single(Key::returning_to(address + 1), frame, rule);
        let (half, words) = interval.split();
        // SAFETY: they come from `split`.
        prop_assert_eq!(unsafe { Interval::join(half, words) }, interval);
    }
}

#[test]
fn a_repeated_path_needs_no_lookup() {
    let (thread, mut path) = (thread_in(&[Large, OnFramePointer, Saving, Small]), path_for(ROOM));
    thread.walk(&TrueRules::default(), &mut path).1.unwrap();
    path.remember(0, |_, _| Some(1)).unwrap();
    let rules = TrueRules::default();
    assert_eq!(thread.walk(&rules, &mut path), (thread.frames.clone(), Ok(())));
    assert_eq!(rules.lookups.get(), 0);
    path.forget();
    thread.walk(&rules, &mut path).1.unwrap();
    assert_eq!(rules.lookups.get(), 5);
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames() {
    let (mut thread, mut path, rules) = (thread_in(&[Small; 7]), path_for(8), TrueRules::default());
    assert_eq!(thread.walk(&rules, &mut path), (thread.frames.clone(), Ok(())));
    path.remember(0, |_, _| Some(1)).unwrap();
    thread.run(&[(Small, 0); 8]);
    assert_eq!(thread.walk(&rules, &mut path), (vec![Small.address(); 8], Err(Partial::TooDeep)));
}

#[test]
fn a_full_tree_gives_the_last_node_that_it_has() {
    let (thread, mut path) = (thread_in(&[Large, Saving, Small]), path_for(ROOM));
    for (room, expected) in [(2, Err(2)), (3, Ok(3))] {
        thread.walk(&TrueRules::default(), &mut path).1.unwrap();
        assert_eq!(path.remember(0, |parent, _| (parent < room).then_some(parent + 1)), expected);
    }
}

#[test]
fn a_wrong_table_gives_way_to_the_instructions() {
    let thread = thread_in(&[Saving, Large, Small]);
    let wrong_in = |sources: &'static [Source]| {
        Altered(move |address, source, rule| match address == Large.address() {
            true if sources.contains(&source) => Small.rule(),
            _ => rule,
        })
    };
    let walked = thread.walk(&wrong_in(&[Source::Tables]), &mut path_for(ROOM));
    assert_eq!(walked, (thread.frames.clone(), Ok(())));
    let walked =
        thread.walk(&wrong_in(&[Source::Tables, Source::Instructions]), &mut path_for(ROOM));
    assert_eq!(walked, (thread.frames[..2].to_vec(), Err(Partial::BadReturnAddress)));
}

#[test]
fn a_rule_that_stays_in_place_ends_the_walk() {
    let mut thread = thread_in(&[OnFramePointer]);
    let record = thread.registers.sp() - 16;
    thread.registers.set(FP, record);
    thread.write(record, record);
    thread.write(record + 8, OnFramePointer.address() + 1);
    let walked = thread.walk(&TrueRules::default(), &mut path_for(ROOM));
    assert_eq!(walked, (vec![OnFramePointer.address()], Err(Partial::NoProgress)));
}

#[test]
fn only_a_fiber_may_start_without_a_call() {
    let mut thread = thread_in(&[Large, Small]);
    let elsewhere = Stack { bottom: 0x1000, top: 0x2000 };
    for first_return in [0, 0x1234] {
        thread.write(thread.return_slots[1], first_return);
        let walk = |stack| thread.walk_within(stack, &TrueRules::default(), &mut path_for(ROOM));
        assert_eq!(walk(elsewhere), (thread.frames[..2].to_vec(), Ok(())));
        assert_eq!(walk(STACK).1, Err(Partial::BadReturnAddress));
    }
}

#[test]
fn a_wild_stack_pointer_is_no_start_where_the_bounds_are_unknown() {
    for (sp, shape) in [(0, Shape::WithoutCall), (u64::MAX, Shape::Missing)] {
        let mut thread = thread_in(&[Small]);
        thread.registers.set(SP, sp);
        let rules = Altered(|_, _, _| Rule::of(shape));
        assert!(thread.walk_within(Stack::ANYWHERE, &rules, &mut path_for(ROOM)).1.is_err());
    }
}

/// It knows a register that the walk lacks, and takes a detour at [`Saving`].
struct Hooks<F> {
    register: Option<(u8, u64)>,
    detour: F,
}

impl<F: Fn() -> Option<Detour>> Rules for Hooks<F> {
    fn find(&self, key: Key, source: Source) -> Result<Interval, Partial> {
        TrueRules::default().find(key, source)
    }

    fn is_lasting(&self, frame: u64) -> bool {
        frame != Saving.address()
    }

    fn detour(&self, frame: u64, _: u64) -> Option<Detour> {
        (frame == Saving.address()).then(&self.detour)?
    }

    fn recover(&self, _: Key, _: &Rule, _: &Registers) -> Option<(u8, u64)> {
        self.register
    }
}

#[test]
fn an_unknown_register_is_never_guessed_but_may_be_recovered() {
    for (function, register) in [(OnFramePointer, FP), (Realigned, FP), (OnOtherRegister, OTHER)] {
        let mut thread = thread_in(&[Large, function, Small]);
        let value = thread.registers.get(register).unwrap();
        thread.registers.known = 1 << SP;
        let walk =
            |register| thread.walk(&Hooks { register, detour: || None }, &mut path_for(ROOM));
        assert_eq!(walk(None), (thread.frames[..2].to_vec(), Err(Partial::UnknownRegister)));
        assert_eq!(walk(Some((register, value))), (thread.frames.clone(), Ok(())));
    }
}

#[test]
fn a_detour_renames_a_frame_or_leads_to_another_caller() {
    let creator = thread_in(&[OnFramePointer]).registers;
    let thread = thread_in(&[OnFramePointer, Large, Large, Saving, Small]);
    let rules = Hooks { register: None, detour: || Some(Detour::Rename(7)) };
    let mut expected = thread.frames.clone();
    expected[1] = 7;
    assert_eq!(thread.walk(&rules, &mut path_for(ROOM)), (expected, Ok(())));

    let caller = Registers { pc: creator.pc + 1, ..creator };
    let link = || Some(Detour::Link { inner: Some([7, 8]), caller, stack: STACK });
    let [leaf, linked, outer, start] =
        [Small, Saving, OnFramePointer, Start].map(Function::address);
    let mut path = path_for(ROOM);
    for _ in 0..2 {
        let walked = thread.walk(&Hooks { register: None, detour: link }, &mut path);
        assert_eq!(walked, (vec![leaf, 7, 8, linked, outer, start], Ok(())));
        path.remember(0, |_, _| Some(1)).unwrap();
    }
}
