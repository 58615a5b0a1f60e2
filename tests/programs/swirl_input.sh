#!/usr/bin/env bash
# The swirl example on a user's picture, as wide as a photograph.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
swirl=$1 checkerboard=$2 plait=$3 backend=$4

find_device "$plait" "$backend"
expect_status 0 "$checkerboard" in.png
expect_status 0 "$swirl" --devices "cpu+$device" --input in.png -o out.png
expect_match "$out" "^rows [0-9]+ to 40 on $device"
expect_match "$out" ", right$"
# The header, up to its checksum, holds the sizes and the kind of pixel.
expect_status 0 cmp -n 33 in.png out.png
expect_status 1 cmp in.png out.png

expect_status 1 "$swirl" --devices cpu+cpu --input absent.png
expect_match "$err" "^swirl: .*absent.png"
