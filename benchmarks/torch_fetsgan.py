"""The paper-size FETSGAN in PyTorch: the baseline of `speed.py`.

It uses `nn.GRU` on time-major tensors, one forward pass for all three updates, backward passes
limited to the weights that they update, and fused Adam.
"""

import torch
from torch import Tensor, nn

WIDTH, LAYERS, LATENT, NOISE, THRESHOLD = 64, 3, 4, 4, 0.1


class Recurrent(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(inputs, WIDTH, LAYERS), nn.Linear(WIDTH, outputs)

    def forward(self, x: Tensor, last_only: bool = False) -> Tensor:
        hidden, _ = self.gru(x)
        return self.head(hidden[-1] if last_only else hidden)


class Fetsgan(nn.Module):
    def __init__(self, rows: Tensor, window: int) -> None:
        super().__init__()
        channels = rows.shape[1]
        self.rows, self.window = rows, window
        self.encoder = Recurrent(channels + NOISE, LATENT)
        self.generator = Recurrent(LATENT + NOISE, channels)
        self.critic = Recurrent(channels, 1)
        hidden = [(nn.Linear(n, WIDTH), nn.LeakyReLU(0.2)) for n in (LATENT, WIDTH, WIDTH)]
        self.latent_critic = nn.Sequential(*sum(hidden, ()), nn.Linear(WIDTH, 1))
        self.to(rows.device)
        self.makers = [*self.encoder.parameters(), *self.generator.parameters()]
        self.critics = [*self.critic.parameters(), *self.latent_critic.parameters()]
        self.adam = torch.optim.Adam(self.parameters(), 1e-3, fused=True)

    def uniform(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.rows.device).uniform_(-1, 1)

    def decode(self, z: Tensor) -> Tensor:
        noise = self.uniform(self.window, len(z), NOISE)
        return self.generator(torch.cat([noise, z.expand(self.window, -1, -1)], -1)).tanh()

    def step(self, batch: int) -> Tensor:
        device = self.rows.device
        starts = torch.randint(len(self.rows) - self.window + 1, (batch,), device=device)
        x = self.rows[torch.arange(self.window, device=device)[:, None] + starts]
        code = self.encoder(torch.cat([x, self.uniform(self.window, batch, NOISE)], -1), True)
        fake = self.decode(code)
        errors = (x - fake).square().sum(-1)
        above = errors > THRESHOLD
        tau = torch.where(above.any(0), above.byte().argmax(0), errors.argmax(0))
        real_x, fake_x = self.critic(x), self.critic(fake)
        real_z, fake_z = self.latent_critic(self.uniform(batch, LATENT)), self.latent_critic(code)
        fooling = (1 - fake_x).square().sum() + (1 - fake_z).square().sum()
        judging = sum(s.square().sum() for s in (1 - real_x, fake_x, 1 - real_z, fake_z))
        making = 10 * errors.gather(0, tau[None]).mean() + fooling / (2 * batch)
        self.adam.zero_grad()
        making.backward(inputs=self.makers, retain_graph=True)
        (judging / (2 * batch)).backward(inputs=self.critics)
        self.adam.step()
        return making.detach()

    @torch.inference_mode()
    def sample(self, count: int, block: int) -> Tensor:
        parts = [self.decode(self.uniform(block, LATENT)) for _ in range(count // block)]
        return torch.cat(parts, 1).cpu()
