# The heap and set_partition() as a library for any program, and the heap as a malloc
# for `nearslice exec`. Neither has DPDK.

HEAP_SONAME := libnearslice.so.0
HEAP_OBJECTS := $(call objects,product,lib/base/*.cc lib/slice/*.cc lib/heap/*.cc lib/partition/*.cc)
HEAP_LDFLAGS := -shared -pthread -Wl,--gc-sections,--no-undefined,-z,nodelete,-Bsymbolic-functions
PRELOAD := build/libexec/nearslice/nearslice-preload.so

library: build/lib/libnearslice.so build/lib/pkgconfig/nearslice.pc \
	$(addprefix build/,$(call sources,include/nearslice/*))

$(HEAP_OBJECTS): EXTRA_FLAGS = -ffunction-sections -fdata-sections

build/lib/$(HEAP_SONAME): $(HEAP_OBJECTS) $(srcdir)/lib/heap/exports.map
	$(call say,LINK,$@)
	$(Q)$(CXX) $(CXXFLAGS) $(LDFLAGS) $(HEAP_LDFLAGS) -Wl,-soname,$(@F) $(HEAP_OBJECTS) \
		-Wl,--version-script=$(lastword $^) $(COMPRESSION_LIBS) -o $@

build/lib/libnearslice.so: build/lib/$(HEAP_SONAME)
	$(Q)ln -sf $(<F) $@

build/lib/pkgconfig/nearslice.pc: $(srcdir)/lib/heap/nearslice.pc.in Makefile
	$(call say,GEN,$@)
	$(Q)sed 's|%VERSION%|$(VERSION)|' $< >$@

build/include/%: $(srcdir)/include/%
	$(Q)install -D -m 644 $< $@

# It brings only the C library into a program, which may have its own version of any other.
# Under ASan the linker cannot discard the unused decoders.
build/obj/product/lib/heap/preload/%.o: EXTRA_FLAGS = -fno-builtin-malloc
$(PRELOAD): $(call objects,product,lib/heap/preload/*.cc) $(HEAP_OBJECTS) $(srcdir)/lib/heap/preload/exports.map
	$(call say,LINK,$@)
	$(Q)$(CXX) $(CXXFLAGS) $(LDFLAGS) $(HEAP_LDFLAGS) -static-libstdc++ -static-libgcc $(filter %.o,$^) \
		-Wl,--version-script=$(lastword $^) $(if $(SANITIZED),$(COMPRESSION_LIBS)) -o $@
