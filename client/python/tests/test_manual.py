"""The examples of docs/python.md."""

import doctest

from conftest import TOP


def test_the_examples_print_what_they_show() -> None:
    failed, attempted = doctest.testfile(str(TOP / "docs/python.md"), module_relative=False)
    assert attempted > 0 and failed == 0
