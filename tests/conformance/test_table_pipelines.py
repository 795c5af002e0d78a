"""Classical models, and the operators that they are made of, against ONNX Runtime."""

import sys

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from table_pipelines import PIPELINES

import forerun

pytestmark = pytest.mark.filterwarnings("ignore")

QUICK = "svc-probabilities forest-names one-hot-columns tf-idf xgboost-two lightgbm-categories"


def compare(file, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(file, options)
    model = forerun.load(file)
    results = zip(model.outputs, model.run(feed).values(), session.run(None, feed), strict=True)
    for info, got, expected in results:
        if isinstance(expected, list):
            keys = {str(key): key for key in expected[0]}
            assert sorted(info.labels) == sorted(keys)
            expected = np.float32([[row[keys[label]] for label in info.labels] for row in expected])
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(got, expected, 1e-4, 2e-5, err_msg=info.name, strict=True)
        else:
            assert (got.shape, got.tolist()) == (expected.shape, expected.tolist()), info.name
            assert expected.dtype in (object, got.dtype)


@pytest.mark.parametrize("name", PIPELINES)
def test_pipeline(name, full):
    if not full and name not in QUICK.split():
        pytest.skip("only in the full tier")
    file, feed = PIPELINES[name]()
    compare(file, feed)
    compare(file, {key: rows[:1] for key, rows in feed.items()})


def one_node(operator, x, outputs=1, **attributes):
    domain, _, kind = operator.rpartition(".")
    names = [f"y{index}" for index in range(outputs)]
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), None)
    node = helper.make_node(kind, ["x"], names, domain=domain, **attributes)
    results = [helper.make_empty_tensor_value_info(name) for name in names]
    versions = {"": 21, "ai.onnx.ml": 3, "com.microsoft": 1}
    opsets = [helper.make_opsetid(*entry) for entry in versions.items()]
    graph = helper.make_graph([node], kind, [given], results)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


TEXTS = np.array(["The  cat,\tthe HAT ", "", " ", "größer, İ ΟΔΟΣ 東京", "a,b,,c", "the"], object)
NUMBERS = np.float32([[-1.5, 0], [0.25, 1e-8], [0.5, 2]])
TOKENS = np.array([[1, 2, 3, 1, 2, 9, 3], [3, 3, 1, 7, 2, 2, 1]])
TOKENIZER = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
POOL = {"pool_int64s": [1, 2, 3, 1, 2, 3, 2, 1, 2, 3], "ngram_counts": [0, 3, 7]}
POOL |= {"ngram_indexes": [5, 0, 1, 2, 4, 3], "weights": [0.5, 1.0, 1.5, 2.0, 2.5, 3.0]}
STUMP = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 2, 1], "nodes_featureids": [0] * 3}
STUMP |= {"nodes_values": [0.25, 0, 0], "nodes_modes": ["BRANCH_GTE", "LEAF", "LEAF"]}
STUMP |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0], "n_targets": 2}
STUMP |= {"target_treeids": [0] * 3, "target_nodeids": [1, 1, 2], "target_ids": [0, 1, 1]}
STUMP |= {"target_weights": [0.2, 0.7, 0.4]}

NODES = [
    (
        "StringNormalizer",
        TEXTS,
        {"stopwords": ["THE"], "case_change_action": "UPPER", "locale": "C.UTF-8"},
    ),
    (
        "StringNormalizer",
        TEXTS[None, 5:],
        {"stopwords": ["the"], "is_case_sensitive": 1, "locale": "C"},
    ),
    ("StringNormalizer", TEXTS, {"case_change_action": "LOWER", "locale": "C"}),
    *[
        ("StringSplit", TEXTS, {"outputs": 2, "delimiter": d, "maxsplit": n})
        for d in ("", ",")
        for n in (None, 0, 1)
    ],
    ("com.microsoft.Tokenizer", TEXTS, TOKENIZER | {"tokenexp": r"\w|\w\w\w", "mincharnum": 2}),
    (
        "com.microsoft.Tokenizer",
        TEXTS.reshape(2, 3),
        TOKENIZER | {"separators": [" ", ",|ö"], "mark": 1},
    ),
    ("com.microsoft.Tokenizer", TEXTS, TOKENIZER | {"separators": [""]}),
    ("com.microsoft.Tokenizer", TEXTS[1:3], TOKENIZER | {"tokenexp": "[a-z]+", "mark": 1}),
    ("com.microsoft.MurmurHash3", TEXTS, {"seed": 7, "positive": 0}),
    ("com.microsoft.MurmurHash3", TOKENS.astype(np.int32), {}),
    *[
        (
            "TfIdfVectorizer",
            TOKENS,
            POOL
            | {"mode": mode, "min_gram_length": low, "max_gram_length": 3, "max_skip_count": skip},
        )
        for mode, low, skip in [("TF", 1, 0), ("IDF", 2, 1), ("TFIDF", 1, 3)]
    ],
    ("Cast", np.float32([0.1, -3, 1e20, 123456789, np.nan, -np.inf]), {"to": 8}),
    ("Cast", TOKENS, {"to": 8}),
    ("Cast", np.array(["12", "-7", " 3.9"], object), {"to": 7}),
    (
        "ai.onnx.ml.CategoryMapper",
        TOKENS,
        {"cats_int64s": [2, 1], "cats_strings": ["b", "ä"], "default_string": "?"},
    ),
    (
        "ai.onnx.ml.LabelEncoder",
        TEXTS,
        {"keys_strings": ["", "the"], "values_strings": ["none", "word"]},
    ),
    ("ai.onnx.ml.LabelEncoder", NUMBERS, {"keys_floats": [2.0, 0.25], "values_int64s": [4, 5]}),
    ("ai.onnx.ml.OneHotEncoder", NUMBERS, {"cats_int64s": [2, -1]}),
    *[("ai.onnx.ml.FeatureVectorizer", NUMBERS, {"inputdimensions": [n]}) for n in (1, 2, 3)],
    (
        "ai.onnx.ml.LinearClassifier",
        NUMBERS,
        {
            "outputs": 2,
            "coefficients": [1.0, 2.0],
            "intercepts": [0.1],
            "classlabels_ints": [5, 7],
            "post_transform": "LOGISTIC",
        },
    ),
    *[
        (
            "ai.onnx.ml.TreeEnsembleRegressor",
            NUMBERS.astype(float),
            STUMP | {"aggregate_function": f},
        )
        for f in ("MIN", "MAX", "AVERAGE")
    ],
    *[("ai.onnx.ml.TreeEnsembleRegressor", NUMBERS[1:], STUMP | {"post_transform": "PROBIT"})],
    *[("ai.onnx.ml.TreeEnsembleRegressor", NUMBERS, STUMP | {"post_transform": "SOFTMAX_ZERO"})],
]


@pytest.mark.parametrize(("operator", "x", "attributes"), NODES, ids=[row[0] for row in NODES])
def test_operator(operator, x, attributes):
    compare(one_node(operator, x, **attributes), {"x": x})


@pytest.mark.parametrize("action", ["LOWER", "UPPER"])
def test_case_of_every_character(action):
    codes = [code for code in range(1, sys.maxunicode // 8) if not 0xD800 <= code < 0xE000]
    x = np.array([chr(code) for code in codes], object)
    compare(one_node("StringNormalizer", x, case_change_action=action, locale="C.UTF-8"), {"x": x})
