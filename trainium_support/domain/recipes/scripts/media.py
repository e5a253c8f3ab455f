"""Pictures and sounds: the user's file, or a made-up one."""

import struct
from pathlib import Path
from typing import Any

# "How are you?": the second, the loudness, and the mouth's three lowest resonances in hertz
SPOKEN = [
    (0.2, 0, 750, 1400, 2500),
    (0.3, 1, 750, 1350, 2500),
    (0.42, 1, 520, 880, 2400),
    (0.54, 1, 700, 1150, 2300),
    (0.66, 1, 480, 1250, 1650),
    (0.78, 0.7, 260, 2150, 2800),
    (0.92, 1, 310, 1400, 2200),
    (1.1, 0.7, 310, 850, 2200),
    (1.18, 0, 310, 800, 2200),
]


def load_picture(file: str | None) -> Any:
    """In RGB. With no file, a drawing of a traffic light."""
    from PIL import Image, ImageDraw, ImageOps

    if file is not None:
        return ImageOps.exif_transpose(Image.open(file)).convert("RGB")
    picture = Image.new("RGB", (448, 448), "skyblue")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((212, 360, 236, 448), "gray")
    pen.rounded_rectangle((154, 30, 294, 380), 20, "black")
    for number, colour in enumerate(["red", "orange", "limegreen"]):
        pen.ellipse((179, 50 + 110 * number, 269, 140 + 110 * number), colour)
    return picture


def load_sound(file: str | None, rate: int) -> Any:
    """One channel of `rate` samples a second, from -1 to 1. With no file, a made-up voice asks "How are you?"."""
    import numpy as np

    if file is None:
        return made_up_voice(rate).astype("float32")
    samples, own_rate = read_wav(file)
    if own_rate != rate:  # through the spectrum, so that tones too high for the new rate go rather than fold down
        length = max(1, round(len(samples) * rate / own_rate))
        samples = np.fft.irfft(np.fft.rfft(samples), length) * length / len(samples)
    return samples.astype("float32")


def read_wav(file: str) -> tuple[Any, int]:
    """The mean of its channels, and its rate. Python's `wave` cannot read floating-point samples."""
    import numpy as np

    content = Path(file).read_bytes()
    chunks, start = {}, 12
    while content[:4] == b"RIFF" and content[8:12] == b"WAVE" and b"data" not in chunks and start + 8 <= len(content):
        name, size = struct.unpack_from("<4sI", content, start)
        chunks[name] = content[start + 8 : start + 8 + size]
        start += 8 + size + size % 2
    header, data = chunks.get(b"fmt ", b"").ljust(26, b"\0"), chunks.get(b"data", b"")
    encoding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    if encoding == 0xFFFE:  # the longer header names it further on
        encoding = header[24]
    is_pcm, is_float = encoding == 1 and bits in (8, 16, 24, 32), encoding == 3 and bits in (32, 64)
    if not (is_pcm or is_float) or not channels or rate < 1000:
        raise ValueError(f"{file} is not a PCM or floating-point WAV file. Convert it: ffmpeg -i FILE sound.wav")
    width = bits // 8
    count = len(data) // (width * channels) * channels
    if is_float:
        samples = np.frombuffer(data, f"<f{width}", count)
    else:  # each becomes the high bytes of a 32-bit number
        wide = np.zeros((count, 4), "uint8")
        wide[:, 4 - width :] = np.frombuffer(data, "uint8", count * width).reshape(count, width)
        samples = wide.view("<u4") / 2**31 - 1 if bits == 8 else wide.view("<i4") / 2**31
    if not count or not np.isfinite(samples).all():
        raise ValueError(f"{file} holds no sound that can be read.")
    return samples.reshape(-1, channels).mean(axis=1), rate


def made_up_voice(rate: int) -> Any:
    """A hum, shaped by the three resonances of a mouth as it moves from sound to sound."""
    import numpy as np

    time = np.arange(int(1.5 * rate)) / rate
    moments, *tracks = zip(*SPOKEN, strict=True)
    loudness, *resonances = (np.interp(time, moments, track) for track in tracks)
    pitch = 130 - 25 * time + 6 * np.sin(11 * time)
    overtones = np.arange(1, 36)[:, None]
    tones = overtones * pitch
    shape = np.prod([peak**2 / (peak**2 - tones**2 + 90j * tones) for peak in [*resonances, 3400, 4300]], axis=0)
    voice = loudness * (shape / overtones * np.exp(2j * np.pi * tones.cumsum(axis=1) / rate)).sum(axis=0).real
    return 0.5 * voice / abs(voice).max()
