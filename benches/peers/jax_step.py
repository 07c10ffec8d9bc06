"""A GAN's steps in JAX, a whole turn of them compiled as one `scan`."""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ |= {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false", "JAX_PLATFORMS": "cpu"}

import jax
import jax.numpy as jnp
from jax import lax, random
from protocol import BETAS, CRITIC_INPUTS, TASK, real_batch, serve, slope

OPERANDS = jnp.bfloat16 if TASK["precision"] == "bf16" else jnp.float32
INPUTS = {"generator": [TASK["latent"], 1]} | CRITIC_INPUTS


def layer(kind: str, it: Any, x: Any, weights: Callable[..., Any]) -> Any:
    """`weights` gives an array of a shape."""
    sums: dict[str, Any] = {"preferred_element_type": jnp.float32}
    if kind == "dense":
        x = x.reshape(len(x), -1).astype(OPERANDS)
        x = jnp.dot(x, weights(x.shape[1], it["units"]).astype(OPERANDS), **sums)
    else:
        axes = "HW"[: x.ndim - 2]
        kernel = weights(*[it["kernel"]] * len(axes), x.shape[-1], it["channels"])
        conv = lax.conv_general_dilated if kind == "conv" else lax.conv_transpose
        order = (f"N{axes}C", f"{axes}IO", f"N{axes}C")
        x = conv(x, kernel, [it["stride"]] * len(axes), "SAME", dimension_numbers=order)
    x += weights(x.shape[-1])
    if it["batch_norm"]:
        x = jax.nn.standardize(x, tuple(range(x.ndim - 1)), epsilon=1e-3)
        x = x * (1 + weights(x.shape[-1])) + weights(x.shape[-1])
    return jax.nn.leaky_relu(x, leak) if (leak := slope(it["activation"])) < 1 else x


def run(name: str, weights: Callable[..., Any], x: Any, key: Any) -> Any:
    x = x.reshape(len(x), *INPUTS[name])
    for index, [(kind, it)] in enumerate(layer.items() for layer in TASK["networks"][name]):
        x = x.reshape(len(x), *it) if kind == "reshape" else layer(kind, it, x, weights)
        if kind != "reshape" and it["dropout"]:
            kept = random.bernoulli(random.fold_in(key, index), 1 - it["dropout"], x.shape)
            x = x * kept / (1 - it["dropout"])
    return x.reshape(len(x), -1)


def apply(name: str, arrays: list[Any], x: Any, key: Any) -> Any:
    remaining = iter(arrays)
    return run(name, lambda *_: next(remaining), x, key)


def start(name: str) -> Any:
    """A network's weights, and the optimiser's running squares."""
    arrays: list[Any] = []

    def draw(*shape: int) -> Any:
        scale = math.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.0
        arrays.append(scale * random.normal(random.key(len(arrays)), shape))
        return arrays[-1]

    run(name, draw, jnp.zeros((1, *INPUTS[name])), random.key(0))
    return arrays, [jnp.zeros_like(it) for it in arrays]


def descend(network: Any, gradients: list[Any], number: Any, clip: float | None = None) -> Any:
    """With a β₁ of 0, Adam needs no first moment."""
    memory, pairs = BETAS[1], zip(network[1], gradients, strict=True)
    squares = [memory * square + (1 - memory) * it**2 for square, it in pairs]
    debias = 1 / (1 - memory**number) if TASK["method"] == "adam" else 1
    each = zip(network[0], gradients, squares, strict=True)
    arrays = [old - 1e-4 * it / (jnp.sqrt(square * debias) + 1e-7) for old, it, square in each]
    return [jnp.clip(it, -clip, clip) if clip else it for it in arrays], squares


def see(view: str, x: Any) -> Any:
    if view == "signal" or len(TASK["shape"]) == 1:
        return x if view == "signal" else jnp.diff(x)
    x = x.reshape(-1, *TASK["shape"])
    both = [jnp.diff(x, axis=1)[:, :, :-1], jnp.diff(x, axis=2)[:, :-1]]
    return jnp.stack(both, 3).reshape(len(x), -1)


def fakes(arrays: list[Any], key: Any) -> Any:
    return apply("generator", arrays, random.normal(key, (TASK["batch"], TASK["latent"])), key)


def critic_loss(arrays: list[Any], view: str, real: Any, fake: Any, key: Any) -> Any:
    critic = partial(apply, view, arrays, key=key)
    of_real, of_fake = jnp.split(critic(jnp.concatenate([real, fake])), 2)
    loss = of_fake.mean() - of_real.mean()
    if TASK["clip"]:
        return loss
    mixed = real + random.uniform(key, (len(real), 1)) * (fake - real)
    slopes = jax.grad(lambda x: critic(x).sum())(mixed)
    return loss + 10 * ((jnp.sqrt((slopes**2).sum(1) + 1e-20) - 1) ** 2).mean()


def step(real: Any, state: Any, _: None) -> Any:
    networks, key, number = dict(state[0]), state[1], state[2]
    key, last, *keys = random.split(key, 2 + TASK["critic_steps"])
    for move in keys:
        fake = fakes(networks["generator"][0], move)
        for view in CRITIC_INPUTS:
            seen = see(view, real), see(view, fake)
            gradients = jax.grad(critic_loss)(networks[view][0], view, *seen, move)
            networks[view] = descend(networks[view], gradients, number, TASK["clip"])

    def generator_loss(arrays: list[Any]) -> Any:
        fake = fakes(arrays, last)
        scores = [apply(it, networks[it][0], see(it, fake), last) for it in CRITIC_INPUTS]
        return -jnp.stack(scores).mean()

    loss, gradients = jax.value_and_grad(generator_loss)(networks["generator"][0])
    networks["generator"] = descend(networks["generator"], gradients, number)
    return (networks, key, number + 1), loss


def prepare() -> Callable[[int], Any]:
    real = jnp.asarray(real_batch()).reshape(TASK["batch"], -1)
    state = ({name: start(name) for name in INPUTS}, random.key(0), jnp.float32(1))

    @partial(jax.jit, static_argnums=2, donate_argnums=0)
    def steps(state: Any, real: Any, count: int) -> Any:
        return lax.scan(partial(step, real), state, length=count)

    def turn(count: int) -> Any:
        nonlocal state
        state, losses = steps(state, real, count)
        return losses[-1]

    return turn


if __name__ == "__main__":
    serve(prepare)
