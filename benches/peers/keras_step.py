"""A DVGAN step in Keras on TensorFlow, as a graph or compiled by XLA."""

import os
from typing import Any

os.environ |= {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}

import keras
import tensorflow as tf
from protocol import TASK, real_batch, serve, slope

tf.config.threading.set_intra_op_parallelism_threads(TASK["threads"])
tf.config.threading.set_inter_op_parallelism_threads(1)


def network(layers: list[Any], size: int) -> Any:
    start = keras.Input((size,))
    x = keras.layers.Reshape((size, 1))(start)
    for [(kind, it)] in (layer.items() for layer in layers):
        if kind == "reshape":
            x = keras.layers.Reshape(it)(x)
            continue
        if kind == "dense":
            x = keras.layers.Dense(it["units"])(keras.layers.Flatten()(x))
        else:
            conv = keras.layers.Conv1D if kind == "conv" else keras.layers.Conv1DTranspose
            x = conv(it["channels"], it["kernel"], it["stride"], "same")(x)
        if it["batch_norm"]:
            x = keras.layers.BatchNormalization()(x)
        if (leak := slope(it["activation"])) < 1:
            x = (keras.layers.LeakyReLU(leak) if leak else keras.layers.ReLU())(x)
        if it["dropout"]:
            x = keras.layers.Dropout(it["dropout"])(x)
    model = keras.Model(start, keras.layers.Flatten()(x))
    method = keras.optimizers.Adam if TASK["method"] == "adam" else keras.optimizers.RMSprop
    model.optimizer = method(1e-4)
    model.optimizer.build(model.trainable_variables)
    return model


GENERATOR = network(TASK["networks"]["generator"], TASK["latent"])
SIGNAL = network(TASK["networks"]["signal"], TASK["length"])
DERIVATIVE = network(TASK["networks"]["derivative"], TASK["length"] - 1)


def views(x: Any) -> list[Any]:
    return [x, x[:, 1:] - x[:, :-1]]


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
    for critic, real, fake in zip([SIGNAL, DERIVATIVE], views(batch), views(fakes()), strict=True):
        mixed = real + tf.random.uniform((TASK["batch"], 1)) * (fake - real)
        weights, parts = [variable.value for variable in critic.trainable_variables], []
        for factor, loss, x in [(-1.0, score, real), (1.0, score, fake), (10.0, penalty, mixed)]:
            with tf.control_dependencies(total), tf.GradientTape() as tape:
                term = factor * loss(critic, tf.identity(x))
            total = tape.gradient(term, weights, unconnected_gradients="zero")
            parts.append(total)
        critic.optimizer.apply([tf.add_n(each) for each in zip(*parts, strict=True)])


def move_generator() -> Any:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch([variable.value for variable in GENERATOR.trainable_variables])
        signal, derivative = views(fakes())
        loss = -0.5 * score(SIGNAL, signal) - 0.5 * score(DERIVATIVE, derivative)
    GENERATOR.optimizer.apply(tape.gradient(loss, GENERATOR.trainable_variables))
    return loss


def main() -> None:
    compiled = tf.function(jit_compile=TASK["form"] == "xla")
    critics, generator, real = (
        compiled(move_critics),
        compiled(move_generator),
        tf.constant(real_batch()),
    )

    def step() -> float:
        for _ in range(TASK["critic_steps"]):
            critics(real)
        return float(generator())

    serve(lambda: step)


if __name__ == "__main__":
    main()
