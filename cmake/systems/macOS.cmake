# The libraries for macOS: see Libraries.cmake.

include("${CMAKE_CURRENT_LIST_DIR}/Archive.cmake")

set(clrheap_system_libraries iconv)
set(clrheap_pkg_config_flags "")
# Apple's linker has no -l:, and takes the dylib when both are there.
set(clrheap_pkg_config_archive "\${libdir}/libclrheap.a")

function(clrheap_fill_shared target)
    set(listing "${PROJECT_BINARY_DIR}/clrheap.exports")
    list(JOIN exports "\n_" lines)
    file(CONFIGURE OUTPUT "${listing}" CONTENT "_${lines}\n")
    target_sources(${target} PRIVATE "${placeholder}")
    target_link_options(${target} PRIVATE
        "LINKER:-force_load,${clrheap_archive}" "LINKER:-exported_symbols_list,${listing}" LINKER:-dead_strip)
endfunction()

function(clrheap_fill_static target)
    clrheap_copy_archive(${target})
endfunction()
