# Installs the Python command and what it reads under build/, and writes its manual pages.

COMMAND_FILES := build/bin/nearslice $(addprefix build/share/nearslice/, $(call sources, \
	cli/*.py cli/*/*.py cli/reports/templates/* conf/*.click conf/*.toml conf/*/*.* \
	experiments/*.py experiments/*.toml experiments/*/*.py))

all: build/obj/command-manual

define fill_in
$(call say,GEN,$@)
$(Q)sed -e 's|%PYTHON%|$(PYTHON)|' -e 's|%CLICK_PREFIX%|$(CLICK_PREFIX)|' \
	-e 's|%METRON_PREFIX%|$(METRON_PREFIX)|' \
	-e 's|%VERSION%|$(VERSION)|' -e 's|%DPDK_VERSION%|$(DPDK_VERSION)|' $< >$@
endef

build/bin/nearslice: $(srcdir)/cli/nearslice.in Makefile
	$(fill_in)
	$(Q)chmod +x $@

build/share/nearslice/cli/installation.py: $(srcdir)/cli/installation.py Makefile
	$(fill_in)

build/share/nearslice/%: $(srcdir)/%
	$(Q)install -D -m 644 $< $@

build/obj/command-manual: $(COMMAND_FILES)
	$(call say,MAN,commands)
	$(Q)cd build/share/nearslice && COLUMNS=999 $(PYTHON) -m cli.manual ..
	$(Q)touch $@
