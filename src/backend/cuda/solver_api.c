#include "backend/cuda/solver_api.h"

#include "backend/cuda/device.h"
#include "core/system.h"

#include <stdio.h>

static SolverApi api;
static bool is_loaded;

typedef struct {
    const char *name;
    const char *complex_name;
    void *slot;
} RoutineSymbol;

static bool find_routines(void *library, const char *prefix, int precision,
                          const RoutineSymbol *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const bool is_renamed = precision >= 2 && symbols[i].complex_name[0];
        char name[64];
        snprintf(name, sizeof name, "%s%c%s", prefix, "SDCZ"[precision],
                 is_renamed ? symbols[i].complex_name : symbols[i].name);
        if (!library_function(library, name, symbols[i].slot)) return false;
    }
    return true;
}

static bool find_precision(void *solver, void *blas, int precision) {
#define ROUTINE_SYMBOL(name, complex_name, ...)                                                    \
    {#name, complex_name, (void *)&api.by_precision[precision].name},
    const RoutineSymbol of_solver[] = {DN_ROUTINES(ROUTINE_SYMBOL)};
    const RoutineSymbol of_blas[] = {BLAS_ROUTINES(ROUTINE_SYMBOL)};
    return find_routines(solver, "cusolverDn", precision, of_solver, COUNT_OF(of_solver)) &&
           find_routines(blas, "cublas", precision, of_blas, COUNT_OF(of_blas));
}

/* cuSOLVER's version is one less than its toolkit's. */
static bool load_toolkit(int major) {
#define SOLVER_SYMBOL(name, suffix, ...) CUDA_SYMBOL(api, name, suffix)
    static const CudaSymbol of_solver[] = {DN_FUNCTIONS(SOLVER_SYMBOL)};
    static const CudaSymbol newer[] = {DN_NEWER_FUNCTIONS(SOLVER_SYMBOL)};
    static const CudaSymbol of_blas[] = {BLAS_FUNCTIONS(SOLVER_SYMBOL)};
    void *blas = cuda_toolkit_library("cublas", major);
    void *solver = blas ? cuda_toolkit_library("cusolver", major - 1) : NULL;
    if (!solver || cuda_find_symbols(solver, of_solver, COUNT_OF(of_solver)) ||
        cuda_find_symbols(blas, of_blas, COUNT_OF(of_blas)))
        return false;
    api.has_newer_functions = !cuda_find_symbols(solver, newer, COUNT_OF(newer));
    for (size_t precision = 0; precision < COUNT_OF(api.by_precision); precision++) {
        if (!find_precision(solver, blas, (int)precision)) return false;
    }
    return true;
}

/* The compiler's version is known to suit both the driver and the chip. */
static void load(void) {
    for (int major = cuda_machine.compiler.major; major >= CUDA_OLDEST_MAJOR && !is_loaded; major--)
        is_loaded = load_toolkit(major);
}

const SolverApi *cuda_solver_api(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded ? &api : NULL;
}
