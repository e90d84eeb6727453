"""Trains a small network on two ranks, which meet through a file."""

import sys
import tempfile

import torch


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution = torch.nn.Conv2d(3, 16, 3)
        self.linear = torch.nn.Linear(16 * 30 * 30, 64)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.linear(self.convolution(images).relu().flatten(1))


def train_step(network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
    optimizer.zero_grad()
    network(torch.randn(64, 3, 32, 32)).square().mean().backward()
    optimizer.step()


def train(rank: int, folder: str) -> None:
    torch.distributed.init_process_group("gloo", f"file://{folder}/ranks", rank=rank, world_size=2)
    network = torch.nn.parallel.DistributedDataParallel(Network())
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(int(sys.argv[1])):
        train_step(network, optimizer)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as meeting:
        torch.multiprocessing.spawn(train, args=(meeting,), nprocs=2)
