//! MPI ranks as workers, for `mpirun hpcprof-rs merge`.

use super::survey::Survey;
use super::translate::Translator;
use super::{Workers, catalog, translate_all};
use crate::read::{Files, Planned};
use anyhow::{Context, Result};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::{Serialize, de::DeserializeOwned};

/// MPI counts in an `int`, so longer messages go in pieces.
const LARGEST_PIECE: usize = 1 << 30;
const SAME_PROGRAM: &str = "all ranks run one program, whose messages postcard can carry";

pub struct Ranks(SimpleCommunicator);

impl Ranks {
    /// Rank 0 calls `lead`, and the others help with the merge that it starts.
    pub fn run(lead: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let started = mpi::initialize_with_threading(mpi::Threading::Funneled);
        let (universe, _) = started.context("cannot start MPI")?;
        let ranks = Self(universe.world());
        if ranks.member() > 0 {
            ranks.assist();
        } else if let Err(error) = lead(&ranks) {
            // The others may be anywhere in the exchange, so only an abort is sure to end them.
            crate::messages::tell(&format!("error: {error:#}"));
            ranks.0.abort(crate::messages::TROUBLE.into());
        }
        Ok(())
    }

    /// The counterpart of [`lead`](super::lead).
    fn assist(&self) {
        let files = Files::at(self.listen());
        self.hand_in(&catalog(&files, self));
        self.hand_in(&Survey::of(&files, self.share(self.listen::<Vec<Planned>>())));
        let (translator, batches): (Translator, Vec<Vec<Planned>>) = self.listen();
        for batch in self.share(batches) {
            self.hand_in(&translate_all(&files, &translator, batch));
        }
    }

    fn listen<T: DeserializeOwned>(&self) -> T {
        postcard::from_bytes(&self.broadcast(Vec::new())).expect(SAME_PROGRAM)
    }

    fn broadcast(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let (leader, mut length) = (self.0.process_at_rank(0), bytes.len());
        leader.broadcast_into(&mut length);
        bytes.resize(length, 0);
        bytes.chunks_mut(LARGEST_PIECE).for_each(|piece| leader.broadcast_into(piece));
        bytes
    }

    fn hand_in(&self, result: &impl Serialize) {
        let (leader, bytes) =
            (self.0.process_at_rank(0), postcard::to_stdvec(result).expect(SAME_PROGRAM));
        leader.send(&bytes.len());
        bytes.chunks(LARGEST_PIECE).for_each(|piece| leader.send(piece));
    }

    fn receive<T: DeserializeOwned>(&self, member: usize) -> T {
        let helper = self.0.process_at_rank(member as i32);
        let mut bytes = vec![0u8; helper.receive::<usize>().0];
        for piece in bytes.chunks_mut(LARGEST_PIECE) {
            helper.receive_into(piece);
        }
        postcard::from_bytes(&bytes).expect(SAME_PROGRAM)
    }
}

impl Workers for Ranks {
    fn size(&self) -> usize {
        self.0.size() as usize
    }

    fn member(&self) -> usize {
        self.0.rank() as usize
    }

    fn announce<T: Serialize>(&self, message: T) -> T {
        self.broadcast(postcard::to_stdvec(&message).expect(SAME_PROGRAM));
        message
    }

    fn collect<T: DeserializeOwned>(&self, own: T, join: impl Fn(T, T) -> T) -> T {
        (1..self.size()).map(|member| self.receive(member)).fold(own, join)
    }

    fn in_turn<T: DeserializeOwned>(&self, item: usize, work: impl FnOnce() -> T) -> T {
        match item % self.size() {
            0 => work(),
            member => self.receive(member),
        }
    }
}
