"""A DVGAN step in PyTorch, with channels first or last. torch.compile has no second derivatives."""

import math
from collections.abc import Callable
from typing import Any

import torch
from protocol import BETAS, CRITIC_INPUTS, TASK, one_by_one, real_batch, serve, slope
from torch import Tensor, nn

LAST = "last" in TASK["form"]
GRAPH = "graph" in TASK["form"]


def pair(value: int, neutral: int) -> tuple[int, int]:
    """A series is an image of one row."""
    return (value if len(TASK["shape"]) == 2 else neutral, value)


def see(view: str, x: Tensor) -> Tensor:
    if view == "signal" or len(TASK["shape"]) == 1:
        return x if view == "signal" else x.diff()
    x = x.view(-1, *TASK["shape"])
    both = [x.diff(dim=1)[:, :, :-1], x.diff(dim=2)[:, :-1]]
    return torch.stack(both, 3 if LAST else 1).flatten(1)


class Reshape(nn.Module):
    """To [sample, channel, height, width], with no copy."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        *self.axes, self.channels = [1, *shape][-3:]

    def forward(self, x: Tensor) -> Tensor:
        if LAST:
            return x.view(-1, *self.axes, self.channels).permute(0, 3, 1, 2)
        return x.view(-1, self.channels, *self.axes)


class Flatten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (x.permute(0, 2, 3, 1) if LAST and x.dim() == 4 else x).flatten(1)


class Network:
    def __init__(self, layers: list[Any], *input: int) -> None:
        modules: list[nn.Module] = [Reshape(*input)]
        for [(kind, it)] in (layer.items() for layer in layers):
            if kind == "reshape":
                modules.append(Reshape(*it))
                continue
            if kind == "dense":
                modules += [Flatten(), nn.LazyLinear(it["units"])]
            else:
                kernel, stride = it["kernel"], it["stride"]
                padding = (kernel - stride + 1) // 2
                shape = (it["channels"], pair(kernel, 1), pair(stride, 1), pair(padding, 0))
                extra = pair(2 * padding + stride - kernel, 0)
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
        self.model(torch.zeros(2, math.prod(input)))
        if LAST:
            nn.utils.convert_conv2d_weight_memory_format(self.model, torch.channels_last)
        self.weights = list(self.model.to(TASK["device"]).parameters())
        self.optimizer = (
            torch.optim.Adam(self.weights, 1e-4, BETAS, fused=True, capturable=GRAPH)
            if TASK["method"] == "adam"
            else torch.optim.RMSprop(self.weights, 1e-4, alpha=0.9, capturable=GRAPH)
        )

    def __call__(self, x: Tensor) -> Any:
        with torch.autocast(TASK["device"], torch.bfloat16, enabled=TASK["precision"] == "bf16"):
            return self.model(x).float()

    def add(self, loss: Tensor) -> None:
        torch.autograd.backward(loss, inputs=self.weights)

    def descend(self, loss: Tensor) -> None:
        self.add(loss)
        self.optimizer.step()
        self.optimizer.zero_grad()


def captured(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """The step as one CUDA graph, by the recipe of PyTorch's manual."""
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay


def main() -> None:
    torch.set_num_threads(TASK["threads"])
    torch.set_flush_denormal(True)
    if TASK["device"] == "cuda":
        # TF32, as in pipe, and cuDNN's fastest algorithm for each layer.
        torch.set_float32_matmul_precision("high")
        torch.backends.cudnn.benchmark = True
    generator = Network(TASK["networks"]["generator"], TASK["latent"], 1)
    critics = {view: Network(TASK["networks"][view], *it) for view, it in CRITIC_INPUTS.items()}
    batch = torch.from_numpy(real_batch()).flatten(1).to(TASK["device"])

    def fakes() -> Any:
        return generator(torch.randn(TASK["batch"], TASK["latent"], device=batch.device))

    def move(critic: Network, real: Tensor, fake: Tensor) -> None:
        """One term at a time, as pipe does, so that only one term's activations are held."""
        critic.add(-critic(real).mean())
        if TASK["clip"]:
            critic.descend(critic(fake).mean())
            for weight in critic.weights:
                weight.data.clamp_(-TASK["clip"], TASK["clip"])
            return
        critic.add(critic(fake).mean())
        mixed = torch.lerp(
            real, fake, torch.rand(len(real), 1, device=batch.device)
        ).requires_grad_()
        [slopes] = torch.autograd.grad(critic(mixed).sum(), mixed, create_graph=True)
        critic.descend(10 * ((slopes.norm(dim=1) - 1) ** 2).mean())

    def step() -> Tensor:
        for _ in range(TASK["critic_steps"]):
            with torch.no_grad():
                fake = fakes()
            for view, critic in critics.items():
                move(critic, see(view, batch), see(view, fake))
        fake = fakes()
        loss = -torch.stack([it(see(view, fake)).mean() for view, it in critics.items()]).mean()
        generator.descend(loss)
        return loss.detach()

    serve(lambda: one_by_one(captured(step) if GRAPH else step))


if __name__ == "__main__":
    main()
