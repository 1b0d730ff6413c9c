/* What every entry point tells the profiler, under the guard, while `osc_monitoring_is_running`. */
#pragma once

#include "opal/base/compiler.h"

extern OPAL_HIDDEN bool osc_monitoring_is_running;
void osc_monitoring_begin_call(void);
/* `table` names the call's API table. A call that fails need not end. */
void osc_monitoring_end_call(const char *table);
