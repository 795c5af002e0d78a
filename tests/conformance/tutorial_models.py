"""Small versions of the models that the tutorials of Keras and TensorFlow teach.

Each is a function from its inputs to its outputs, listed with the shapes of those inputs.
"""

from dataclasses import dataclass

import keras
import tensorflow as tf
from keras import layers, ops

WORDS = 30


@dataclass(frozen=True)
class Ids:
    """Integers below `WORDS`, with padding at the end of some rows."""

    length: int


@dataclass(frozen=True)
class Tutorial:
    inputs: tuple
    function: object
    has_custom_layer: bool


TUTORIALS = {}
ROW, SERIES, TEXT, DIGIT, PHOTO = (6,), (12, 3), Ids(8), (12, 12, 1), (16, 16, 3)


def tutorial(*inputs, has_custom_layer=False):
    def register(function):
        TUTORIALS[function.__name__] = Tutorial(inputs, function, has_custom_layer)
        return function

    return register


def chain(x, *steps):
    for step in steps:
        x = step(x)
    return x


def dense(units, activation="relu", **options):
    return layers.Dense(units, activation, **options)


def conv(filters, size=3, activation="relu", **options):
    return layers.Conv2D(filters, size, activation=activation, padding="same", **options)


def embedding(**options):
    return layers.Embedding(WORDS, 8, **options)


@tutorial(ROW)
def normalized_regression(x):
    return chain(
        x, layers.Normalization(mean=[1.0] * 6, variance=[4.0] * 6), dense(8), dense(1, None)
    )


@tutorial(ROW)
def imbalanced_classifier(x):
    return chain(x, dense(8), layers.BatchNormalization(), layers.Dropout(0.3), dense(1, "sigmoid"))


@tutorial(ROW, ROW)
def wide_and_deep(wide, deep):
    return dense(3, "softmax")(layers.concatenate([wide, chain(deep, dense(8), dense(8))]))


@tutorial(ROW)
def deep_and_cross(x):
    crossed = x
    for _ in range(2):
        crossed = x * dense(6, None)(crossed) + crossed
    return dense(2, "softmax")(layers.concatenate([crossed, dense(8)(x)]))


@tutorial(ROW, Ids(1))
def structured_columns(numbers, category):
    buckets = layers.Discretization([-1.0, 0.0, 1.0], output_mode="one_hot")(numbers[:, :1])
    hot = layers.CategoryEncoding(WORDS, "multi_hot")(category)
    return dense(1, None)(layers.concatenate([numbers, layers.Flatten()(buckets), hot]))


@tutorial(ROW)
def actor_critic(x):
    common = dense(8)(x)
    return [dense(2, "softmax")(common), dense(1, None)(common)]


@tutorial(ROW)
def dueling_q_network(x):
    hidden = dense(8)(x)
    combine = layers.Lambda(lambda v: v[0] + v[1] - ops.mean(v[1], axis=1, keepdims=True), (4,))
    return combine([dense(1, None)(hidden), dense(4, None)(hidden)])


@tutorial(Ids(1), Ids(1))
def collaborative_filtering(user, movie):
    vectors = [layers.Flatten()(embedding()(ids)) for ids in (user, movie)]
    return ops.sigmoid(layers.Dot(1)(vectors) + layers.Flatten()(layers.Embedding(WORDS, 1)(user)))


@tutorial(DIGIT)
def mnist_perceptron(x):
    return chain(
        x, layers.Flatten(), dense(16), layers.Dropout(0.2), dense(10, None), layers.Softmax()
    )


@tutorial(DIGIT)
def mnist_convnet(x):
    x = chain(x, layers.Conv2D(4, 3, activation="relu"), layers.MaxPooling2D(), conv(8))
    return chain(
        x, layers.MaxPooling2D(), layers.Flatten(), layers.Dropout(0.5), dense(10, "softmax")
    )


@tutorial(PHOTO)
def augmented_classifier(x):
    steps = [layers.RandomFlip("horizontal"), layers.RandomRotation(0.1), layers.RandomZoom(0.1)]
    x = chain(x, keras.Sequential(steps), layers.Rescaling(1 / 255), conv(4))
    return chain(x, layers.Flatten(), dense(5, None))


@tutorial(PHOTO)
def resized_classifier(x):
    x = chain(x, layers.Resizing(12, 12), layers.CenterCrop(10, 10), conv(4))
    return chain(x, layers.GlobalMaxPooling2D(), dense(3, "softmax"))


@tutorial(PHOTO)
def small_xception(x):
    x = chain(x, conv(4, activation=None, strides=2), layers.BatchNormalization(), layers.ReLU())
    y = chain(x, layers.SeparableConv2D(8, 3, padding="same"), layers.BatchNormalization())
    y = layers.add([layers.MaxPooling2D(3, 2, "same")(y), conv(8, 1, None, strides=2)(x)])
    return chain(y, layers.GlobalAveragePooling2D(), dense(1, None))


@tutorial(PHOTO)
def residual_network(x):
    x = conv(4)(x)
    x = layers.Activation("relu")(x + chain(x, conv(4), conv(4, activation=None)))
    return chain(x, layers.AveragePooling2D(4), layers.Flatten(), dense(10, "softmax"))


@tutorial(PHOTO)
def transfer_learning(x):
    entry = keras.Input(PHOTO)
    features = chain(
        entry, layers.ZeroPadding2D(), layers.DepthwiseConv2D(3, 2), layers.BatchNormalization()
    )
    base = keras.Model(entry, chain(features, layers.ReLU(6.0), conv(8, 1)))
    base.trainable = False
    x = base(keras.applications.mobilenet_v2.preprocess_input(x), training=False)
    return chain(x, layers.GlobalAveragePooling2D(), layers.Dropout(0.2), dense(1, None))


@tutorial(PHOTO)
def caffe_preprocessing(x):
    prepare = layers.Lambda(keras.applications.vgg16.preprocess_input, PHOTO)
    return chain(x, prepare, conv(4), layers.GlobalAveragePooling2D(), dense(2, None))


@tutorial(PHOTO)
def steering_network(x):
    x = chain(x, layers.Lambda(lambda x: x / 127.5 - 1.0), layers.Cropping2D(((4, 2), (0, 0))))
    return chain(x, conv(4, 5, "elu", strides=2), layers.Flatten(), dense(1, None))


@tutorial(PHOTO)
def squeeze_and_excitation(x):
    x = conv(8)(x)
    scale = chain(x, layers.GlobalAveragePooling2D(keepdims=True), dense(2), dense(8, "sigmoid"))
    return layers.GlobalAveragePooling2D()(layers.multiply([x, scale]))


@tutorial(PHOTO)
def conv_mixer(x):
    x = chain(x, layers.Conv2D(8, 4, 4, activation="gelu"), layers.BatchNormalization())
    x = x + layers.DepthwiseConv2D(3, padding="same", activation="gelu")(x)
    return chain(x, conv(8, 1, "gelu"), layers.GlobalAveragePooling2D(), dense(4, "softmax"))


@tutorial(PHOTO)
def u_net(x):
    skip = conv(4)(x)
    x = chain(skip, layers.MaxPooling2D(), conv(8), layers.Conv2DTranspose(4, 2, 2))
    return chain(layers.concatenate([x, skip]), conv(4), conv(3, 1, "softmax"))


@tutorial(PHOTO)
def atrous_pyramid(x):
    x = conv(4, strides=2)(x)
    x = layers.concatenate([conv(2, dilation_rate=rate)(x) for rate in (1, 2, 3)])
    return chain(x, layers.UpSampling2D(interpolation="bilinear"), conv(2, 1, None))


@tutorial(PHOTO)
def box_regression(x):
    x = chain(x, conv(4, strides=2), layers.Flatten())
    return {"box": dense(4, "sigmoid")(x), "label": dense(3, "softmax")(x)}


@tutorial(DIGIT)
def sub_pixel_upscaling(x):
    shuffle = layers.Lambda(lambda x: tf.nn.depth_to_space(x, 2), (24, 24, 1))
    return chain(x, conv(8, 5, "tanh"), conv(4), shuffle)


@tutorial(DIGIT)
def denoising_autoencoder(x):
    x = chain(x, layers.GaussianNoise(0.2), conv(4), layers.MaxPooling2D(padding="same"), conv(4))
    return chain(x, layers.UpSampling2D(), conv(1, activation="sigmoid"))


@tutorial(ROW)
def gan_generator(x):
    x = chain(
        x,
        dense(36, None),
        layers.BatchNormalization(),
        layers.LeakyReLU(),
        layers.Reshape((3, 3, 4)),
    )
    return chain(
        x,
        layers.Conv2DTranspose(4, 5, 2, "same"),
        layers.Conv2DTranspose(1, 4, 2, "same", activation="tanh"),
    )


@tutorial(DIGIT, Ids(1))
def conditional_discriminator(x, label):
    label = chain(label, embedding(), dense(144, None), layers.Reshape(DIGIT))
    x = chain(layers.concatenate([x, label]), conv(4, strides=2), layers.GroupNormalization(2))
    return chain(x, layers.LeakyReLU(0.2), layers.Flatten(), dense(1, None))


@tutorial(DIGIT, DIGIT)
def siamese_distance(a, b):
    tower = keras.Sequential(
        [conv(4), layers.AveragePooling2D(2), layers.Flatten(), dense(6, "tanh")]
    )
    distance = layers.Lambda(
        lambda v: ops.sqrt(ops.sum(ops.square(v[0] - v[1]), axis=1, keepdims=True)), (1,)
    )
    return dense(1, "sigmoid")(distance([tower(a), tower(b)]))


@tutorial(PHOTO)
def metric_learning(x):
    return chain(
        x, conv(4), layers.GlobalAveragePooling2D(), dense(8, None), layers.UnitNormalization()
    )


@tutorial((6, 8, 8, 1))
def scan_classifier(x):
    x = chain(
        x,
        layers.Conv3D(4, 3, activation="relu"),
        layers.MaxPooling3D(),
        layers.BatchNormalization(),
    )
    return chain(x, layers.GlobalAveragePooling3D(), dense(1, "sigmoid"))


@tutorial((3, 8, 8, 1))
def next_frame(x):
    x = layers.ConvLSTM2D(2, 3, padding="same", return_sequences=True)(x)
    return layers.Conv3D(1, 3, padding="same", activation="sigmoid")(x)


@tutorial((3, 8, 8, 1))
def video_classifier(x):
    frames = keras.Sequential([conv(2), layers.GlobalAveragePooling2D()])
    return chain(x, layers.TimeDistributed(frames), layers.GRU(4), dense(3, "softmax"))


@tutorial(DIGIT)
def captcha_reader(x):
    x = chain(x, conv(4), layers.MaxPooling2D(), layers.Reshape((6, 24)), dense(8))
    return chain(
        x, layers.Bidirectional(layers.LSTM(4, return_sequences=True)), dense(5, "softmax")
    )


@tutorial(TEXT)
def bag_of_embeddings(x):
    return chain(
        x, embedding(), layers.Dropout(0.2), layers.GlobalAveragePooling1D(), dense(1, None)
    )


@tutorial(TEXT)
def text_convnet(x):
    x = embedding()(x)
    pooled = [
        layers.GlobalMaxPooling1D()(layers.Conv1D(4, size, activation="relu")(x)) for size in (2, 3)
    ]
    return dense(1, "sigmoid")(layers.concatenate(pooled))


@tutorial(TEXT)
def masked_sentiment(x):
    x = chain(
        x, embedding(mask_zero=True), layers.Bidirectional(layers.LSTM(4, return_sequences=True))
    )
    return chain(x, layers.Bidirectional(layers.LSTM(4)), dense(1, None))


@tutorial(TEXT)
def character_model(x):
    return chain(x, embedding(), layers.GRU(8, return_sequences=True), dense(WORDS, None))


@tutorial(TEXT, TEXT)
def translation_with_attention(source, target):
    memory, *state = layers.LSTM(8, return_sequences=True, return_state=True)(embedding()(source))
    y = layers.LSTM(8, return_sequences=True)(embedding()(target), initial_state=state)
    return dense(WORDS, "softmax")(layers.concatenate([y, layers.Attention()([y, memory])]))


@tutorial(SERIES)
def addition_network(x):
    x = chain(x, layers.LSTM(8), layers.RepeatVector(4), layers.LSTM(8, return_sequences=True))
    return layers.TimeDistributed(dense(5, "softmax"))(x)


@tutorial(SERIES)
def last_step_forecast(x):
    x = chain(x, layers.Lambda(lambda x: x[:, -3:, :]), layers.Conv1D(8, 3, activation="relu"))
    return chain(x, dense(12, None), layers.Reshape((4, 3)))


@tutorial((12,))
def scaled_forecast(x):
    x = layers.Lambda(lambda x: tf.expand_dims(x, axis=-1), (12, 1))(x)
    x = chain(x, layers.SimpleRNN(4, return_sequences=True), layers.SimpleRNN(4), dense(1, None))
    return layers.Lambda(lambda x: x * 100.0)(x)


@tutorial(SERIES)
def wavenet(x):
    for rate in (1, 2, 4):
        x = layers.Conv1D(4, 2, padding="causal", dilation_rate=rate, activation="relu")(x)
    return layers.Conv1D(1, 1)(x)


@tutorial(SERIES)
def anomaly_autoencoder(x):
    x = chain(x, layers.Conv1D(4, 5, 2, "same", activation="relu"), layers.Dropout(0.2))
    return layers.Conv1DTranspose(3, 5, 2, "same")(x)


@tutorial(SERIES)
def series_transformer(x):
    x = x + layers.LayerNormalization(epsilon=1e-6)(
        layers.MultiHeadAttention(2, 4, dropout=0.1)(x, x)
    )
    x = x + chain(x, layers.Conv1D(4, 1, activation="relu"), layers.Conv1D(3, 1))
    return chain(
        x, layers.GlobalAveragePooling1D(data_format="channels_first"), dense(2, "softmax")
    )


@tutorial(TEXT)
def miniature_gpt(x):
    x = embedding()(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    return dense(WORDS, None)(
        layers.LayerNormalization()(x + chain(x, dense(16, "gelu"), dense(8, None)))
    )


@tutorial((64, 1))
def keyword_spotting(x):
    x = layers.STFTSpectrogram("magnitude", 16, 8, expand_dims=True)(x)
    return chain(x, conv(4), layers.GlobalMaxPooling2D(), dense(4, None))


class PositionEmbedding(layers.Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.words, self.places = embedding(), embedding()

    def call(self, x):
        return self.words(x) + self.places(ops.arange(ops.shape(x)[-1]))


class Patches(layers.Layer):
    def call(self, x):
        return ops.reshape(ops.image.extract_patches(x, 4), (ops.shape(x)[0], 16, 48))


@tutorial(TEXT, has_custom_layer=True)
def text_transformer(x):
    x = PositionEmbedding()(x)
    return chain(
        x + layers.MultiHeadAttention(2, 4)(x, x),
        layers.GlobalAveragePooling1D(),
        dense(2, "softmax"),
    )


@tutorial(PHOTO, has_custom_layer=True)
def vision_transformer(x):
    x = chain(x, Patches(), dense(8, None), layers.LayerNormalization())
    return chain(x + layers.MultiHeadAttention(2, 4)(x, x), layers.Flatten(), dense(4, None))
