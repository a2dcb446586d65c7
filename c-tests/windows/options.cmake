# DLLs that use the heap. GCC keeps its emulated thread-local variables in one way for each of its kinds of threads.
add_library(holder SHARED windows/plugins/holder.c)
set_target_properties(holder PROPERTIES PREFIX "")
target_link_libraries(holder PRIVATE clrheap_warnings clrheap::clrheap)
add_dependencies(test_win32_variables holder)

find_program(CLRHEAP_GCC_WITH_WIN32_THREADS x86_64-w64-mingw32-gcc-win32)
if(CLRHEAP_GCC_WITH_WIN32_THREADS)
    add_custom_command(OUTPUT holder_win32.dll
        COMMAND "${CLRHEAP_GCC_WITH_WIN32_THREADS}" -shared -static -O2 "-I${PROJECT_SOURCE_DIR}/include" -o holder_win32.dll
                "${CMAKE_CURRENT_SOURCE_DIR}/windows/plugins/holder.c" "$<TARGET_LINKER_FILE:clrheap::clrheap>"
        DEPENDS windows/plugins/holder.c clrheap::clrheap VERBATIM)
    target_sources(test_win32_variables PRIVATE holder_win32.dll)
    target_compile_definitions(test_win32_variables PRIVATE HAS_WIN32_THREADS)
endif()

add_library(last_act SHARED windows/plugins/last_act.c)
target_link_libraries(last_act PRIVATE clrheap_warnings)
target_link_libraries(test_win32_threads PRIVATE last_act)
