"""Small models of scikit-learn, XGBoost, LightGBM and CatBoost, exported with default options.

Each function of PIPELINES gives a model's bytes and rows to run it on.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline

TRAINED, FEATURES = 200, 5
SENTENCE = "the film was GREAT bad École naïve größer İstanbul ΟΔΟΣ 東京 don't a_b 42 and"


def table(missing=False):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((TRAINED + 77, FEATURES)).astype(np.float32)
    x[:, 4] = rng.integers(0, 12, len(x))
    score = x[:, 0] + x[:, 1] * x[:, 2] + x[:, 4] % 3 - 1 + rng.normal(0, 0.3, len(x))
    if missing:
        x[rng.random(x.shape) < 0.1] = np.nan
    three = np.digitize(score, [-0.6, 0.6])
    targets = {"number": score, "numbers": np.stack([score, score**2], 1), "three": three}
    return x, targets | {"two": (score > 0) * 1, "names": np.array(["low", "mïd", "top"])[three]}


def sklearn(target, *steps, **data):
    x, targets = table(**data)
    model = make_pipeline(*steps) if len(steps) > 1 else steps[0]
    model.fit(x[:TRAINED], targets[target][:TRAINED])
    exported = to_onnx(model, x[:1], target_opset={"": 21, "ai.onnx.ml": 3})
    return exported.SerializeToString(), {"X": x[TRAINED:]}


def columns(encoder, model, target):
    x, targets = table()
    cities = np.array(["Zürich", "Lima", "New York", "", "unseen"])[x[:, 4].astype(int) % 5]
    cities[:TRAINED][cities[:TRAINED] == "unseen"] = "Lima"
    frame = pd.DataFrame({"age": x[:, 0], "city": cities.astype(object)}).astype({"city": object})
    steps = [(preprocessing.StandardScaler(), ["age"]), (encoder, ["city"])]
    pipeline = make_pipeline(compose.make_column_transformer(*steps), model)
    pipeline.fit(frame[:TRAINED], targets[target][:TRAINED])
    rows = {name: frame[[name]][TRAINED:].to_numpy() for name in frame}
    return to_onnx(pipeline, frame[:1]).SerializeToString(), rows


def texts(vectorizer, model, target):
    rng = np.random.default_rng(0)
    lines = [
        ", ".join(rng.choice(SENTENCE.split(), rng.integers(0, 12))) for _ in range(TRAINED + 20)
    ]
    pipeline = make_pipeline(vectorizer, model).fit(lines[:TRAINED], table()[1][target][:TRAINED])
    # The default locale, en_US.UTF-8, need not be installed for ONNX Runtime.
    options = {type(vectorizer): {"locale": "C.UTF-8"}}
    inputs = [("X", StringTensorType([None, 1]))]
    exported = to_onnx(pipeline, initial_types=inputs, options=options)
    return exported.SerializeToString(), {"X": np.array(lines[TRAINED:], object)[:, None]}


def boosted(library, kind, target, categories=False, **options):
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    x, targets = table(missing=True)
    model = getattr(__import__(library), kind)(n_estimators=20, n_jobs=1, **options)
    fitting = {"categorical_feature": [4]} if categories else {}
    model.fit(x[:TRAINED], targets[target][:TRAINED], **fitting)
    convert = getattr(onnxmltools, f"convert_{library}")
    exported = convert(model, initial_types=[("X", FloatTensorType([None, FEATURES]))])
    return exported.SerializeToString(), {"X": x[TRAINED:]}


def cat_boost(kind, target):
    import catboost

    x, targets = table(missing=True)
    options = {"iterations": 20, "verbose": False, "thread_count": 1, "allow_writing_files": False}
    model = getattr(catboost, kind)(**options).fit(x[:TRAINED], targets[target][:TRAINED])
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.onnx", format="onnx")
        return Path(folder, "model.onnx").read_bytes(), {"features": x[TRAINED:]}


FEW = {"n_estimators": 12, "random_state": 0}
logistic, scaler = linear_model.LogisticRegression, preprocessing.StandardScaler
xgboost, lightgbm = partial(boosted, "xgboost"), partial(boosted, "lightgbm", verbose=-1)

PIPELINES = {
    "logistic-two": lambda: sklearn("two", scaler(), logistic()),
    "logistic-names": lambda: sklearn("names", logistic()),
    "ridge-classifier": lambda: sklearn("three", linear_model.RidgeClassifier()),
    "sgd": lambda: sklearn("three", linear_model.SGDClassifier("log_loss", random_state=0)),
    "linear-regression": lambda: sklearn("numbers", linear_model.LinearRegression()),
    "discriminant": lambda: sklearn("three", discriminant_analysis.LinearDiscriminantAnalysis()),
    "gaussian-bayes": lambda: sklearn("names", naive_bayes.GaussianNB()),
    "bernoulli-bayes": lambda: sklearn("two", naive_bayes.BernoulliNB()),
    "neighbours": lambda: sklearn("names", neighbors.KNeighborsClassifier()),
    "perceptrons": lambda: sklearn("names", neural_network.MLPClassifier(8, random_state=0)),
    "calibrated": lambda: sklearn("three", calibration.CalibratedClassifierCV(svm.LinearSVC())),
    "one-against-rest": lambda: sklearn("three", multiclass.OneVsRestClassifier(logistic())),
    "k-means": lambda: sklearn("two", decomposition.PCA(3), cluster.KMeans(3, random_state=0)),
    "imputed": lambda: sklearn("two", impute.SimpleImputer(), logistic(), missing=True),
    "binned": lambda: sklearn(
        "two", preprocessing.KBinsDiscretizer(encode="onehot-dense"), logistic()
    ),
    "polynomial": lambda: sklearn(
        "number", preprocessing.PolynomialFeatures(), linear_model.Ridge()
    ),
    "normalised": lambda: sklearn(
        "two", preprocessing.MinMaxScaler(), preprocessing.Normalizer(), logistic()
    ),
    "svc-two": lambda: sklearn("two", svm.SVC()),
    "svc-names": lambda: sklearn("names", svm.SVC()),
    "svc-probabilities": lambda: sklearn(
        "three", scaler(), svm.SVC(probability=True, random_state=0)
    ),
    "svc-two-probabilities": lambda: sklearn(
        "two", scaler(), svm.SVC(kernel="linear", probability=True, random_state=0)
    ),
    "svc-polynomial": lambda: sklearn("three", scaler(), svm.SVC(kernel="poly")),
    "svc-narrow": lambda: sklearn("two", svm.SVC(gamma=3)),
    "linear-svc": lambda: sklearn("two", svm.LinearSVC()),
    "svr": lambda: sklearn("number", scaler(), svm.SVR(kernel="sigmoid")),
    "one-class-svm": lambda: sklearn("two", svm.OneClassSVM()),
    "tree-names": lambda: sklearn("names", tree.DecisionTreeClassifier(random_state=0)),
    "tree-number": lambda: sklearn("number", tree.DecisionTreeRegressor(random_state=0)),
    "forest-two": lambda: sklearn("two", ensemble.RandomForestClassifier(**FEW)),
    "forest-names": lambda: sklearn("names", ensemble.RandomForestClassifier(**FEW), missing=True),
    "extra-trees": lambda: sklearn("numbers", ensemble.ExtraTreesRegressor(**FEW)),
    "boosting-two": lambda: sklearn("two", ensemble.GradientBoostingClassifier(**FEW)),
    "boosting-three": lambda: sklearn("three", ensemble.GradientBoostingClassifier(**FEW)),
    "histogram-boosting": lambda: sklearn(
        "two", ensemble.HistGradientBoostingClassifier(max_iter=12), missing=True
    ),
    "ada-boost": lambda: sklearn("three", ensemble.AdaBoostClassifier(**FEW)),
    "bagging": lambda: sklearn("names", ensemble.BaggingClassifier(**FEW)),
    "isolation-forest": lambda: sklearn(
        "two", ensemble.IsolationForest(n_estimators=3, random_state=0)
    ),
    "one-hot-columns": lambda: columns(
        preprocessing.OneHotEncoder(handle_unknown="ignore"), logistic(), "names"
    ),
    "ordinal-columns": lambda: columns(
        preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        ensemble.RandomForestRegressor(**FEW),
        "number",
    ),
    "counts": lambda: texts(
        text.CountVectorizer(binary=True), naive_bayes.MultinomialNB(), "names"
    ),
    "tf-idf": lambda: texts(text.TfidfVectorizer(ngram_range=(1, 3)), logistic(), "two"),
    "tf-idf-stop-words": lambda: texts(
        text.TfidfVectorizer(stop_words=["the"], sublinear_tf=True), logistic(), "three"
    ),
    "tf-idf-characters": lambda: texts(
        text.TfidfVectorizer(analyzer="char", ngram_range=(1, 2)), logistic(), "two"
    ),
    "xgboost-two": lambda: xgboost("XGBClassifier", "two"),
    "xgboost-three": lambda: xgboost("XGBClassifier", "three"),
    "xgboost-number": lambda: xgboost("XGBRegressor", "number"),
    "lightgbm-two": lambda: lightgbm("LGBMClassifier", "two"),
    "lightgbm-names": lambda: lightgbm("LGBMClassifier", "names"),
    "lightgbm-categories": lambda: lightgbm(
        "LGBMRegressor", "number", categories=True, min_data_per_group=5, cat_smooth=1
    ),
    "catboost-two": lambda: cat_boost("CatBoostClassifier", "two"),
    "catboost-names": lambda: cat_boost("CatBoostClassifier", "names"),
    "catboost-number": lambda: cat_boost("CatBoostRegressor", "number"),
}
