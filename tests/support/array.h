/* Arrays on the host: the inputs of tests, and the results that they expect. */
#ifndef TESTS_SUPPORT_ARRAY_H
#define TESTS_SUPPORT_ARRAY_H

#include <plait/plait.h>

#define COUNT_OF(list) (sizeof(list) / sizeof *(list))
#define FOR_EACH_DTYPE(name) for (plait_dtype name = PLAIT_BOOL; (name) <= PLAIT_F64; (name)++)

/* Constant forms of PLAIT_SHAPE() and PLAIT_AXES(), for tables. */
#define LENGTH_OF(...) (sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#define DIMS(...)                                                                                  \
    {                                                                                              \
        LENGTH_OF(__VA_ARGS__), {                                                                  \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define AXES(...)                                                                                  \
    {                                                                                              \
        .count = LENGTH_OF(__VA_ARGS__), .axes = { __VA_ARGS__ }                                   \
    }
#define KEPT_AXES(...)                                                                             \
    {                                                                                              \
        .count = LENGTH_OF(__VA_ARGS__), .keepdims = true, .axes = { __VA_ARGS__ }                 \
    }
#define EVERY_AXIS                                                                                 \
    { .all = true }

/* A value, and how far from it a correct result may be. An infinite `slack` allows anything. */
typedef struct Element {
    union {
        double real;   /* Already rounded to the array's dtype. */
        int64_t whole; /* Bools and integers, extended to 64 bits by their own sign rule. */
    };
    double slack;
} Element;

/* Row-major. Arrays last until arrays_release(), which the harness calls after each case. */
typedef struct Array {
    plait_status status; /* The error that the operation must give instead, or PLAIT_OK. */
    plait_dtype dtype;
    plait_shape shape;
    bool weak;
    int64_t size;
    struct Array *older;
    Element at[];
} Array;

typedef enum Values {
    VALUES_ORDINARY, /* Floats in (-4, 4) with every bit used; integers over their whole range. */
    VALUES_SPECIAL,  /* Ordinary ones mixed with zeros, infinities, NaN, ties and limits. */
    VALUES_SMALL,    /* Whole numbers from -3 to 3, whose sums are exact in any order. */
    VALUES_NEAR_ONE  /* Of either sign, such that long products stay in range. */
} Values;

bool dtype_is_float(plait_dtype dtype);
bool dtype_is_complex(plait_dtype dtype);
bool dtype_is_signed(plait_dtype dtype);
int dtype_bits(plait_dtype dtype);
int dtype_significant_bits(plait_dtype dtype);
/* The float that arithmetic on `dtype` is done in: f64 for f64, else f32. */
plait_dtype dtype_working(plait_dtype dtype);
/* The gap between 1 and the next float. */
double dtype_epsilon(plait_dtype dtype);
double dtype_smallest_normal(plait_dtype dtype);
/* To nearest, ties to even. */
double dtype_round(plait_dtype dtype, long double value);
int64_t dtype_wrap(plait_dtype dtype, uint64_t bits);

/* 0 between two NaNs, and infinite between a NaN and a number. */
double distance_between(double a, double b);
/* `value` rounded to `dtype`, with the slack to allow the rounding of anything in [low, high]. */
Element element_between(plait_dtype dtype, double value, double low, double high);
Element element_convert(Element element, plait_dtype from, plait_dtype to);

int64_t shape_size(plait_shape shape);
bool shape_equal(plait_shape a, plait_shape b);
/* Such as "(2, 3)". The text lasts for the next seven calls. */
const char *shape_text(plait_shape shape);

/* Never NULL. The caller frees it. */
void *allocate_zeroed(size_t bytes);

/* Filled with zeros. */
Array *array_new(plait_dtype dtype, plait_shape shape);
Array *array_error(plait_status status);
Array *array_copy(const Array *array);
Array *array_convert(const Array *array, plait_dtype dtype);
/* What plait_float(), plait_int() or plait_bool() makes, for PLAIT_F64, PLAIT_I64 or PLAIT_BOOL. */
Array *array_weak(plait_dtype dtype, double value);
Array *array_of(plait_dtype dtype, plait_shape shape, const double *values);
Array *array_random(plait_dtype dtype, plait_shape shape, Values values);
/* Valid for an axis of `length`, and negative too if the dtype allows. */
Array *array_random_indices(plait_dtype dtype, plait_shape shape, int64_t length);
/* Every special value of `dtype`, as a vector. */
Array *array_special(plait_dtype dtype);
double array_number(const Array *array, int64_t position);
void arrays_release(void);

plait_tensor array_upload(const Array *array, plait_device device);
/* On failure the result holds only the status. */
Array *array_download(plait_tensor tensor);

void random_seed(uint64_t seed);
uint64_t random_word(void);
/* From `low` to `high`, both included. */
int random_int(int low, int high);
double random_real(double low, double high);
bool random_one_in(int odds);
#define RANDOM_CHOICE(list) ((list)[random_int(0, (int)COUNT_OF(list) - 1)])

#endif
