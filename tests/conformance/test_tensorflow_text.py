"""TensorFlow's operators on strings, tables and ragged tensors, against TensorFlow."""

import unicodedata

import numpy as np
import pytest
import tensorflow as tf

import forerun

strings, ragged = tf.strings, tf.ragged

TEXTS = [
    "The  cat,\tthe HAT! ",
    "",
    "  ",
    "größer İ ΟΔΟΣ Σ. ﬁ\u00a0東京",
    "a,b,,c",
    "x" * 300,
    "the",
]
NUMBERS = np.float32([0.1, -3, 1e20, 1234.5678, np.nan, -np.inf])
CHANGED_IN_UNICODE_16 = "ƛɤ\U0001171e"
WHOLE = np.array([3, 0, 2, 5])


def compare(function, x, folder, module=None):
    """Through a SavedModel whose input has a free batch."""
    x = tf.constant(x)
    module = module or tf.Module()
    module.call = tf.function(
        lambda x: {f"y{i}": y for i, y in enumerate(tf.nest.flatten(function(x), True))},
        input_signature=[tf.TensorSpec([None, *x.shape[1:]], x.dtype, "x")],
        autograph=False,
    )
    tf.saved_model.save(module, str(folder / "model"), signatures=module.call)
    got = forerun.load(folder / "model").run({"x": plain(x)})
    for name, expected in module.call(x).items():
        np.testing.assert_array_equal(got[name], plain(expected), name)
        assert got[name].shape == tuple(expected.shape)
        assert expected.dtype in (tf.string, got[name].dtype)


def plain(tensor):
    array = np.asarray(tensor.numpy())
    return np.char.decode(array.astype(bytes)) if tensor.dtype == tf.string else array


def splits(x):
    tokens = [strings.split(x, sep, most) for sep in (None, ",", "the") for most in (-1, 0, 1)]
    return tokens + [strings.bytes_split(x[:3]), strings.unicode_split(x, "UTF-8")]


def ngrams(x):
    words = strings.split(x)
    return [
        strings.ngrams(words, [3, 1], "_"),
        strings.ngrams(words, 3, pad_values=("<", ">")),
        strings.ngrams(words, 5, pad_values="#", padding_width=1, preserve_short_sequences=True),
    ]


def replacements(x):
    pairs = [
        ("[[:punct:]]", ""),
        ("[a-h]+", r"<\0>"),
        (r"(\w)(t)", r"\2\1"),
        ("x*", "-"),
        ("^.", ""),
    ]
    return [strings.regex_replace(x, *pair, all) for pair in pairs for all in (True, False)]


def crosses(x):
    features = [strings.split(x).to_sparse(), x[:, None], tf.stack([strings.length(x)] * 2, 1)]
    return [tf.sparse.cross(features, separator="+"), tf.sparse.cross_hashed(features, 1000)]


def rows(x):
    counted = ragged.range(x)
    nested = tf.RaggedTensor.from_row_lengths(counted, [1, 0, 3])
    return [
        ragged.range(1.0, tf.cast(x, tf.float32), 0.75),
        tf.gather(counted, [3, 0, 0]),
        counted.to_tensor(-1, shape=[5, 4]),
        nested.to_tensor(),
        counted.with_values(tf.stack([counted.values] * 2, 1)).to_tensor([7, 8]),
        tf.math.bincount(counted, axis=-1, maxlength=4),
        tf.math.bincount(counted.to_sparse(), axis=-1, binary_output=True),
    ]


CASES = {
    "case": (
        lambda x: [f(x, e) for f in (strings.lower, strings.upper) for e in ("", "utf-8")],
        TEXTS,
    ),
    "splits": (splits, TEXTS),
    "old-splits": (
        lambda x: [tf.compat.v1.string_split(x, ", ", skip) for skip in (True, False)],
        TEXTS,
    ),
    "padded": (lambda x: strings.split(strings.strip(x)).to_tensor("?"), TEXTS),
    "ngrams": (ngrams, TEXTS),
    "patterns": (lambda x: [strings.regex_full_match(x, ".*[Tt]he.*"), replacements(x)], TEXTS),
    "hashes": (
        lambda x: [
            strings.to_hash_bucket_fast(x, 2**62),
            strings.to_hash_bucket_strong(x, 97, [-1, 7]),
        ],
        TEXTS,
    ),
    "crosses": (crosses, TEXTS),
    "parts": (
        lambda x: [
            strings.length(x, "UTF8_CHAR"),
            strings.substr(x + "éab", -3, 2, unit="UTF8_CHAR"),
            strings.substr(x, 0, -1),
        ],
        TEXTS,
    ),
    "joins": (
        lambda x: [
            strings.join([x, "ö"], "-"),
            [strings.reduce_join(x, a, separator="+") for a in (0, 1, None)],
        ],
        np.reshape(TEXTS[:6], (2, 3)),
    ),
    "movement": (
        lambda x: [
            tf.where(x == "", "none", x)[::-1],
            tf.stack([x, x], 1),
            tf.unique(tf.tile(x, [2])),
        ],
        TEXTS,
    ),
    "characters": (lambda x: strings.unicode_decode_with_offsets(x, "UTF-8"), TEXTS),
    "formats": (
        lambda x: [
            strings.as_string(x),
            strings.as_string(x, 2, True),
            strings.as_string(x, shortest=True),
            strings.as_string(x > 0),
        ],
        NUMBERS,
    ),
    "widths": (lambda x: [strings.as_string(-x, width=4, fill=f) for f in ("", "0")], WHOLE),
    "numbers": (
        lambda x: [strings.to_number(x), strings.to_number(x, tf.int64)],
        ["12", " -7 ", "16777217"],
    ),
    "ragged": (rows, WHOLE),
}


@pytest.mark.parametrize("name", CASES)
def test_operators(name, tmp_path):
    compare(*CASES[name], tmp_path)


def test_case_of_every_character(tmp_path):
    known = [chr(code) for code in range(1, 0x1F000) if unicodedata.category(chr(code))[0] != "C"]
    texts = [f"{each} a{each}Σ aΣ{each}a" for each in known if each not in CHANGED_IN_UNICODE_16]
    compare(lambda x: [strings.lower(x, "utf-8"), strings.upper(x, "utf-8")], texts, tmp_path)


def test_tables(tmp_path):
    lookup, module = tf.lookup, tf.Module()
    (tmp_path / "words.txt").write_bytes("the\t1.5\r\ncat,\t-2\r\ngrößer\t3\r\n".encode())

    def from_file(*columns):
        return lookup.TextFileInitializer(str(tmp_path / "words.txt"), *columns)

    module.ids = lookup.StaticVocabularyTable(from_file(tf.string, 0, tf.int64, -1), 5)
    module.weights = lookup.StaticHashTable(from_file(tf.string, 0, tf.float32, 1), 0)
    module.names = lookup.StaticHashTable(lookup.KeyValueTensorInitializer([3, 4], ["é", "b"]), "?")
    module.learnt = lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    module.learnt.insert(["HAT!", "a,b,,c"], tf.constant([8, 9], tf.int64))

    def look_up(x):
        words = strings.split(x).values
        found = [table.lookup(words) for table in (module.ids, module.weights, module.learnt)]
        return [found, module.names.lookup(strings.length(words)), module.learnt.size()]

    compare(look_up, TEXTS, tmp_path, module)
