# It is an ordinary MPI program, so that it tests the shared library and its modules as they are installed.
bin_PROGRAMS += oriel-selftest
oriel_selftest_SOURCES = ompi/tools/selftest/checks.c ompi/tools/selftest/file_check.c ompi/tools/selftest/main.c \
	ompi/tools/selftest/nodes.c ompi/tools/selftest/speed.c ompi/tools/selftest/verdict.c
oriel_selftest_LDFLAGS = -Wl,-rpath,'$$ORIGIN/$(call from_bindir,$(libdir))' \
	-Wl,--push-state,--no-as-needed,.libs/libmpi.so,--pop-state
EXTRA_oriel_selftest_DEPENDENCIES = libmpi.la

dist_man1_MANS += ompi/tools/man/oriel-selftest.1
