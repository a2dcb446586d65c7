# The target `nuget`, which leaves the package for .NET in the folder nuget/. Only it needs Python and Zig.

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_custom_target(nuget
        COMMAND "${CMAKE_COMMAND}" -E echo "The NuGet package can be built only for x86_64."
        COMMAND "${CMAKE_COMMAND}" -E false
        VERBATIM)
    return()
endif()

find_program(CLRHEAP_PYTHON python3)
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/zig-version.txt" zig_version)
set(zig_folder "${PROJECT_BINARY_DIR}/tools/zig-${zig_version}")
add_custom_command(OUTPUT "${zig_folder}/installed"
    COMMAND "${CLRHEAP_PYTHON}" -m pip install --quiet --disable-pip-version-check --no-compile --upgrade
            --target "${zig_folder}" ziglang==${zig_version}
    COMMAND "${CMAKE_COMMAND}" -E touch "${zig_folder}/installed"
    COMMENT "Fetching Zig, to link for an old glibc"
    VERBATIM)

add_custom_target(nuget
    COMMAND "${CLRHEAP_PYTHON}" "${CMAKE_CURRENT_LIST_DIR}/pack_nuget.py" --version ${PROJECT_VERSION}
            --compiler "${CMAKE_C_COMPILER}" --zig "${zig_folder}/ziglang/zig" --code "${PROJECT_BINARY_DIR}/clrheap.o"
            --notices ${clrheap_notices} --work "${PROJECT_BINARY_DIR}/old-glibc" --feed "${PROJECT_BINARY_DIR}/nuget"
    DEPENDS "${zig_folder}/installed"
    VERBATIM)
add_dependencies(nuget clrheap_object clrheap_notices)
