# Writes OUTPUT, a C file that holds every kernel-language file in FOLDER and defines kernel_file().
file(GLOB names RELATIVE "${FOLDER}" "${FOLDER}/*.pk")
set(arrays "")
set(lookups "")
foreach(name IN LISTS names)
    string(MAKE_C_IDENTIFIER "${name}" identifier)
    file(READ "${FOLDER}/${name}" hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND arrays "static const unsigned char ${identifier}[] = {${bytes}0};\n")
    string(APPEND lookups
           "    if (strcmp(name, \"${name}\") == 0) return (const char *)${identifier};\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"kernel/compile.h\"\n#include <string.h>\n${arrays}"
     "const char *kernel_file(const char *name) {\n${lookups}    return NULL;\n}\n")
