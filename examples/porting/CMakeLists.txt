# The code of docs/embedding.md and docs/jit.md.

function(add_guide_program name source)
    add_executable(porting_${name} ${source})
    set_target_properties(porting_${name} PROPERTIES OUTPUT_NAME ${name})
    target_compile_definitions(porting_${name} PRIVATE _DEFAULT_SOURCE ${ARGN})
    target_link_libraries(porting_${name} PRIVATE clrheap::clrheap clrheap_warnings)
    add_dependencies(examples_tests porting_${name})
endfunction()

foreach(step 1 3 4 5)
    add_guide_program(step${step} steps.c STEP=${step})
endforeach()

foreach(topic blocks values storage threads fibers lifetimes weak_tables heaps jit)
    add_guide_program(${topic} ${topic}.c)
    add_test(NAME porting.${topic} COMMAND porting_${topic})
    add_test(NAME porting.${topic}.stress COMMAND porting_${topic})
    set_tests_properties(porting.${topic} porting.${topic}.stress PROPERTIES TIMEOUT 120)
    set_tests_properties(porting.${topic}.stress PROPERTIES ENVIRONMENT "CLRHEAP_GCStress=1;CLRHEAP_HeapVerify=1")
endforeach()
# Its loads and stores by offset are machine code to a JIT, but break C's rules on aliasing.
target_compile_options(porting_jit PRIVATE -fno-strict-aliasing)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME porting.pages COMMAND Python3::Interpreter -B -m unittest test_pages
         WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(porting.pages PROPERTIES ENVIRONMENT "PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}" TIMEOUT 120)
