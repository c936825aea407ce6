# make            the daemon, scanctl and the libraries, under build/
# make demo       several processes scan through one daemon
# make test       the tests that need no GPU; tests/tests.mk has the others
# make lint       the formatter's check and the linters
# make bench      the figures of docs/performance.md
# make install    into PREFIX; packaging/packaging.mk has uninstall, dist and deb
#
# BUILD names the output folder, CUDA_HOME the CUDA Toolkit (empty: build without it),
# MPICC the MPI compiler for libscand-mpi (likewise), SANITIZE a list for -fsanitize, and WERROR=1
# makes warnings errors.

BUILD ?= build
DEPS := build/deps
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
# A build keeps the toolkit that it began with, since sudo make install may have no nvcc on its PATH.
ifeq ($(origin CUDA_HOME),undefined)
CUDA_HOME := $(patsubst %/include/cuda.h,%,$(firstword $(wildcard \
    $(addsuffix /include/cuda.h,$(shell cat $(BUILD)/gen/cuda-home 2>/dev/null)) \
    $(patsubst %/bin/nvcc,%/include/cuda.h,$(shell command -v nvcc)) /usr/local/cuda/include/cuda.h)))
endif
HAVE_CUDA := $(and $(CUDA_HOME),$(wildcard $(CUDA_HOME)/include/nvrtc.h))
NVCC ?= $(and $(HAVE_CUDA),$(wildcard $(CUDA_HOME)/bin/nvcc))

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all core demo lint lint-flags clean FORCE

all: core
	$(if $(HAVE_CUDA),,@echo "No CUDA Toolkit was found (set CUDA_HOME): this build has the CPU engine only.")

# All but the bindings and the manual pages.
core: $(BUILD)/bin/scand $(BUILD)/bin/scanctl $(BUILD)/lib/libscand.so $(BUILD)/lib/libscand.a \
    $(BUILD)/include/scand.h mpi

clean:
	rm -rf $(BUILD)

# ---- Libraries we depend on ----

ifneq ($(filter-out clean uninstall dist,$(or $(MAKECMDGOALS),all)),)
include $(DEPS)/deps.mk
endif

$(DEPS)/deps.mk: tools/find-deps
	@mkdir -p $(@D)
	@CC="$(CC)" tools/find-deps $(DEPS) >$@

# ---- Compiling ----

# Contraction into fused multiply-adds would make a result's bits depend on the compiler's mood.
LANGUAGE := -std=c11 -D_GNU_SOURCE -ffp-contract=off -pthread
INCLUDES := -I. -Iinclude -isystem $(BUILD)/gen $(DEPS_CFLAGS) $(if $(HAVE_CUDA),$(if \
    $(filter /usr,$(CUDA_HOME)),,-isystem $(CUDA_HOME)/include))
WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
SANITIZER_FLAGS := -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) $(SANITIZER_FLAGS))
SYSTEM_LIBS := -pthread -ldl -lm

say = @mkdir -p $(@D) && echo "  $(1) $@"
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(SANITIZERS) -fPIC -fno-semantic-interposition \
    $(CPPFLAGS) $(CFLAGS) $(FILE_FLAGS) -MMD -MP -c -o $@ $<
LINK = $(CC) $(SANITIZERS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

$(BUILD)/obj/%.o: %.c | $(BUILD)/gen/proto/scand.pb-c.h
	$(call say,CC)
	@$(COMPILE)

$(BUILD)/gen/%.o: WARNINGS =
$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	$(call say,CC)
	@$(COMPILE)

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto
	$(call say,GEN)
	@$(PROTOC_C) --c_out=$(BUILD)/gen $<

KERNEL_SOURCES := $(wildcard kernels/*) $(addprefix common/,fold/elements.h fold/exact.h fold/folds.h job/layout.h)

$(BUILD)/gen/kernel_sources.c: tools/embed $(KERNEL_SOURCES)
	$(call say,GEN)
	@tools/embed kernel_sources $(KERNEL_SOURCES) >$@

COMMON_OBJECTS := $(call objects,common/*.c common/fold/*.c common/job/*.c)
OPERATOR_OBJECTS := $(call objects,common/operator/*.c)
CLI_OBJECTS := $(call objects,common/cli/*.c)
WIRE_OBJECTS := $(call objects,proto/*.c) $(BUILD)/gen/proto/scand.pb-c.o
LIBRARY_OBJECTS := $(call objects,client/lib/*/*.c)
CLIENT_BASE_OBJECTS := $(COMMON_OBJECTS) $(WIRE_OBJECTS) $(call objects,proto/client/*.c common/pipeline/*.c)
CLIENT_OBJECTS := $(LIBRARY_OBJECTS) $(CLIENT_BASE_OBJECTS)
SCANCTL_OBJECTS := $(call objects,client/scanctl/*.c client/scanctl/*/*.c) $(CLI_OBJECTS)
GPU_ABSENT := $(call objects,daemon/engine/gpu/absent.c)
GPU_OBJECTS := $(if $(HAVE_CUDA),$(filter-out $(GPU_ABSENT),$(call objects,daemon/engine/gpu/*.c)) \
    $(BUILD)/gen/kernel_sources.o,$(GPU_ABSENT))
DAEMON_OBJECTS := $(filter-out %/main.o,$(call objects,daemon/*.c)) $(GPU_OBJECTS) $(OPERATOR_OBJECTS) \
    $(call objects,$(patsubst %,daemon/%/*.c,server sched plan engine engine/cpu engine/evaluator))
SCAND_OBJECTS := $(BUILD)/obj/daemon/main.o $(DAEMON_OBJECTS) $(CLI_OBJECTS) $(COMMON_OBJECTS) $(WIRE_OBJECTS)

# Generated headers count as the system's, so the compiler leaves them out of its lists of dependencies.
$(call objects,client/lib/*/*.c proto/*.c proto/*/*.c daemon/server/*.c tests/e2e/*.c tests/unit/*.c): $(BUILD)/gen/proto/scand.pb-c.h
# On x86, gcc clears and copies structs with an instruction whose start-up is most of a small job's cost.
SMALL_JOB_FLAGS := $(shell $(CC) -mstringop-strategy=libcall -E - </dev/null >/dev/null 2>&1 && \
    echo -mstringop-strategy=libcall)
$(call objects,client/lib/*/*.c common/job/*.c $(patsubst %,daemon/%/*.c,server plan sched engine/gpu)) \
    $(WIRE_OBJECTS): FILE_FLAGS = $(SMALL_JOB_FLAGS)
# Nobody reads the floating-point flags, for whose sake a choice between two floats would be a branch.
$(call objects,daemon/engine/cpu/*.c): FILE_FLAGS = $(SMALL_JOB_FLAGS) -ftree-vectorize -fno-trapping-math
# Columns change type from one loop to the next. Nobody reads errno or the flags, which would bar vectors.
$(call objects,daemon/engine/evaluator/lanes_*.c): FILE_FLAGS = -ftree-vectorize \
    -fno-strict-aliasing -fno-math-errno -fno-trapping-math
$(call objects,daemon/engine/gpu/compiler.c): FILE_FLAGS = -DCUDA_HOME='"$(abspath $(CUDA_HOME))"'

$(BUILD)/bin/scand $(call objects,daemon/engine/gpu/compiler.c): $(BUILD)/gen/cuda-home
$(BUILD)/gen/cuda-home: FORCE
	@mkdir -p $(@D) && echo '$(CUDA_HOME)' | cmp -s - $@ || echo '$(CUDA_HOME)' >$@

# ---- What users get ----

$(BUILD)/bin/scand: $(SCAND_OBJECTS)
	$(call say,LD)
	@$(LINK) $(UV_LIBS) $(PROTOBUF_LIBS) $(SYSTEM_LIBS)

# Joins objects into one that has only the API left global.
join_api = $(LD) -r -o $(1) $(2) && $(OBJCOPY) --wildcard --keep-global-symbol='scand_*' $(1)

# scanctl sees no more of libscand than any client does, but shares the library's copy of common/ and proto/.
$(BUILD)/obj/api.o: $(LIBRARY_OBJECTS)
	@$(call join_api,$@,$^)

$(BUILD)/bin/scanctl: $(SCANCTL_OBJECTS) $(BUILD)/obj/api.o $(CLIENT_BASE_OBJECTS) $(OPERATOR_OBJECTS)
	$(call say,LD)
	@$(LINK) $(UTF8PROC_LIBS) $(PROTOBUF_LIBS) $(SYSTEM_LIBS)

$(BUILD)/lib/libscand.so.0: $(CLIENT_OBJECTS) client/lib/libscand.map
	$(call say,LD)
	@$(LINK) -shared -Wl,-soname,$(@F),--version-script=client/lib/libscand.map,-z,nodelete $(PROTOBUF_LIBS) -pthread -ldl

$(BUILD)/lib/libscand.so: $(BUILD)/lib/libscand.so.0
	@ln -sf $(<F) $@

# One object, so that our inner names cannot clash with a program's.
$(BUILD)/lib/libscand.a: $(CLIENT_OBJECTS)
	$(call say,AR)
	@$(call join_api,$(BUILD)/obj/libscand.o,$^ $(filter %.a,$(PROTOBUF_LIBS)))
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/libscand.o

$(BUILD)/include/scand.h: include/scand.h
	@mkdir -p $(@D) && cp $< $@

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

# An operator's file has no header.
$(call objects,examples/cheapest.c): FILE_FLAGS = -Wno-missing-prototypes

$(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/lib/libscand.a
	$(call say,LD)
	@$(LINK) $(filter -l%,$(PROTOBUF_LIBS)) $(SYSTEM_LIBS)

# Machine code for sm_90, and PTX for the driver to compile for any other GPU.
CUDA_EXAMPLES := $(if $(NVCC),$(patsubst %.cu,$(BUILD)/%,$(wildcard examples/*.cu)))

$(CUDA_EXAMPLES): $(BUILD)/%: %.cu $(BUILD)/include/scand.h $(BUILD)/lib/libscand.a
	$(call say,NVCC)
	@$(NVCC) -O2 -arch=compute_75 -code=compute_75,sm_90 -I$(BUILD)/include -o $@ $< $(BUILD)/lib/libscand.a \
	    $(filter -l%,$(PROTOBUF_LIBS))

demo: all $(BUILD)/examples/demo
	$(BUILD)/bin/scanctl run --log-level info -- $(BUILD)/examples/demo

include client/mpi/mpi.mk
include client/fortran/fortran.mk
include packaging/packaging.mk

# ---- Checking ----

lint:
	+@tools/lint

# How tools/lint compiles every C file. The macros are those that some files get from FILE_FLAGS.
lint-flags: $(BUILD)/gen/proto/scand.pb-c.h
	@echo '$(LANGUAGE) $(INCLUDES) $(MPI_INCLUDES) -DCUDA_HOME="" -DSIM_CC="" -DSOURCE_FOLDER=""'

include tests/tests.mk
include client/python/python.mk

-include $(shell find $(BUILD)/obj $(BUILD)/gen -name '*.d' 2>/dev/null)
