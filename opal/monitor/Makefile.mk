libmpi_la_SOURCES += opal/monitor/answer.c opal/monitor/monitor.c opal/monitor/nodes.c opal/monitor/report.c \
	opal/monitor/sockets.c opal/monitor/survey.c
