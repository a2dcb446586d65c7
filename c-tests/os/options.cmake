target_compile_definitions(test_dynamic_loading PRIVATE LIBRARY="$<TARGET_FILE:clrheap::clrheap>")
add_dependencies(test_dynamic_loading test_heaps)

target_compile_definitions(test_os_refusal PRIVATE SUPPRESSIONS="${PROJECT_SOURCE_DIR}/cmake/valgrind.supp")

# The first call through a lazy binding needs much stack.
if(NOT WIN32)
    target_link_options(test_frugal_calls PRIVATE LINKER:-z,now)
endif()
