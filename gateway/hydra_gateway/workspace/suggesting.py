"""Guessing a project's check command from its files."""

from pathlib import Path

# A file, words that it must hold, and the command. The first that fits wins.
_SIGNS = (
    ("Makefile", "\ntest:", "make test"),
    ("Makefile", "\ncheck:", "make check"),
    ("pnpm-lock.yaml", "", "pnpm test"),
    ("yarn.lock", "", "yarn test"),
    ("package.json", '"test"', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("uv.lock", "", "uv run pytest"),
    ("poetry.lock", "", "poetry run pytest"),
    *((name, "", "pytest") for name in ("pyproject.toml", "pytest.ini", "setup.py", "conftest.py")),
    ("gradlew", "", "./gradlew test"),
    ("pom.xml", "", "mvn test"),
    ("Package.swift", "", "swift test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
)


def suggested_check(project: Path) -> str | None:
    for name, words, command in _SIGNS:
        file = project / name
        if file.is_file() and (not words or words.encode() in b"\n" + file.read_bytes()):
            return command
    has_tests = any(project.glob("test_*.py")) or any(project.glob("tests/test_*.py"))
    return "pytest" if has_tests else None
