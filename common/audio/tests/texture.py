"""Writes texture.txt: one clip's texture, by NumPy and SciPy in double precision."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import fft, ndimage


def wave(cycles: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * cycles)


def rms(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    return np.sqrt((values**2).mean(axis))


def modulation(columns: np.ndarray, edges: list[int], floor: float) -> list[float]:
    power = abs(fft.rfft(columns, axis=0)) ** 2
    rates = pairwise([1, 2, 4, 8, 16, 32])
    return [np.log(power[a:b, u:v].mean() + floor) for a, b in rates for u, v in pairwise(edges)]


seconds = np.arange(32000) / 16000
clip = 0.2 * wave(440 * seconds + wave(5 * seconds)) * (1 + wave(1.5 * seconds)) + 0.1 * wave(1990 * seconds**2)
frames = np.lib.stride_tricks.sliding_window_view(np.pad(clip, 896), 2048)[::512]
spectrogram = abs(fft.rfft(frames * np.hamming(2048)))[:, :1024]

centres = np.linspace(*np.log1p(np.array([125, 7500]) / 700), 66)
bins = np.log1p(np.arange(1024) * 16000 / 2048 / 700)
mel = spectrogram @ np.maximum(0, 1 - abs(bins[:, None] - centres[1:-1]) / (centres[1] - centres[0]))
absolute, relative = np.log(mel + 0.1), np.log(mel / rms(mel) + 0.03)
moves, cepstra = abs(np.diff(absolute, axis=0)), fft.dct(relative, norm="ortho")
texture = [*absolute.mean(0), *absolute.std(0), *moves.mean(0), *moves.std(0)]
texture += modulation(cepstra, [0, 1, 2, 4, 7, 12, 20, 30, 40], 1e-4)
texture += modulation(relative, list(range(0, 65, 8)), 1e-3)

shares = rms(mel, 1) ** 0.7 / (rms(mel, 1) ** 0.7).sum()
for half_cycles in range(6):
    texture += list((shares * np.cos(np.pi * half_cycles * (shares.cumsum() - shares / 2))) @ cepstra[:, 1:13])

roots = np.sqrt(spectrogram / rms(spectrogram))
peaks = roots - ndimage.uniform_filter1d(roots, 17)
for low, high in pairwise([12, 32, 64, 128, 192, 256, 384, 512, 768, 1016]):
    band = peaks[:, low:high]
    power = (band**2).sum() + 1e-3
    texture.append(np.log(power / ((roots[:, low:high] ** 2).sum() + 1e-2)))
    texture += [(band[lag:] * band[:-lag]).sum() / power for lag in (1, 2, 4, 8, 16)]
    texture += [(band[:, lag:] * band[:, :-lag]).sum() / power for lag in (1, 2, 4)]

Path(__file__).with_suffix(".txt").write_text(" ".join(f"{value:.5f}" for value in texture) + "\n")
