#include "ops/exponent.h"

#include "ops/maths.h"

static Node *fraction_width(plait_dtype real) {
    return weak_int(dtype_precision(real) - 1);
}

Node *op_exponent_of(Node *x) {
    if (!x) return NULL;
    Node *biased =
        op_binary(OP_SHIFT_RIGHT, op_bitcast(x, signed_twin(x->dtype)), fraction_width(x->dtype));
    return op_sub(biased, weak_int(highest_exponent(x->dtype)));
}

Node *op_power_of_two(Node *exponent, plait_dtype real) {
    Node *biased = op_add(op_cast(exponent, signed_twin(real)), weak_int(highest_exponent(real)));
    return op_bitcast(op_binary(OP_SHIFT_LEFT, biased, fraction_width(real)), real);
}
