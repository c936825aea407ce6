# libscand-mpi, its example and its tests. They need only MPI and a libscand that is built already, so
#
#     make -f client/mpi/mpi.mk test-mpi
#
# works in a build that was carried to a machine without the other dependencies.
# MPICC names MPI's compiler, MPIEXEC its launcher, and RANKS how many the tests start.

BUILD ?= build
CFLAGS ?= -O2 -g
MPICC ?= mpicc
MPIEXEC ?= $(patsubst ./%,%,$(dir $(MPICC)))$(subst mpicc,mpiexec,$(notdir $(MPICC)))
RANKS ?= 5
MPI_COMMAND := $(if $(MPICC),$(shell $(MPICC) -show 2>/dev/null || command -v $(MPICC)))

.PHONY: mpi test-mpi FORCE

ifneq ($(MPI_COMMAND),)
MPI_INCLUDES := $(patsubst -I%,-isystem %,$(filter -I%,$(MPI_COMMAND)))
MPI_BUILD = mkdir -p $(@D) && echo "  MPICC $@" && $(MPICC) -std=c11 -D_GNU_SOURCE -I. -Iinclude $(MPI_INCLUDES) \
    $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -L$(BUILD)/lib

mpi: $(BUILD)/lib/libscand-mpi.so $(BUILD)/include/scand_mpi.h

# MPI libraries have different ABIs, so this changes whenever the library does.
$(BUILD)/gen/mpi-command: FORCE
	@mkdir -p $(@D) && echo '$(MPI_COMMAND)' | cmp -s - $@ || echo '$(MPI_COMMAND)' >$@

$(BUILD)/lib/libscand-mpi.so.0: $(wildcard client/mpi/*) common/error.c common/job/job.c common/job/roles.c \
    $(wildcard common/job/*.h) include/scand.h $(BUILD)/gen/mpi-command $(BUILD)/lib/libscand.so
	@$(MPI_BUILD) -fPIC -shared -Wl,-soname,$(@F),--version-script=client/mpi/libscand-mpi.map,--no-undefined,-rpath,'$$ORIGIN' -lscand

$(BUILD)/lib/libscand-mpi.so: $(BUILD)/lib/libscand-mpi.so.0
	@ln -sf $(<F) $@

$(BUILD)/include/scand_mpi.h: include/scand_mpi.h
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/examples/mpi-particles: examples/mpi/particles.c
$(BUILD)/tests/mpi: $(wildcard tests/mpi/*.[ch])
$(BUILD)/tests/mpi: private WARNINGS = -Wall -Wextra $(if $(WERROR),-Werror)
$(BUILD)/examples/mpi-particles $(BUILD)/tests/mpi: $(BUILD)/lib/libscand-mpi.so
	@$(MPI_BUILD) -lscand-mpi -lscand -Wl,-rpath,'$$ORIGIN/../lib'

test-mpi: $(BUILD)/bin/scand $(BUILD)/bin/scanctl $(BUILD)/tests/mpi $(BUILD)/examples/mpi-particles
	FORTRAN_TESTS='$(filter %/mpi-fortran,$^)' PYTHON='$(PYTHON)' tests/mpi/run $(BUILD) "$(MPIEXEC)" $(RANKS) $(ONLY)
else
mpi:
	@$(if $(filter file,$(origin MPICC))$(if $(MPICC),,none),,echo "There is no $(MPICC)." >&2 && false)

test-mpi: mpi
	@echo "Skipped: the tests of libscand-mpi need MPI, and none was found (set MPICC)."
endif
