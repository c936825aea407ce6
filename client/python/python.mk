# make test-python    the Python package's tests; with SCAND_TEST_ENGINE=gpu, on a GPU
#
# PYTHON names the interpreter. If it lacks a package that the tests use, they all go into a virtual environment under build/.
# pytest runs once for each word of ONLY, so that it fails on one that matches no test.

.PHONY: test-python

PYTHON ?= python3

test-python: $(addprefix $(BUILD)/,bin/scand bin/scanctl lib/libscand.so) \
    $(if $(HAVE_CUDA),$(SIMULATOR) $(filter $(BUILD)/sim/bin/%,$(SIMULATED_PROGRAMS)))
	@python=$$(tools/python-with "$(PYTHON)" numpy pytest pandas polars pyarrow scipy) && for word in $(or $(ONLY),''); do \
	    $(RUN) PYTHONDONTWRITEBYTECODE=1 PATH="$(abspath $(BUILD))/bin:$$PATH" \
	    LD_LIBRARY_PATH="$(abspath $(BUILD))/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	    "$$python" -m pytest -q client/python -k "$$word" || exit; done
