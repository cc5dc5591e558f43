"""Guessing how a web app starts."""

import json

import pytest

from hydra_gateway.tools.workspace.web_apps import suggested_preview


def scripts(**given):
    return json.dumps({"scripts": given})


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"package.json": scripts(dev="vite"), "index.html": ""}, "npm run dev -- --port $PORT"),
        (
            {"web/package.json": scripts(dev="next dev --turbopack"), "pnpm-lock.yaml": ""},
            "cd web && pnpm run dev --port $PORT",
        ),
        ({"package.json": scripts(start="react-scripts start")}, "PORT=$PORT npm run start"),
        ({"package.json": scripts(dev="vitest dev", start="vite build --watch")}, None),
        ({"package.json": "[", "manage.py": ""}, "python3 manage.py runserver $PORT"),
        ({"index.html": ""}, "python3 -m http.server $PORT"),
        ({"pyproject.toml": ""}, None),
    ],
)
def test_a_preview_is_suggested_only_for_a_web_app(tmp_path, files, line):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    assert suggested_preview(tmp_path) == line
