import importlib
import shutil
import subprocess
import sys
import zipfile

LIBRARY = '"""About it."""\nvalue = {}\n'
START = """from hydra_gateway.cli.bytecode import import_bytecode_directly
import_bytecode_directly()
"""
READ = """import telegram.part as a, telegram_other.part as b
print(a.value, a.__doc__, b.__doc__)
"""


def printed(folder, program, *flags):
    (folder / "start.py").write_text(program)
    command = [sys.executable, *flags, folder / "start.py"]
    return subprocess.check_output(command, cwd=folder, env={}, text=True).strip()


def install(folder, value):
    for name in ("telegram", "telegram_other"):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "__init__.py").touch()
        (folder / name / "part.py").write_text(LIBRARY.format(value))


def test_only_those_libraries_lose_their_docstrings_and_only_in_hydra(tmp_path):
    install(tmp_path, 1)

    assert printed(tmp_path, START + READ) == "1 None About it."
    assert printed(tmp_path, READ) == "1 About it. About it."
    assert printed(tmp_path, START + READ) == "1 None About it."


def test_an_upgraded_library_is_compiled_again_and_kept(tmp_path):
    install(tmp_path, 1)
    printed(tmp_path, START + READ)
    (kept,) = (tmp_path / "telegram" / "__pycache__").glob("part.*.opt-2.pyc")
    before = kept.read_bytes()
    install(tmp_path, 222)

    assert printed(tmp_path, START + READ) == "222 None About it."
    assert kept.read_bytes() != before


def test_a_standard_library_that_was_never_compiled_is_kept_as_python_would_keep_it(tmp_path):
    for name in ("py_compile", "traceback", "textwrap"):
        shutil.copy(importlib.import_module(name).__file__, tmp_path)
    program = "import py_compile, textwrap; print(py_compile.__doc__, textwrap.dedent(' a'))"

    assert printed(tmp_path, START + program) == "None a"
    (kept,) = (tmp_path / "__pycache__").glob("py_compile.*.opt-2.pyc")
    written = kept.stat().st_mtime_ns
    assert printed(tmp_path, program, "-OO") == "None a"
    assert kept.stat().st_mtime_ns == written


def test_what_is_kept_is_no_more_writable_than_its_source(tmp_path):
    install(tmp_path, 1)
    (tmp_path / "telegram" / "part.py").chmod(0o644)
    printed(tmp_path, f"{START}import os; os.umask(0)\n{READ}")

    (kept,) = (tmp_path / "telegram" / "__pycache__").glob("part.*.opt-2.pyc")
    assert kept.stat().st_mode & 0o777 == 0o644


def test_where_nothing_can_be_kept_the_libraries_are_imported_as_usual(tmp_path):
    install(tmp_path, 1)

    assert printed(tmp_path, START + READ, "-B") == "1 About it. About it."


def test_a_changed_or_damaged_module_is_compiled_again(tmp_path):
    install(tmp_path, 1)
    printed(tmp_path, START + READ)
    (tmp_path / "telegram_other" / "part.py").write_text('"""Changed."""')
    (kept,) = (tmp_path / "telegram" / "__pycache__").glob("part.*.opt-2.pyc")
    kept.write_bytes(kept.read_bytes()[:30])

    assert printed(tmp_path, START + READ) == "1 None Changed."


def test_what_is_found_is_what_python_would_find(tmp_path):
    files = ("both.py", "both/__init__.py", "spread/a.py", "later/spread/b.py", "later/colorsys.py")
    files += ("changed.py", "odd.py/a", "later/odd.py")
    for name in (*files, "later/first.py", "later/data/__init__.py", "data.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as packed:
        packed.writestr("first.py", "")
    program = """import importlib.util, importlib.resources, pathlib, sys
sys.path += [str(pathlib.Path(each).resolve()) for each in ("missing", "packed.zip", "later")]
for name in "both spread.a spread.b colorsys first data".split():
    print(importlib.import_module(name).__file__)
pathlib.Path("later/new.py").touch()
pathlib.Path("changed.py").unlink()
print(importlib.util.find_spec("changed"))
pathlib.Path("wave.py").touch()
importlib.invalidate_caches()
import new, tomllib, wave, odd
print(wave.__file__, odd.__file__)
pathlib.Path("wave.py").unlink()
pathlib.Path("changed.py").touch()
print(new.__file__, tomllib.__path__, importlib.resources.files(tomllib))
"""

    assert printed(tmp_path, START + program) == printed(tmp_path, program)
