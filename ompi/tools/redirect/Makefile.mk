# Built apart from the user's CFLAGS, which may call for a runtime library such as a sanitizer's.
module_DATA = redirect.so
auditor_sources = ompi/tools/redirect/redirect.c ompi/tools/redirect/restart.c
redirect.so: $(auditor_sources) ompi/tools/redirect/auditor.h ompi/tools/redirect/names.h
	$(AM_V_CCLD)$(CC) $(DEFS) $(AM_CPPFLAGS) $(AM_CFLAGS) -O1 -fPIC -ffreestanding -fno-stack-protector \
		-shared -nostdlib -Wl,--no-undefined -o $@ $(filter %.c,$^)
CLEANFILES += redirect.so
EXTRA_DIST += $(auditor_sources)

# What mpirun and ompi_info know of the redirector, and of the programs that it is for.
redirect_sources = ompi/tools/redirect/binary.c ompi/tools/redirect/linkage.c ompi/tools/redirect/variables.c
redirect_flags = -DMPIRUN_BIN_TO_MODULES='"$(call from_bindir,$(moduledir))"'

modulefiledir = $(pkgdatadir)/modulefiles/oriel
modulefile_DATA = modulefiles/$(VERSION)
modulefiles/$(VERSION): ompi/tools/redirect/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@''prefix@|$(prefix)|; s|@''bindir@|$(bindir)|' \
		-e 's|@''libdir@|$(libdir)|; s|@''mandir@|$(mandir)|; s|@''VERSION@|$(VERSION)|' $< >$@
CLEANFILES += $(modulefile_DATA)
EXTRA_DIST += ompi/tools/redirect/modulefile.in
