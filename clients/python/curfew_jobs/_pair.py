"""Where the installer has put the supervisor and the launcher."""

import os


def find_supervisor() -> str:
    package = os.path.dirname(os.path.abspath(__file__))
    site = os.path.dirname(package)
    # An editable install, and `pip install --target`.
    prefixes = [package, site]
    if os.path.basename(site) in ("site-packages", "dist-packages"):
        # PREFIX/lib/python3.N/site-packages
        prefixes.append(os.path.normpath(f"{site}/../../.."))
    paths = [os.path.join(prefix, "bin/supervisor") for prefix in prefixes]
    return next(filter(os.path.isfile, paths), paths[-1])


SUPERVISOR = find_supervisor()
"""The path of this package's supervisor. The launcher lies beside it."""
