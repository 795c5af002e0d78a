"""ONNX models of trees, support vectors and text, for the fuzzer to start from."""

from collections.abc import Iterator

from onnx_writer import graph, message, model, node, port

ROWS = port("x", "float32", [3, 2])
TEXTS = message({1: "x", 2: message({1: message({1: 8})})})

TREE = {
    "nodes_treeids": [0, 0, 0, 0, 1],
    "nodes_nodeids": [0, 1, 2, 3, 0],
    "nodes_featureids": [0, 1, 0, 0, 0],
    "nodes_values": [0.5, 1.0, 0.0, 0.0, 0.0],
    "nodes_modes": ["BRANCH_LEQ", "BRANCH_EQ", "LEAF", "LEAF", "LEAF"],
    "nodes_truenodeids": [1, 2, 0, 0, 0],
    "nodes_falsenodeids": [2, 3, 0, 0, 0],
    "class_treeids": [0, 0, 1],
    "class_nodeids": [2, 3, 0],
    "class_ids": [0, 1, 2],
    "class_weights": [0.5, -1.0, 2.0],
}
MACHINE = {
    "kernel_type": "RBF",
    "kernel_params": [0.5, 0.0, 3.0],
    "vectors_per_class": [1, 1, 1],
    "support_vectors": [0.0, 1.0, 1.0, 0.0, -1.0, 0.5],
    "coefficients": [1.0, -1.0, -0.5, 0.5, 1.0, -1.0],
    "rho": [0.1, 0.2, 0.3],
    "prob_a": [-1.0, -2.0, -3.0],
    "prob_b": [0.0, 0.1, 0.2],
}
COUNTS = {
    "mode": "TFIDF",
    "min_gram_length": 1,
    "max_gram_length": 2,
    "max_skip_count": 1,
    "pool_strings": ["a", "b", "a", "b"],
    "ngram_counts": [0, 2],
    "ngram_indexes": [2, 0, 1],
    "weights": [1.0, 2.0, 3.0],
}


def table_models() -> Iterator[bytes]:
    classes = {"classlabels_strings": ["a", "b", "c"]}
    for kind, attributes in [("TreeEnsembleClassifier", TREE), ("SVMClassifier", MACHINE)]:
        nodes = [
            node(f"ai.onnx.ml.{kind}", "x", "label scores", **attributes, **classes),
            node("ai.onnx.ml.ZipMap", "scores", "y", **classes),
        ]
        yield model(graph(nodes, [ROWS], "label y"))
    for tokens in [{"tokenexp": r"\w+|é"}, {"separators": [" ", "[,.]+"]}]:
        options = {"mark": 1, "mincharnum": 1, "pad_value": "#"} | tokens
        nodes = [
            node("StringNormalizer", "x", "low", case_change_action="LOWER", stopwords=["the"]),
            node("com.microsoft.Tokenizer", "low", "tokens", **options),
            node("TfIdfVectorizer", "tokens", "y", **COUNTS),
            node(
                "ai.onnx.ml.LabelEncoder",
                "x",
                "z",
                keys_strings=["a"],
                values_strings=["1.5"],
                default_string="2",
            ),
            node("Cast", "z", "number", to=1),
        ]
        yield model(graph(nodes, [TEXTS], "y number"))
