"""The files in which a project keeps its secrets."""

import re

SECRET_FILE = re.compile(r"\.env(\.(?!example$)[^/]*)?$", re.IGNORECASE)
