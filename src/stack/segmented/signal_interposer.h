/* Segmented stacks need every signal handler to run on an alternate stack. Each system's
 * subdirectory has an interposer that ensures this. */
#ifndef WEFT_STACK_SEGMENTED_SIGNAL_INTERPOSER_H
#define WEFT_STACK_SEGMENTED_SIGNAL_INTERPOSER_H

/* Whether the calls that install signal handlers resolve to the interposer in this process. */
bool weft_is_signal_interposer_active(void);

#endif
