# The hunt for cliffs: see README.md.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)

add_custom_target(cliff_programs)

# The arguments after `collector` are the sources in its folder.
function(add_interpreter program collector)
    list(TRANSFORM ARGN PREPEND program/${collector}/)
    add_executable(${program} program/main.cpp program/mutator.cpp program/plan.cpp program/recipe.cpp
        program/shapes.cpp ${ARGN})
    target_compile_options(${program} PRIVATE -fno-strict-aliasing)
    target_include_directories(${program} PRIVATE program program/${collector})
    target_link_libraries(${program} PRIVATE clrheap_warnings Threads::Threads)
    add_dependencies(cliff_programs ${program})
endfunction()

add_interpreter(cliff clrheap audit.cpp collector.cpp counters.cpp fibers.cpp places.cpp vectors.cpp
    weak_tables.cpp)
target_link_libraries(cliff PRIVATE clrheap::clrheap)

find_path(BOEHM_INCLUDE_DIR gc.h)
find_library(BOEHM_LIBRARY gc)
if(BOEHM_INCLUDE_DIR AND BOEHM_LIBRARY AND NOT CMAKE_CROSSCOMPILING)
    add_interpreter(cliff_boehm boehm places.cpp)
    target_include_directories(cliff_boehm SYSTEM PRIVATE ${BOEHM_INCLUDE_DIR})
    target_link_libraries(cliff_boehm PRIVATE ${BOEHM_LIBRARY})
endif()

set(hunt Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/cliffs.py" --programs . --jobs 1 --no-shrink --timeout 20)
add_test(NAME cliffs.fixed COMMAND ${hunt} --fixed)
add_test(NAME cliffs.seeds COMMAND ${hunt} --seeds 1-30 10000-10002)
add_test(NAME cliffs.driver COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_driver.py")
set_tests_properties(cliffs.driver PROPERTIES ENVIRONMENT "CLIFF_PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}")
