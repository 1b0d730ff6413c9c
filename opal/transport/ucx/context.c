/* Loading UCX, and choosing which of its transports it may use. */
#include "opal/base/fatal.h"
#include "opal/base/sanitizer.h"
#include "opal/pm/pm.h"
#include "opal/transport/pinning.h"
#include "opal/transport/ucx/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* In larger jobs UCP prefers datagrams (UCX_RC_MAX_NUM_EPS). */
#define MOST_RANKS_OVER_RC 256
#define A_YEAR "525600m"

/* What the first context was opened with. */
static struct settings {
    const char *unwanted_transport; /* optional */
    bool may_pin_freely;
} chosen;

static size_t count_cards(void)
{
    glob_t cards;
    size_t count = glob("/sys/class/infiniband/*", 0, NULL, &cards) == 0 ? cards.gl_pathc : 0;
    globfree(&cards);
    return count;
}

bool ucx_sees_a_card(void)
{
    return count_cards() > 0;
}

/* Like the others here, returns NULL or what went wrong. */
static const char *load(void)
{
    /* UCX would otherwise swallow SIGHUP, and replace the program's handlers for faults. */
    bool handles_signals = *(getenv("UCX_ERROR_SIGNALS") ?: "");
    setenv("UCX_ERROR_SIGNALS", "", false);
    setenv("UCX_DEBUG_SIGNO", "0", false);
    /* Its memory hooks crash under ThreadSanitizer's. Without them it caches no registrations. */
    if (opal_tsan_is_watching)
        setenv("UCX_MEM_EVENTS", "no", false);
    /* Only the lifelines use it there, so it can be ten times more frequent than usual. */
    if (ucx_sees_a_card())
        setenv("UCX_KEEPALIVE_INTERVAL", "2s", false);
    stack_t signal_stack;
    sigaltstack(NULL, &signal_stack);
    void *library = dlopen(UCX_LIBRARY, RTLD_NOW);
    /* It installs a stack for its handlers even if it has none. */
    if (!handles_signals)
        sigaltstack(&signal_stack, NULL);
#define UCX_LOAD(name) &&(ucx.name = (__typeof__(ucx.name))dlsym(library, #name))
    return library UCX_FUNCTIONS(UCX_LOAD) ? NULL : dlerror();
}

static FILE *open_text(char **text, size_t *bytes)
{
    FILE *stream = open_memstream(text, bytes);
    if (!stream)
        opal_fatal("out of memory");
    return stream;
}

/* UCP names its transports only in its printed description. */
static bool has_transport(ucp_context_h context, const char *const *prefixes)
{
    char *description = NULL;
    size_t bytes;
    FILE *stream = open_text(&description, &bytes);
    ucx.ucp_context_print_info(context, stream);
    fclose(stream);
    while (*prefixes && !strstr(description, *prefixes))
        prefixes++;
    free(description);
    return *prefixes;
}
#define HAS_ANY_OF(context, ...) has_transport(context, (const char *const[]){__VA_ARGS__, NULL})

/* The worker reads these variables, and warns of any that no transport has used. */
static void tune_transports(ucp_context_h context)
{
    ucx.raises_no_events = HAS_ANY_OF(context, " srd/");
    ucx.has_shared_memory = HAS_ANY_OF(context, " posix/", " sysv/");
    ucx.card_acknowledges =
        HAS_ANY_OF(context, " dc_mlx5/") ||
        (HAS_ANY_OF(context, " rc_verbs/", " rc_mlx5/") && opal_job.size <= MOST_RANKS_OVER_RC);
    /* Datagrams still carry wire-up and keep-alives, and would take a stopped process for a dead one. */
    if (ucx.card_acknowledges && HAS_ANY_OF(context, " ud_verbs/", " ud_mlx5/"))
        setenv("UCX_UD_TIMEOUT", A_YEAR, false);
    /* Soft-RoCE takes the usual 7 retries to mean no limit, and would never report a cut link. */
    if (HAS_ANY_OF(context, " rc_verbs/") && !HAS_ANY_OF(context, " rc_mlx5/"))
        setenv("UCX_RC_RETRY_COUNT", "6", false);
    /* Over TCP a put is one system call for each segment, and the usual 8 KiB make it four times slower. */
    if (HAS_ANY_OF(context, " tcp/") && !getenv("UCX_TCP_TX_SEG_SIZE") && !getenv("UCX_TCP_RX_SEG_SIZE")) {
        setenv("UCX_TCP_TX_SEG_SIZE", "256k", false);
        setenv("UCX_TCP_RX_SEG_SIZE", "256k", false);
    }
}

/* UCX_TLS may also come from UCX's own files. One that lists what to use is the user's choice, and stands. */
static void leave_out(ucp_config_t *config, const char *transport)
{
    static const char key[] = "UCX_TLS=";
    char *settings = NULL, list[1024] = "";
    size_t bytes;
    FILE *stream = open_text(&settings, &bytes);
    ucx.ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
    fclose(stream);
    const char *found = strstr(settings, key), *value = found ? found + strlen(key) : "all\n";
    int length = (int)strcspn(value, "\n");
    if (*value == '^')
        snprintf(list, sizeof list, "^%s,%.*s", transport, length - 1, value + 1);
    else if (strncmp(value, "all\n", length + 1) == 0)
        snprintf(list, sizeof list, "^%s", transport);
    if (*list)
        ucx_insist(ucx.ucp_config_modify(config, "TLS", list), "leave out a transport");
    free(settings);
}

/* This opens no listener and pins nothing; the worker does. */
static const char *open_context(struct settings settings, ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = ucx.ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return ucx.ucs_status_string(status);
    if (settings.unwanted_transport)
        leave_out(config, settings.unwanted_transport);
    /* UCX would otherwise pin the origin's buffers too, and fail a transfer that the limit has no room for.
     */
    if (!settings.may_pin_freely)
        ucx_insist(ucx.ucp_config_modify(config, "ZCOPY_THRESH", "inf"), "turn off zero-copy transfers");
    ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                               .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 |
                                           UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP,
                               .estimated_num_eps = opal_job.size};
    status = ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, context);
    ucx.ucp_config_release(config);
    return status == UCS_OK ? NULL : ucx.ucs_status_string(status);
}

static const char *try_settings(const char *unwanted_transport, bool may_pin_freely, ucp_context_h *context)
{
    chosen = (struct settings){unwanted_transport, may_pin_freely};
    const char *failure = open_context(chosen, context);
    ucx.has_card = !failure && HAS_ANY_OF(*context, " rc_verbs/", " rc_mlx5/", " dc_mlx5/", " ud_verbs/",
                                          " ud_mlx5/", " srd/");
    return failure;
}

/* Anybody may connect to UCX's TCP listeners, so they stay closed. */
static const char *start_for_the_card(ucp_context_h *context)
{
    const char *failure = load() ?: try_settings("tcp", !opal_pinning_is_limited(), context);
    if (failure || ucx.has_card)
        return failure;
    ucx.ucp_cleanup(*context);
    *context = NULL;
    return "UCX finds no usable port (see `ucx_info -d`, UCX_TLS and UCX_NET_DEVICES)";
}

static const char *start_as_asked(const char *too_low, ucp_context_h *context)
{
    const char *failure = load() ?: try_settings(NULL, too_low || !opal_pinning_is_limited(), context),
               *complaint = NULL;
    if (!failure && too_low && ucx.has_card) {
        complaint = too_low;
        ucx.ucp_cleanup(*context);
        failure = try_settings("ib", true, context) ?: ucx.has_card ? complaint : NULL;
    }
    if (failure)
        opal_fatal("cannot start UCX: %s", failure);
    return complaint;
}

const char *ucx_open_first_context(bool required, ucp_context_h *context)
{
    size_t needed = count_cards() * OPAL_PINNED_BYTES_PER_CARD;
    const char *too_low = needed ? opal_raise_pin_limit(needed) : NULL;
    const char *complaint = required ? start_as_asked(too_low, context) : too_low ?: start_for_the_card(context);
    if (*context)
        tune_transports(*context);
    return complaint;
}

ucp_context_h ucx_open_another_context(void)
{
    ucp_context_h context = NULL;
    const char *failure = open_context(chosen, &context);
    if (failure)
        opal_fatal("UCX cannot open another context: %s", failure);
    return context;
}
