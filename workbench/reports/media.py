"""A clip as sound and as a picture, for a page."""

import base64
import io

import av
import numpy as np
import scipy

from workbench.corpus.audio import SAMPLE_RATE

MAX_SECONDS = 30
RANGE_DB = 70


def spectrogram(samples: np.ndarray) -> np.ndarray:
    """Frequency by time, from 0 (quiet) to 1, with 8 kHz in the first row."""
    power = scipy.signal.spectrogram(np.pad(samples, 160), nperseg=320, noverlap=160, window="hann")[2]
    levels = 10 * np.log10(power[:0:-1] + 1e-12)
    return ((levels - levels.max()) / RANGE_DB + 1).clip(0, 1)


def clip_media(samples: np.ndarray) -> dict[str, str]:
    """`audio` and `spectrogram`, as data URLs."""
    samples, sound = samples[: MAX_SECONDS * SAMPLE_RATE], io.BytesIO()
    with av.open(sound, "w", "mp3") as container:
        stream = container.add_stream("mp3", SAMPLE_RATE, layout="mono", bit_rate=32_000)
        frame = av.AudioFrame.from_ndarray(np.pad(samples, (0, 1))[None], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    pixels = np.ascontiguousarray(255 - 255 * spectrogram(samples), np.uint8)
    png = av.CodecContext.create("png", "w")
    png.height, png.width, png.pix_fmt = *pixels.shape, "gray"
    picture = bytes(png.encode(av.VideoFrame.from_ndarray(pixels, "gray"))[0])
    files = {"audio": ("audio/mpeg", sound.getvalue()), "spectrogram": ("image/png", picture)}
    return {name: f"data:{kind};base64,{base64.b64encode(data).decode()}" for name, (kind, data) in files.items()}
