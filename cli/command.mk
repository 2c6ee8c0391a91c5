# The nearslice command, the files that it reads, and its manual pages.

SHARED := $(addprefix build/share/nearslice/, \
	$(call sources,conf/*.click conf/*.toml conf/*/*.* experiments/*.py experiments/*/*.py experiments/*/*.click))

all: build/obj/command-manual

build/bin/nearslice: $(srcdir)/tools/nearslice.in Makefile
	$(call say,GEN,$@)
	$(Q)sed -e 's|%PYTHON%|$(PYTHON)|' -e 's|%CLICK_PREFIX%|$(CLICK_PREFIX)|' \
		-e 's|%VERSION%|$(VERSION)|' -e 's|%DPDK_VERSION%|$(DPDK_VERSION)|' $< >$@
	$(Q)chmod +x $@

build/share/nearslice/%: $(srcdir)/%
	$(Q)install -D -m 644 $< $@

build/obj/command-manual: $(srcdir)/tools/manual.py build/bin/nearslice $(NATIVE) $(SHARED)
	$(call say,MAN,commands)
	$(Q)COLUMNS=78 $(PYTHON) -B $< build/bin/nearslice build/share
	$(Q)touch $@
