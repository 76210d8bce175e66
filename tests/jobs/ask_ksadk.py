"""Prints, as JSON, the value of an expression over ksadk's local controls.

Usage: ask_ksadk.py SITE SOURCE EXPRESSION. ksadk is installed in SITE, and the Python
text SOURCE runs first.
"""

import dataclasses
import importlib
import json
import sys
import types
from pathlib import Path

site, source, expression = sys.argv[1:]
sys.path.insert(0, site)

# This package's __init__ imports dependencies that the controls don't use.
package = types.ModuleType("ksadk.sandbox")
package.__path__ = [str(Path(site, "ksadk", "sandbox"))]
sys.modules[package.__name__] = package

controls = importlib.import_module("ksadk.sandbox.local_controls")
names = {**vars(controls), "controls": controls}
exec(source, names)  # noqa: S102
print(json.dumps(eval(expression, names), default=dataclasses.asdict))
