libmpi_la_SOURCES += opal/base/backtrace.c opal/base/bulk_copy.c \
	opal/base/fatal.c opal/base/handles.c opal/base/json.c opal/base/module.c \
	opal/base/places.c opal/base/proc_status.c opal/base/python_frames.c opal/base/sanitizer.c \
	opal/base/settings_file.c opal/base/signals.c opal/base/stack.c opal/base/timed_choice.c \
	opal/base/unwind.c opal/base/verbose.c
opal/base/module.lo: AM_CPPFLAGS += -DOPAL_MODULE_DIR='"$(moduledir)"'

if WITH_LIBDW
module_LTLIBRARIES += source_line.la
source_line_la_SOURCES = opal/base/source_line.c
source_line_la_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS:-I%=-isystem %)
source_line_la_LIBADD = $(DW_LIBS)
source_line_la_LDFLAGS = $(module_flags)
endif
