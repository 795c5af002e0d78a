"""WAV files as inputs."""

import wave
from pathlib import Path

import numpy as np
import pytest
from small_models import echo


def tone(rate, count):
    return np.sin(np.arange(count) * (2 * np.pi * 440 / rate)) / 2


def write_wav(channels, rate=16000, width=2):
    levels = np.round(np.transpose(channels) * 2 ** (8 * width - 1)).astype("<i4", order="C")
    with wave.open("x.wav", "wb") as file:
        file.setparams((len(channels), width, rate, 0, "NONE", ""))
        file.writeframes(levels.reshape(-1, 1).view(np.uint8)[:, :width].tobytes())


@pytest.fixture
def fed(cli):
    def run(shape, *options, dtype=np.float32, status=0):
        Path("same.onnx").write_bytes(echo(x=(dtype, shape)))
        said = cli(
            "run", "same.onnx", "--input", "x.wav", "--save", "y.npy", *options, status=status
        )
        return said if status else np.load("y.npy")

    return run


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize(
    ("shape", "length"), [([None, None], 100), ([1, 60, 1], 60), ([1, 1, 150], 150), ([80], 80)]
)
def test_a_sound_is_cut_or_filled_to_the_models_length(fed, shape, length, width):
    write_wav([tone(16000, 100)], width=width)
    expected = np.pad(tone(16000, 100), (0, 50))[:length]
    np.testing.assert_allclose(fed(shape).ravel(), expected, atol=2.0 ** (1 - 8 * width))


def test_channels_and_whole_samples(fed):
    both = np.array([tone(16000, 50), tone(8000, 50)])
    write_wav(both)
    np.testing.assert_allclose(fed([1, 50])[0], both.mean(0), atol=1e-4)
    np.testing.assert_allclose(fed([1, 2, 50])[0], both, atol=1e-4)
    np.testing.assert_array_equal(fed([1, 50, 2], dtype=np.int16)[0], np.round(both.T * 32768))


def test_a_file_that_ends_within_a_frame_gives_its_whole_frames(fed):
    both = np.array([tone(16000, 50), tone(8000, 50)])
    write_wav(both)
    Path("x.wav").write_bytes(Path("x.wav").read_bytes()[:-2])
    np.testing.assert_allclose(fed([1, None])[0], both.mean(0)[:49], atol=1e-4)


def test_another_rate_is_converted_once_the_models_is_known(fed):
    write_wav([tone(44100, 4410)], rate=44100)
    assert "--rate" in fed([1, None], status=3)
    got = fed([1, None], "--rate", 16000)[0]
    np.testing.assert_allclose(got[100:-100], tone(16000, 1600)[100:-100], atol=1e-3)


def test_a_model_of_spectrograms_takes_no_sound(fed):
    write_wav([tone(16000, 100)])
    assert "no waveform" in fed([1, 80, 300], status=3)
