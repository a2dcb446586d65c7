# The libraries for Windows: see Libraries.cmake.
#
#            DLL          Import library    Static library
#     MSVC   clrheap.dll  clrheap.lib       clrheap_static.lib
#     MinGW  clrheap.dll  libclrheap.dll.a  libclrheap_static.a

include("${CMAKE_CURRENT_LIST_DIR}/Archive.cmake")

set(clrheap_system_libraries kernel32 ntdll userenv ws2_32 dbghelp)
set(clrheap_pkg_config_flags "")
set(clrheap_pkg_config_archive -lclrheap_static)

function(clrheap_fill_shared target)
    set(definitions "${PROJECT_BINARY_DIR}/clrheap.def")
    list(JOIN exports "\n" lines)
    file(CONFIGURE OUTPUT "${definitions}" CONTENT "EXPORTS\n${lines}\n")
    target_sources(${target} PRIVATE "${placeholder}" "${definitions}")
    target_link_libraries(${target} PRIVATE "${clrheap_archive}")
    set_target_properties(${target} PROPERTIES PREFIX "")
    if(MINGW)
        target_link_options(${target} PRIVATE -static-libgcc LINKER:--gc-sections)
    endif()
endfunction()

function(clrheap_fill_static target)
    clrheap_copy_archive(${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME clrheap_static)
endfunction()
