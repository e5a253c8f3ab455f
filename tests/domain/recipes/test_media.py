import struct

import numpy as np
import pytest
from PIL import Image

from trainium_support.domain.recipes.scripts.media import load_picture, load_sound

PCM, FLOAT, LAW = 1, 3, 7


def tone(hertz, rate):
    return np.sin(2 * np.pi * hertz * np.arange(rate) / rate) / 2


def wav(data, encoding=PCM, bits=16, channels=1, rate=16000, is_long=False):
    frame = channels * bits // 8
    header = struct.pack("<HHIIHH", 0xFFFE if is_long else encoding, channels, rate, rate * frame, frame, bits)
    if is_long:
        header += struct.pack("<HHIH14x", 22, bits, 0, encoding)
    body = b"WAVEfmt " + struct.pack("<I", len(header)) + header + b"LIST\3\0\0\0odd\0"
    body += b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


@pytest.mark.parametrize(
    ("encoding", "bits", "rate", "is_long"),
    [
        (PCM, 8, 8000, False),
        (PCM, 16, 16000, False),
        (PCM, 24, 44100, True),
        (PCM, 32, 22050, False),
        (FLOAT, 32, 48000, True),
        (FLOAT, 64, 16000, False),
    ],
)
def test_a_wav_file_becomes_one_channel_at_the_models_rate(tmp_path, encoding, bits, rate, is_long):
    left = tone(440, rate)
    right = tone(9000, rate) if rate > 18000 else np.zeros(rate)  # too high for the new rate
    samples = np.stack([left, right], axis=1).ravel()
    if encoding == FLOAT:
        data = samples.astype(f"<f{bits // 8}").tobytes()
    elif bits == 8:
        data = bytes(round(sample * 128) + 128 for sample in samples)
    else:
        data = b"".join(
            round(sample * 2 ** (bits - 1)).to_bytes(bits // 8, "little", signed=True) for sample in samples
        )
    (tmp_path / "a.wav").write_bytes(wav(data, encoding, bits, 2, rate, is_long))
    assert np.abs(load_sound(str(tmp_path / "a.wav"), 16000) - tone(440, 16000) / 2).max() < 0.01


@pytest.mark.parametrize(
    "content",
    [b"", b"ID3 a song", wav(b"")[:30], wav(b""), wav(b"abcd", LAW, 8), wav(struct.pack("<f", np.nan), FLOAT, 32)],
)
def test_any_other_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "song.wav").write_bytes(content)
    with pytest.raises(ValueError, match=r"song\.wav"):
        load_sound(str(tmp_path / "song.wav"), 16000)


def test_a_photo_is_turned_upright_and_given_colour(tmp_path):
    tags = Image.Exif()
    tags[274] = 6  # its orientation: on its side
    Image.new("L", (8, 4)).save(tmp_path / "photo.jpg", exif=tags)
    picture = load_picture(str(tmp_path / "photo.jpg"))
    assert (picture.size, picture.mode) == ((4, 8), "RGB")
