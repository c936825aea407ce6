.PHONY: fuzz-npy
FUZZ_NPY := $(call fuzz_objects,tests/fuzz/npy.c common/error.c common/fold/types.c $(patsubst %,client/scanctl/%.c, \
    array/* binary/* io/binary $(addprefix support/,fatal progress report spool utf8)))

$(FUZZ)/npy: $(FUZZ_NPY)

fuzz: fuzz-npy

fuzz-npy: $(FUZZ)/npy
	@mkdir -p $<-corpus
	$< $(FUZZ_OPTIONS) -dict=tests/fuzz/npy.dict $<-corpus tests/fuzz/npy_seeds

-include $(FUZZ_NPY:.o=.d)
