#!/usr/bin/env bash
# Installs the build, moves it, and uses it from outside the checkout in every supported way.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
build=$1 version=$2 cmake=$3 cc=$4 has_io=$6 has_mpi=$7
prefix=$scratch/moved
lib=$prefix/$5
export PLAIT_DEVICE=cpu PKG_CONFIG_PATH=$lib/pkgconfig

dynamic_entries() { readelf -d "$1" | sed -n "s/.*($2).*\[\(.*\)\]/\1/p"; }
defined_names() { nm --defined-only "$@" | awk 'NF == 3 { print $3 }' | sort; }

# expect_program FILE shared|static
expect_program() {
    local linkage=static
    [[ $(dynamic_entries "$1" NEEDED) != *libplait* ]] || linkage=shared
    expect_equal $linkage "$2"
    expect_status 0 "$1"
    expect_hello_output
}

expect_status 0 env -u DESTDIR "$cmake" --install "$build" --prefix "$scratch/installed"
mv installed "$prefix"
# Only where a path begins: a checkout at /plait is not named by "include/plait/".
if grep -rIP "(^|[^\w.}]|-[IL])(\Q$build\E|\Q${here%/tests/programs}/\E)" "$prefix"; then
    fail "an installed file names the checkout"
fi

expect_status 0 "$prefix/bin/plait" --version
expect_equal "$out" "plait $version"

# expect_library NAME HEADER...: both of its forms define exactly what the headers declare.
expect_library() {
    local declared
    declared=$(sed -nE 's/^PLAIT_API [^(]*[ *](plait_[a-z0-9_]+)\(.*/\1/p' "${@:2}" | sort)
    expect_match "$declared" "^plait_(matmul|load|mpi_barrier)$"
    diff <(echo "$declared") <(defined_names -D "$lib/lib$1.so") || fail "lib$1.so differs"
    diff <(echo "$declared") <(defined_names -g "$lib/lib$1.a") || fail "lib$1.a differs"
    expect_equal "$(dynamic_entries "$lib/lib$1.so" SONAME)" "lib$1.so.0"
}

mapfile -t core_headers < <(find "$prefix/include/plait" -name '*.h' ! -name io.h ! -name mpi.h)
expect_library plait "${core_headers[@]}"
expect_match "$(readelf -d "$lib/libplait.so")" "NODELETE"
# libdl, libpthread and the loader are parts of libc.
if dynamic_entries "$lib/libplait.so" NEEDED | grep -vE '^(lib(c|m|dl|pthread|g?omp)\.so|ld-)'; then
    fail "the shared library needs more than libc, libm and OpenMP"
fi

cp "$here/../../examples/hello.c" "$here"/consumer/* .
expect_equal "$(pkg-config --modversion plait)" "$version"
read -ra shared_flags < <(pkg-config --cflags --libs plait)
read -ra static_flags < <(pkg-config --cflags --libs --static plait)
strict=(-std=c11 -Wall -Wextra -Wpedantic -Werror)
expect_status 0 "$cc" "${strict[@]}" hello.c "${shared_flags[@]}" -Wl,-rpath,"$lib" -o shared
expect_program ./shared shared
expect_status 0 "$cc" "${strict[@]}" hello.c own_names.c "${static_flags[@]/#-lplait/-l:libplait.a}" \
    -o static
expect_program ./static static

expect_status 0 "$cmake" -S . -B consumer -DCMAKE_C_COMPILER="$cc" -DCMAKE_PREFIX_PATH="$prefix"
expect_status 0 "$cmake" --build consumer
expect_program consumer/hello_shared shared
expect_program consumer/hello_static static

for header in "$prefix"/include/plait/*.h; do
    "$cc" "${strict[@]}" -I"$prefix/include" -fsyntax-only -x c "$header" ||
        fail "$header does not stand alone"
done
expect_status 0 "${CXX:-c++}" -std=c++11 "${strict[@]:1}" -x c++ hello.c "${shared_flags[@]}" \
    -Wl,-rpath,"$lib" -o from_cpp
expect_program ./from_cpp shared

# expect_add_on NAME SOURCE: the library plait-NAME works, through CMake and through pkg-config.
expect_add_on() {
    expect_library "plait-$1" "$prefix/include/plait/$1.h"
    expect_program "consumer/$1_shared" shared
    expect_program "consumer/$1_static" static
    read -ra shared_flags < <(pkg-config --cflags --libs "plait-$1")
    read -ra static_flags < <(pkg-config --cflags --libs --static "plait-$1" |
        sed -E 's/-l(plait[a-z-]*)/-l:lib\1.a/g')
    expect_status 0 "$cc" "${strict[@]}" "$2" "${shared_flags[@]}" -Wl,-rpath,"$lib" -o shared
    expect_program ./shared shared
    expect_status 0 "$cc" "${strict[@]}" "$2" own_names.c "${static_flags[@]}" -o static
    expect_program ./static static
}

[[ $has_io == 0 ]] || expect_add_on io round_trip.c
[[ $has_mpi == 0 ]] || expect_add_on mpi alone.c
