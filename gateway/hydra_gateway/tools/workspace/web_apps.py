"""How a project's web app starts, guessed from its files."""

import json
import re
from pathlib import Path

# How each runs a script with more arguments, by its lock file.
_RUNNERS = {
    "pnpm-lock.yaml": "pnpm run {}",
    "yarn.lock": "yarn run {}",
    "bun.lock": "bun run {}",
    "bun.lockb": "bun run {}",
}
_TAKES_A_PORT = re.compile(
    r"(?:^|&& |npx )(?:vite(?! build)|(?:next|nuxt|nuxi|astro|react-router|storybook) dev|next"
    r"|remix vite:dev|(?:ng|webpack|vue-cli-service) serve|webpack-dev-server|parcel(?! build)"
    r"|gatsby develop|docusaurus start|(?:vitepress|rsbuild) dev)(?: [^&|;]*)?$"
)
_READS_PORT = re.compile(r"\b(?:react-scripts|craco) start\b")
_FOLDERS = (".", "frontend", "web", "client", "app", "ui", "apps/web")
# A file, and the command. The first that is there wins.
_BY_FILE = {
    "manage.py": "{python} manage.py runserver $PORT",
    "bin/rails": "bin/rails server --port $PORT",
    "artisan": "php artisan serve --port $PORT",
    "hugo.toml": "hugo server --port $PORT",
    "_config.yml": "bundle exec jekyll serve --port $PORT",
    "index.html": "python3 -m http.server $PORT",
}


def suggested_preview(project: Path) -> str | None:
    """A shell line that serves it on `$PORT`, or None if it does not look like a web app."""
    for folder in _FOLDERS:
        if line := _script(project / folder, project):
            return line if folder == "." else f"cd {folder} && {line}"
    python = ".venv/bin/python" if (project / ".venv").is_dir() else "python3"
    found = (line for name, line in _BY_FILE.items() if (project / name).is_file())
    return next(found, "").format(python=python) or None


def _script(folder: Path, project: Path) -> str | None:
    try:
        scripts = dict(json.loads((folder / "package.json").read_bytes())["scripts"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    locked = (_RUNNERS[n] for n in _RUNNERS if (folder / n).exists() or (project / n).exists())
    runner = next(locked, "npm run {} --")
    for name in ("dev", "start", "serve", "develop"):
        if _TAKES_A_PORT.search(script := str(scripts.get(name, ""))):
            return f"{runner.format(name)} --port $PORT"
        if _READS_PORT.search(script):
            return f"PORT=$PORT {runner.format(name).removesuffix(' --')}"
    return None
