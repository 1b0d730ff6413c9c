# The tools find the rest of the installation relative to themselves, so a prefix can be moved.
from_bindir = $(shell realpath -ms --relative-to='$(bindir)' '$1')

bin_PROGRAMS += mpirun ompi_info
mpirun_SOURCES = ompi/tools/mpirun/allocation.c ompi/tools/mpirun/ending.c ompi/tools/mpirun/engine.c \
	ompi/tools/mpirun/follow.c ompi/tools/mpirun/host_list.c ompi/tools/mpirun/host_order.c \
	ompi/tools/mpirun/hosts.c ompi/tools/mpirun/input.c ompi/tools/mpirun/job.c ompi/tools/mpirun/main.c \
	ompi/tools/mpirun/notes.c ompi/tools/mpirun/options.c ompi/tools/mpirun/output.c \
	ompi/tools/mpirun/output_options.c ompi/tools/mpirun/placement.c ompi/tools/mpirun/proxy.c \
	ompi/tools/mpirun/proxy_command.c ompi/tools/mpirun/rankfile.c ompi/tools/mpirun/redirect.c \
	ompi/tools/mpirun/search.c ompi/tools/mpirun/sinks.c ompi/tools/mpirun/slurm_lists.c \
	ompi/tools/mpirun/spawn.c ompi/tools/mpirun/srun.c ompi/tools/mpirun/supervise.c \
	ompi/tools/mpirun/text.c
mpirun_CPPFLAGS = $(AM_CPPFLAGS) $(EVENT_CFLAGS) $(HWLOC_CFLAGS) \
	-DMPIRUN_BIN_TO_MODULES='"$(call from_bindir,$(moduledir))"'
mpirun_LDADD = libmpi.a $(EVENT_LIBS) $(HWLOC_LIBS)

ompi_info_SOURCES = ompi/tools/ompi_info/main.c
ompi_info_CPPFLAGS = $(AM_CPPFLAGS) -DOMPI_INFO_PREFIX='"$(prefix)"'
ompi_info_LDADD = libmpi.a

module_PROGRAMS = backtrace
backtrace_SOURCES = ompi/tools/backtrace/main.c
backtrace_LDADD = libmpi.a $(EVENT_THREADS_LIBS)

# Built apart from the user's CFLAGS, which may call for a runtime library such as a sanitizer's.
module_DATA = redirect.so
redirect.so: ompi/tools/redirect/redirect.c
	$(AM_V_CCLD)$(CC) $(DEFS) $(AM_CPPFLAGS) $(AM_CFLAGS) -O1 -fPIC -ffreestanding -fno-stack-protector \
		-shared -nostdlib -Wl,--no-undefined -o $@ $<

bin_SCRIPTS = mpicc
mpicc: ompi/tools/wrapper/mpicc.in Makefile
	$(AM_V_GEN)sed -e 's|@''CC@|$(CC)|; s|@''CXX@|$(CXX)|; s|@''FC@|$(FC)|; s|@''VERSION@|$(VERSION)|' \
		-e 's|@''PRIVATE_LIBS@|$(strip $(libmpi_la_LIBADD))|' \
		-e 's|@''BIN_TO_MODULES@|$(call from_bindir,$(moduledir))|' \
		-e 's|@''BIN_TO_INCLUDE@|$(call from_bindir,$(includedir))|' \
		-e 's|@''BIN_TO_LIB@|$(call from_bindir,$(libdir))|' $< >$@ && chmod +x $@

# Build systems that look for Open MPI's files compare versions with Open MPI's.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = oriel.pc oriel-abi.pc ompi.pc ompi-c.pc ompi-cxx.pc
%.pc: ompi/tools/wrapper/oriel.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@''prefix@|$(prefix)|; s|@''libdir@|$(libdir)|; s|@''includedir@|$(includedir)|' \
		-e 's|@''VERSION@|$(if $(filter oriel%,$*),$(VERSION),4.1.4)|' \
		-e 's|@''LIBS@|$(if $(filter ompi-fort,$*),$(fortran_libs) )-lmpi$(if $(filter %-abi,$*),_abi)|' \
		-e 's|@''DEFINES@|$(if $(filter %-abi,$*), -DMPI_ABI)|' \
		-e 's|@''INTERFACE@|$(if $(filter %-abi,$*),the standard ABI,the binary interface of Open MPI)|' \
		-e 's|@''PRIVATE_LIBS@|$(strip $(libmpi_la_LIBADD))|' $< >$@

dist_man1_MANS = ompi/tools/man/mpicc.1 ompi/tools/man/mpirun.1 ompi/tools/man/ompi_info.1

call_pages.stamp: docs/one-sided.md $(api_inputs)
	$(AM_V_GEN)rm -rf man && $(PYTHON) -B $(srcdir)/ompi/mpi/generate/man_pages.py $(srcdir) man && touch $@
noinst_DATA = call_pages.stamp
install-data-local: call_pages.stamp
	cd man && for section in *; do $(MKDIR_P) '$(DESTDIR)$(mandir)'/$$section && \
		$(INSTALL_DATA) $$section/* '$(DESTDIR)$(mandir)'/$$section || exit; done
uninstall-local: call_pages.stamp
	cd man && for page in */*; do rm -f '$(DESTDIR)$(mandir)'/$$page; done
mostlyclean-local:
	rm -rf man call_pages.stamp

modulefiledir = $(pkgdatadir)/modulefiles/oriel
modulefile_DATA = modulefiles/$(VERSION)
modulefiles/$(VERSION): ompi/tools/wrapper/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@''prefix@|$(prefix)|; s|@''bindir@|$(bindir)|' \
		-e 's|@''libdir@|$(libdir)|; s|@''mandir@|$(mandir)|; s|@''VERSION@|$(VERSION)|' $< >$@
CLEANFILES += $(modulefile_DATA)
EXTRA_DIST += ompi/tools/wrapper/modulefile.in

wrapper_names = mpicxx mpic++ mpiCC mpicc_abi mpicxx_abi
link_names = cd '$(DESTDIR)$1' && ln -sf mpirun$2 mpiexec$2 $(foreach name,$(wrapper_names),&& ln -sf mpicc$2 $(name)$2)
install-exec-hook:
	$(call link_names,$(bindir),)
install-data-hook:
	$(call link_names,$(man1dir),.1)
uninstall-hook:
	rm -f $(foreach name,mpiexec $(wrapper_names),'$(DESTDIR)$(bindir)/$(name)' '$(DESTDIR)$(man1dir)/$(name).1')

CLEANFILES += mpicc redirect.so $(pkgconfig_DATA)
EXTRA_DIST += ompi/tools/redirect/redirect.c ompi/tools/wrapper/mpicc.in ompi/tools/wrapper/oriel.pc.in

# What mpicc --check adds to a program. Like redirect.so, it is built apart from the user's CFLAGS.
instrument_sources = $(wildcard $(srcdir)/ompi/tools/instrument/*.c)
instrument_objects = $(patsubst %.c,instrument-%.o,$(notdir $(instrument_sources)))
instrument-%.o: ompi/tools/instrument/%.c ompi/tools/instrument/wrap.h ompi/checker/hooks.h
	$(AM_V_CC)$(CC) $(DEFS) $(AM_CPPFLAGS) $(AM_CFLAGS) -O2 -fPIC -c -o $@ $<
instrument.a: $(instrument_objects)
	$(AM_V_GEN)rm -f $@ && $(AR) qcs $@ $^
instrument.wraps: instrument.a
	$(AM_V_GEN)$(NM) $< | sed -n 's/.* T __wrap_/--wrap=/p' >$@
module_DATA += instrument.a instrument.wraps
dist_module_DATA = ompi/tools/instrument/instrument.specs
CLEANFILES += instrument.a instrument.wraps $(instrument_objects)
EXTRA_DIST += $(instrument_sources)
