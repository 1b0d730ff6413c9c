/* The UCP calls behind a put or get and its flush, or an active message and its answer, made directly.
 * Arguments and output are those of bench.c. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "timing.h"

#define BYTES (4 << 20)

static struct {
    _Atomic int ready;
    uint64_t address;
    char worker[4096], key[4096], origin_worker[4096];
} * target;

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h ep;
static ucp_rkey_h key;
static void *buffer;
static size_t bytes;
static enum { PUT, GET, MESSAGE_TRIP } verb;
static long messages_taken;
static const ucp_request_param_t plain;

static void insist(ucs_status_t status)
{
    if (status != UCS_OK)
        abort();
}

static ucs_status_t take_message(void *unused, const void *header, size_t header_bytes, void *data,
                                 size_t data_bytes, const ucp_am_recv_param_t *about)
{
    (void)unused, (void)header, (void)header_bytes, (void)about;
    memcpy(buffer, data, data_bytes);
    messages_taken++;
    return UCS_OK;
}

static void start_ucp(char *own_address)
{
    ucp_params_t wishes = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_RMA | UCP_FEATURE_AM};
    insist(ucp_init(&wishes, NULL, &context));
    insist(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB, .cb = take_message};
    insist(ucp_worker_set_am_recv_handler(worker, &handler));
    ucp_address_t *address;
    size_t length;
    insist(ucp_worker_get_address(worker, &address, &length));
    memcpy(own_address, address, length);
    buffer = touched(BYTES);
}

static void connect_to(const char *address)
{
    ucp_ep_params_t wishes = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (void *)address};
    insist(ucp_ep_create(worker, &wishes, &ep));
}

static void finish(ucs_status_ptr_t request)
{
    if (!request)
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    ucp_request_free(request);
}

static void await_message(void)
{
    while (!messages_taken)
        ucp_worker_progress(worker);
    messages_taken--;
}

static _Noreturn void be_the_target(void)
{
    ucp_mem_map_params_t wishes = {.field_mask =
                                       UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = BYTES,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_attr_t facts = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucp_mem_h memory;
    void *packed;
    size_t length;
    insist(ucp_mem_map(context, &wishes, &memory));
    insist(ucp_mem_query(memory, &facts));
    target->address = (uintptr_t)memset(facts.address, 0, BYTES);
    insist(ucp_rkey_pack(context, memory, &packed, &length));
    memcpy(target->key, packed, length);
    target->ready++;
    while (target->ready < 2)
        usleep(1000);
    connect_to(target->origin_worker);
    for (;;) {
        await_message();
        finish(ucp_am_send_nbx(ep, 0, NULL, 0, buffer, 8, &plain));
    }
}

static double time_batch(long iterations)
{
    double began = now_ns();
    for (long i = 0; i < iterations; i++) {
        if (verb == PUT) {
            finish(ucp_put_nbx(ep, buffer, bytes, target->address, key, &plain));
            finish(ucp_ep_flush_nbx(ep, &plain));
        } else if (verb == GET) {
            finish(ucp_get_nbx(ep, buffer, bytes, target->address, key, &plain));
        } else {
            finish(ucp_am_send_nbx(ep, 0, NULL, 0, buffer, bytes, &plain));
            await_message();
        }
    }
    return now_ns() - began;
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    target = mmap(NULL, sizeof *target, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bind_to_nth_core(&allowed, child == 0);
    start_ucp(child == 0 ? target->worker : target->origin_worker);
    if (child == 0)
        be_the_target();
    target->ready++;
    while (target->ready < 2)
        usleep(1000);
    connect_to(target->worker);
    insist(ucp_ep_rkey_unpack(ep, target->key, &key));
    for (int i = 1; i < argc; i++) {
        verb = *argv[i] == 'p' ? PUT : *argv[i] == 'g' ? GET : MESSAGE_TRIP;
        bytes = strchr(argv[i], ':') ? strtoul(strchr(argv[i], ':') + 1, NULL, 10) : 8;
        printf("%s %.2f\n", argv[i], best_per_iteration(time_batch, 1));
    }
    fflush(stdout);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    _exit(0);
}
