# The corpus grows in the build folder from run to run, and an input that fails is left there as crash-*.

.PHONY: fuzz
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ := $(BUILD)/fuzz
FUZZ_SOURCES := tests/fuzz/operator.c common/error.c common/types.c $(wildcard daemon/operator/*.c)
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/%.o,$(FUZZ_SOURCES))
FUZZ_FLAGS = -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

# The target runs only the portable loops, so the others need only link.
$(FUZZ)/daemon/operator/lanes_avx%.o: FUZZ_FLAGS = -O0

$(FUZZ)/%.o: %.c
	$(call say,CC)
	@$(FUZZ_CC) $(LANGUAGE) -I. -fno-strict-aliasing $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

$(FUZZ)/operator: $(FUZZ_OBJECTS)
	$(call say,LD)
	@$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^ -lm

fuzz: $(FUZZ)/operator
	@mkdir -p $(FUZZ)/corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=5 -max_len=4096 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
	    -dict=tests/fuzz/operator.dict -artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus examples/operators tests/fuzz/seeds

-include $(FUZZ_OBJECTS:.o=.d)
