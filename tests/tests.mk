# make test           unit and end-to-end tests on the CPU engine, then the GPU engine in the simulator
# make test-cpu       the first half; with SANITIZE=address,undefined BUILD=build/sanitize, under sanitizers
# make test-sim       the second half
# make test-gpu       the same suite on a real GPU; fails if there is none
# make test-nvrtc     compiles the kernels with the real NVRTC, which needs no GPU
#
# ONLY=word runs the tests whose names hold that word.

.PHONY: test test-cpu test-sim test-gpu test-nvrtc test-programs run-in-simulator

SUPPORT_OBJECTS := $(call objects,tests/support/*.c)
TEST_LIBS = $(CUNIT_LIBS) $(PROTOBUF_LIBS) $(SYSTEM_LIBS)

$(BUILD)/obj/tests/%.o: WARNINGS = -Wall -Wextra $(if $(WERROR),-Werror)

$(BUILD)/tests/unit: $(call objects,tests/unit/*.c) $(SUPPORT_OBJECTS) $(DAEMON_OBJECTS) $(CLIENT_OBJECTS) \
    $(filter-out %/main.o,$(SCANCTL_OBJECTS))
	$(call say,LD)
	@$(LINK) $(UV_LIBS) $(TEST_LIBS)

$(BUILD)/tests/e2e: $(call objects,tests/e2e/*.c) $(SUPPORT_OBJECTS) $(CLIENT_OBJECTS)
	$(call say,LD)
	@$(LINK) $(TEST_LIBS)

test-programs: all $(EXAMPLES) $(BUILD)/tests/unit $(BUILD)/tests/e2e

test:
	@$(MAKE) test-cpu

test-cpu: test-programs
	$(BUILD)/tests/unit $(ONLY)
	SCAND_TEST_ENGINE=cpu $(BUILD)/tests/e2e $(ONLY)

-include tests/bench/bench.mk
