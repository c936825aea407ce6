# The Fortran module. Users get it as one file, scand.f90, to compile with any compiler. If GFORTRAN names one of
# version 12 or later, it is also built here, as scand.mod and libscand-fortran.a. So is scand_mpi.f90, which needs no
# MPI until a program links it.

GFORTRAN ?= gfortran
FFLAGS ?= -O2 -g
HAVE_FORTRAN := $(and $(GFORTRAN),$(shell \
    [ "$$($(GFORTRAN) -dumpversion 2>&1 | cut -d . -f 1)" -ge 12 ] 2>/dev/null && echo 1))

# In the order in which they use each other.
FORTRAN_MODULES := $(patsubst %,client/fortran/%.f90,c_api calls descriptors views) $(BUILD)/gen/fortran/typed.f90 \
    $(patsubst %,client/fortran/%.f90,fields groups inits folds moves memory) $(BUILD)/gen/fortran/generics.f90 \
    client/fortran/scand.f90
# What depends on the compiler.
FORTRAN_BUILD := $(BUILD)/fortran
FORTRAN_LIBRARY := $(BUILD)/lib/libscand-fortran.a
FORTRAN = $(GFORTRAN) -std=f2018 -Wall -Wextra $(if $(WERROR),-Werror) $(FFLAGS)

.PHONY: fortran test-fortran test-fortran-recent

all: fortran
fortran: $(BUILD)/include/scand.f90 $(BUILD)/include/scand_mpi.f90

$(BUILD)/gen/fortran/%.f90: client/fortran/generate
	$(call say,GEN)
	@$< $* >$@

$(BUILD)/include/scand.f90: $(FORTRAN_MODULES)
$(BUILD)/include/scand_mpi.f90: client/fortran/communicators.f90 $(BUILD)/gen/fortran/mpi.f90
$(BUILD)/include/scand.f90 $(BUILD)/include/scand_mpi.f90:
	$(call say,GEN)
	@awk 'FNR == 1 && NR > 1 { print "" } { print }' $^ >$@

ifneq ($(HAVE_FORTRAN),)
fortran: $(FORTRAN_LIBRARY)

$(FORTRAN_BUILD)/scand_mpi.o: $(FORTRAN_BUILD)/scand.o
$(FORTRAN_BUILD)/%.o: $(BUILD)/include/%.f90
	$(call say,FC)
	@$(FORTRAN) -fPIC -J$(@D) -c -o $@ $<

$(FORTRAN_LIBRARY): $(FORTRAN_BUILD)/scand.o $(FORTRAN_BUILD)/scand_mpi.o
	$(call say,AR)
	@rm -f $@ && $(AR) rcs $@ $^

FORTRAN_USER = $(FORTRAN) -I$(abspath $(FORTRAN_BUILD)) -L$(abspath $(dir $(FORTRAN_LIBRARY)))

MPIFC ?= $(patsubst ./%,%,$(dir $(MPICC)))$(subst mpicc,mpifort,$(notdir $(MPICC)))
ifneq ($(and $(MPI_COMMAND),$(shell command -v $(MPIFC))),)
test-mpi: $(BUILD)/tests/mpi-fortran
$(BUILD)/tests/mpi-fortran: private GFORTRAN = $(MPIFC)
$(BUILD)/tests/mpi-fortran: tests/fortran/checks.f90 tests/mpi/bindings.f90 $(FORTRAN_LIBRARY) $(BUILD)/lib/libscand-mpi.so
	$(call say,MPIFC)
	@$(FORTRAN_USER) -O0 -fcheck=bounds -Wno-compare-reals -J$(@D) -o $@ $(filter %.f90,$^) -L$(BUILD)/lib \
	    -lscand-fortran -lscand-mpi -lscand -Wl,-rpath,'$$ORIGIN/../lib'
endif

test-fortran: all
	FORTRAN='$(FORTRAN_USER)' CC='$(CC)' $(RUN) tests/fortran/run $(BUILD)
	FORTRAN='$(FORTRAN_USER)' $(RUN_EXAMPLES) fortran $(PAGES)
else
test-fortran:
	@echo "Skipped: the tests of the Fortran module need gfortran 12 or later, and none was found (set GFORTRAN)."
endif

# The same tests with another gfortran, from conda-forge: each version passes arrays in its own way.
RECENT_GFORTRAN ?= 16
RECENT_BUILD = $(BUILD)/fortran-$(RECENT_GFORTRAN)

test-fortran-recent:
	compiler=$$(tools/conda-gfortran $(RECENT_GFORTRAN)) && $(MAKE) test-fortran HAVE_FORTRAN=1 GFORTRAN="$$compiler" \
	    FORTRAN_BUILD=$(RECENT_BUILD) FORTRAN_LIBRARY=$(RECENT_BUILD)/libscand-fortran.a
