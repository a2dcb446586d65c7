add_executable(first first.c)
target_link_libraries(first PRIVATE clrheap::clrheap clrheap_warnings)

add_executable(first_static first.c)
target_link_libraries(first_static PRIVATE clrheap::static clrheap_warnings)

add_custom_target(examples_tests DEPENDS first first_static)

# One array of 24 + 400 bytes, and a million strings of 224. With 32-bit words, 12 + 400 and 216.
set(allocated 224000424)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    set(allocated 216000412)
endif()
foreach(program first first_static)
    add_test(NAME example.${program} COMMAND ${program})
    set_tests_properties(example.${program} PROPERTIES
        PASS_REGULAR_EXPRESSION "^100 ints kept, ${allocated} bytes allocated\n$")
endforeach()
