# The code of docs/embedding.md and docs/jit.md.

find_package(Threads REQUIRED)

function(add_guide_program name source)
    add_executable(porting_${name} ${source})
    set_target_properties(porting_${name} PROPERTIES OUTPUT_NAME ${name})
    target_compile_definitions(porting_${name} PRIVATE _DEFAULT_SOURCE ${ARGN})
    target_link_libraries(porting_${name} PRIVATE clrheap::clrheap clrheap_warnings Threads::Threads)
    add_dependencies(examples_tests porting_${name})
endfunction()

foreach(step 1 3 4 5)
    add_guide_program(step${step} steps.c STEP=${step})
endforeach()

set(topics blocks values storage threads lifetimes weak_tables heaps)
# Neither musl nor Windows has makecontext.
include(CheckFunctionExists)
check_function_exists(makecontext HAVE_MAKECONTEXT)
if(HAVE_MAKECONTEXT)
    list(APPEND topics fibers)
endif()
# The page gives the offsets of 64-bit targets.
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
    list(APPEND topics jit)
    # Its loads and stores by offset are machine code to a JIT, but break C's rules on aliasing.
    set_source_files_properties(jit.c PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)
endif()

foreach(topic IN LISTS topics)
    add_guide_program(${topic} ${topic}.c)
    add_test(NAME porting.${topic} COMMAND porting_${topic})
    add_test(NAME porting.${topic}.stress COMMAND porting_${topic})
    set_tests_properties(porting.${topic} porting.${topic}.stress PROPERTIES TIMEOUT 120)
    set_tests_properties(porting.${topic}.stress PROPERTIES ENVIRONMENT "CLRHEAP_GCStress=1;CLRHEAP_HeapVerify=1")
endforeach()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME porting.pages COMMAND "${Python3_EXECUTABLE}" -B -m unittest test_pages
         WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(porting.pages PROPERTIES TIMEOUT 120 ENVIRONMENT
    "PROGRAMS=${CMAKE_CURRENT_BINARY_DIR};SUFFIX=${CMAKE_EXECUTABLE_SUFFIX};WORD=${CMAKE_SIZEOF_VOID_P}")
set_property(TEST porting.pages APPEND PROPERTY ENVIRONMENT "LAUNCHER=${CMAKE_CROSSCOMPILING_EMULATOR}")
