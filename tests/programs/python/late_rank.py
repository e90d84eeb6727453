"""Rank 0 waits in two functions' barriers, while rank 1 is in `assemble`."""

from mpi4py import MPI


def assemble() -> None:
    sum(number * number for number in range(60000))


def agree() -> None:
    MPI.COMM_WORLD.Barrier()


def settle() -> None:
    MPI.COMM_WORLD.Barrier()


for step in range(400):
    if MPI.COMM_WORLD.rank == 1:
        assemble()
    agree() if step % 4 else settle()
