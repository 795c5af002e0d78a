"""make_lambda_fixtures.py PYTHON...: has each Python compile the functions of lambda_sources.py.

Give it interpreters of Python 2.7 and 3.5 to 3.14, such as conda-forge's.
"""

import json
import lzma
import subprocess
import sys

from lambda_files import FIXTURES
from lambda_sources import REFUSED, SOURCES

# It stores a function as Keras does, and runs on all of them.
COMPILER = """
import base64, json, marshal, sys
stored = {}
for name, source in json.load(sys.stdin).items():
    scope = {}
    try:
        exec(compile(source, "model.py", "exec"), scope)
    except SyntaxError:
        continue
    f = scope["f"]
    closure = f.__closure__ and [cell.cell_contents for cell in f.__closure__]
    stored[name] = [base64.b64encode(marshal.dumps(f.__code__)).decode(), f.__defaults__, closure]
json.dump({"%d.%d" % sys.version_info[:2]: stored}, sys.stdout)
"""

if __name__ == "__main__":
    sources = json.dumps(SOURCES | {name: source for name, (source, _) in REFUSED.items()})
    functions = {}
    for python in sys.argv[1:]:
        functions |= json.loads(
            subprocess.check_output([python, "-c", COMPILER], input=sources, text=True)
        )
    FIXTURES.write_bytes(lzma.compress(json.dumps(functions).encode()))
