libmpi_la_SOURCES += ompi/mca/osc/monitoring/advice.c ompi/mca/osc/monitoring/calls.c \
    ompi/mca/osc/monitoring/layer.c ompi/mca/osc/monitoring/sites.c \
    ompi/mca/osc/monitoring/monitoring.c ompi/mca/osc/monitoring/records.c ompi/mca/osc/monitoring/report.c

# The page and its script, as one C string.
profile_page = $(srcdir)/ompi/mca/osc/monitoring/page.html $(srcdir)/ompi/mca/osc/monitoring/page.js
EXTRA_DIST += $(profile_page)
BUILT_SOURCES += ompi/mca/osc/monitoring/page.gen.h
CLEANFILES += ompi/mca/osc/monitoring/page.gen.h
ompi/mca/osc/monitoring/page.gen.h: $(profile_page)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '</script>' | sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $(profile_page) - >$@
