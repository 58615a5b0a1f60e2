/* Comparing what the library gave with what was expected. */
#include "harness.h"

#include <float.h>

bool check_status(const char *what, plait_status got, plait_status expected) {
    if (got == expected) return true;
    case_fail("%s: got \"%s\" (%s), expected \"%s\"", what, plait_status_name(got),
              got == PLAIT_OK ? "no error" : plait_last_error(), plait_status_name(expected));
    return false;
}

bool check_message(const char *what, const char *text) {
    if (strstr(plait_last_error(), text)) return true;
    case_fail("%s: \"%s\" does not mention \"%s\"", what, plait_last_error(), text);
    return false;
}

bool check_range(const char *what, double got, double low, double high) {
    if (got >= low && got <= high) return true;
    case_fail("%s: got %.17g, expected %.17g to %.17g", what, got, low, high);
    return false;
}

static bool element_matches(plait_dtype dtype, Element got, Element expected) {
    if (isinf(expected.slack)) return true;
    if (!dtype_is_float(dtype)) return got.whole == expected.whole;
    bool may_flush = !target_is_cpu() && dtype != PLAIT_F64 && fabs(expected.real) < FLT_MIN;
    return distance_between(got.real, expected.real) <= expected.slack ||
           (may_flush && got.real == 0);
}

int64_t array_first_mismatch(const Array *got, const Array *expected) {
    for (int64_t i = 0; i < got->size && i < expected->size; i++)
        if (!element_matches(got->dtype, got->at[i], expected->at[i])) return i;
    return -1;
}

static void format_element(char *text, size_t capacity, plait_dtype dtype, Element element) {
    if (dtype_is_float(dtype))
        snprintf(text, capacity, "%.*g", dtype == PLAIT_F64 ? 17 : 9, element.real);
    else if (dtype == PLAIT_U64)
        snprintf(text, capacity, "%llu", (unsigned long long)element.whole);
    else
        snprintf(text, capacity, "%lld", (long long)element.whole);
}

static void report_elements(const char *what, const Array *got, const Array *expected,
                            int64_t first) {
    int64_t wrong = 0;
    for (int64_t i = first; i < got->size; i++)
        wrong += !element_matches(got->dtype, got->at[i], expected->at[i]);
    plait_shape position = got->shape;
    int64_t rest = first;
    for (int axis = position.rank - 1; axis >= 0; axis--) {
        position.dims[axis] = rest % got->shape.dims[axis];
        rest /= got->shape.dims[axis];
    }
    char got_text[40], expected_text[40];
    format_element(got_text, sizeof got_text, got->dtype, got->at[first]);
    format_element(expected_text, sizeof expected_text, got->dtype, expected->at[first]);
    case_fail("%s: %s%s has %lld wrong; at %s got %s, expected %s within %.3g", what,
              plait_dtype_name(got->dtype), shape_text(got->shape), (long long)wrong,
              shape_text(position), got_text, expected_text, expected->at[first].slack);
}

bool check_array(const char *what, const Array *got, const Array *expected) {
    if (!check_status(what, got->status, expected->status)) return false;
    if (got->status != PLAIT_OK) return true;
    if (got->dtype != expected->dtype || !shape_equal(got->shape, expected->shape)) {
        case_fail("%s: got %s%s, expected %s%s", what, plait_dtype_name(got->dtype),
                  shape_text(got->shape), plait_dtype_name(expected->dtype),
                  shape_text(expected->shape));
        return false;
    }
    target.compared += expected->size;
    for (int64_t i = 0; i < expected->size; i++)
        target.unbounded += isinf(expected->at[i].slack) != 0;
    int64_t first = array_first_mismatch(got, expected);
    if (first >= 0) report_elements(what, got, expected, first);
    return first < 0;
}

bool check_tensor(const char *what, plait_tensor got, const Array *expected) {
    return check_array(what, array_download(got), expected);
}

bool check_values(const char *what, plait_tensor got, double tolerance, const double *values,
                  size_t count) {
    const Array *read = array_download(got);
    if (!check_status(what, read->status, PLAIT_OK)) return false;
    if (read->size == 0 || (count != 1 && (int64_t)count != read->size)) {
        case_fail("%s: got shape %s, expected %zu values", what, shape_text(read->shape), count);
        return false;
    }
    Array *expected = array_new(PLAIT_F64, read->shape);
    for (int64_t i = 0; i < expected->size; i++)
        expected->at[i] = (Element){.real = values[count == 1 ? 0 : i], .slack = tolerance};
    return check_array(what, array_convert(read, PLAIT_F64), expected);
}
