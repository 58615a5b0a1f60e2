/* Sparse products. A thread takes whole rows, so the number of threads changes no sum. */
#include "backend/cpu/sparse.h"

/* A row is summed a piece at a time, which keeps a long one accurate, and a band of columns at a
 * time, which stays in registers. */
enum { PIECE = 256, BAND = 16 };

typedef struct {
    const int32_t *starts;
    const int32_t *columns;
    const void *values;
    const void *dense;
    void *result;
    int64_t width;
} Work;

#define DEFINE_ROWS(name, Type)                                                                    \
    typedef Type name##_element;                                                                   \
    static inline void name##_band(const Work *work, int64_t row, int64_t column, int count) {     \
        const name##_element *values = work->values;                                               \
        const name##_element *dense = (const name##_element *)work->dense + column;                \
        name##_element *result = (name##_element *)work->result + (row * work->width) + column;    \
        const int64_t end = work->starts[row + 1];                                                 \
        for (int k = 0; k < count; k++) result[k] = 0;                                             \
        for (int64_t i = work->starts[row]; i < end;) {                                            \
            name##_element sums[BAND] = {0};                                                       \
            for (const int64_t stop = min_i64(i + PIECE, end); i < stop; i++) {                    \
                const name##_element *line = dense + (work->columns[i] * work->width);             \
                _Pragma("omp simd") for (int k = 0; k < count; k++) sums[k] +=                     \
                    values[i] * line[k];                                                           \
            }                                                                                      \
            for (int k = 0; k < count; k++) result[k] += sums[k];                                  \
        }                                                                                          \
    }                                                                                              \
    static void name(void *context, int thread, int64_t first, int64_t end) {                      \
        const Work *work = context;                                                                \
        (void)thread;                                                                              \
        for (int64_t row = first; row < end; row++) {                                              \
            int64_t column = 0;                                                                    \
            for (; column + BAND <= work->width; column += BAND)                                   \
                name##_band(work, row, column, BAND);                                              \
            for (; column + 4 <= work->width; column += 4) name##_band(work, row, column, 4);      \
            for (; column < work->width; column++) name##_band(work, row, column, 1);              \
        }                                                                                          \
    }

DEFINE_ROWS(rows_of_f32, float)
DEFINE_ROWS(rows_of_f64, double)

plait_status sparse_run(Cpu *cpu, const SparseProduct *product, const Span *bindings) {
    enum { COST_OF_AN_ENTRY = 8 };
    Work work = {(const int32_t *)span_data(bindings[0]),
                 (const int32_t *)span_data(bindings[1]),
                 span_data(bindings[2]),
                 span_data(bindings[3]),
                 span_data(bindings[4]),
                 product->width};
    const double cost =
        (double)(product->entries + product->rows) * (double)(product->width + COST_OF_AN_ENTRY);
    cpu_share(cpu_team(cpu, cost), product->rows,
              product->dtype == PLAIT_F64 ? rows_of_f64 : rows_of_f32, &work);
    return PLAIT_OK;
}
