# Built apart from the user's CFLAGS, which may call for a runtime library such as a sanitizer's.
module_DATA = redirect.so
redirect.so: ompi/tools/redirect/redirect.c
	$(AM_V_CCLD)$(CC) $(DEFS) $(AM_CPPFLAGS) $(AM_CFLAGS) -O1 -fPIC -ffreestanding -fno-stack-protector \
		-shared -nostdlib -Wl,--no-undefined -o $@ $<
CLEANFILES += redirect.so
EXTRA_DIST += ompi/tools/redirect/redirect.c

modulefiledir = $(pkgdatadir)/modulefiles/oriel
modulefile_DATA = modulefiles/$(VERSION)
modulefiles/$(VERSION): ompi/tools/redirect/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@''prefix@|$(prefix)|; s|@''bindir@|$(bindir)|' \
		-e 's|@''libdir@|$(libdir)|; s|@''mandir@|$(mandir)|; s|@''VERSION@|$(VERSION)|' $< >$@
CLEANFILES += $(modulefile_DATA)
EXTRA_DIST += ompi/tools/redirect/modulefile.in
