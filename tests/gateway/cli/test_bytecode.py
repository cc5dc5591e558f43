import subprocess
import sys

LIBRARY = '"""About it."""\nvalue = {}\n'
START = """from hydra_gateway.cli.bytecode import leave_out_docstrings
leave_out_docstrings()
"""
READ = """import telegram.part as a, telegram_other.part as b
print(a.value, a.__doc__, b.__doc__)
"""


def printed(folder, program, *flags):
    command = [sys.executable, *flags, "-c", program]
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


def test_where_nothing_can_be_kept_the_libraries_are_imported_as_usual(tmp_path):
    install(tmp_path, 1)

    assert printed(tmp_path, START + READ, "-B") == "1 About it. About it."
