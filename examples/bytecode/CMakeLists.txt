add_library(bytecode_vm STATIC vm.cpp)
target_link_libraries(bytecode_vm PUBLIC clrheap::clrheap clrheap_warnings)

add_executable(clrbytecode main.cpp)
target_link_libraries(clrbytecode PRIVATE bytecode_vm)
add_test(NAME bytecode.demo COMMAND clrbytecode)
set_tests_properties(bytecode.demo PROPERTIES
    PASS_REGULAR_EXPRESSION "^abababab... has 20000 bytes, after [1-9][0-9]* collections\n$")

add_executable(bytecode_tests tests.cpp)
target_link_libraries(bytecode_tests PRIVATE test_harness bytecode_vm)
add_dependencies(examples_tests clrbytecode bytecode_tests)
file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/cases.cmake" CONTENT
    "include([[${PROJECT_SOURCE_DIR}/c-tests/harness/add_cases.cmake]])
add_cases(bytecode [[$<TARGET_FILE:bytecode_tests>]])\n")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/cases.cmake")
