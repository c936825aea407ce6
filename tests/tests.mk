# make test           unit and end-to-end tests on the CPU engine, then the GPU engine in the simulator
# make test-cpu       the first half; with SANITIZE=address,undefined BUILD=build/sanitize, under sanitizers
# make test-sim       the second half; with THOROUGH=1, as in CI, more kernels and those under ASan too
# make test-docs      the examples in the manual, which make test runs too; PAGES names some
# make test-gpu       the same suite on a real GPU; fails if there is none
# make test-long      the property tests with fresh seeds, for LONG_SECONDS, on SCAND_TEST_ENGINE (cpu or gpu)
# make test-mpi       libscand-mpi and scanctl run under a real launcher; see client/mpi/mpi.mk
# make test-fortran   the Fortran module, and its examples in the manual; needs gfortran
# make test-fortran-recent   the same with conda-forge's gfortran; needs micromamba
# make test-nvrtc     compiles the kernels with the real NVRTC, which needs no GPU
# make test-install   installs in every way, and uses the result; tests/install/run says what it needs
# make fuzz           the libFuzzer targets in tests/fuzz, each for FUZZ_SECONDS; needs clang
# make soak           32 clients with checked results and random kills, beside rude ones, for SOAK_SECONDS
#
# ONLY='word...' runs the tests whose names hold one of the words, each of which must match some test.
# tests/support/runner.c has more settings.

.PHONY: test test-long test-cpu test-sim test-gpu test-nvrtc test-install test-programs simulated-programs

SUPPORT_OBJECTS := $(call objects,tests/support/*.c)
TEST_LIBS = $(CUNIT_LIBS) $(PROTOBUF_LIBS) $(SYSTEM_LIBS)

$(BUILD)/obj/tests/%.o: WARNINGS = -Wall -Wextra $(if $(WERROR),-Werror)

$(call objects,tests/support/random_operator_oracle.c tests/e2e/scanctl_operators.c tests/e2e/scanctl_help.c \
    tests/e2e/harness.c tests/e2e/shipped_operators.c): FILE_FLAGS = -DSOURCE_FOLDER='"$(CURDIR)"'

$(BUILD)/tests/unit: $(call objects,tests/unit/*.c) $(SUPPORT_OBJECTS) $(DAEMON_OBJECTS) $(CLIENT_OBJECTS) \
    $(filter-out %/main.o,$(SCANCTL_OBJECTS)) $(call objects,daemon/engine/gpu/cache.c)
	$(call say,LD)
	@$(LINK) $(UV_LIBS) $(UTF8PROC_LIBS) $(TEST_LIBS)

# Tests start in the order of linking. The longest come first, so that none is left to run alone at the end.
$(BUILD)/tests/e2e: $(call objects,tests/e2e/shipped_operators.c tests/e2e/property*.c tests/e2e/*.c) \
    $(SUPPORT_OBJECTS) $(CLIENT_OBJECTS)
	$(call say,LD)
	@$(LINK) $(TEST_LIBS)

# The kernel tests embed the kernels with an operator of their own, and with kernels that probe the collectives.
KERNEL_TEST_SOURCES := $(filter-out kernels/builtin.h,$(KERNEL_SOURCES)) \
    $(addprefix tests/kernels/,affine.h builtin.h probe.h probes.cu)

$(BUILD)/gen/kernel_test_sources.c: tools/embed $(KERNEL_TEST_SOURCES)
	$(call say,GEN)
	@tools/embed kernel_sources $(KERNEL_TEST_SOURCES) >$@

GPU_TEST_OBJECTS := $(call objects,daemon/log.c daemon/engine/step.c daemon/limits.c daemon/event_count.c \
    daemon/thread_pool.c) $(SUPPORT_OBJECTS) $(CLIENT_OBJECTS)

KERNEL_TEST_OBJECTS := $(call objects,tests/kernels/*.c) $(GPU_TEST_OBJECTS) \
    $(GPU_OBJECTS:%/kernel_sources.o=%/kernel_test_sources.o)

$(BUILD)/tests/kernels: $(KERNEL_TEST_OBJECTS)
	$(call say,LD)
	@$(LINK) $(TEST_LIBS)

$(BUILD)/tests/nvrtc: $(call objects,tests/nvrtc/*.c) $(GPU_TEST_OBJECTS) $(GPU_OBJECTS) \
    $(OPERATOR_OBJECTS)
	$(call say,LD)
	@$(LINK) $(TEST_LIBS)

# ---- The simulator: stand-ins for the driver and NVRTC, which the daemon finds on LD_LIBRARY_PATH ----

SIMULATOR := $(BUILD)/sim/libcuda.so.1 $(BUILD)/sim/libnvrtc.so.13

$(call objects,tests/sim/*.c) $(BUILD)/gen/sim_sources.o $(SIMULATOR): private SANITIZERS =
# ThreadSanitizer excludes the other two, and cannot follow a kernel's fibers, so it sees only the host's side.
SIM_SANITIZERS := $(if $(filter thread,$(SANITIZE)),,-fsanitize=address,undefined)
# Most of the simulator's time goes in compiling kernels, which takes two thirds longer with ASan.
SIM_CC := $(CC) $(SIM_SANITIZERS) $(if $(THOROUGH),,-fno-sanitize=address)
$(call objects,tests/sim/nvrtc.c): FILE_FLAGS = -DSIM_CC='"$(SIM_CC)"'
$(call objects,tests/sim/nvrtc.c): $(BUILD)/gen/sim-cc
$(BUILD)/gen/sim-cc: FORCE
	@mkdir -p $(@D) && echo '$(SIM_CC)' | cmp -s - $@ || echo '$(SIM_CC)' >$@

$(BUILD)/gen/sim_sources.c: tools/embed tests/sim/simt.h tests/sim/machine.h
	$(call say,GEN)
	@tools/embed sim_sources $(filter %.h,$^) >$@

$(BUILD)/sim/libcuda.so.1: $(call objects,$(patsubst %,tests/sim/%.c,driver intercept machine shareable \
    pinned program_memory program_streams))
$(BUILD)/sim/libnvrtc.so.13: $(call objects,tests/sim/nvrtc.c) $(BUILD)/gen/sim_sources.o
$(SIMULATOR):
	$(call say,LD)
	@$(LINK) -shared $(SYSTEM_LIBS)

# Simulated kernels run under sanitizers, so the programs that load them are linked again, in sim/. Only the GPU
# engine and what drives it are compiled again. tests/support/test.c knows of sim/bin.
SIMULATED_PROGRAMS := $(addprefix $(BUILD)/sim/,bin/scand bin/scanctl tests/kernels)
SANITIZED_OBJECTS := $(patsubst %,$(BUILD)/obj/daemon/%/%.o,engine/gpu sched server)
sanitized = $(filter-out $(SANITIZED_OBJECTS),$(1)) \
    $(patsubst $(BUILD)/obj/%,$(BUILD)/obj/sanitized/%,$(filter $(SANITIZED_OBJECTS),$(1)))

$(BUILD)/obj/sanitized/%.o $(SIMULATED_PROGRAMS): private SANITIZERS = \
    $(or $(SIM_SANITIZERS),-fsanitize=thread) $(SANITIZER_FLAGS)
$(BUILD)/obj/sanitized/daemon/engine/gpu/compiler.o: FILE_FLAGS = -DCUDA_HOME='"$(CUDA_HOME)"'

$(BUILD)/obj/sanitized/%.o: %.c $(BUILD)/gen/proto/scand.pb-c.h
	$(call say,CC)
	@$(COMPILE) -O1

WRAP_ALLOCATIONS = $(shell sed -n 's/^WRAP.\([a-z_]*\),.*/-Wl,--wrap=\1/p' tests/sim/allocations.c)

$(BUILD)/sim/bin/scand: $(call sanitized,$(SCAND_OBJECTS)) $(call objects,tests/sim/allocations.c)
	$(call say,LD)
	@$(LINK) $(WRAP_ALLOCATIONS) $(UV_LIBS) $(PROTOBUF_LIBS) $(SYSTEM_LIBS)

# It starts the daemon that lies beside it.
$(BUILD)/sim/bin/scanctl: $(BUILD)/bin/scanctl
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/sim/tests/kernels: $(call sanitized,$(KERNEL_TEST_OBJECTS))
	$(call say,LD)
	@$(LINK) $(TEST_LIBS)

# ---- Running ----

# Compiled kernels are cached inside the build, not in the user's home.
RUN = XDG_CACHE_HOME="$(abspath $(BUILD))/cache"
RUN_SIMULATED = $(RUN) SCAND_TEST_ENGINE=sim LD_LIBRARY_PATH="$(abspath $(BUILD))/sim" \
    $(if $(THOROUGH),,SCAND_TEST_THIN=3) \
    ASAN_OPTIONS=detect_stack_use_after_return=0 TSAN_OPTIONS=suppressions="$(CURDIR)/tests/sim/races.supp"

test-programs: core $(EXAMPLES) $(BUILD)/tests/unit $(BUILD)/tests/e2e
simulated-programs: core $(EXAMPLES) $(BUILD)/tests/e2e $(SIMULATED_PROGRAMS) $(SIMULATOR)

# One program at a time, since each uses every core.
SELECT = tests/select '$(ONLY)'
CPU_TESTS = -- $(RUN) $(BUILD)/tests/unit -- $(RUN) SCAND_TEST_ENGINE=cpu $(BUILD)/tests/e2e
SIMULATED_TESTS = -- $(RUN_SIMULATED) $(BUILD)/sim/tests/kernels -- $(RUN_SIMULATED) $(BUILD)/tests/e2e

test: test-programs $(if $(HAVE_CUDA),simulated-programs)
	@$(SELECT) $(CPU_TESTS) $(if $(HAVE_CUDA),$(SIMULATED_TESTS))
	@$(MAKE) test-docs
	@$(if $(HAVE_CUDA),,$(MAKE) test-sim)

test-cpu: test-programs
	@$(SELECT) $(CPU_TESTS)

LONG_SECONDS ?= 300

test-long: test-programs
	$(RUN) tests/long $(BUILD) $(LONG_SECONDS)

ifneq ($(HAVE_CUDA),)
test-sim: simulated-programs
	@$(SELECT) $(SIMULATED_TESTS)

test-gpu: test-programs $(CUDA_EXAMPLES) $(BUILD)/tests/kernels
	$(RUN) $(BUILD)/bin/scanctl run --engine gpu --log-level info -- true
	@$(SELECT) -- $(RUN) $(BUILD)/tests/kernels -- $(RUN) $(BUILD)/tests/unit \
	    -- $(RUN) SCAND_TEST_ENGINE=gpu SCAND_TEST_LARGE=1 $(BUILD)/tests/e2e

test-nvrtc: $(BUILD)/tests/nvrtc
	$(BUILD)/tests/nvrtc $(ONLY)
else
test-sim:
	@echo "Skipped: the simulator's tests of the GPU engine need the CUDA Toolkit's headers."

test-gpu test-nvrtc:
	@echo "$@ needs the CUDA Toolkit, and none was found (set CUDA_HOME)." >&2 && false
endif

test-install:
	tests/install/run

include tests/docs/docs.mk
include tests/fuzz/fuzz.mk
include tests/soak/soak.mk
-include tests/bench/bench.mk
