/* Loaded while threads or fibers are running. Its two thread-locals are allocated differently. */
__attribute__((tls_model("initial-exec"))) static thread_local int static_value = 7;
static thread_local int dynamic_value = 9;

int increment_values(void)
{
    return 100 * static_value++ + dynamic_value++;
}
