# make bench              every row of docs/performance.md that this machine can measure
# make bench ROWS="A1 A4" some of them; "no-contexts" among them leaves out the slow rivals of E1, E3, E4, I1 and I2
# make bench ROWS=L1 SEED=7   other random jobs; the package random_rows can also run a few, or one by its name
# make bench-programs     builds without running
# make chart              keeps the last run's figures, bench.csv in the build, as docs/performance.csv and .svg
#
# The rival is built against the toolkit's CUB and, where pip can fetch them, against the latest headers.
# PyTorch, NumPy and pandas are those of `python3`, and cuSPARSE the toolkit's; a row whose rival is missing says so.
# The F rows keep 2 GiB of files in $TMPDIR, or else in the build.
# RIVAL_ARCH is the GPU to build it for; later ones compile its PTX.

.PHONY: bench bench-programs chart

RIVAL_ARCH ?= sm_90
CCCL := $(DEPS)/cccl
CCCL_HEADERS = $(patsubst %/cub/version.cuh,%,$(shell find $(CCCL) -path '*/include/*' -path '*/cub/version.cuh'))
RIVALS := $(if $(NVCC),$(patsubst %,$(BUILD)/tests/rival-%.so,toolkit recent context \
    $(if $(wildcard $(CUDA_HOME)/include/cusparse.h),sparse)))
RIVAL_HEADERS := tests/bench/rival.h tests/bench/must.cuh

BUILD_RIVAL = $(NVCC) -O3 -std=c++17 -arch=$(RIVAL_ARCH) -I. -Iinclude -shared -cudart static \
    -Xcompiler -fPIC,-fvisibility=hidden -Xlinker --exclude-libs=ALL,--strip-all -o $@ $<

# A plain loop that straddles a cache line may take twice as long, by the luck of the link.
$(call objects,tests/bench/host.c tests/bench/shapes.c tests/bench/short_segments.c): FILE_FLAGS = -falign-loops=64

$(BUILD)/tests/bench: $(call objects,tests/bench/*.c) $(BUILD)/lib/libscand.a
	$(call say,LD)
	@$(LINK) $(filter -l%,$(PROTOBUF_LIBS)) $(SYSTEM_LIBS)

$(BUILD)/tests/rival-toolkit.so: tests/bench/rival.cu $(RIVAL_HEADERS)
	$(call say,NVCC)
	@$(BUILD_RIVAL)

$(BUILD)/tests/rival-context.so: tests/bench/context.cu $(RIVAL_HEADERS)
	$(call say,NVCC)
	@$(BUILD_RIVAL)

$(BUILD)/tests/rival-sparse.so: tests/bench/sparse.cu $(RIVAL_HEADERS)
	$(call say,NVCC)
	@$(BUILD_RIVAL) -lcusparse -Xlinker -rpath=$(abspath $(CUDA_HOME))/lib64

$(BUILD)/tests/rival-recent.so: tests/bench/rival.cu $(RIVAL_HEADERS) | $(CCCL)
	$(call say,NVCC)
	@$(if $(wildcard $(CCCL)),$(BUILD_RIVAL) -I$(CCCL_HEADERS),echo "  skipped: no recent CUB headers")

$(BUILD)/tests/handover: tests/bench/handover.cu $(BUILD)/lib/libscand.a
	$(call say,NVCC)
	@$(NVCC) -O3 -std=c++17 -arch=$(RIVAL_ARCH) -Iinclude -o $@ $^ $(filter -l%,$(PROTOBUF_LIBS))

$(CCCL):
	$(call say,PIP)
	@python3 -m pip install --quiet --no-deps --retries 1 --target $@ nvidia-cuda-cccl >$@.log 2>&1 || \
	    echo "pip cannot fetch nvidia-cuda-cccl (see $@.log): the toolkit's CUB is the only rival."

bench-programs: all $(EXAMPLES) $(BUILD)/tests/bench $(RIVALS) $(if $(NVCC),$(BUILD)/tests/handover)

bench: bench-programs
	$(BUILD)/bin/scanctl run -- $(BUILD)/tests/bench $(ROWS)

chart:
	python3 tests/bench/chart.py $(BUILD)/bench.csv docs/performance.svg
	cp $(BUILD)/bench.csv docs/performance.csv
