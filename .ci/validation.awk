# Reads CTest's LastTest.log. Fails on any message from the validation layer, and on any Vulkan test
# in which the layer did not announce that it was checking synchronisation.

function complain(text) {
    if (++complaints <= 20) print test ": " text
}

/^[0-9]+\/[0-9]+ Test: / { test = $3; is_active = 0 }

/Current Enables:.*SYNCHRONIZATION_VALIDATION/ { is_active = 1 }

/Validation (Error|Warning|Performance Warning|Information)|VUID-|SYNC-HAZARD/ {
    if ($0 !~ /[Cc]reate[Ii]nstance-status-message|cache-file-error/) complain($0)
}

/^<end of output>/ && test ~ /^vulkan\./ {
    if (is_active) validated++
    else complain("the validation layer was not active")
}

END {
    print validated + 0 " Vulkan tests ran under the layer, " complaints + 0 " complaints"
    exit complaints > 0 || validated == 0
}
