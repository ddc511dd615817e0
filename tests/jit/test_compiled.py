"""The cache's digest, and helpers. The cache on a bad disk is in `tests/cli/test_process.py`."""

from taugym.jit.compiled import inline, kernel, kernel_sources


def test_the_digest_covers_every_way_to_compile_and_what_that_imports(tmp_path):
    files = {
        "job": "from taugym.jit.spin_pool import shareable\nfrom taugym.sizes import WIDTH",
        "loop": "from taugym.jit import compiled\nfrom taugym import (\n    limits,\n)",
        "plain": "from taugym.jit.threads import spread",
        "sizes": "WIDTH = 1",
        "limits": "SPEED = 1",
    }
    (package := tmp_path / "taugym").mkdir()
    for name, source in files.items():
        (package / f"{name}.py").write_text(source)
    assert set(kernel_sources(package)) == {f"taugym.{name}" for name in files.keys() - {"plain"}}


def test_a_helper_can_print(capsys):
    show = inline(lambda value: print("value", value))
    kernel(lambda value: show(value))(3)
    assert capsys.readouterr().out == "value 3\n"
