# The examples in the manual, which tests/docs/run explains.

.PHONY: test-docs

PAGES ?= README.md $(wildcard docs/*.md)
RUN_EXAMPLES = $(RUN) CC='$(CC) $(SANITIZERS)' MPICC='$(if $(MPI_COMMAND),$(MPICC))' NVCC='$(NVCC)' \
    EACH_PAGE=$(if $(filter file,$(origin PAGES)),,1) tests/docs/run $(BUILD)

test-docs: core
	@$(RUN_EXAMPLES) '' tests/docs/wrong.md | grep -q '^Examples: 0 passed, 0 skipped, 12 failed' || \
	    { echo "A block of tests/docs/wrong.md did not fail." >&2 && false; }
	$(RUN_EXAMPLES) '' $(PAGES)
