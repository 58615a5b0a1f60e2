#!/usr/bin/env bash
# The spectrum example as a user runs it: its options, its outputs, and files good and bad.
# shellcheck source=tests/programs/common.sh
source "$(dirname "$0")/common.sh"
program=$1

# record ISOTOPOLOGUE POSITION INTENSITY
record() { printf ' 5%s%12s%10s 1.000E+00.05000.060  100.00000.70-.002000%93s\n' "$@" 1.0; }
{ record 1 2100.500000 1.000E-20 && record A 2101.500000 2.000E-20 && record 3 9000.0 1.0E-20; } >lines.par
mkdir tables
printf '%s\n' molecule_id,iso_id,formula,mass_u 5,1,CO,28 5,11,CO,30 >tables/masses.csv
{
    echo molecule_id,iso_id,T_K,Q
    for iso in 1 11; do for t in 100 300 500 900; do echo "5,$iso,$t,$((t * iso))"; done; done
} >tables/q_05.csv

# spectrum STATUS LINES OPTION...
spectrum() {
    expect_status "$1" "$program" "$2" --partition tables --range 2000:2200 --step 0.02 --device cpu \
        --temperature 296 --pressure 1 --fraction 0.01 --accuracy fast -o out.csv "${@:3}"
}
# refused STATUS PATTERN LINES OPTION...
refused() {
    rm -f out.csv
    spectrum "$1" "${@:3}"
    expect_match "$err" "$2"
    [[ ! -e out.csv ]] || fail "there is an output"
}
area() { awk -F, "NR > 1 { sum += $1 } END { print 0.02 * sum }" out.csv; }

# At 296 K the area is the density times the intensities.
spectrum 0 lines.par
expect_match "$out" "^2 lines, 10001 points"
expect_equal "$(head -1 out.csv) $(tail -1 out.csv | cut -d, -f1)" "wavenumber_per_cm,absorption_per_cm 2200"
expect_true "($(area "\$2") / (2.44695e17 * 3e-20) - 1) ^ 2 < 1e-6"
mv out.csv plain.csv

spectrum 0 lines.par --length 0.1 --slit=0.5
expect_true "($(area "1 - \$2") / (0.1 * 2.44695e17 * 3e-20) - 1) ^ 2 < 1e-4"

spectrum 0 lines.par --temperature 300:900:200 --timing
expect_match "$out" "^4 temperatures, with 0 kernels built after the first"
for stage in "read the files" scatter FFT "multiply and sum" "inverse FFT"; do
    expect_match "$out" "^$stage +[0-9.]+ ms"
done
expect_match "$(head -1 out.csv)" "_300K,.*_500K,.*_700K,absorption_per_cm_900K$"
spectrum 0 lines.par --temperature 300:900:200 -o out.npy
expect_match "$(head -c 128 out.npy | tail -c 118)" "'<f4'.*\(4, 10001\)"
spectrum 0 lines.par --temperature 300:900:200 -o out.svg
expect_equal "$(grep -c "<polyline" out.svg)" 4
for label in "Wavenumber \(1/cm\)" "Absorption coefficient \(1/cm\)" ">2100<" ">900 K<"; do
    expect_match "$(<out.svg)" "$label"
done

spectrum 0 lines.par --range 3000:3001
expect_match "$err" "no line lies in the range"
expect_equal "$(area "\$2")" 0

# Files as people save them.
same_result() {
    spectrum 0 "$@"
    cmp out.csv plain.csv || fail "the result differs"
}
sed 's/$/\r/' lines.par >crlf.par
tr '\n' '\r' <lines.par >cr.par
{ printf '\xEF\xBB\xBF' && sed 's/$/  \n \n/' lines.par; } >spaced.par
printf %s "$(<lines.par)" >unended.par
sed 's/1.000E-20/1.000-020/; s/2.000E-20/2.000D-20/' lines.par >fortran.par
for file in crlf cr spaced unended fortran; do same_result $file.par; done
cp -r tables saved
printf '\xEF\xBB\xBF"Mass_u", "iso_id", "molecule_id"\r\n"28",1,5\r\n,,\r\n30.0, 11, 5' >saved/masses.csv
sed -i 's/,/;/g' saved/q_05.csv
same_result lines.par --partition saved/
printf '%s\n' '"name; in full",mass_u,iso_id,molecule_id' '"CO, ""main"", 26",28,1,5' '5",30,11,5' \
    >saved/masses.csv
same_result lines.par --partition saved

# malformed EDIT PATTERN: of the second record, after a blank line.
malformed() {
    { echo && sed "2$1" lines.par; } >bad.par
    refused 1 "bad.par, line 3: .*$2" bad.par
}
malformed 's/ *1.0$//' "160 characters, not 67"
malformed 's/^/ /' "160 characters, not 161"
malformed 's/2101.5/2101,5/' "position in columns 4 to 15, ' 2101,500000', is not a number"
malformed 's/2.000E-20/      nan/' "intensity .* not a number"
malformed 's/ 2.000E-20/-2.000E-20/' "intensity .* too low"
malformed 's/0.70/    /' "exponent .* not a number"
malformed 's/^ 5A/ 5?/' "isotopologue in column 3"
malformed 's/E-20/\x00-20/' "not plain text"
refused 1 "no records" /dev/null
refused 1 "cannot open absent.par" absent.par
refused 1 "no mass for isotopologue 3 of molecule 5" lines.par --range 8999:9001
refused 1 "cover 100 to 900 K, not 901 K" lines.par --temperature 901
cp -r saved commas
sed -i '2s/$/,5/' commas/q_05.csv
refused 1 "q_05.csv, line 2: Q, '100,5', .*decimal point" lines.par --partition commas
sed -i '4s/;500;/;200;/' saved/q_05.csv
refused 1 "q_05.csv, line 4: the temperatures .* must rise" lines.par --partition saved
sed -i 1d saved/q_05.csv
refused 1 "q_05.csv, line 1: expected a header with the column molecule_id" lines.par --partition saved

refused 1 "cannot write absent/out.csv" lines.par -o absent/out.csv
refused 1 "2\^29" lines.par --step 1e-9
refused 2 "must end in .npy" lines.par -o out.txt
refused 2 "range takes" lines.par --range 2200:2000
refused 2 "step takes a number above 0" lines.par --step 0
refused 2 "fraction takes" lines.par --fraction 10%
refused 2 "FIRST:LAST:STEP" lines.par --temperature 300:400
refused 2 "unknown option --colour" lines.par --colour red
refused 2 "a value must follow --slit" lines.par --slit
expect_status 2 "$program" lines.par
expect_match "$err" "partition is missing"
