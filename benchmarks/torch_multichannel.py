"""The multichannel GAN in PyTorch: the baseline of `speed.py --model multichannel`.

One forward pass serves both updates, and each backward pass is limited to the weights that it
updates. The patch discriminators are one grouped convolution or a list of modules.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

WIDTH = 256


def trunk(inputs: int, groups: int = 1) -> list[nn.Module]:
    sizes = (inputs, 32, 3), (32, 64, 7), (64, 128, 3)
    convolutions = (nn.Conv1d(a * groups, b * groups, k, groups=groups) for a, b, k in sizes)
    return [layer for convolution in convolutions for layer in (convolution, nn.ELU())]


class Multichannel(nn.Module):
    def __init__(self, series: Tensor, classes: int, channels: int, grouped: bool) -> None:
        super().__init__()
        steps, groups = series.shape[1], channels if grouped else 1
        self.series, self.channels = series.view(classes, -1, steps), channels
        dense = [(nn.Linear(n, WIDTH), nn.SELU()) for n in (steps * channels, WIDTH, WIDTH)]
        self.generator = nn.Sequential(
            nn.Conv1d(1, channels, 3, padding=1, padding_mode="replicate"),
            nn.SELU(),
            nn.Flatten(),
            *sum(dense, ()),
            nn.Linear(WIDTH, steps * channels),
        )
        self.critic = nn.Sequential(
            *trunk(channels), nn.Flatten(), nn.Linear(128 * (steps - 10), 1)
        )
        self.patches = nn.ModuleList(
            nn.Sequential(*trunk(1, groups), nn.Conv1d(128 * groups, groups, 4, groups=groups))
            for _ in range(channels // groups)
        )
        self.to(series.device)
        self.makers = list(self.generator.parameters())
        self.critics = [*self.critic.parameters(), *self.patches.parameters()]
        rates = [{"params": self.makers, "lr": 0.008}, {"params": self.critics, "lr": 0.003}]
        self.sgd = torch.optim.SGD(rates, fused=True)

    def scores(self, x: Tensor) -> tuple[Tensor, Tensor]:
        parts = zip(self.patches, x.chunk(len(self.patches), 1), strict=True)
        return self.critic(x), torch.cat([critic(part) for critic, part in parts], 1)

    def generate(self, x: Tensor) -> Tensor:
        return x + self.generator(x).view(len(x), self.channels, -1)

    def step(self, batch: int) -> Tensor:
        (classes, size, _), device = self.series.shape, self.series.device
        real = self.series[
            torch.randint(classes, (batch, 1), device=device),
            torch.randint(size, (batch, self.channels), device=device),
        ]
        on_real, on_fake = self.scores(real), self.scores(self.generate(real[:, :1]))
        making = sum(softplus(-scores).mean() for scores in on_fake)
        judging = sum(
            weight * (softplus(-a) + softplus(b)).mean()
            for weight, a, b in zip((1, self.channels), on_real, on_fake, strict=True)
        )
        self.sgd.zero_grad()
        making.backward(inputs=self.makers, retain_graph=True)
        judging.backward(inputs=self.critics)
        self.sgd.step()
        return making.detach()
