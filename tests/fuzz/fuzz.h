/* What the libFuzzer targets share. Each fuzz_NAME.c defines plant_seeds() and try_input(). */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <plait/plait.h>

/* Writes the inputs that the search starts from, with PLANT_TEXTS() or at seed_path(). */
void plant_seeds(void);
/* A zero byte follows the input. It runs in a scope of its own. */
void try_input(const char *input, size_t size);

const char *seed_path(void);
void plant_texts(const char *const *texts);
#define PLANT_TEXTS(...) plant_texts((const char *const[]){__VA_ARGS__, NULL})

plait_device cpu(void);

_Noreturn void report_broken(const char *claim, const char *file, int line);
#define CHECK(claim) ((claim) ? (void)0 : report_broken(#claim, __FILE__, __LINE__))

/* Input may be refused, but with a message, and never for a fault of the library's own. */
void check_refusal(plait_status status);

#endif
