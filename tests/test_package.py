"""The package imports lightly, ships its types, and documents each public name by example."""

import doctest
import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module, resources

import matplotlib.pyplot as plt
import pytest

import knnrs
from knnrs import _knnrs

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, ["knnrs", "knnrs.dask", "knnrs.plot", "knnrs.spatial"])
    for name in module.__all__
    if callable(getattr(module, name))
}


def doctests():
    finder = doctest.DocTestFinder()
    # The extension's classes name knnrs as their module, so the finder must not go by that.
    found = finder.find(_knnrs, module=False, globs={})
    # So do the estimators, though their methods do not.
    for public in filter(inspect.isclass, PUBLIC.values()):
        tests = finder.find(public, f"{public.__module__}.{public.__name__}", False, globs={})
        found += [test for test in tests if "._" not in test.name]
    for name in ["knnrs", *(info.name for info in pkgutil.walk_packages(knnrs.__path__, "knnrs."))]:
        found += finder.find(import_module(name), globs={})
    return list({test.docstring: test for test in found if test.examples}.values())


def packages_loaded_by(code, folder):
    """Beyond the standard library and what importing NumPy loads."""
    script = f"import sys, numpy; old = {{*sys.modules}}; {code}; print(*{{*sys.modules}} - old)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True).split()
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"numpy"}


@pytest.mark.parametrize("index", ["KDTree", "BallTree", "BruteForce"])
def test_the_indexes_load_neither_scikit_learn_nor_scipy(index, tmp_path):
    code = f"import knnrs; knnrs.{index}([[0], [1]]).save('file'); knnrs.load('file').query([[2]])"
    # threadpoolctl cannot wait: a limit that is set before the first search must reach us too.
    assert packages_loaded_by(code, tmp_path) == {"knnrs", "threadpoolctl"}


def test_an_estimator_loads_no_extra(tmp_path):
    code = "from knnrs import *; KNeighborsClassifier(1).fit([[0], [1]], [0, 1]).predict([[2]])"
    assert not packages_loaded_by(code, tmp_path) & {"dask", "distributed", "matplotlib", "tqdm"}


def test_lazy_names_behave_like_any_other():
    assert set(knnrs.__all__) <= set(dir(knnrs))
    with pytest.raises(AttributeError, match="KDTrie"):
        _ = knnrs.KDTrie


@pytest.mark.parametrize("file", ["py.typed", "_knnrs.pyi"])
def test_the_types_are_shipped(file):
    assert (resources.files(knnrs) / file).is_file()


@pytest.mark.parametrize("public", PUBLIC.values(), ids=PUBLIC)
def test_a_public_name_has_an_example(public):
    assert ">>>" in (public.__doc__ or "")


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isclass(PUBLIC[name])])
def test_our_public_methods_have_docstrings(name):
    ours = [base for base in PUBLIC[name].__mro__ if base.__module__.startswith("knnrs")]
    members = {member for base in ours for member in vars(base) if not member.startswith("_")}
    assert [member for member in members if not inspect.getdoc(getattr(PUBLIC[name], member))] == []


@pytest.mark.printed_output
@pytest.mark.parametrize("example", doctests(), ids=lambda test: test.name)
def test_the_docstring_examples_print_what_they_show(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    report = []
    runner.run(example, out=report.append)
    plt.close("all")
    assert not runner.failures, "".join(report)
