/* ThreadSanitizer's options, for each program here. */

/* By default a read counts as coming after each write to that descriptor, which would hide the
 * races between a kick and the device's turn, and between two connections of the gateway. */
const char *__tsan_default_options(void); // NOLINT(bugprone-reserved-identifier)
const char *__tsan_default_options(void)  // NOLINT(bugprone-reserved-identifier)
{
    return "halt_on_error=1:io_sync=0:atexit_sleep_ms=0";
}
