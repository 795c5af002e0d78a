"""Functions in the syntax that Python 2.7 and 3 share, or that needs the Python noted beside it.

Each is `f` in its source. They get two arrays as a list, and may use K.
"""

SOURCES = {
    "arithmetic": "f = lambda x: -x[0] * 2.5 + x[1] / 4 - (+x[0]) ** 2 + x[1] % 3 + x[0] // 0.5",
    "comparisons": """
def f(x):
    a, b = x
    kept = ((a < b) & ~(a <= -1)) | ((a > 1) ^ (b >= 0)) | (a == b) | ~(a != b)
    return K.cast(kept, "float32")
""",
    "slices": """
def f(x):
    a = x[0]
    return [a[:, 1:], a[1:], a[:-1], a[1:2], a[:], a[..., ::-2], a[:, None, -1], a[:, 1:3, 0]]
""",
    "in_place": """
def f(x):
    a, b = x
    a = a * 1
    a += b
    a *= 3
    a -= 1
    a /= 2.0
    a **= 2
    return a
""",
    "swaps": """
def f(x):
    a, b = x
    c = d = a + 1
    a, b = b, a
    a, b, c = c, a, b
    return a - 2 * b + 3 * c * d
""",
    "keywords": "f = lambda x: K.sum(x[0], axis=1, keepdims=True) + K.mean(x[1], 1, keepdims=True)",
    "nested": "f = lambda x: K.concatenate([K.sum(K.abs(x[0]), axis=1), x[1][:, 0]], axis=-1)",
    "constants": "f = lambda x: x[0] * 1e-3 + x[1] * (12345678901234 / 1e13) + 300 + True",
    "constant_lists": "f = lambda x: K.reshape(x[0], [-1, 2, 2, 3]) * [1.0, 2.0, 3.0]",
    "shapes": """
def f(x):
    shape = K.int_shape(x[0])
    return K.reshape(x[0], (-1,) + shape[:0:-1] + (1,) * (len(shape) - 2)) / float(max(shape[1:]))
""",
    "defaults": "f = lambda x, i=1, scale=0.25: x[i] * scale",
    "closure": """
def make(scale, axis):
    def f(x):
        y = x[0] * scale
        return K.sum(y, axis=axis)
    return f
f = make(1.5, 2)
""",
    "imports": """
def f(x):
    import numpy as np
    from numpy import pi as half_turn, e
    import math
    return x[0] * np.sqrt(2) + half_turn - e + math.log(3)
""",
    "spread": "f = lambda x: K.maximum(*x)",
    "docstring": 'def f(x):\n    "Caf\\xe9."\n    return x[1]',
    "many_constants": "def f(x):\n    y = x[0]\n"
    + "".join(f"    y = y + {index}.5 / 1e4\n" for index in range(300))
    + "    return y",
    "products": "f = lambda x: x[0] @ K.permute_dimensions(x[1], (0, 2, 1))",  # 3.5
    "starred": "f = lambda x: K.reshape(x[0], (-1, *K.int_shape(x[0])[2:], 1, 3))",  # 3.5
}

# With the words that the refusal must have.
REFUSED = {
    "branch": ("f = lambda x: x[0] if len(x) > 1 else x[1]", "branch"),
    "loop": ("def f(x):\n    for y in x:\n        x = y\n    return x", "loop"),
    "comprehension": ("f = lambda x: [y * 2 for y in x]", "loop|comprehension"),
    "global": ("f = lambda x: x[0] * SCALE", '"SCALE"'),
    "function": ("f = lambda x: K.ctc_decode(x[0], x[1])", "ctc_decode"),
    "option": ("f = lambda x: K.sum(x[0], axis=1, invented=3)", "invented"),
    "system": ("def f(x):\n    import os\n    os.getcwd()\n    return x[0]", "os.getcwd"),
    "assignment": ("def f(x):\n    x[0] = x[1]\n    return x[0]", "more than compute"),
    "variadic": ("f = lambda *x: x[0][0]", r"\*args"),
}
