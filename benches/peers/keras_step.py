"""A DVGAN step in Keras on TensorFlow, as a graph or compiled by XLA."""

import math
import os
from typing import Any

os.environ |= {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}

import keras
import tensorflow as tf
from protocol import BETAS, CRITIC_INPUTS, TASK, one_by_one, real_batch, serve, slope

tf.config.threading.set_intra_op_parallelism_threads(TASK["threads"])
tf.config.threading.set_inter_op_parallelism_threads(1)


def network(layers: list[Any], *shape: int) -> Any:
    start = keras.Input((math.prod(shape),))
    x = keras.layers.Reshape(shape)(start)
    for [(kind, it)] in (layer.items() for layer in layers):
        if kind == "reshape":
            x = keras.layers.Reshape(it)(x)
            continue
        if kind == "dense":
            x = keras.layers.Dense(it["units"])(keras.layers.Flatten()(x))
        else:
            name = f"Conv{len(x.shape) - 2}D" + ("" if kind == "conv" else "Transpose")
            conv = getattr(keras.layers, name)
            x = conv(it["channels"], it["kernel"], it["stride"], "same")(x)
        if it["batch_norm"]:
            x = keras.layers.BatchNormalization()(x)
        if (leak := slope(it["activation"])) < 1:
            x = (keras.layers.LeakyReLU(leak) if leak else keras.layers.ReLU())(x)
        if it["dropout"]:
            x = keras.layers.Dropout(it["dropout"])(x)
    model = keras.Model(start, keras.layers.Flatten()(x))
    methods, is_adam = keras.optimizers, TASK["method"] == "adam"
    model.optimizer = methods.Adam(1e-4, *BETAS) if is_adam else methods.RMSprop(1e-4)
    model.optimizer.build(model.trainable_variables)
    return model


GENERATOR = network(TASK["networks"]["generator"], TASK["latent"], 1)
CRITICS = {view: network(TASK["networks"][view], *it) for view, it in CRITIC_INPUTS.items()}


def see(view: str, x: Any) -> Any:
    if view == "signal" or len(TASK["shape"]) == 1:
        return x if view == "signal" else x[:, 1:] - x[:, :-1]
    x = tf.reshape(x, (-1, *TASK["shape"]))
    both = [x[:, 1:, :-1] - x[:, :-1, :-1], x[:, :-1, 1:] - x[:, :-1, :-1]]
    return tf.reshape(tf.stack(both, 3), (TASK["batch"], -1))


def fakes() -> Any:
    return GENERATOR(tf.random.normal((TASK["batch"], TASK["latent"])), training=True)


def score(critic: Any, x: Any) -> Any:
    return tf.reduce_mean(critic(x, training=True))


def penalty(critic: Any, mixed: Any) -> Any:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(mixed)
        scores = critic(mixed, training=True)
    return tf.reduce_mean((tf.norm(tape.gradient(scores, mixed), axis=1) - 1) ** 2)


def move_critics(batch: Any) -> None:
    """One term at a time, as pipe does, so that only one term's activations are held."""
    total: list[Any] = []
    made = fakes()
    for view, critic in CRITICS.items():
        real, fake = see(view, batch), see(view, made)
        mixed = real + tf.random.uniform((TASK["batch"], 1)) * (fake - real)
        weights, parts = [variable.value for variable in critic.trainable_variables], []
        terms = [(-1.0, score, real), (1.0, score, fake), (10.0, penalty, mixed)]
        for factor, loss, x in terms[: 2 if TASK["clip"] else 3]:
            with tf.control_dependencies(total), tf.GradientTape() as tape:
                term = factor * loss(critic, tf.identity(x))
            total = tape.gradient(term, weights, unconnected_gradients="zero")
            parts.append(total)
        critic.optimizer.apply([tf.add_n(each) for each in zip(*parts, strict=True)])
        for weight in weights if TASK["clip"] else []:
            weight.assign(tf.clip_by_value(weight, -TASK["clip"], TASK["clip"]))


def move_generator() -> Any:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch([variable.value for variable in GENERATOR.trainable_variables])
        fake = fakes()
        loss = -tf.reduce_mean([score(it, see(view, fake)) for view, it in CRITICS.items()])
    GENERATOR.optimizer.apply(tape.gradient(loss, GENERATOR.trainable_variables))
    return loss


def main() -> None:
    compiled = tf.function(jit_compile=TASK["form"] == "xla")
    critics, generator, real = (
        compiled(move_critics),
        compiled(move_generator),
        tf.constant(real_batch().reshape(TASK["batch"], -1)),
    )

    def step() -> float:
        for _ in range(TASK["critic_steps"]):
            critics(real)
        return float(generator())

    serve(lambda: one_by_one(step))


if __name__ == "__main__":
    main()
