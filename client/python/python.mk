# make test-python    the Python package's tests; with SCAND_TEST_ENGINE=gpu, on a GPU
#
# PYTHON names the interpreter. If it lacks a package that the tests use, they all go into a virtual environment under build/.
# pytest runs once for each word of ONLY, so that it fails on one that matches no test.

.PHONY: test-python

PYTHON ?= python3

# libscand-mpi without MPI, whose messages scand.mpi passes with mpi4py.
all test-mpi: $(BUILD)/lib/libscand-mpi4py.so
$(BUILD)/lib/libscand-mpi4py.so: $(filter-out %/mpi.o,$(call objects,client/mpi/*.c)) \
    $(call objects,common/error.c common/job/job.c common/job/roles.c) client/mpi/libscand-mpi4py.map \
    $(BUILD)/lib/libscand.so
	$(call say,LD)
	@$(LINK) -shared -Wl,--version-script=$(filter %.map,$^),--no-undefined,-rpath,'$$ORIGIN' -L$(@D) -lscand

test-python: $(addprefix $(BUILD)/,bin/scand bin/scanctl lib/libscand.so) \
    $(if $(HAVE_CUDA),$(SIMULATOR) $(filter $(BUILD)/sim/bin/%,$(SIMULATED_PROGRAMS)))
	@python=$$(tools/python-with "$(PYTHON)" numpy pytest pandas polars pyarrow scipy) && for word in $(or $(ONLY),''); do \
	    $(RUN) PYTHONDONTWRITEBYTECODE=1 PATH="$(abspath $(BUILD))/bin:$$PATH" \
	    LD_LIBRARY_PATH="$(abspath $(BUILD))/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	    "$$python" -m pytest -q client/python -k "$$word" || exit; done
