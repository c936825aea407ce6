.PHONY: fuzz-npy
FUZZ_NPY := $(call fuzz_objects,tests/fuzz/npy.c common/error.c common/fold/types.c $(patsubst %,client/scanctl/%.c, \
    array binary conversion dtype element fatal literal npy number_* progress signature spool))

$(FUZZ)/npy: $(FUZZ_NPY)

fuzz: fuzz-npy

fuzz-npy: $(FUZZ)/npy
	@mkdir -p $<-corpus
	$< $(FUZZ_OPTIONS) -dict=tests/fuzz/npy.dict $<-corpus tests/fuzz/npy_seeds

-include $(FUZZ_NPY:.o=.d)
