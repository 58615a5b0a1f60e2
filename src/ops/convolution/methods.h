/* The ways of computing one tensor of a convolution from the other two. */
#ifndef PLAIT_OPS_CONVOLUTION_METHODS_H
#define PLAIT_OPS_CONVOLUTION_METHODS_H

#include "ops/convolution/windows.h"

/* The operands have one dtype, are not empty and are not being differentiated. The weight may have
 * several axes for its filters. The result is in the type of their sums, unless `may_round` is set.
 */
Node *convolution_compute(const Convolution *sizes, ConvolutionTensor wanted, Node *first,
                          Node *second, bool may_round);

#endif
