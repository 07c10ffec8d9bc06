"""What a user would run in place of `simulate`, `preprocess`, `inject`, `blend` and `roll`.

    python3 signals_numpy.py TASK COUNT

It reads its input from the current folder, writes `peer.npy` or `peer.hdf5` there, and prints the
seconds that this took without the imports. A waveform takes the parameters that `pipe` drew, from
`params.npy`, so that the two can be compared. Rows are worked on in blocks that fit the CPU's cache.
"""

import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TIMES = np.arange(1024) / 1024
HELD_OUT = 1 / 3
SNR = 12


def module(name: str) -> Any:
    return importlib.import_module(name)


def in_blocks(work: Callable[[Array], Array], rows: Array, block: int = 64) -> Array:
    first = work(rows[:block])
    output = np.empty((len(rows), *first.shape[1:]), np.float32)
    output[:block] = first
    for start in range(block, len(rows), block):
        output[start : start + block] = work(rows[start : start + block])
    return output


def normalize(x: Array) -> Array:
    return x / np.abs(x).max(axis=-1, keepdims=True)


def simulate(work: Callable[..., Array], block: int = 64) -> None:
    """`work` takes a column for each parameter."""
    params = np.load("params.npy")
    np.save("peer.npy", in_blocks(lambda rows: work(*rows.T[:, :, None]), params, block))


def pulse(t0: Array, tau: Array) -> Array:
    # NumPy's exp is several times slower where it underflows.
    return normalize(np.exp(-np.minimum(((TIMES - t0) / tau) ** 2, 200)))


def ringdown(t0: Array, f0: Array, _q: Array, tau: Array, phase: Array) -> Array:
    first = int(t0.min() * 1024)
    age, rows = TIMES[first:] - t0, np.zeros((len(t0), 1024))
    wave = np.exp(-np.abs(age) / tau) * np.sin(2 * np.pi * f0 * age + phase)
    rows[:, first:] = normalize(wave * (age >= 0))
    return rows


def bbh() -> None:
    lal, models, fft = module("lal"), module("lalsimulation"), module("scipy.fft")
    f = np.fft.rfftfreq(8192, 1 / 1024)
    rise = np.sin(np.pi / 2 * np.clip((f - 20) / 10, 0, 1)) ** 2
    omega = 2j * np.pi * f
    powers = np.array([omega**0, omega, omega**2])

    def delays(seconds: Array) -> Array:
        """exp(omega * seconds), as products of 65 by 64 exponentials."""
        coarse, fine = np.exp(omega[::64] * seconds), np.exp(omega[:64] * seconds)
        return (coarse[:, :, None] * fine[:, None, :]).reshape(len(seconds), -1)[:, : len(f)]

    def spectrum(m1: float, m2: float) -> Array:
        masses, band = (m1 * lal.MSUN_SI, m2 * lal.MSUN_SI), (20.0, 512.0, 1e9 * lal.PC_SI)
        model = models.SimIMRPhenomDGenerateFD
        return model(0.0, 20.0, f[1], *masses, 0.0, 0.0, *band, None, models.NoNRT_V).data.data

    def work(m1: Array, m2: Array, t0: Array, phase: Array) -> Array:
        h = np.array([spectrum(*pair) for pair in zip(m1.flat, m2.flat, strict=True)]) * rise
        peak = np.abs(fft.ifft(h, 8192)).argmax(axis=1)[:, None] / 1024
        # Newton's method finds the envelope's peak between the samples.
        for _ in range(3):
            z, slope, curve = (powers @ (h * delays(peak)).T)[:, :, None]
            step = (z.conj() * slope).real / (np.abs(slope) ** 2 + (z.conj() * curve).real)
            peak, z = peak - step, z - slope * step
        return normalize(fft.irfft(h * delays(peak - t0) * (np.exp(1j * phase) / z))[:, :1024])

    simulate(work, 8)


def blip() -> None:
    f = np.arange(20, 4096) / 2
    x, ln_f, irfft = f / 245.4, np.log(f), module("scipy.fft").irfft
    psd = 0.0152 / x**4 + 0.2935 * x**2.25 + 2.7951 * x**1.5 - 6.5080 * x**0.75 + 17.7622
    delayed = np.exp(-2j * np.pi * f * 469 / 4096) / np.sqrt(psd)

    def work(_t0: Array, f0: Array, g: Array, phase: Array) -> Array:
        h = np.zeros((len(f0), 4097), complex)
        np.multiply(np.exp(-g / 2 * (ln_f - np.log(f0)) ** 2), delayed, out=h[:, 20:-1])
        h *= np.exp(1j * phase)
        return normalize(irfft(h, overwrite_x=True)[:, :938])

    simulate(work, 8)


def pulsar() -> None:
    random, turns = np.random.default_rng(0), np.arange(64) / 64
    late = np.linspace(1582, 1182, 16) ** -2.0
    late = (late - late[0]) / (late[-1] - late[0]) - 0.5

    def bilinear(old: int) -> Array:
        centres = (np.arange(48)[:, None] + 0.5) * old / 48 - 0.5
        weights = np.maximum(1 - np.abs(np.arange(old) - centres) / max(old / 48, 1), 0)
        return weights / weights.sum(axis=1, keepdims=True)

    def correlated(slices: int) -> Array:
        lags = np.abs(np.arange(slices)[:, None] - np.arange(slices))
        return np.linalg.cholesky(0.7**lags).T

    down, across, twinkles = bilinear(19), bilinear(64).T, [correlated(19), correlated(16)]

    def work(snr: Array, duty: Array, twinkle: Array, lag: Array, drift: Array, at: Array) -> Array:
        times, bands = (
            np.exp(twinkle * (random.standard_normal((len(snr), len(it))) @ it)) for it in twinkles
        )
        centres = (at + drift * np.linspace(-0.5, 0.5, 19))[:, :, None] + (lag * late)[:, None]
        sigma = np.hypot(duty, 1 / 64) / np.sqrt(8 * np.log(2))
        shape = turns - centres[..., None]
        shape -= np.rint(shape)
        shape *= shape
        shape *= -0.5 / sigma[..., None, None] ** 2
        np.exp(np.maximum(shape, -200, out=shape), out=shape)
        image = (bands[:, None, None] @ shape)[:, :, 0] * times[..., None]
        image *= (snr * np.sqrt(19 / 64) / image.sum(axis=1).std(axis=1)[:, None])[..., None]
        image += random.standard_normal(image.shape)
        image -= image.min(axis=2, keepdims=True)
        return down @ (np.rint(255 * normalize(image)) / 255 @ across)

    simulate(work, 8)


def preprocess(*steps: Callable[[Array], Array], block: int = 64) -> None:
    def work(rows: Array) -> Array:
        rows = rows.astype(np.float64)
        for step in steps:
            rows = step(rows)
        return rows

    done = in_blocks(work, np.load("signals.npy", mmap_mode="r"), block)
    training = len(done) - round(HELD_OUT * len(done))
    np.save("peer.npy", done[:training])
    np.save("peer-holdout.npy", done[training:])


def savgol(window: int) -> Callable[[Array], Array]:
    return lambda x: module("scipy.signal").savgol_filter(x, window, 3)


def bandpass() -> Callable[[Array], Array]:
    signal = module("scipy.signal")
    sections = signal.butter(4, [20, 120], "bandpass", fs=1024, output="sos")
    return lambda x: signal.sosfiltfilt(sections, x)


def resample(x: Array) -> Array:
    return module("scipy.signal").resample_poly(x, 1, 4, axis=1)


def denoise(x: Array) -> Array:
    pywt = module("pywt")
    scales = pywt.swt(x, "sym4", 4, trim_approx=True, norm=True)
    for scale in scales:
        limit = 3.5 / 0.6744897501960817 * np.median(np.abs(scale), axis=1, keepdims=True)
        scale[:] = np.where(np.abs(scale) > limit, scale - limit**2 / scale, 0)
    return pywt.iswt(scales, "sym4", norm=True)


def tukey(length: int) -> Array:
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1])
    return np.sin(np.pi / 2 * np.minimum(from_end / (0.05 * (length - 1)), 1)) ** 2


def inject_white() -> None:
    signals, random = np.load("signals.npy", mmap_mode="r"), np.random.default_rng(0)
    taper = tukey(signals.shape[1])

    def work(rows: Array) -> Array:
        rows = rows * taper
        rows *= SNR / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
        return rows + random.standard_normal(rows.shape)

    np.save("peer.npy", in_blocks(work, signals))


def inject_strain() -> None:
    """As `inject` does, it estimates a PSD from 256 s for each 64 s."""
    h5py, fft, welch = module("h5py"), module("scipy.fft"), module("scipy.signal").welch
    with h5py.File("strain.hdf5") as file:
        strain = file["strain/Strain"][:]
    blips, output, rate, size = np.load("signals.npy"), strain.copy(), 4096, 16384
    tapered, f = blips * tukey(blips.shape[1]), np.fft.rfftfreq(size, 1 / rate)
    firsts = np.linspace(4 * rate, len(strain) - 8 * rate, len(blips), dtype=int)
    for block in np.unique(firsts // (64 * rate)):
        start = np.clip((64 * block - 96) * rate, 0, len(strain) - 256 * rate)
        bins, psd = welch(strain[start:][: 256 * rate], rate, nperseg=2 * rate, average="median")
        near = firsts // (64 * rate) == block
        spectra = fft.rfft(np.pad(tapered[near], ((0, 0), (rate, 0))), size) * (f >= 10)
        snrs = np.sqrt(4 * np.sum(np.abs(spectra) ** 2, axis=1, keepdims=True) / rate / size)
        added = SNR / snrs * fft.irfft(spectra * np.sqrt(np.interp(f, bins, psd)))
        for first, injection in zip(firsts[near], added, strict=True):
            output[first : first + size] += injection
    with h5py.File("peer.hdf5", "w") as file:
        file["H1:INJECTED_STRAIN"] = output


def blend(count: int) -> None:
    """A float32 matrix product, as in FAISS, is faster than scikit-learn's exact search."""
    signals, random = np.load("signals.npy"), np.random.default_rng(0)
    firsts = random.integers(len(signals), size=count)
    rows, places = np.unique(firsts, return_inverse=True)
    half_squares, nearest = np.einsum("ij,ij->i", signals, signals) / 2, []
    # Products of tiny values are slow denormals.
    flushed = np.where(np.abs(signals) < 1e-15, 0, signals)
    for block in np.array_split(rows, len(rows) // 512 + 1):
        distances = flushed[block] @ flushed.T
        np.subtract(half_squares, distances, out=distances)
        distances[np.arange(len(block)), block] = np.inf
        found = []
        for _ in range(5):
            found.append(distances.argmin(axis=1))
            distances[np.arange(len(block)), found[-1]] = np.inf
        nearest.append(np.transpose(found))
    seconds = np.concatenate(nearest)[places, random.integers(5, size=count)]
    shares, mixes = random.random((count, 1), np.float32), signals[firsts]
    np.save("peer.npy", mixes + shares * (signals[seconds] - mixes))


def roll(count: int) -> None:
    signals, random = np.load("signals.npy"), np.random.default_rng(0)
    length = signals.shape[1]
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(signals, 2), length, axis=1)
    rows, shifts = random.integers(len(signals), size=count), random.integers(length, size=count)
    np.save("peer.npy", windows[rows, shifts])


def main() -> None:
    count = int(sys.argv[2])
    # Each task, with the modules that it needs.
    tasks: dict[str, tuple[Callable[[], None], list[str]]] = {
        "pulse": (lambda: simulate(pulse), []),
        "ringdown": (lambda: simulate(ringdown), []),
        "bbh": (bbh, ["lal", "lalsimulation", "scipy.fft"]),
        "blip": (blip, ["scipy.fft"]),
        "pulsar": (pulsar, ["numpy.random"]),
        "normalize": (lambda: preprocess(normalize), []),
        "savgol": (lambda: preprocess(savgol(21), savgol(11), normalize), ["scipy.signal"]),
        "bandpass": (lambda: preprocess(bandpass()), ["scipy.signal"]),
        "resample": (lambda: preprocess(resample), ["scipy.signal"]),
        "denoise": (lambda: preprocess(denoise), ["pywt"]),
        "inject-white": (inject_white, ["numpy.random"]),
        "inject-strain": (inject_strain, ["h5py", "scipy.fft", "scipy.signal"]),
        "blend": (lambda: blend(6000), ["numpy.random"]),
        "roll": (lambda: roll(count), ["numpy.random"]),
    }
    task, modules = tasks[sys.argv[1]]
    for name in modules:
        module(name)
    start = time.perf_counter()
    task()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
