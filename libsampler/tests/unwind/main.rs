//! The walker and the rule builders, on made-up stacks, tables and code.

#[cfg(target_arch = "x86_64")]
mod detours;
mod instructions;
mod made_up;
mod tables;
mod walks;
mod window;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
