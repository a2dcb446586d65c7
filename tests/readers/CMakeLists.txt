# The diagnostics' files in their real readers. Without those this is skipped, or fails if REQUIRE_READERS is set.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

foreach(program awkward forking)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE clrheap::clrheap clrheap_warnings)
endforeach()

add_test(NAME readers COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_readers.py")
set_tests_properties(readers PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT "CLRLISP=$<TARGET_FILE:clrlisp>;AWKWARD=$<TARGET_FILE:awkward>;FORKING=$<TARGET_FILE:forking>")
