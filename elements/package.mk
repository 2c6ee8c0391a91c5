# Builds nearslice.uo and its manual pages. Included by the Makefile when there is a FastClick.

clickbuild_prefix := $(CLICK_PREFIX)
include $(CLICK_PREFIX)/share/click/config.mk
include $(CLICK_PREFIX)/share/click/pkg-config.mk

BUILDTOOL := $(clickbuild_bindir)/click-buildtool -C $(clickbuild_prefix)
ELEMENT_HEADERS := $(wildcard $(srcdir)/elements/*.hh)

# FastClick's own flags decide the layout of its classes. Ours follow for the language standard, and
# the user's decide the optimisation. FastClick itself overrides its -march=native with DPDK's, so
# with that flag the package would need a newer processor than its host.
HOST_FLAGS := $(filter-out -O% -g% -march=native,$(CLICKCXXFLAGS))
ELEMENT_FLAGS := $(CLICKCPPFLAGS) -DCLICK_USERLEVEL $(CLICKDEFS) -I$(srcdir)/elements \
	$(call as_system,$(CLICKINCLUDES))
click_FLAGS := $(HOST_FLAGS) -std=gnu++17 -ftls-model=initial-exec $(ELEMENT_FLAGS)
# Click's Args keeps its slots unaligned.
click_FLAGS += $(if $(SANITIZED),-fno-sanitize=alignment)
$(eval $(call variant,click,elements/support/precompiled.hh))

TIDIED += elements elements/support
tidy/elements tidy/elements/support: EXTRA_FLAGS = $(filter -m%,$(HOST_FLAGS)) $(ELEMENT_FLAGS) \
	-include $(srcdir)/elements/support/for_clang.hh

package: build/lib/nearslice.uo
all: package build/obj/manual-pages

build/obj/elements.conf: $(wildcard $(srcdir)/elements/*.cc)
	$(call say,GEN,$@)
	$(Q)echo $(abspath $(srcdir)/elements) | $(BUILDTOOL) findelem -r userlevel -P >$@

build/obj/elements/entry.cc: build/obj/elements.conf
	$(call say,GEN,$@)
	$(Q)$(BUILDTOOL) elem2package nearslice <$< >$@

build/obj/elements/entry.o: build/obj/elements/entry.cc build/obj/click/precompiled.hh.gch
	$(call say,CXX,$<)
	$(Q)$(click_COMPILE) -w

# Packages share one symbol space, so the engines are not exported.
build/lib/nearslice.uo: $(call objects,click,elements/*.cc elements/*/*.cc) build/obj/elements/entry.o $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CXX) $(CXXFLAGS) $(LDFLAGS) $(CLICKLDMODULEFLAGS) -Wl,--exclude-libs,ALL $^ $(LIBS) -o $@

build/obj/manual-pages: $(ELEMENT_HEADERS)
	$(call say,MAN,$(words $^) elements)
	$(Q)mkdir -p build/share/man/man7
	$(Q)$(clickbuild_bindir)/click-elem2man --no-gzip -m build/share/man -P nearslice \
		-e $(clickbuild_datadir)/elementmap.xml $^
	$(Q)touch $@
