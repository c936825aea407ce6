# Each target's corpus grows in the build folder from run to run, and an input that fails is left there as
# TARGET-crash-*. Give that file to the target's program to see the failure again.

.PHONY: fuzz fuzz-programs fuzz-operator fuzz-packet
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS = -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_OPTIONS = -max_total_time=$(FUZZ_SECONDS) -timeout=5 -max_len=4096 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 -artifact_prefix=$<-

fuzz_objects = $(patsubst %.c,$(FUZZ)/%.o,$(wildcard $(1)))
FUZZ_SHARED := $(call fuzz_objects,common/error.c common/fold/types.c common/operator/*.c \
    daemon/engine/evaluator/*.c)
FUZZ_PACKET := $(call fuzz_objects,$(patsubst %,tests/fuzz/%.c,packet fixtures mutate promises) proto/*.c \
    common/job/*.c daemon/server/decode.c common/copy.c common/deadline.c daemon/event_count.c \
    daemon/thread_pool.c daemon/limits.c daemon/engine/step.c daemon/plan/*.c daemon/engine/cpu/*.c)

# The targets run only the operators' portable loops, so the others need only link.
$(FUZZ)/daemon/engine/evaluator/lanes_avx%.o: FUZZ_FLAGS = -O0
# The engine's loops are many, and tracing their comparisons would slow them and guide nothing.
$(call fuzz_objects,daemon/engine/cpu/*.c): FUZZ_FLAGS += -fno-sanitize-coverage=trace-cmp
# These are slow to optimise once they are instrumented.
$(call fuzz_objects,daemon/engine/cpu/loops.c daemon/engine/cpu/avx*.c): FUZZ_FLAGS += -O0

$(FUZZ)/%.o: %.c
	$(call say,CC)
	@$(FUZZ_CC) $(LANGUAGE) $(INCLUDES) -fno-strict-aliasing $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

$(FUZZ_PACKET) $(call objects,tests/fuzz/packet_seeds.c): $(BUILD)/gen/proto/scand.pb-c.h

$(FUZZ)/operator: $(FUZZ)/tests/fuzz/operator.o $(FUZZ_SHARED)
$(FUZZ)/packet: $(FUZZ_PACKET) $(FUZZ_SHARED) $(BUILD)/gen/proto/scand.pb-c.o

FUZZ_PROGRAMS := $(addprefix $(FUZZ)/,operator packet npy text)

fuzz-programs: $(FUZZ_PROGRAMS)

$(FUZZ_PROGRAMS):
	$(call say,LD)
	@$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^ $(UTF8PROC_LIBS) $(PROTOBUF_LIBS) $(SYSTEM_LIBS)

$(FUZZ)/packet_seeds: $(call objects,tests/fuzz/packet_seeds.c) $(BUILD)/gen/proto/scand.pb-c.o
	$(call say,LD)
	@$(LINK) $(PROTOBUF_LIBS)

fuzz: fuzz-operator fuzz-packet

fuzz-operator: $(FUZZ)/operator
	@mkdir -p $<-corpus
	$< $(FUZZ_OPTIONS) -dict=tests/fuzz/operator.dict $<-corpus examples/operators tests/fuzz/seeds

fuzz-packet: $(FUZZ)/packet $(FUZZ)/packet_seeds
	@mkdir -p $<-corpus && $(FUZZ)/packet_seeds $<-corpus
	$< $(FUZZ_OPTIONS) $<-corpus

include tests/fuzz/npy.mk
include tests/fuzz/text.mk

-include $(patsubst %.o,%.d,$(FUZZ_SHARED) $(FUZZ_PACKET) $(FUZZ)/tests/fuzz/operator.o)
