#!/usr/bin/env bash
# Builds the sdist, and the wheel from that; installs it outside the checkout, with nothing else;
# and runs the README's example.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/../programs/common.sh"
python=$1 source=$2 version=$3
unset PYTHONPATH
export PLAIT_DEVICE=cpu

"$python" -c 'import build, scikit_build_core' || skip "$python cannot build a wheel"
# The other tests run the optimised code, which takes several times as long to compile.
expect_status 0 "$python" -m build --no-isolation --outdir dist "$source" \
    --config-setting cmake.build-type=Debug --config-setting cmake.define.CMAKE_C_FLAGS_DEBUG=
expect_match "$(ls dist)" "^plait-$version.tar.gz$"
expect_match "$(ls dist)" "^plait-$version-cp311-abi3-.*[.]whl$"
if tar -tf dist/*.tar.gz | grep -E '/build[^/]*/|[.](so|o|pyc)$'; then
    fail "the sdist holds what a build made"
fi

expect_status 0 "$python" -m venv --without-pip installed
expect_status 0 "$python" -m pip --python installed/bin/python install --no-index dist/*.whl
package=$(echo installed/lib/python3*/site-packages/plait)
expect_equal "$(cd "$package/.." && echo *)" "plait plait-$version.dist-info"
ls "$package/py.typed" "$package/_core.pyi"
if readelf -d "$package"/_core*.so | grep -E 'libplait|RUNPATH|RPATH'; then
    fail "the extension depends on the build"
fi
expect_equal "$(nm -D --defined-only "$package"/_core*.so | awk '{ print $3 }')" PyInit__core

# shellcheck disable=SC2016
sed -n '/^```python$/,/^```$/{/^```/!p}' "$source/README.md" >example.py
expect_status 0 installed/bin/python example.py
expect_equal "$(tail -n 2 <<<"$out")" $'[[ 2.  4.  6.]\n [ 8. 10. 12.]]'
out=$(tr -d '[]' <<<"$out")
expect_hello_output
