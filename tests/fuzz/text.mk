.PHONY: fuzz-text
FUZZ_TEXT := $(call fuzz_objects,tests/fuzz/text.c common/error.c common/cli/suggest.c common/fold/types.c $(patsubst %,client/scanctl/%.c, \
    array/* text/* $(addprefix support/,fatal progress report utf8)))

$(FUZZ)/text: $(FUZZ_TEXT)

fuzz: fuzz-text

fuzz-text: $(FUZZ)/text
	@mkdir -p $<-corpus
	$< $(FUZZ_OPTIONS) -max_len=512 -dict=tests/fuzz/text.dict $<-corpus

-include $(FUZZ_TEXT:.o=.d)
