# SCAND_TEST_ENGINE=gpu runs it on the GPU.

.PHONY: soak
SOAK_SECONDS ?= 300

$(BUILD)/tests/soak: $(call objects,tests/soak/*.c tests/e2e/rudeness.c tests/e2e/protocol_peer.c) \
    $(SUPPORT_OBJECTS) $(CLIENT_OBJECTS)
	$(call say,LD)
	@$(LINK) $(TEST_LIBS)

soak: all $(BUILD)/tests/soak
	$(RUN) SOAK_SECONDS=$(SOAK_SECONDS) $(BUILD)/tests/soak
