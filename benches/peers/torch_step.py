"""A DVGAN step in PyTorch, with channels first or last. torch.compile has no second derivatives."""

from typing import Any

import torch
from protocol import TASK, real_batch, serve, slope
from torch import Tensor, nn

LAST = TASK["form"] == "last"


class Reshape(nn.Module):
    """To [sample, channel, 1, length], with no copy."""

    def __init__(self, length: int, channels: int) -> None:
        super().__init__()
        self.length, self.channels = length, channels

    def forward(self, x: Tensor) -> Tensor:
        if LAST:
            return x.view(-1, 1, self.length, self.channels).permute(0, 3, 1, 2)
        return x.view(-1, self.channels, 1, self.length)


class Flatten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (x.permute(0, 2, 3, 1) if LAST and x.dim() == 4 else x).flatten(1)


class Network:
    def __init__(self, layers: list[Any], size: int) -> None:
        modules: list[nn.Module] = [Reshape(size, 1)]
        for [(kind, it)] in (layer.items() for layer in layers):
            if kind == "reshape":
                modules.append(Reshape(*it))
                continue
            if kind == "dense":
                modules += [Flatten(), nn.LazyLinear(it["units"])]
            else:
                kernel, stride = it["kernel"], it["stride"]
                padding = (kernel - stride + 1) // 2
                shape = (it["channels"], (1, kernel), (1, stride), (0, padding))
                extra = (0, 2 * padding + stride - kernel)
                modules.append(
                    nn.LazyConv2d(*shape)
                    if kind == "conv"
                    else nn.LazyConvTranspose2d(*shape, extra)
                )
            if it["batch_norm"]:
                modules.append(nn.LazyBatchNorm2d())
            if (leak := slope(it["activation"])) < 1:
                modules.append(nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True))
            if it["dropout"]:
                modules.append(nn.Dropout(it["dropout"]))
        self.model = nn.Sequential(*modules, Flatten())
        self.model(torch.zeros(2, size))
        if LAST:
            nn.utils.convert_conv2d_weight_memory_format(self.model, torch.channels_last)
        self.weights = list(self.model.parameters())
        self.optimizer = (
            torch.optim.Adam(self.weights, 1e-4, fused=True)
            if TASK["method"] == "adam"
            else torch.optim.RMSprop(self.weights, 1e-4, alpha=0.9)
        )

    def __call__(self, x: Tensor) -> Any:
        with torch.autocast("cpu", torch.bfloat16, enabled=TASK["precision"] == "bf16"):
            return self.model(x).float()

    def add(self, loss: Tensor) -> None:
        torch.autograd.backward(loss, inputs=self.weights)

    def descend(self, loss: Tensor) -> None:
        self.add(loss)
        self.optimizer.step()
        self.optimizer.zero_grad()


def main() -> None:
    torch.set_num_threads(TASK["threads"])
    torch.set_flush_denormal(True)
    generator = Network(TASK["networks"]["generator"], TASK["latent"])
    signal = Network(TASK["networks"]["signal"], TASK["length"])
    derivative = Network(TASK["networks"]["derivative"], TASK["length"] - 1)
    batch = torch.from_numpy(real_batch())

    def fakes() -> Any:
        return generator(torch.randn(TASK["batch"], TASK["latent"]))

    def move(critic: Network, real: Tensor, fake: Tensor) -> None:
        """One term at a time, as pipe does, so that only one term's activations are held."""
        critic.add(-critic(real).mean())
        critic.add(critic(fake).mean())
        mixed = torch.lerp(real, fake, torch.rand(len(real), 1)).requires_grad_()
        [slopes] = torch.autograd.grad(critic(mixed).sum(), mixed, create_graph=True)
        critic.descend(10 * ((slopes.norm(dim=1) - 1) ** 2).mean())

    def step() -> float:
        for _ in range(TASK["critic_steps"]):
            with torch.no_grad():
                fake = fakes()
            move(signal, batch, fake)
            move(derivative, batch.diff(), fake.diff())
        fake = fakes()
        loss = -0.5 * signal(fake).mean() - 0.5 * derivative(fake.diff()).mean()
        generator.descend(loss)
        return float(loss.item())

    serve(step)


if __name__ == "__main__":
    main()
