#!/usr/bin/env bash
# The gpt2 example's files as people save them, on a model of zeros. Its numbers are checked in
# tests/python/test_gpt2.py.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
gpt2=$1

# A token for each byte, and one for "ab".
write_vocabulary() {
    local byte spare=256 code
    printf '{'
    for ((byte = 0; byte < 256; byte++)); do
        code=$(((byte > 32 && byte < 127) || (byte > 160 && byte != 173) ? byte : spare++))
        printf '"\\u%04x": %d, ' $code $byte
    done
    echo '"ab": 256}'
}

write_weights() {
    local weight header='' end=0 start shape
    for weight in wte.weight=257,1 wpe.weight=4,1 {ln_f,h.0.ln_{1,2}}.{weight,bias}=1 \
        h.0.attn.c_attn.{weight=1\,3,bias=3} h.0.{attn.c_proj,mlp.c_{fc,proj}}.{weight=1\,1,bias=1}; do
        shape=${weight#*=} start=$end
        end=$((start + 4 * ${shape/,/*}))
        header+=",\"${weight%=*}\":{\"dtype\":\"F32\",\"shape\":[$shape],\"data_offsets\":[$start,$end]}"
    done
    printf '\0\x08\0\0\0\0\0\0%-2048s' "{${header#,}}"
    head -c $end /dev/zero
}

mkdir model
write_vocabulary >model/vocab.json
write_weights >model/model.safetensors
echo '{"vocab_size": 257, "n_positions": 4, "n_layer": 1, "n_head": 1, "n_embd": 1, "n_inner": 1}' \
    >model/config.json

# run STATUS COMMAND OPTION...
run() { expect_status "$1" "$gpt2" "$2" --model model --device cpu "${@:3}"; }

for merges in '#version: 0.2\r\na b\r\n' '\xEF\xBB\xBFa b' 'a b\r' '\n \t\na b \t\n  \n'; do
    printf %b "$merges" >model/merges.txt
    run 0 tokenize --prompt abc
    expect_equal "$out" $'256\n99'
done
cp -r model good

# refused FILE CONTENTS PATTERN
refused() {
    printf %b "$2" >"model/$1"
    run 1 tokenize --prompt abc
    expect_match "$err" "$3"
    cp "good/$1" model
}
refused merges.txt '' "merges.txt is empty"
refused merges.txt '#version: 0.2\r\n\r\na b\r\nb a\r\n' "merges.txt, line 4:"
refused config.json '{\n"n_layer": 1,\n}' "config.json is not a JSON object.* line 3"
refused config.json '{}\n{"n_layer": 1}' "config.json is not a JSON object.* line 2"

printf 'a\0b\0' >utf-16.txt
run 1 generate --text utf-16.txt --tokens 0
expect_match "$err" "utf-16.txt .*UTF-8"
run 1 logits --text utf-16.txt --output logits.npy
expect_match "$err" "utf-16.txt .*UTF-8"

run 1 generate --prompt "" --tokens 1
expect_match "$err" "eos_token_id, 50256, is not in the vocabulary"

# The loss is that before the step, so only the weights show that the last one went wrong.
training=(--prompt "some text" --length 2 --steps 1)
run 1 finetune "${training[@]}" --rate 1e39 --output model
expect_match "$err" "diverged"
expect_status 0 cmp model/model.safetensors good/model.safetensors

# A folder that held another model keeps no part of its vocabulary.
echo "{\"model\": {\"vocab\": $(<model/vocab.json), \"merges\": []}}" >model/tokenizer.json
rm model/vocab.json model/merges.txt
run 0 finetune "${training[@]}" --output good
run 0 tokenize --prompt abc --model good
expect_equal "$out" $'97\n98\n99'
