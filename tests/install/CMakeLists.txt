# Each route of docs/install.md, taken by a project outside the checkout, and docs/troubleshooting.md.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(environment "PROJECT_BUILD=${PROJECT_BINARY_DIR}" "VERSION=${PROJECT_VERSION}" "CMAKE=${CMAKE_COMMAND}"
    "CARGO=${CARGO}" "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}" "OBJDUMP=${CMAKE_OBJDUMP}")
add_custom_target(install_tests DEPENDS ${clrheap_libraries})

set(topics installed from_source troubleshooting)
if(CMAKE_CROSSCOMPILING)
    set(topics cross)
endif()
foreach(topic IN LISTS topics)
    add_test(NAME install.${topic} COMMAND "${Python3_EXECUTABLE}" -B -m unittest test_${topic}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(install.${topic} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endforeach()
