#include "opal/base/python_frames.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static struct {
    int (*is_initialized)(void), (*lock)(void), (*line_of)(void *frame);
    int (*disable_collector)(void), (*enable_collector)(void); /* NULL before 3.10 */
    void *(*this_thread)(void), *(*current_frame)(void), *(*attribute)(void *object, const char *name);
    void *(*encode)(void *string);
    char *(*bytes_of)(void *encoded);
    void (*unlock)(int state), (*retain)(void *object), (*release)(void *object);
    void (*take_error)(void **, void **, void **), (*restore_error)(void *, void *, void *);
} python;

static void find_interpreter(void)
{
    python.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    if (!python.is_initialized)
        return;
    python.lock = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    python.unlock = dlsym(RTLD_DEFAULT, "PyGILState_Release");
    python.this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.current_frame = dlsym(RTLD_DEFAULT, "PyEval_GetFrame");
    python.line_of = dlsym(RTLD_DEFAULT, "PyFrame_GetLineNumber");
    python.attribute = dlsym(RTLD_DEFAULT, "PyObject_GetAttrString");
    python.encode = dlsym(RTLD_DEFAULT, "PyUnicode_EncodeFSDefault");
    python.bytes_of = dlsym(RTLD_DEFAULT, "PyBytes_AsString");
    python.retain = dlsym(RTLD_DEFAULT, "Py_IncRef");
    python.release = dlsym(RTLD_DEFAULT, "Py_DecRef");
    python.take_error = dlsym(RTLD_DEFAULT, "PyErr_Fetch");
    python.restore_error = dlsym(RTLD_DEFAULT, "PyErr_Restore");
    python.disable_collector = dlsym(RTLD_DEFAULT, "PyGC_Disable");
    python.enable_collector = dlsym(RTLD_DEFAULT, "PyGC_Enable");
}

uintptr_t opal_python_address(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_interpreter);
    return (uintptr_t)python.is_initialized;
}

static void read_name(void *code, const char *attribute, char *text, size_t capacity)
{
    void *name = python.attribute(code, attribute), *encoded = name ? python.encode(name) : NULL;
    snprintf(text, capacity, "%s", encoded ? python.bytes_of(encoded) : "?");
    while ((text = strpbrk(text, "\t\n")))
        *text = '?';
    python.release(encoded);
    python.release(name);
}

static void append_frames(char *text, size_t capacity, int most)
{
    void *frame = python.current_frame();
    python.retain(frame);
    /* The outermost frame's caller is None, which has no code. */
    for (void *code; frame && most > 0 && (code = python.attribute(frame, "f_code"));) {
        char script[512], function[128];
        read_name(code, "co_filename", script, sizeof script);
        read_name(code, "co_name", function, sizeof function);
        size_t used = strlen(text);
        if (!strstr(script, "/mpi4py/") && strncmp(script, "<frozen ", strlen("<frozen ")) != 0 &&
            used + strlen(script) + strlen(function) + 16 < capacity) {
            snprintf(text + used, capacity - used, "%d\t%s\t%s\n", python.line_of(frame), script, function);
            most--;
        }
        void *caller = python.attribute(frame, "f_back");
        python.release(code);
        python.release(frame);
        frame = caller;
    }
    python.release(frame);
}

void opal_python_frames(char *text, size_t capacity, int most)
{
    if (!opal_python_address() || !python.is_initialized() || !python.this_thread())
        return;
    int state = python.lock();
    /* A collection could run destructors that call MPI. */
    bool collects = python.disable_collector && python.disable_collector();
    void *error[3];
    python.take_error(&error[0], &error[1], &error[2]);
    append_frames(text, capacity, most);
    python.restore_error(error[0], error[1], error[2]);
    if (collects)
        python.enable_collector();
    python.unlock(state);
}
