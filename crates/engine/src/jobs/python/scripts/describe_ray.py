"""Prints this Python's Ray version, its path, its own version, and a .pth line that gives another Python its packages."""

import importlib.metadata
import importlib.util
import os
import site
import sys

spec = importlib.util.find_spec("ray")
if spec is None or spec.origin is None:
    sys.exit(1)
folders = dict.fromkeys([os.path.dirname(os.path.dirname(spec.origin)), *site.getsitepackages()])
print(importlib.metadata.version("ray"), sys.executable, sys.version_info[:2], sep="\n")
print("import site", *(f"site.addsitedir({folder!a})" for folder in folders if os.path.isdir(folder)), sep="; ")
