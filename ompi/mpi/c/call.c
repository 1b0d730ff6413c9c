#include "ompi/mpi/c/call.h"

#include "ompi/communicator/communicator.h"
#include "ompi/errhandler/codes.h"
#include "ompi/file/file.h"
#include "ompi/win/win.h"
#include "opal/wait/wait.h"

void ompi_call_out_of_time(const char *name)
{
    ompi_runtime_abort(MPI_ERR_OTHER, "%s: called %s", name,
                       ompi_state == OMPI_FINALIZED ? "after MPI_Finalize" : "before MPI_Init");
}

static _Noreturn void end_the_job(const char *name, int code, const char *detail)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    if (*detail && ompi_error_name(code))
        ompi_runtime_abort(code, "%s: %s (%s)", name, detail, ompi_error_name(code));
    ompi_error_string(code, text);
    ompi_runtime_abort(code, "%s: %s (error %d)", name, *text ? text : detail, abi_error_out(code));
}

int ompi_call_handler(const char *name, MPI_Errhandler handler, void *object, int code, const char *detail)
{
    ompi_failure_remember(name, code, detail);
    if (handler == MPI_ERRORS_RETURN)
        return code;
    if (!handler || handler->kind == OMPI_ERRHANDLER_PREDEFINED)
        end_the_job(name, code, detail);
    void (*function)(void *, int *, ...) = handler->function;
    bool on_win = handler->kind == OMPI_ERRHANDLER_WIN, on_file = handler->kind == OMPI_ERRHANDLER_FILE;
    MPI_Fint f_handle = on_win    ? ((MPI_Win)object)->f_handle
                        : on_file ? ((MPI_File)object)->f_handle
                                  : ((MPI_Comm)object)->f_handle;
    void *c_handle = (on_win ? abi_win_handle : on_file ? abi_file_handle : abi_comm_handle)(object);
    void *handle = handler->from_fortran ? (void *)&f_handle : &c_handle;
    code = abi_error_out(code);
    /* A handler may throw or jump away, so the calls that it makes do not count as nested. */
    struct opal_absence absence = opal_step_out();
    function(handle, &code, name, NULL);
    opal_step_in(absence);
    return abi_error_in(code);
}

static int fail(const char *name, MPI_Errhandler handler, void *object, int code)
{
    struct ompi_failure failure = ompi_failure_take();
    if (failure.handler) {
        handler = failure.handler;
        object = failure.object;
    }
    code = ompi_call_handler(name, handler, object, code, failure.detail);
    ompi_errhandler_release(failure.handler);
    opal_leave();
    return code;
}

/* MPI 4 moved these errors to MPI_COMM_SELF, but programs still set only the world's handler. */
MPI_Comm ompi_call_default_comm(void)
{
    return ABI_VERSION >= 4 && MPI_COMM_SELF->errhandler != MPI_ERRORS_ARE_FATAL ? MPI_COMM_SELF
                                                                                 : MPI_COMM_WORLD;
}

/* Any lock keeps other threads from replacing a handler. */
static void hold_a_lock(void)
{
    if (!opal_thread.held)
        opal_enter(OPAL_OBJECTS_LOCK);
}

int ompi_call_fail_on_comm(const char *name, MPI_Comm comm, int code)
{
    hold_a_lock();
    if (ompi_state != OMPI_RUNNING)
        return fail(name, MPI_ERRORS_ARE_FATAL, NULL, code);
    if (!comm || comm == MPI_COMM_NULL || !comm->errhandler)
        comm = ompi_call_default_comm();
    return fail(name, comm->errhandler, comm, code);
}

int ompi_call_fail_on_win(const char *name, MPI_Win win, int code)
{
    hold_a_lock();
    if (!win || win == MPI_WIN_NULL)
        return ompi_call_fail_on_comm(name, NULL, code);
    return fail(name, win->errhandler, win, code);
}

int ompi_call_fail_on_file(const char *name, MPI_File file, int code)
{
    /* A failure to close has named its handler already, and the file is gone. */
    if (!file || ompi_failure_has_handler())
        file = MPI_FILE_NULL;
    return fail(name, file->errhandler, file, code);
}
