# The Fortran module. Users get it as one file, scand.f90, to compile with any compiler. If GFORTRAN names one of
# version 12 or later, it is also built here, as scand.mod and libscand-fortran.a.

GFORTRAN ?= gfortran
FFLAGS ?= -O2 -g
HAVE_FORTRAN := $(and $(GFORTRAN),$(shell \
    [ "$$($(GFORTRAN) -dumpversion 2>&1 | cut -d . -f 1)" -ge 12 ] 2>/dev/null && echo 1))

# In the order in which they use each other.
FORTRAN_MODULES := $(patsubst %,client/fortran/%.f90,c_api calls views folds memory scand)
FORTRAN = $(GFORTRAN) -std=f2018 -Wall -Wextra $(if $(WERROR),-Werror) $(FFLAGS)

.PHONY: fortran test-fortran

all: fortran
fortran: $(BUILD)/include/scand.f90

$(BUILD)/include/scand.f90: $(FORTRAN_MODULES) $(wildcard client/fortran/*.inc)
	$(call say,GEN)
	@awk -F "'" 'FNR == 1 && NR > 1 { print "" } !/^ *include / { print; next } \
	    { file = "client/fortran/" $$2; while ((getline <file) > 0) print; close(file) }' $(FORTRAN_MODULES) >$@

ifneq ($(HAVE_FORTRAN),)
fortran: $(BUILD)/lib/libscand-fortran.a

$(BUILD)/fortran/scand.o: $(BUILD)/include/scand.f90
	$(call say,FC)
	@$(FORTRAN) -fPIC -J$(@D) -c -o $@ $<

$(BUILD)/lib/libscand-fortran.a: $(BUILD)/fortran/scand.o
	$(call say,AR)
	@rm -f $@ && $(AR) rcs $@ $<

test-fortran: all
	FORTRAN='$(FORTRAN)' CC='$(CC)' $(RUN) tests/fortran/run $(BUILD)
	FORTRAN='$(FORTRAN)' $(RUN_EXAMPLES) fortran $(PAGES)
else
test-fortran:
	@echo "Skipped: the tests of the Fortran module need gfortran 12 or later, and none was found (set GFORTRAN)."
endif
