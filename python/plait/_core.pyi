from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from plait._array import Array
from plait._devices import Device, DeviceLike
from plait._dtypes import DType
from plait._typing import Axes, Operand, Shape

_Unary: TypeAlias = Callable[[Operand], Array]
_Binary: TypeAlias = Callable[[Operand, Operand], Array]
_Reduction: TypeAlias = Callable[[Operand, Axes, bool], Array]
_Fourier: TypeAlias = Callable[[Operand, Axes, Sequence[int], int], Array]
# A function of arrays, with the numbers of its inputs and of its outputs.
_Callback: TypeAlias = tuple[Callable[..., Sequence[Operand | None]], int, int]

class Tensor:
    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def _device(self) -> Device | None: ...
    def _exchange(self, other: Tensor, /) -> None: ...

# module.c
ZERO: int
install: Callable[..., None]
version: Callable[[], str]
fft_fast_length: Callable[[int], int]
result_dtype: Callable[[Sequence[Operand]], DType]

# devices.c
backends: Callable[[], list[tuple[str, int, str, str]]]
devices: Callable[[], list[tuple[str, str, str, int, int, int, int]]]
feature_name: Callable[[int], str | None]
device_open: Callable[[str, bool, bool, bool, bool, bool], int]
device_find: Callable[[str | None, str | None, int, int, int], int]
device_from_native: Callable[[str, int, int, int, int, int], int]
device_to_native: Callable[[DeviceLike], tuple[int, int, int, int, int]]
device_group: Callable[[Sequence[int]], int]
group_size: Callable[[DeviceLike], int]
group_member: Callable[[DeviceLike, int], int]
group_bandwidths: Callable[[DeviceLike], bytes]
placement_of: Callable[[Array], tuple[int, bytes]]
device_close: Callable[[int], None]
device_equal: Callable[[int, int], bool]
device_describe: Callable[[int], tuple[str, str, str, int, int, int, int]]
device_sync: Callable[[DeviceLike], None]
device_trim: Callable[[DeviceLike], None]
device_limit_memory: Callable[[DeviceLike, int], None]
device_measure: Callable[[DeviceLike], tuple[int, int, int, int, int, int, int, int, int, int]]
device_profile: Callable[[DeviceLike, bool], None]
device_kernel: Callable[[DeviceLike, int], tuple[str, str, int, int, float]]
save_profile: Callable[[Sequence[int], bytes], None]

# modules.c
module_linear: Callable[[int, int, bool], int]
module_conv: Callable[..., int]
module_conv_transpose: Callable[..., int]
module_max_pool: Callable[..., int]
module_avg_pool: Callable[..., int]
module_batch_norm: Callable[[int, float, float], int]
module_layer_norm: Callable[[Shape, bool, float], int]
module_rms_norm: Callable[[Shape, float], int]
module_dropout: Callable[[float], int]
module_embedding: Callable[[int, int], int]
module_lstm: Callable[[int, int, int, bool, bool], int]
module_attention: Callable[[int, int, bool, bool], int]
module_sinusoidal_encoding: Callable[[float, bool], int]
module_flatten: Callable[[], int]
module_weight: Callable[[Shape, float, float, bool, bool], int]
module_container: Callable[[object, Sequence[int], Sequence[str]], int]
module_weights: Callable[[int], list[tuple[str, tuple[int, ...], bool]]]
module_forward: Callable[..., tuple[Array, *tuple[Array | None, ...]]]
module_release: Callable[[int], None]

# memory.c
alias: Callable[[Operand], Array]
from_buffer: Callable[[DeviceLike, DType, Shape, object, int], Array]
read_into: Callable[[Array, object], None]
format: Callable[[Array, int, int, int, int, int, bool], str]
from_native: Callable[[DeviceLike, DType, Shape, int, int, int, object, Sequence[int], int], Array]
to_native: Callable[[Array], tuple[Array, int, int, int]]
host_allocate: Callable[[DeviceLike, int], tuple[int, int, int, int]]
host_free: Callable[[int], None]

# dlpack.c
dlpack_give: Callable[[object, int, Shape, int, int, int, int, bool, int], Any]
dlpack_take: Callable[
    [object],
    tuple[object, int, tuple[int, int], tuple[int, int, int], list[int], list[int] | None, int],
]

# files.c
load: Callable[[DeviceLike, bytes], tuple[int, list[str], tuple[Array, ...], dict[str, str]]]
save: Callable[[bytes, int, Sequence[str], Sequence[Operand], Sequence[str]], None]

# transforms.c
value_and_grad: Callable[[_Callback, Sequence[Operand]], tuple[Any, ...]]
vjp: Callable[[_Callback, Sequence[Operand], Sequence[Operand | None]], tuple[Any, ...]]
custom_gradient: Callable[[_Callback, Operand, Sequence[Operand]], Array]
compile: Callable[[_Callback, int], int]
run: Callable[[int, Sequence[Array], Sequence[Operand], int], tuple[Array, ...]]
program_release: Callable[[int], None]
kernel_create: Callable[
    [_Callback | None, Sequence[str], bool, bytes, int, str | None, str | None, Shape], int
]
kernel_release: Callable[[int], None]

# operations.inc
neg: _Unary
abs: _Unary
sign: _Unary
square: _Unary
floor: _Unary
ceil: _Unary
trunc: _Unary
round: _Unary
relu: _Unary
sqrt: _Unary
reciprocal: _Unary
exp: _Unary
expm1: _Unary
log: _Unary
log1p: _Unary
sin: _Unary
cos: _Unary
tanh: _Unary
erf: _Unary
sigmoid: _Unary
tan: _Unary
asin: _Unary
acos: _Unary
atan: _Unary
sinh: _Unary
cosh: _Unary
asinh: _Unary
acosh: _Unary
atanh: _Unary
log2: _Unary
log10: _Unary
cbrt: _Unary
erfc: _Unary
gamma: _Unary
lgamma: _Unary
digamma: _Unary
logical_not: _Unary
isnan: _Unary
isinf: _Unary
isfinite: _Unary
signbit: _Unary
bitwise_invert: _Unary
real: _Unary
imag: _Unary
conj: _Unary
angle: _Unary
matrix_transpose: _Unary
copy: _Unary
nonzero: _Unary
inv: _Unary
det: _Unary
stop_gradient: _Unary
atan2: _Binary
hypot: _Binary
logaddexp: _Binary
copysign: _Binary
nextafter: _Binary
add: _Binary
sub: _Binary
mul: _Binary
div: _Binary
floor_divide: _Binary
remainder: _Binary
pow: _Binary
maximum: _Binary
minimum: _Binary
equal: _Binary
not_equal: _Binary
less: _Binary
less_equal: _Binary
greater: _Binary
greater_equal: _Binary
logical_and: _Binary
logical_or: _Binary
logical_xor: _Binary
bitwise_and: _Binary
bitwise_or: _Binary
bitwise_xor: _Binary
bitwise_left_shift: _Binary
bitwise_right_shift: _Binary
gcd: _Binary
lcm: _Binary
complex_of: _Binary
matmul: _Binary
outer: _Binary
solve: _Binary
isin: _Binary
random_fold: _Binary
sum: _Reduction
prod: _Reduction
mean: _Reduction
max: _Reduction
min: _Reduction
argmax: _Reduction
argmin: _Reduction
all: _Reduction
any: _Reduction
count_nonzero: _Reduction
skew: _Reduction
kurtosis: _Reduction
median: _Reduction
fft: _Fourier
ifft: _Fourier
rfft: _Fourier
irfft: _Fourier
hfft: _Fourier
ihfft: _Fourier
astype: Callable[[Operand, DType], Array]
bitcast: Callable[[Operand, DType], Array]
where: Callable[[Operand, Operand, Operand], Array]
clip: Callable[[Operand, Operand | None, Operand | None], Array]
isclose: Callable[[Operand, Operand, float, float, bool], Array]
full: Callable[[DeviceLike, DType, Shape, Operand], Array]
empty: Callable[[DeviceLike, DType, Shape], Array]
zeros: Callable[[DeviceLike, DType, Shape], Array]
ones: Callable[[DeviceLike, DType, Shape], Array]
arange: Callable[[DeviceLike, DType, int, int, int], Array]
arange_float: Callable[[DeviceLike, DType, float, float, float], Array]
linspace: Callable[[DeviceLike, DType, Operand, Operand, int, bool], Array]
eye: Callable[[DeviceLike, DType, int, int, int], Array]
tril: Callable[[Operand, int], Array]
triu: Callable[[Operand, int], Array]
to_device: Callable[[Operand, DeviceLike], Array]
split_over: Callable[[Operand, DeviceLike, int, Sequence[float]], Array]
replicate: Callable[[Operand, DeviceLike], Array]
place_like: Callable[[Operand, Array], Array]
part: Callable[[Array, int], Array]
from_parts: Callable[[DeviceLike, Sequence[Array], int], Array]
sample_each: Callable[[Sequence[Array], Array, int, int, bool, bool, float], Array]
reshape: Callable[[Operand, Shape], Array]
permute_dims: Callable[[Operand, Axes], Array]
broadcast_to: Callable[[Operand, Shape], Array]
expand_dims: Callable[[Operand, int], Array]
squeeze: Callable[[Operand, Axes], Array]
flip: Callable[[Operand, Axes], Array]
window: Callable[[Operand, int, Operand, int], Array]
window_update: Callable[[Operand, int, Operand, Operand], Array]
concat: Callable[[Sequence[Operand], int], Array]
stack: Callable[[Sequence[Operand], int], Array]
moveaxis: Callable[[Operand, Axes, Axes], Array]
diagonal: Callable[[Operand, int], Array]
tile: Callable[[Operand, Shape], Array]
repeat: Callable[[Operand, Operand, int], Array]
diff: Callable[[Operand, int, int], Array]
take: Callable[[Operand, Operand, int], Array]
take_along_axis: Callable[[Operand, Operand, int], Array]
scatter: Callable[[Operand, Operand, Operand, int], Array]
scatter_add: Callable[[Operand, Operand, Operand, int], Array]
scatter_max: Callable[[Operand, Operand, Operand, int], Array]
scatter_min: Callable[[Operand, Operand, Operand, int], Array]
index: Callable[[Operand, object], Array]
index_update: Callable[[Operand, object, Operand], Array]
index_add: Callable[[Operand, object, Operand], Array]
softmax: Callable[[Operand, int], Array]
log_softmax: Callable[[Operand, int], Array]
cumulative_sum: Callable[[Operand, int, bool], Array]
cumulative_prod: Callable[[Operand, int, bool], Array]
cumulative_max: Callable[[Operand, int], Array]
cumulative_min: Callable[[Operand, int], Array]
scan_by_key: Callable[[Operand, Operand, int, int], Array]
sort: Callable[[Operand, int, bool], Array]
argsort: Callable[[Operand, int, bool], Array]
searchsorted: Callable[[Operand, Operand, bool], Array]
csr_matmul: Callable[[Operand, Operand, Operand, Operand], Array]
cov: Callable[[Operand, float], Array]
bincount: Callable[[Operand, Operand | None, int], Array]
histogram: Callable[[Operand, Operand, Operand | None], Array]
einsum: Callable[[str, Sequence[Operand]], Array]
tensordot: Callable[[Operand, Operand, Axes, Axes], Array]
vecdot: Callable[[Operand, Operand, int], Array]
cross: Callable[[Operand, Operand, int], Array]
trace: Callable[[Operand, int], Array]
matrix_norm: Callable[[Operand, int], Array]
matrix_power: Callable[[Operand, int], Array]
cholesky: Callable[[Operand, bool], Array]
solve_triangular: Callable[[Operand, Operand, bool], Array]
pinv: Callable[[Operand, Operand | None], Array]
matrix_rank: Callable[[Operand, Operand | None], Array]
random_bits: Callable[[DeviceLike, Shape, Operand], Array]
random_uniform: Callable[[DeviceLike, DType, Shape, Operand], Array]
random_normal: Callable[[DeviceLike, DType, Shape, Operand], Array]
random_exponential: Callable[[DeviceLike, DType, Shape, Operand], Array]
random_integers: Callable[[DeviceLike, DType, Shape, Operand, Operand, Operand], Array]
random_bernoulli: Callable[[DeviceLike, Shape, Operand, Operand], Array]
random_binomial: Callable[[DeviceLike, DType, Shape, Operand, Operand, Operand], Array]
random_permutation: Callable[[DeviceLike, int, Operand], Array]
gelu: _Unary
gelu_tanh: _Unary
silu: _Unary
mish: _Unary
softplus: _Unary
leaky_relu: Callable[[Operand, float], Array]
elu: Callable[[Operand, float], Array]
conv: Callable[[Array, Array, Array | None, Shape, Shape, Shape, Shape, int], Array]
conv_transpose: Callable[[Array, Array, Array | None, Shape, Shape, Shape, Shape, int], Array]
max_pool: Callable[[Array, Shape, Shape, Shape, Shape, bool, bool], Array]
avg_pool: Callable[[Array, Shape, Shape, Shape, Shape, bool, bool], Array]
global_max_pool: _Unary
global_avg_pool: _Unary
linear: Callable[[Array, Array, Array | None], Array]
embedding: _Binary
one_hot: Callable[[Operand, int, DType], Array]
dropout: Callable[[Array, float, Operand], Array]
layer_norm: Callable[[Array, Array | None, Array | None, float, int], Array]
rms_norm: Callable[[Array, Array | None, float, int], Array]
batch_norm: Callable[..., tuple[Array, Array | None, Array | None]]
lstm: Callable[..., tuple[Array, Array, Array]]
attention: Callable[[Array, Array, Array, Array | None, float, bool, Operand | None], Array]
multi_head_attention: Callable[..., Array]
sinusoidal_encoding: Callable[[Array, int, DType, float, bool], Array]
rotary_encoding: Callable[[Array, Operand | None, float, bool], Array]
kaiming: Callable[[DeviceLike, DType, Shape, Operand, float, bool, bool], Array]
xavier: Callable[[DeviceLike, DType, Shape, Operand, float, bool], Array]
mse_loss: Callable[[Array, Operand, int], Array]
huber_loss: Callable[[Array, Operand, int, float], Array]
binary_cross_entropy_with_logits: Callable[[Array, Operand, int, Array | None, Array | None], Array]
cross_entropy: Callable[[Array, Operand, int, Array | None, int, bool, float], Array]
nll_loss: Callable[[Array, Operand, int, Array | None, int, bool], Array]
kl_divergence: Callable[[Array, Operand, int, bool], Array]
module_initialize: Callable[[int, DeviceLike, DType, Operand, int], tuple[Array, ...]]
fft_convolve: Callable[[Operand, Operand, Axes, int], Array]
fftfreq: Callable[[DeviceLike, DType, int, float], Array]
rfftfreq: Callable[[DeviceLike, DType, int, float], Array]
fftshift: Callable[[Operand, Axes], Array]
ifftshift: Callable[[Operand, Axes], Array]
var: Callable[[Operand, Axes, bool, float], Array]
std: Callable[[Operand, Axes, bool, float], Array]
vector_norm: Callable[[Operand, Axes, bool, float], Array]
quantile: Callable[[Operand, Operand, Axes, bool], Array]
sample: Callable[[Operand, Operand, int, int, bool, bool, float], Array]
spline_filter: Callable[[Operand, int, int, float], Array]
affine_grid: Callable[[Operand, Shape, bool], Array]
warp_affine: Callable[[Operand, Operand, Shape, int, int, bool, bool, float], Array]
resize: Callable[[Operand, Shape, int, bool], Array]
crop: Callable[[Operand, Shape, Shape], Array]
gaussian_blur: Callable[[Operand, float, float, float, int, int, float, float], Array]
box_blur: Callable[[Operand, Shape, int, float], Array]
convert_color: Callable[[Operand, int, int], Array]
load_image: Callable[[object, bytes, int, bool], Array]
save_image: Callable[[bytes, Operand, int, int], None]
roll: Callable[[Operand, Shape, Axes], Array]
pad: Callable[[Operand, Sequence[int], int, Operand | None], Array]
dct: Callable[[Operand, Axes, Sequence[int], int, int], Array]
idct: Callable[[Operand, Axes, Sequence[int], int, int], Array]
map: Callable[[int, Sequence[Operand]], Array]
eval_all: Callable[[Sequence[Operand]], None]
meshgrid: Callable[[Sequence[Operand], bool, int], tuple[Array, ...]]
split: Callable[[Operand, int, Sequence[int], int], tuple[Array, ...]]
launch: Callable[[int, int, int, int, Sequence[Operand], int], tuple[Array, ...]]
reduce_by_key: Callable[[Operand, Operand, int, int], tuple[Array, Array]]
sort_by_key: Callable[[Operand, Operand, int, bool], tuple[Array, Array]]
top_k: Callable[[Operand, int, int, bool], tuple[Array, Array]]
unique_all: Callable[[Operand], tuple[Array, Array, Array, Array]]
unique_counts: Callable[[Operand], tuple[Array, Array]]
unique_inverse: Callable[[Operand], tuple[Array, Array]]
unique_values: _Unary
mode: Callable[[Operand, Axes, bool], tuple[Array, Array]]
lu: Callable[[Operand], tuple[Array, Array, Array]]
qr: Callable[[Operand, bool], tuple[Array, Array]]
svd: Callable[[Operand, bool], tuple[Array, Array, Array]]
svdvals: _Unary
eigh: Callable[[Operand], tuple[Array, Array]]
eigvalsh: _Unary
eig: Callable[[Operand], tuple[Array, Array]]
eigvals: _Unary
slogdet: Callable[[Operand], tuple[Array, Array]]
lstsq: Callable[[Operand, Operand, Operand | None], tuple[Array, Array, Array, Array]]

global_norm: Callable[[Sequence[Operand | None]], Array]
optimizer_initialize: Callable[[tuple[Any, ...], Sequence[Operand]], tuple[Array, ...]]
optimizer_step: Callable[..., tuple[Array, ...]]
step_schedule: Callable[[int, float, int, float], float]
exponential_schedule: Callable[[int, float, float], float]
cosine_schedule: Callable[[int, float, int, int, float], float]
plateau_update: Callable[..., tuple[float, float, bool, int, int]]
loader_create: Callable[[Sequence[Operand], int, Operand | None, bool, int, int], int]
loader_next: Callable[[int, int], tuple[Array, ...]]
loader_batch_count: Callable[[int], int]
loader_position: Callable[[int], int]
loader_seek: Callable[[int, int], None]
loader_release: Callable[[int], None]
trainer_create: Callable[..., int]
trainer_step: Callable[[tuple[Any, int, int], int, int, int, int, Sequence[Operand], float], Array]
trainer_step_count: Callable[[int], int]
trainer_take_mean_loss: Callable[[int], Array]
trainer_state: Callable[[int], tuple[tuple[str, ...], tuple[Array, ...]]]
trainer_restore: Callable[[int, Sequence[str], Sequence[Operand]], None]
trainer_synchronize: Callable[[int], None]
trainer_release: Callable[[int], None]
save_checkpoint: Callable[[bytes, int, Sequence[str]], None]
restore_checkpoint: Callable[[int, object, bytes], dict[str, str]]

# Only in a build with MPI.
mpi_is_launched: Callable[[], bool]
communicator_create: Callable[[bool, int, int, float], int]
communicator_describe: Callable[[int], tuple[int, int, int, int, float, int, int, str]]
communicator_release: Callable[[int], None]
mpi_device_open: Callable[[int, str], int]
mpi_barrier: Callable[[int], None]
mpi_all_reduce: Callable[[int, Operand, int], Array]
mpi_all_gather: Callable[[int, Operand, int], Array]
mpi_reduce_scatter: Callable[[int, Operand, int, int], Array]
mpi_broadcast: Callable[[int, Operand, int], Array]
