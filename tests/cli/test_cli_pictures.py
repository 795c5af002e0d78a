"""Pictures as inputs, against what Pillow makes of them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps


def picture(mode="RGB", size=(37, 23)):
    noise = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
    channels = [Image.fromarray(noise[..., c]).resize(size) for c in range(4)]
    whole = Image.merge("RGBA", channels)
    return (whole if "A" in mode else whole.convert("RGB")).convert(mode)


def assert_nearly_all_equal(got, expected):
    """Pillow's weights are in fixed point, so a tie may round the other way."""
    np.testing.assert_allclose(got, expected, atol=1)
    assert np.mean(got == expected) > 0.98


@pytest.fixture
def fed(cli, chain):
    """What a model with an input of `shape` is given for a file."""

    def run(path, shape, *options, dtype="float32"):
        cli("run", chain(shape, dtype=dtype), "--input", path, "--save", "out.npz", *options)
        return np.load("out.npz")["y"]

    return run


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("x.png", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[("x.jpg", mode, {}) for mode in ("L", "RGB", "CMYK")],
        ("x.jpg", "RGB", {"progressive": True}),
        *[("x.bmp", mode, {}) for mode in ("1", "L", "P", "RGB")],
        *[("x.tif", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA", "CMYK")],
        ("x.tif", "RGB", {"compression": "tiff_lzw", "strip_size": 1000}),
        ("x.webp", "RGB", {}),
        ("x.webp", "RGBA", {"lossless": True}),
    ],
)
def test_decoding(fed, name, mode, options):
    picture(mode).save(name, **options)
    got = fed(name, [None, None, None, 3], dtype="uint8")
    np.testing.assert_allclose(got[0].astype(int), Image.open(name).convert("RGB"), atol=1)


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_sixteen_bits_are_kept(fed, name):
    depths = np.random.default_rng(0).integers(0, 65536, (4, 5), np.uint16)
    Image.fromarray(depths).save(name)
    got = fed(name, [None, 4, 5, 1], "--pixels", "0:1")
    np.testing.assert_allclose(got[0, ..., 0], depths / 65535, atol=1e-6)


@pytest.mark.parametrize("name", ["x.png", "x.jpg", "x.webp", "x.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(fed, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture().save(name, exif=exif)
    got = fed(name, [None, None, None, 3], "--pixels", "0:255")
    np.testing.assert_allclose(got[0], ImageOps.exif_transpose(Image.open(name)), atol=1)


@pytest.mark.parametrize("size", [(10, 7), (50, 60)])
@pytest.mark.parametrize(("option", "kind"), [([], Image.BILINEAR), (["--bicubic"], Image.BICUBIC)])
def test_resizing(fed, size, option, kind):
    picture().save("x.png")
    got = fed("x.png", [1, size[1], size[0], 3], "--pixels", "0:255", *option)
    assert_nearly_all_equal(got[0], picture().resize(size, kind))


def test_central_crop(fed):
    picture(size=(60, 40)).save("x.png")
    expected = picture(size=(60, 40)).resize((30, 20), Image.BILINEAR).crop((7, 2, 23, 18))
    got = fed("x.png", [1, 16, 16, 3], "--pixels", "0:255", "--crop", 0.8)
    assert_nearly_all_equal(got[0], expected)


def test_ranges_and_layouts(fed):
    picture().save("x.png")
    rgb = np.asarray(picture())[None] / 255
    first = fed("x.png", [None, 3, 23, 37], "--pixels", "-1:1", "--bgr")
    np.testing.assert_allclose(first, rgb[..., ::-1].transpose(0, 3, 1, 2) * 2 - 1, atol=1e-6)
    imagenet = (rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    got = fed("x.png", [None, 23, 37, 3], "--pixels", "imagenet")
    np.testing.assert_allclose(got, imagenet, atol=1e-5)
    grey = fed("x.png", [None, 23, 37], "--pixels", "0:255")
    np.testing.assert_allclose(grey[0], picture("L"), atol=0.51)
    np.testing.assert_allclose(fed("x.png", [1, 23, 37, 3], dtype="int8"), rgb * 255 - 128)


def test_a_float_input_needs_a_range(cli):
    assert "--pixels" in cli("run", "digits.h5", "--input", "seven.png", status=3)


@pytest.mark.parametrize("name", ["x.png", "x.jpg", "x.webp", "x.bmp", "x.tif"])
def test_a_truncated_picture_is_refused(cli, name):
    picture(size=(200, 200)).save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:1000])
    assert "truncated" in cli("run", "digits.h5", "--input", name, "--pixels", "0:1", status=3)


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_top_scores_of_many_pictures(cli, encode):
    Path("names.txt").write_bytes(encode(Path("labels.txt").read_text()))
    names = Path("labels.txt").read_text().split()
    files = [f"{index:02}.png" for index in range(50)]
    for file, image in zip(files, np.load("images.npy"), strict=True):
        Image.fromarray(np.round(image[..., 0] * 255).astype(np.uint8)).save(file)
    options = ["--pixels", "0:1", "--batch", 8, "--top", 1, "--labels", "names.txt"]
    lines = cli("run", "digits.h5", "--input", *files, *options).splitlines()
    assert lines[::2] == files
    best = np.load("keras_scores.npy").argmax(1)
    assert [line.split()[1:] for line in lines[1::2]] == [[str(i), names[i]] for i in best]


def test_labels_must_match_the_classes(cli):
    Path("names.txt").write_text("a\nb\n")
    words = ["run", "digits.h5", "--input", "seven.npy", "--top", 1, "--labels", "names.txt"]
    assert "2 labels" in cli(*words, status=3)


def test_orientation_is_found_after_other_segments(fed):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture().save("x.jpg", exif=exif)
    expected, whole = ImageOps.exif_transpose(Image.open("x.jpg")), Path("x.jpg").read_bytes()
    Path("x.jpg").write_bytes(whole[:2] + b"\xff\xfe\0\4hi\xff\xe1\0\5xmp" + whole[2:])
    np.testing.assert_allclose(
        fed("x.jpg", [1, 37, 23, 3], "--pixels", "0:255")[0], expected, atol=1
    )


def test_caffe_and_a_mean_of_ones_own(fed):
    picture().save("x.png")
    rgb, shape = np.asarray(picture(), float)[None], [None, 23, 37, 3]
    caffe = rgb[..., ::-1] - [103.939, 116.779, 123.68]
    np.testing.assert_allclose(fed("x.png", shape, "--pixels", "caffe"), caffe, atol=1e-4)
    got = fed("x.png", shape, "--pixels", "0:1", "--mean", "-0.5,0.25,1", "--std", 0.5)
    np.testing.assert_allclose(got, (rgb / 255 - [-0.5, 0.25, 1]) / 0.5, atol=1e-5)


def test_letterbox(fed):
    picture(size=(60, 26)).save("x.png")
    expected = Image.new("RGB", (30, 30), (114, 114, 114))
    expected.paste(picture(size=(60, 26)).resize((30, 13), Image.BILINEAR), (0, 8))
    got = fed("x.png", [1, 30, 30, 3], "--pixels", "0:255", "--letterbox")
    assert_nearly_all_equal(got[0], expected)


def test_a_quantised_model_takes_pictures_and_compares_as_real_numbers(cli):
    words = ["run", "digits_int8.tflite", "--top", 1, "--input"]
    score, digit = cli(*words, "seven.png", "--pixels", "0:1").split()[1:]
    assert digit == "7" and 0.9 < float(score) <= 1
    assert "scale" in cli(*words, "seven.npy", status=3)
    cli("compare", "digits.h5", "digits_int8.tflite", "--input", "seven.npy", "--tolerance", 0.05)
